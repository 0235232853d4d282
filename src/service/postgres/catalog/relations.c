#include "service/postgres/catalog/relations.h"

#include "service/postgres/catalog/relation_rows.h"

static constexpr int64_t FIRST_GENERATED_OID = 12000;

#define CLASSES "FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
#define KEYS CLASSES "JOIN pg_constraint k ON k.conrelid = c.oid "
#define TABLE_NAME "current_database() AS table_catalog, n.nspname AS table_schema, c.relname AS table_name"
#define CONSTRAINT_NAME                                                                                                \
    "current_database() AS constraint_catalog, n.nspname AS constraint_schema, k.conname AS constraint_name"

const pg_relation tr_pgc_relations[] = {
    {"pg_am", 2601, "oid:o=403 amname:t=btree amhandler:p amtype:h=i", tr_pgc_add_default_row},
    {"pg_attribute", 1249,
     "attrelid:o attname:t atttypid:o attlen:s attnum:s atttypmod:i attndims:s attnotnull:b attstorage:h "
     "attcompression:h= atthasdef:b atthasmissing:b attidentity:h= attgenerated:h= attisdropped:b attislocal:b=t "
     "attinhcount:s attcollation:o attstattarget:s=null attacl:T attoptions:T attfdwoptions:T",
     tr_pgc_add_attributes, tr_pgc_find_attributes},
    {"pg_class", PG_CLASS_OID,
     "oid:o relname:t relnamespace:o relkind:h relpersistence:h relnatts:s relhasindex:b relam:o relowner:o=10 "
     "reltype:o reloftype:o relfilenode:o reltablespace:o relpages:i reltuples:f=-1 reltoastrelid:o relisshared:b "
     "relchecks:s relhasrules:b relhastriggers:b relhassubclass:b relrowsecurity:b relforcerowsecurity:b "
     "relispopulated:b=t relreplident:h=d relispartition:b relacl:T reloptions:T relpartbound:t",
     tr_pgc_add_classes, tr_pgc_find_classes},
    {"pg_constraint", 2606,
     "oid:o conname:t connamespace:o conrelid:o conindid:o conkey:S contype:h=p condeferrable:b condeferred:b "
     "conenforced:b convalidated:b=t contypid:o conparentid:o confrelid:o confupdtype:t confdeltype:t confmatchtype:t "
     "conislocal:b=t coninhcount:s connoinherit:b=t conperiod:b confkey:S conbin:t",
     tr_pgc_add_constraints},
    {"pg_database", PG_DATABASE_OID,
     "oid:o datname:t datdba:o=10 encoding:i=6 datlocprovider:t=c datistemplate:b datallowconn:b=t datconnlimit:i=-1 "
     "dattablespace:o=1663 datcollate:t=C datctype:t=C datlocale:t daticulocale:t daticurules:t datacl:T",
     tr_pgc_add_databases},
    {"pg_description", 2609, "objoid:o classoid:o objsubid:i description:t", tr_pgc_add_descriptions},
    {"pg_get_keywords", 0, "word:t catcode:t=R catdesc:t=reserved", tr_pgc_add_keywords},
    {"pg_index", 2610,
     "indexrelid:o indrelid:o indnatts:s indnkeyatts:s indkey:v indcollation:w indclass:w indoption:v indisunique:b=t "
     "indnullsnotdistinct:b indisprimary:b=t indisexclusion:b indimmediate:b=t indisclustered:b indisvalid:b=t "
     "indisready:b=t indislive:b=t indisreplident:b indexprs:t indpred:t",
     tr_pgc_add_indexes},
    {"pg_namespace", PG_NAMESPACE_OID, "oid:o nspname:t nspowner:o=10 nspacl:T", tr_pgc_add_namespaces},
    {"pg_proc", 1255,
     "oid:o proname:t prorettype:o pronamespace:o=11 proowner:o=10 prolang:o prokind:h=f prosecdef:b proretset:b "
     "provolatile:h=i proparallel:h=s "
     "pronargs:s proargtypes:w proallargtypes:O proargmodes:T proargnames:T prosrc:t proacl:T",
     tr_pgc_add_functions},
    {"pg_roles", 0,
     "oid:o rolname:t rolsuper:b=t rolinherit:b=t rolcreaterole:b rolcreatedb:b=t rolcanlogin:b=t rolreplication:b "
     "rolconnlimit:i=-1 rolvaliduntil:t rolbypassrls:b rolconfig:T",
     tr_pgc_add_roles},
    {"pg_settings", 0, "name:t setting:t unit:t category:t short_desc:t context:t=user vartype:t=string source:t",
     tr_pgc_add_settings},
    {"pg_tablespace", 1213, "oid:o=1663 spcname:t=pg_default spcowner:o=10 spcacl:T spcoptions:T",
     tr_pgc_add_default_row},
    {"pg_type", 1247,
     "oid:o typname:t typlen:s typcategory:h typelem:o typarray:o typinput:p typreceive:p typstorage:h "
     "typnamespace:o=11 "
     "typowner:o=10 typtype:h=b typisdefined:b=t typdelim:h=, typrelid:o typnotnull:b typbasetype:o typtypmod:i=-1 "
     "typndims:i typcollation:o typoutput:p typsend:p typdefault:t typacl:T",
     tr_pgc_add_types},

    {"pg_attrdef", 2604, "oid:o adrelid:o adnum:s adbin:t"},
    {"pg_auth_members", 1261, "oid:o roleid:o member:o grantor:o admin_option:b"},
    {"pg_available_extensions", 0, "name:t default_version:t installed_version:t comment:t"},
    {"pg_collation", 3456, "oid:o collname:t collnamespace:o collowner:o collencoding:i"},
    {"pg_depend", 2608, "classid:o objid:o objsubid:i refclassid:o refobjid:o refobjsubid:i deptype:t"},
    {"pg_enum", 3501, "oid:o enumtypid:o enumsortorder:f enumlabel:t"},
    {"pg_extension", 3079, "oid:o extname:t extowner:o extnamespace:o extversion:t"},
    {"pg_foreign_server", 1417, "oid:o srvname:t srvowner:o srvoptions:T"},
    {"pg_foreign_table", 3118, "ftrelid:o ftserver:o ftoptions:T"},
    {"pg_inherits", 2611, "inhrelid:o inhparent:o inhseqno:i inhdetachpending:b"},
    {"pg_language", 2612, "oid:o lanname:t"},
    {"pg_opclass", 2616, "oid:o opcmethod:o opcname:t opcnamespace:o opcintype:o opcdefault:b"},
    {"pg_partitioned_table", 3350, "partrelid:o partstrat:t partnatts:s partattrs:v"},
    {"pg_policy", 3256, "oid:o polname:t polrelid:o polcmd:t polpermissive:b polroles:O polqual:t polwithcheck:t"},
    {"pg_publication", 6104, "oid:o pubname:t pubowner:o puballtables:b"},
    {"pg_publication_namespace", 6237, "oid:o pnpubid:o pnnspid:o"},
    {"pg_publication_rel", 6106, "oid:o prpubid:o prrelid:o prqual:t prattrs:v"},
    {"pg_range", 3541, "rngtypid:o rngsubtype:o rngmultitypid:o"},
    {"pg_rewrite", 2618, "oid:o rulename:t ev_class:o ev_type:t ev_enabled:t"},
    {"pg_sequence", 2224, "seqrelid:o seqtypid:o seqstart:l seqincrement:l seqmax:l seqmin:l seqcache:l seqcycle:b"},
    {"pg_stat_user_tables", 0, "relid:o schemaname:t relname:t n_live_tup:l n_dead_tup:l"},
    {"pg_statistic_ext", 3381, "oid:o stxrelid:o stxname:t stxnamespace:o stxkeys:v stxstattarget:s stxkind:T"},
    {"pg_trigger", 2620, "oid:o tgrelid:o tgparentid:o tgname:t tgfoid:o tgenabled:t tgisinternal:b tgconstraint:o"},

    {"pg_indexes", .definition = "SELECT n.nspname AS schemaname, c.relname AS tablename, k.conname AS indexname, "
                                 "NULL::text AS tablespace, pg_get_indexdef(k.conindid) AS indexdef " KEYS},
    {"pg_matviews", .definition = "SELECT n.nspname AS schemaname, c.relname AS matviewname, user AS matviewowner, "
                                  "NULL::text AS tablespace, c.relhasindex AS hasindexes, true AS ispopulated, "
                                  "pg_get_viewdef(c.oid) AS definition " CLASSES "WHERE c.relkind = 'm'"},
    {"pg_tables", .definition =
                      "SELECT n.nspname AS schemaname, c.relname AS tablename, user AS tableowner, "
                      "NULL::text AS tablespace, c.relhasindex AS hasindexes, false AS hasrules, false AS hastriggers, "
                      "false AS rowsecurity " CLASSES "WHERE c.relkind = 'r'"},
    {"pg_user", .definition =
                    "SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper "
                    "FROM pg_roles"},
    {"pg_views", .definition = "SELECT n.nspname AS schemaname, c.relname AS viewname, user AS viewowner, "
                               "pg_get_viewdef(c.oid) AS definition " CLASSES "WHERE c.relkind = 'v'"},

    {"information_schema.character_sets", 0, "character_set_name:t=UTF8 character_repertoire:t=UCS form_of_use:t=UTF8",
     tr_pgc_add_default_row},
    {"information_schema.columns",
     .definition =
         "SELECT " TABLE_NAME ", a.attname AS column_name, a.attnum::int AS ordinal_position, "
         "NULL::text AS column_default, CASE WHEN a.attnotnull THEN 'NO' ELSE 'YES' END::text AS is_nullable, "
         "CASE WHEN t.typelem <> 0 THEN 'ARRAY' ELSE format_type(t.oid, NULL) END AS data_type, "
         "CASE WHEN t.typcategory = 'S' THEN nullif(a.atttypmod, -1) - 4 END AS character_maximum_length, "
         "CASE WHEN t.typcategory = 'S' THEN 4 * (nullif(a.atttypmod, -1) - 4) END AS character_octet_length, "
         "CASE t.typname WHEN 'int2' THEN 16 WHEN 'int4' THEN 32 WHEN 'int8' THEN 64 WHEN 'float4' THEN 24 "
         "WHEN 'float8' THEN 53 WHEN 'numeric' THEN (a.atttypmod - 4) / 65536 END AS numeric_precision, "
         "CASE WHEN t.typname = 'numeric' THEN 10 WHEN t.typcategory = 'N' THEN 2 END AS numeric_precision_radix, "
         "CASE WHEN t.typname = 'numeric' THEN (a.atttypmod - 4) % 65536 WHEN t.typname LIKE 'int_' THEN 0 END "
         "AS numeric_scale, CASE WHEN t.typname = 'date' THEN 0 WHEN t.typcategory = 'D' THEN a.atttypmod "
         "WHEN t.typname = 'interval' THEN 6 END AS datetime_precision, NULL::text AS interval_type, "
         "NULL::text AS character_set_name, NULL::text AS collation_name, NULL::text AS domain_schema, "
         "NULL::text AS domain_name, current_database() AS udt_catalog, 'pg_catalog'::text AS udt_schema, "
         "t.typname AS udt_name, a.attnum::text AS dtd_identifier, 'NO'::text AS is_identity, "
         "NULL::text AS identity_generation, 'NEVER'::text AS is_generated, NULL::text AS generation_expression, "
         "CASE c.relkind WHEN 'r' THEN 'YES' ELSE 'NO' END::text AS is_updatable " CLASSES
         "JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid WHERE c.relkind <> 'i'"},
    {"information_schema.constraint_column_usage",
     .definition = "SELECT table_catalog, table_schema, table_name, column_name, constraint_catalog, "
                   "constraint_schema, constraint_name FROM information_schema.key_column_usage"},
    {"information_schema.key_column_usage",
     .definition = "SELECT " CONSTRAINT_NAME ", " TABLE_NAME ", a.attname AS column_name, "
                   "a.attnum::int AS ordinal_position, NULL::int AS position_in_unique_constraint " KEYS
                   "JOIN pg_attribute a ON a.attrelid = k.conindid"},
    {"information_schema.referential_constraints", 0,
     "constraint_catalog:t constraint_schema:t constraint_name:t unique_constraint_catalog:t "
     "unique_constraint_schema:t unique_constraint_name:t match_option:t update_rule:t delete_rule:t"},
    {"information_schema.routines", 0,
     "specific_catalog:t specific_schema:t specific_name:t routine_catalog:t routine_schema:t routine_name:t "
     "routine_type:t data_type:t routine_definition:t"},
    {"information_schema.schemata",
     .definition = "SELECT current_database() AS catalog_name, nspname AS schema_name, user AS schema_owner "
                   "FROM pg_namespace"},
    {"information_schema.table_constraints",
     .definition = "SELECT " CONSTRAINT_NAME ", " TABLE_NAME ", 'PRIMARY KEY'::text AS constraint_type, "
                   "'NO'::text AS is_deferrable, 'NO'::text AS initially_deferred, 'NO'::text AS enforced " KEYS},
    /* PostgreSQL omits materialized views here, which would hide them from most BI tools. */
    {"information_schema.tables",
     .definition = "SELECT " TABLE_NAME ", CASE WHEN c.relkind = 'v' THEN 'VIEW' WHEN c.relpersistence = 't' "
                   "THEN 'LOCAL TEMPORARY' ELSE 'BASE TABLE' END::text AS table_type, "
                   "CASE c.relkind WHEN 'r' THEN 'YES' ELSE 'NO' END::text AS is_insertable_into, "
                   "'NO'::text AS is_typed " CLASSES "WHERE c.relkind <> 'i'"},
    {"information_schema.views",
     .definition = "SELECT " TABLE_NAME ", pg_get_viewdef(c.oid) AS view_definition, 'NONE'::text AS check_option, "
                   "'NO'::text AS is_updatable, 'NO'::text AS is_insertable_into " CLASSES "WHERE c.relkind = 'v'"},
    {},
};

bool tr_pgc_is_system_schema(const char *name) {
    return strcmp(name, "pg_catalog") == 0 || strcmp(name, "information_schema") == 0;
}

const pg_relation *tr_pgc_find_relation(const char *schema, const char *name) {
    if (schema && !tr_pgc_is_system_schema(schema)) return nullptr;
    const bool is_standard = schema && *schema == 'i';
    for (const pg_relation *relation = tr_pgc_relations; relation->name; relation++) {
        const char *dot = strchr(relation->name, '.');
        if (is_standard == (dot != nullptr) && strcmp(dot ? dot + 1 : relation->name, name) == 0) return relation;
    }
    return nullptr;
}

int64_t tr_pgc_get_relation_oid(const pg_relation *relation) {
    return relation->oid ? relation->oid : FIRST_GENERATED_OID + (relation - tr_pgc_relations);
}

pg_row_builder tr_pgc_make_row_builder(pg_context *context, const pg_relation *relation) {
    pg_columns columns = {};
    pg_values defaults = {};
    for (const char *at = relation->columns; *at; at += strspn(at, " ")) {
        const char *colon = strchr(at, ':'), *end = at + strcspn(at, " ");
        const pg_type type = tr_pgc_get_type_by_code(colon[1]);
        PG_PUSH(context, columns, (pg_column){tr_pgc_copy_text(context, (tr_bytes){at, (size_t)(colon - at)}), type});
        const char *text = type == PG_BOOL || pg_is_numeric(type) ? "0" : "null";
        if (colon[2] == '=') text = tr_pgc_copy_text(context, (tr_bytes){colon + 3, (size_t)(end - colon - 3)});
        const pg_value value = strcmp(text, "null") == 0 ? PG_NULL : pg_make_text(text);
        PG_PUSH(context, defaults, tr_pgc_cast(context, value, PG_TEXT, type, (tr_pos){}));
        at = end;
    }
    return (pg_row_builder){context, columns, defaults.items};
}

pg_rows tr_pgc_read_relation(pg_context *context, const pg_relation *relation) {
    pg_row_builder builder = tr_pgc_make_row_builder(context, relation);
    if (relation->add_rows) relation->add_rows(&builder);
    return builder.rows;
}
