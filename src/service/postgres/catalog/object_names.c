#include "service/postgres/catalog/object_names.h"

#include "base/cleanup.h"
#include "service/postgres/catalog/lexer.h"
#include "service/postgres/catalog/relations.h"
#include "service/postgres/types.h"

bool tr_pgc_is_visible(pg_context *context, const pg_object *table) {
    return tr_namespace_equal(table->namespace, tr_pgc_get_transaction(context)->current);
}

static pg_value get_oid(const pg_object *object) { return object ? pg_make_integer(object->oid) : PG_NULL; }

static pg_value find_relation_oid(pg_context *context, const pg_token *token) {
    const char *schema = nullptr;
    for (; tr_pgc_token_matches(token + 1, "."); token += 2) schema = token->text;
    if (!pg_is_name_token(token) || token[1].kind != PG_END_TOKEN) return PG_NULL;
    const pg_relation *relation = tr_pgc_find_relation(schema, token->text);
    if (relation) return pg_make_integer(tr_pgc_get_relation_oid(relation));
    const pg_object *parent = tr_pgc_find_named_object(
        tr_pgc_list_schemas(context), nullptr, schema ? schema : tr_pgc_get_transaction(context)->current.database);
    return parent ? get_oid(tr_pgc_find_named_object(tr_pgc_list_tables(context), parent, token->text)) : PG_NULL;
}

static pg_value find_schema_oid(pg_context *context, const pg_token *token) {
    if (!pg_is_name_token(token) || token[1].kind != PG_END_TOKEN) return PG_NULL;
    if (tr_pgc_is_system_schema(token->text))
        return pg_make_integer(*token->text == 'p' ? PG_CATALOG_OID : PG_INFORMATION_SCHEMA_OID);
    return get_oid(tr_pgc_find_named_object(tr_pgc_list_schemas(context), nullptr, token->text));
}

static pg_value find_type_oid(pg_context *context, const pg_token *token) {
    TR_SCOPED_BUFFER(words);
    for (; pg_is_name_token(token); token++) tr_buffer_printf(&words, "%s%s", words.length ? " " : "", token->text);
    const char *name = tr_pgc_copy_text(context, tr_buffer_get_bytes(&words));
    bool is_array = *name == '_';
    name += is_array;
    if (strcmp(name, "int") == 0) name = "int4";
    if (strcmp(name, "decimal") == 0) name = "numeric";
    for (; token->kind != PG_END_TOKEN; token++) is_array |= tr_pgc_token_matches(token, "[");
    for (size_t i = 0; i < tr_pg_base_type_count; i++) {
        const tr_pg_base_type *type = &tr_pg_base_types[i];
        if (strcmp(type->name, name) == 0 || strcmp(type->sql_name, name) == 0)
            return pg_make_integer(is_array ? type->array_oid : type->oid);
    }
    return PG_NULL;
}

/* Converts between pg_proc's first two columns: the OID and the name. */
static pg_value convert_function_key(pg_context *context, pg_value key) {
    const pg_rows rows = tr_pgc_read_relation(context, tr_pgc_find_relation(nullptr, "pg_proc"));
    const int key_column = key.kind == PG_TEXT_VALUE;
    for (int i = 0; i < rows.count; i++)
        if (tr_pgc_compare(context, rows.items[i][key_column], key) == 0) return rows.items[i][1 - key_column];
    return PG_NULL;
}

pg_value tr_pgc_find_object_oid(pg_context *context, pg_type type, const char *text) {
    const pg_token *tokens = tr_pgc_tokenize(context, tr_bytes_from_string(text));
    if (type == PG_REGCLASS) return find_relation_oid(context, tokens);
    if (type == PG_REGNAMESPACE) return find_schema_oid(context, tokens);
    if (strcmp(tokens->text, "pg_catalog") == 0 && tr_pgc_token_matches(tokens + 1, ".")) tokens += 2;
    return type == PG_REGTYPE ? find_type_oid(context, tokens)
                              : convert_function_key(context, pg_make_text(tokens->text));
}

pg_value tr_pgc_format_type(pg_context *context, int64_t oid, int32_t modifier) {
    tr_pg_type type = tr_pg_type_from_oid((uint32_t)oid);
    if (!type.base) return PG_NULL;
    type.modifier = TR_MAX(modifier, -1);
    TR_SCOPED_BUFFER(name);
    tr_pg_type_write_name(&name, type);
    return tr_pgc_copy_buffer(context, &name);
}

pg_value tr_pgc_find_object_name(pg_context *context, pg_type type, int64_t oid) {
    if (!oid) return pg_make_text("-");
    if (type == PG_REGTYPE) return tr_pgc_format_type(context, oid, -1);
    if (type == PG_REGPROC) return convert_function_key(context, pg_make_integer(oid));
    TR_SCOPED_BUFFER(name);
    if (type == PG_REGNAMESPACE) {
        if (oid == PG_CATALOG_OID) return pg_make_text("pg_catalog");
        if (oid == PG_INFORMATION_SCHEMA_OID) return pg_make_text("information_schema");
        const pg_object *schema = tr_pgc_find_object(tr_pgc_list_schemas(context), oid);
        if (!schema) return PG_NULL;
        tr_pgc_write_identifier(&name, schema->name);
        return tr_pgc_copy_buffer(context, &name);
    }
    for (const pg_relation *relation = tr_pgc_relations; relation->name; relation++)
        if (tr_pgc_get_relation_oid(relation) == oid) return pg_make_text(relation->name);
    pg_object *table = tr_pgc_find_relation_table(context, oid);
    if (!table) return PG_NULL;
    if (!tr_pgc_is_visible(context, table)) {
        tr_pgc_write_identifier(&name, table->schema->name);
        tr_buffer_add_char(&name, '.');
    }
    tr_pgc_write_identifier(&name, oid == table->oid ? table->name : tr_pgc_get_key_name(context, table));
    return tr_pgc_copy_buffer(context, &name);
}
