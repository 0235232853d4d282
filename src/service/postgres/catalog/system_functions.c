/* system_functions.c: the functions that describe the session and its catalog. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "base/secret_redaction.h"
#include "service/postgres/catalog/functions.h"
#include "service/postgres/catalog/lexer.h"
#include "service/postgres/catalog/object_names.h"

static pg_value get_null(const pg_call *) { return PG_NULL; }
static pg_value get_true(const pg_call *) { return pg_make_bool(true); }
static pg_value get_false(const pg_call *) { return pg_make_bool(false); }
static pg_value get_zero(const pg_call *) { return pg_make_integer(0); }

/* ---- The session ---- */

static pg_value find_setting(pg_context *context, const char *name) {
    const char *folded = tr_pgc_fold_case(context, tr_bytes_from_string(name));
    const char *value = context->session->get_setting(context->session->connection, folded);
    return value ? pg_make_text(tr_pgc_copy_text(context, tr_bytes_from_string(value))) : PG_NULL;
}

static pg_value get_setting(const pg_call *call) {
    const pg_value value = find_setting(call->context, call->arguments[0].text);
    if (pg_is_null(value) && !(call->count > 1 && call->arguments[1].integer))
        tr_pgc_raise(TR_BAD_SQL, call->expr->pos, "there is no configuration parameter \"%.200s\"",
                     call->arguments[0].text);
    return value;
}

static pg_value set_setting(const pg_call *call) {
    const tr_pg_catalog_session *session = call->context->session;
    if (!session->set_setting) tr_pgc_raise_unsupported(call->expr->pos, "set_config()");
    if (call->arguments[2].integer) tr_pgc_raise_unsupported(call->expr->pos, "set_config() for one transaction");
    tr_error err;
    if (session->set_setting(session->connection, call->arguments[0].text, call->arguments[1].text, &err) != TR_OK)
        tr_unwind(&err);
    return find_setting(call->context, call->arguments[0].text);
}

static pg_value get_version(const pg_call *call) {
    const pg_value version = find_setting(call->context, "server_version");
    if (pg_is_null(version)) return PG_NULL;
    TR_SCOPED_BUFFER(text);
    tr_buffer_printf(&text, "PostgreSQL %.*s (Tailrace %s)", (int)strcspn(version.text, " "), version.text,
                     TAILRACE_VERSION);
    return tr_pgc_copy_buffer(call->context, &text);
}

static pg_value get_catalog(const pg_call *call) {
    return pg_make_text(tr_pgc_get_transaction(call->context)->current.catalog);
}

static pg_value get_schema(const pg_call *call) {
    return pg_make_text(tr_pgc_get_transaction(call->context)->current.database);
}

static pg_value get_search_path(const pg_call *call) {
    pg_values names = {};
    if (call->arguments[0].integer) PG_PUSH(call->context, names, pg_make_text("pg_catalog"));
    PG_PUSH(call->context, names, get_schema(call));
    return pg_make_array(names);
}

static pg_value get_user(const pg_call *call) { return pg_make_text(call->context->session->user_name); }
static pg_value get_process_id(const pg_call *call) { return pg_make_integer(call->context->session->process_id); }
static pg_value get_encoding(const pg_call *) { return pg_make_text("UTF8"); }

/* ---- Objects ---- */

static pg_object *find_table(const pg_call *call, int oid_offset) {
    return tr_pgc_find_table(call->context, call->arguments[0].integer, oid_offset);
}

static pg_value is_table_visible(const pg_call *call) {
    const pg_object *table = tr_pgc_find_relation_table(call->context, call->arguments[0].integer);
    return table ? pg_make_bool(tr_pgc_is_visible(call->context, table)) : PG_NULL;
}

static pg_value find_oid(const pg_call *call) {
    return tr_pgc_find_object_oid(call->context, call->expr->type, call->arguments[0].text);
}

static pg_value format_type(const pg_call *call) {
    const pg_value oid = call->arguments[0], modifier = call->arguments[1];
    if (pg_is_null(oid)) return PG_NULL;
    const pg_value name =
        tr_pgc_format_type(call->context, oid.integer, pg_is_null(modifier) ? -1 : (int32_t)modifier.integer);
    return pg_is_null(name) ? pg_make_text(oid.integer ? "???" : "-") : name;
}

static pg_value make_comment(const char *comment) { return pg_make_text(comment && *comment ? comment : nullptr); }

static pg_value get_namespace_comment(const pg_call *call, pg_object_list objects) {
    const pg_object *object = tr_pgc_find_object(objects, call->arguments[0].integer);
    return object ? make_comment(tr_pgc_get_namespace_comment(call->context, object)) : PG_NULL;
}

static pg_value get_object_comment(const pg_call *call) {
    const char *relation = call->count > 1 ? call->arguments[1].text : nullptr;
    pg_object *table = !relation || strcmp(relation, "pg_class") == 0 ? find_table(call, 0) : nullptr;
    if (table) return make_comment(tr_pgc_get_definition(call->context, table)->comment);
    if (!relation || strcmp(relation, "pg_namespace") == 0)
        return get_namespace_comment(call, tr_pgc_list_schemas(call->context));
    if (strcmp(relation, "pg_database") == 0) return get_namespace_comment(call, tr_pgc_list_catalogs(call->context));
    return PG_NULL;
}

static pg_value get_column_comment(const pg_call *call) {
    pg_object *table = find_table(call, 0);
    if (!table) return PG_NULL;
    const tr_catalog_columns columns = tr_pgc_get_definition(call->context, table)->columns;
    const int64_t number = call->arguments[1].integer;
    return number >= 1 && number <= columns.count ? make_comment(columns.items[number - 1].comment) : PG_NULL;
}

static pg_value get_view_definition(const pg_call *call) {
    pg_object *table = find_table(call, 0);
    if (!table) return PG_NULL;
    const tr_catalog_table *definition = tr_pgc_get_definition(call->context, table);
    const tr_bytes query =
        tr_pos_get_text(tr_table_is_view(definition) ? definition->query : definition->materialized_query);
    if (!query.length) return PG_NULL;
    bool *hidden = PG_NEW_ARRAY(call->context, bool, query.length);
    tr_find_secrets(query, 0, query.length, hidden); /* An OPTIONS hint can hold one. */
    TR_SCOPED_BUFFER(text);
    tr_write_redacted(&text, query, hidden);
    return tr_pgc_copy_buffer(call->context, &text);
}

static pg_value append_key_columns(const pg_call *call, tr_buffer *text, const pg_object *table) {
    const tr_identifiers key = table->definition->primary_key;
    for (int i = 0; i < key.count; i++) {
        tr_buffer_add_string(text, i ? ", " : " (");
        tr_pgc_write_identifier(text, key.items[i].text);
    }
    tr_buffer_add_char(text, ')');
    return tr_pgc_copy_buffer(call->context, text);
}

static pg_value get_constraint_definition(const pg_call *call) {
    const pg_object *table = find_table(call, PG_CONSTRAINT_OID_OFFSET);
    if (!table) return PG_NULL;
    TR_SCOPED_BUFFER(text);
    tr_buffer_add_string(&text, "PRIMARY KEY");
    return append_key_columns(call, &text, table);
}

/* With a column number, the definition is that column's name. */
static pg_value get_index_definition(const pg_call *call) {
    pg_object *table = find_table(call, PG_INDEX_OID_OFFSET);
    if (!table) return PG_NULL;
    const tr_identifiers key = table->definition->primary_key;
    const int64_t number = call->count > 1 ? call->arguments[1].integer : 0;
    TR_SCOPED_BUFFER(text);
    if (number) {
        if (number >= 1 && number <= key.count) tr_pgc_write_identifier(&text, key.items[number - 1].text);
        return tr_pgc_copy_buffer(call->context, &text);
    }
    tr_buffer_add_string(&text, "CREATE UNIQUE INDEX ");
    tr_pgc_write_identifier(&text, tr_pgc_get_key_name(call->context, table));
    tr_buffer_printf(&text, " ON %s USING btree", tr_pgc_find_object_name(call->context, PG_REGCLASS, table->oid).text);
    return append_key_columns(call, &text, table);
}

const pg_function tr_pgc_system_functions[] = {
    {"version", "t:", get_version},
    {"current_setting", "t:t|b", get_setting},
    {"set_config", "t:ttb", set_setting},
    {"current_catalog current_database", "t:", get_catalog},
    {"current_schema", "t:", get_schema},
    {"current_schemas", "T:b", get_search_path},
    {"current_user current_role session_user user", "t:", get_user},
    {"pg_get_userbyid", "t:o", get_user},
    {"pg_backend_pid", "i:", get_process_id},
    {"pg_encoding_to_char", "t:i", get_encoding},
    {"pg_client_encoding getdatabaseencoding", "t:", get_encoding},
    {"pg_is_in_recovery", "b:", get_false},
    {"pg_advisory_unlock_all", "t:", get_null}, /* Connection pools call it. No advisory lock can be held. */
    {"pg_my_temp_schema", "o:", get_zero},
    {"pg_is_other_temp_schema pg_relation_is_publishable", "b:c", get_false},
    /* A client that has authenticated may do anything. */
    {"has_any_column_privilege has_column_privilege has_database_privilege has_function_privilege "
     "has_schema_privilege has_table_privilege pg_has_role",
     "b:**|**", get_true},

    {"pg_table_is_visible", "b:o", is_table_visible},
    {"pg_type_is_visible pg_function_is_visible pg_collation_is_visible", "b:o", get_true},
    {"to_regclass", "c:t", find_oid},
    {"to_regtype", "y:t", find_oid},
    {"to_regnamespace", "n:t", find_oid},
    {"format_type", "t:oi", format_type, PG_ACCEPTS_NULL},
    {"obj_description shobj_description", "t:o|t", get_object_comment},
    {"col_description", "t:oi", get_column_comment},
    {"pg_get_viewdef", "t:c|*", get_view_definition},
    {"pg_get_constraintdef", "t:o|b", get_constraint_definition},
    {"pg_get_indexdef", "t:o|ib", get_index_definition},
    /* The server has no such objects, and does not know the sizes of its tables. */
    {"pg_get_expr pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result "
     "pg_get_functiondef pg_get_partkeydef pg_get_ruledef pg_get_serial_sequence pg_get_statisticsobjdef_columns "
     "pg_get_triggerdef pg_tablespace_location",
     "t:*+", get_null},
    {"pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_total_relation_size", "l:*+", get_null},
    {"pg_partition_ancestors", "c:c", get_null, PG_SET_RETURNING},
    {"pg_size_pretty", "t:l", nullptr},
    {},
};
