#include "service/postgres/catalog/relation_rows.h"

#include "service/postgres/catalog/lexer.h"
#include "service/postgres/catalog/objects.h"
#include "service/postgres/types.h"

static void add_row(pg_row_builder *builder, const pg_value *values, int count) {
    pg_value *row = PG_NEW_ARRAY(builder->context, pg_value, builder->columns.count);
    for (int i = 0; i < builder->columns.count; i++) row[i] = i < count ? values[i] : builder->defaults[i];
    PG_PUSH(builder->context, builder->rows, row);
}

#define ADD_ROW(builder, ...)                                                                                          \
    do {                                                                                                               \
        const pg_value values[] = {__VA_ARGS__};                                                                       \
        add_row(builder, values, TR_COUNT(values));                                                                    \
    } while (0)

void tr_pgc_add_default_row(pg_row_builder *builder) { add_row(builder, nullptr, 0); }

static void add_names(pg_row_builder *builder, pg_object_list objects) {
    for (int i = 0; i < objects.count; i++)
        ADD_ROW(builder, pg_make_integer(objects.items[i].oid), pg_make_text(objects.items[i].name));
}

void tr_pgc_add_databases(pg_row_builder *builder) { add_names(builder, tr_pgc_list_catalogs(builder->context)); }

void tr_pgc_add_namespaces(pg_row_builder *builder) {
    ADD_ROW(builder, pg_make_integer(PG_CATALOG_OID), pg_make_text("pg_catalog"));
    ADD_ROW(builder, pg_make_integer(PG_INFORMATION_SCHEMA_OID), pg_make_text("information_schema"));
    add_names(builder, tr_pgc_list_schemas(builder->context));
}

/* ---- Tables ---- */

static void add_table_rows(pg_row_builder *builder,
                           void (*add)(pg_row_builder *builder, pg_object *table, const tr_catalog_table *definition)) {
    const pg_object_list tables = tr_pgc_list_tables(builder->context);
    for (int i = 0; i < tables.count; i++)
        add(builder, &tables.items[i], tr_pgc_get_definition(builder->context, &tables.items[i]));
}

static void add_class(pg_row_builder *builder, pg_object *table, const tr_catalog_table *definition) {
    const pg_value schema = pg_make_integer(table->schema->oid);
    const pg_value persistence = pg_make_text(definition->is_temporary ? "t" : "p");
    const int key_count = definition->primary_key.count;
    const char *kind = tr_table_is_view(definition) ? "v" : tr_table_is_materialized(definition) ? "m" : "r";
    ADD_ROW(builder, pg_make_integer(table->oid), pg_make_text(table->name), schema, pg_make_text(kind), persistence,
            pg_make_integer(TR_MAX(definition->columns.count, definition->query_columns.count)),
            pg_make_bool(key_count));
    if (key_count)
        ADD_ROW(builder, pg_make_integer(table->oid + PG_INDEX_OID_OFFSET),
                pg_make_text(tr_pgc_get_key_name(builder->context, table)), schema, pg_make_text("i"), persistence,
                pg_make_integer(key_count), pg_make_bool(false), pg_make_integer(PG_BTREE_OID));
}

void tr_pgc_add_classes(pg_row_builder *builder) { add_table_rows(builder, add_class); }

pg_rows tr_pgc_find_classes(pg_context *context, int64_t oid) {
    pg_object *table = tr_pgc_find_relation_table(context, oid);
    if (!table) return (pg_rows){};
    if (!table->class_rows.count) {
        pg_row_builder builder = tr_pgc_make_row_builder(context, tr_pgc_find_relation(nullptr, "pg_class"));
        add_class(&builder, table, tr_pgc_get_definition(context, table));
        table->class_rows = builder.rows;
    }
    return table->class_rows;
}

static void add_attribute(pg_row_builder *builder, int64_t oid, tr_field field, int index) {
    const tr_pg_type type = tr_pg_type_from_sql(field.type);
    const int length = tr_pg_type_get_length(type);
    ADD_ROW(builder, pg_make_integer(oid), pg_make_text(field.name), pg_make_integer(tr_pg_type_get_oid(type)),
            pg_make_integer(length), pg_make_integer(index + 1), pg_make_integer(type.modifier),
            pg_make_integer(type.is_array), pg_make_bool(!field.type->nullable), pg_make_text(length < 0 ? "x" : "p"));
}

/* The rows of the table, then those of its index. */
static pg_rows get_attribute_rows(pg_context *context, pg_object *table) {
    const tr_fields fields = tr_pgc_get_fields(context, table);
    if (table->attribute_rows.count || !fields.count) return table->attribute_rows;
    pg_row_builder builder = tr_pgc_make_row_builder(context, tr_pgc_find_relation(nullptr, "pg_attribute"));
    for (int i = 0; i < fields.count; i++) add_attribute(&builder, table->oid, fields.items[i], i);
    const tr_identifiers key = table->definition->primary_key;
    for (int i = 0; i < key.count; i++)
        for (int j = 0; j < fields.count; j++)
            if (strcmp(fields.items[j].name, key.items[i].text) == 0)
                add_attribute(&builder, table->oid + PG_INDEX_OID_OFFSET, fields.items[j], i);
    table->attribute_rows = builder.rows;
    return builder.rows;
}

static void add_attributes(pg_row_builder *builder, pg_object *table, const tr_catalog_table *) {
    const pg_rows rows = get_attribute_rows(builder->context, table);
    for (int i = 0; i < rows.count; i++) PG_PUSH(builder->context, builder->rows, rows.items[i]);
}

void tr_pgc_add_attributes(pg_row_builder *builder) { add_table_rows(builder, add_attributes); }

pg_rows tr_pgc_find_attributes(pg_context *context, int64_t oid) {
    pg_object *table = tr_pgc_find_relation_table(context, oid);
    return table ? get_attribute_rows(context, table) : (pg_rows){};
}

/* The numbers of the primary key's columns, or as many zeros. */
static pg_value make_key_array(pg_context *context, const tr_catalog_table *table, bool is_zero, bool is_vector) {
    pg_values numbers = {};
    for (int i = 0; i < table->primary_key.count; i++)
        PG_PUSH(context, numbers,
                pg_make_integer(is_zero ? 0 : tr_table_get_column_index(table, table->primary_key.items[i].text) + 1));
    pg_value array = pg_make_array(numbers);
    array.is_vector = is_vector;
    return array;
}

static void add_index(pg_row_builder *builder, pg_object *table, const tr_catalog_table *definition) {
    const pg_value count = pg_make_integer(definition->primary_key.count);
    if (!count.integer) return;
    const pg_value zeros = make_key_array(builder->context, definition, true, true);
    ADD_ROW(builder, pg_make_integer(table->oid + PG_INDEX_OID_OFFSET), pg_make_integer(table->oid), count, count,
            make_key_array(builder->context, definition, false, true), zeros, zeros, zeros);
}

void tr_pgc_add_indexes(pg_row_builder *builder) { add_table_rows(builder, add_index); }

static void add_constraint(pg_row_builder *builder, pg_object *table, const tr_catalog_table *definition) {
    if (!definition->primary_key.count) return;
    ADD_ROW(builder, pg_make_integer(table->oid + PG_CONSTRAINT_OID_OFFSET),
            pg_make_text(tr_pgc_get_key_name(builder->context, table)), pg_make_integer(table->schema->oid),
            pg_make_integer(table->oid), pg_make_integer(table->oid + PG_INDEX_OID_OFFSET),
            make_key_array(builder->context, definition, false, false));
}

void tr_pgc_add_constraints(pg_row_builder *builder) { add_table_rows(builder, add_constraint); }

static void add_comment(pg_row_builder *builder, int64_t oid, int class_oid, int column_number, const char *comment) {
    if (comment && *comment)
        ADD_ROW(builder, pg_make_integer(oid), pg_make_integer(class_oid), pg_make_integer(column_number),
                pg_make_text(comment));
}

static void add_table_comments(pg_row_builder *builder, pg_object *table, const tr_catalog_table *definition) {
    add_comment(builder, table->oid, PG_CLASS_OID, 0, definition->comment);
    for (int i = 0; i < definition->columns.count; i++)
        add_comment(builder, table->oid, PG_CLASS_OID, i + 1, definition->columns.items[i].comment);
}

void tr_pgc_add_descriptions(pg_row_builder *builder) {
    add_table_rows(builder, add_table_comments);
    const pg_object_list schemas = tr_pgc_list_schemas(builder->context);
    for (int i = 0; i < schemas.count; i++)
        add_comment(builder, schemas.items[i].oid, PG_NAMESPACE_OID, 0,
                    tr_pgc_get_namespace_comment(builder->context, &schemas.items[i]));
}

/* ---- The server ---- */

enum { ARRAY_IN_OID = 750, ARRAY_RECV_OID = 2400, ANYARRAY_OID = 2277, FIRST_INPUT_FUNCTION_OID = 10000 };

/* Of the text input function of tr_pg_base_types[type_index]. The binary one has the next OID. */
static int64_t get_input_function_oid(size_t type_index) { return FIRST_INPUT_FUNCTION_OID + 2 * (int64_t)type_index; }

static pg_value join_names(pg_context *context, const char *prefix, const char *suffix) {
    tr_pgc_count_bytes(context, strlen(prefix) + strlen(suffix));
    return pg_make_text(tr_arena_printf(context->arena, "%s%s", prefix, suffix));
}

void tr_pgc_add_types(pg_row_builder *builder) {
    for (size_t i = 0; i < tr_pg_base_type_count; i++) {
        const tr_pg_base_type *type = &tr_pg_base_types[i];
        ADD_ROW(builder, pg_make_integer(type->oid), pg_make_text(type->name), pg_make_integer(type->length),
                pg_make_text(tr_pgc_copy_text(builder->context, (tr_bytes){&type->category, 1})), pg_make_integer(0),
                pg_make_integer(type->array_oid), pg_make_integer(get_input_function_oid(i)),
                pg_make_integer(get_input_function_oid(i) + 1), pg_make_text(type->length < 0 ? "x" : "p"));
        ADD_ROW(builder, pg_make_integer(type->array_oid), join_names(builder->context, "_", type->name),
                pg_make_integer(-1), pg_make_text("A"), pg_make_integer(type->oid), pg_make_integer(0),
                pg_make_integer(ARRAY_IN_OID), pg_make_integer(ARRAY_RECV_OID), pg_make_text("x"));
    }
}

void tr_pgc_add_functions(pg_row_builder *builder) {
    ADD_ROW(builder, pg_make_integer(ARRAY_IN_OID), pg_make_text("array_in"), pg_make_integer(ANYARRAY_OID));
    ADD_ROW(builder, pg_make_integer(ARRAY_RECV_OID), pg_make_text("array_recv"), pg_make_integer(ANYARRAY_OID));
    for (size_t i = 0; i < tr_pg_base_type_count; i++)
        for (int is_binary = 0; is_binary <= 1; is_binary++)
            ADD_ROW(builder, pg_make_integer(get_input_function_oid(i) + is_binary),
                    join_names(builder->context, tr_pg_base_types[i].name, is_binary ? "recv" : "in"),
                    pg_make_integer(tr_pg_base_types[i].oid));
}

void tr_pgc_add_roles(pg_row_builder *builder) {
    ADD_ROW(builder, pg_make_integer(PG_OWNER_OID), pg_make_text(builder->context->session->user_name));
}

void tr_pgc_add_settings(pg_row_builder *builder) {
    static const char *const names[] = {
        "application_name",
        "client_encoding",
        "DateStyle",
        "default_transaction_isolation",
        "integer_datetimes",
        "IntervalStyle",
        "max_identifier_length",
        "max_index_keys",
        "search_path",
        "server_encoding",
        "server_version",
        "server_version_num",
        "standard_conforming_strings",
        "TimeZone",
        "transaction_isolation",
    };
    pg_context *context = builder->context;
    for (size_t i = 0; i < TR_COUNT(names); i++) {
        const char *name = tr_pgc_fold_case(context, tr_bytes_from_string(names[i]));
        const char *setting = context->session->get_setting(context->session->connection, name);
        if (!setting) continue;
        ADD_ROW(builder, pg_make_text(names[i]),
                pg_make_text(tr_pgc_copy_text(context, tr_bytes_from_string(setting))));
    }
}

void tr_pgc_add_keywords(pg_row_builder *builder) {
    for (const char *word = tr_pgc_reserved_words; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        ADD_ROW(builder, pg_make_text(tr_pgc_copy_text(builder->context, (tr_bytes){word, length})));
        word += length;
    }
}
