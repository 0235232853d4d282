#include "service/postgres/catalog/objects.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "service/postgres/catalog/relations.h"
#include "sql/introspection.h"

static constexpr int64_t FIRST_USER_OID = 16384;
static constexpr int64_t OID_STRIDE = 4;
static constexpr int NAMESPACE_OID_OFFSET = 3;
static constexpr uint64_t OID_SLOT_COUNT = 500'000'000; /* Keeps OIDs below 2^31, which some clients assume. */

struct pg_objects {
    tr_execution execution;
    bool has_schemas, has_tables;
    pg_object_list catalogs, schemas, tables;
};

static struct pg_objects *get_objects(pg_context *context) {
    if (context->objects) return context->objects;
    context->objects = TR_NEW(context->arena, struct pg_objects);
    tr_error err;
    if (tr_sql_begin_introspection(context->session->sql, context->arena, &context->objects->execution, &err) != TR_OK)
        tr_unwind(&err);
    return context->objects;
}

const tr_catalog_transaction *tr_pgc_get_transaction(pg_context *context) {
    return get_objects(context)->execution.catalog;
}

static void report_unreadable(pg_context *context, const char *contents, const pg_object *object, const tr_error *err) {
    tr_notice(get_objects(context)->execution.context->notices, "cannot list the %s of '%s': %s", contents,
              object->name, err->message);
}

static int compare_oids(const void *a, const void *b) {
    return TR_COMPARE(((const pg_object *)a)->oid, ((const pg_object *)b)->oid);
}

static int compare_objects(const void *first, const void *second) {
    const pg_object *a = first, *b = second;
    if (a->oid != b->oid) return compare_oids(a, b);
    return a->schema != b->schema ? compare_oids(a->schema, b->schema) : strcmp(a->name, b->name);
}

/* `schema` is nullptr for a namespace. */
static int64_t hash_name(const pg_object *schema, const char *name) {
    const uint64_t hash = tr_hash(tr_bytes_from_string(name)) + (schema ? schema->oid : 0);
    return FIRST_USER_OID + (int64_t)(hash % OID_SLOT_COUNT) * OID_STRIDE + (schema ? 0 : NAMESPACE_OID_OFFSET);
}

static void add_object(pg_context *context, pg_object_list *objects, pg_object object) {
    object.oid = hash_name(object.schema, object.name);
    PG_PUSH(context, *objects, object);
}

/* Sorts `objects`, drops repeated names, and gives the next free OID to an object whose hash collides. */
static void make_oids_unique(pg_object_list *objects) {
    if (!objects->count) return;
    qsort(objects->items, (size_t)objects->count, sizeof *objects->items, compare_objects);
    int kept_count = 1;
    for (int i = 1; i < objects->count; i++) {
        pg_object object = objects->items[i];
        const pg_object *previous = &objects->items[kept_count - 1];
        if (object.schema == previous->schema && strcmp(object.name, previous->name) == 0) continue;
        object.oid = TR_MAX(object.oid, previous->oid + OID_STRIDE);
        objects->items[kept_count++] = object;
    }
    objects->count = kept_count;
}

/* The databases of `catalog`, or all catalogs if that is nullptr. */
static pg_object_list list_namespaces(pg_context *context, const char *catalog) {
    tr_catalog_keys keys;
    tr_error err;
    if (tr_transaction_list_keys(tr_pgc_get_transaction(context), TR_NAMESPACE_ENTRY, (tr_namespace){catalog}, &keys,
                                 &err) != TR_OK)
        tr_unwind(&err);
    pg_object_list objects = {};
    for (int i = 0; i < keys.count; i++) {
        const tr_namespace namespace = keys.items[i].namespace;
        if (!catalog != !namespace.database || (catalog && tr_pgc_is_system_schema(namespace.database))) continue;
        add_object(context, &objects,
                   (pg_object){.name = catalog ? namespace.database : namespace.catalog, .namespace = namespace});
    }
    make_oids_unique(&objects);
    return objects;
}

pg_object_list tr_pgc_list_catalogs(pg_context *context) {
    struct pg_objects *self = get_objects(context);
    if (!self->catalogs.count) self->catalogs = list_namespaces(context, nullptr);
    return self->catalogs;
}

pg_object_list tr_pgc_list_schemas(pg_context *context) {
    struct pg_objects *self = get_objects(context);
    if (!self->has_schemas) self->schemas = list_namespaces(context, self->execution.catalog->current.catalog);
    self->has_schemas = true;
    return self->schemas;
}

pg_object_list tr_pgc_list_tables(pg_context *context) {
    struct pg_objects *self = get_objects(context);
    if (self->has_tables) return self->tables;
    const pg_object_list schemas = tr_pgc_list_schemas(context);
    for (int i = 0; i < schemas.count; i++) {
        const pg_object *schema = &schemas.items[i];
        tr_pgc_check_interrupts(context);
        tr_catalog_keys keys;
        tr_error err;
        if (tr_transaction_list_keys(self->execution.catalog, TR_TABLE_ENTRY, schema->namespace, &keys, &err) !=
            TR_OK) {
            report_unreadable(context, "tables", schema, &err);
            continue;
        }
        for (int j = 0; j < keys.count; j++)
            add_object(context, &self->tables, (pg_object){0, keys.items[j].name, schema->namespace, schema});
    }
    make_oids_unique(&self->tables);
    self->has_tables = true;
    return self->tables;
}

pg_object *tr_pgc_find_object(pg_object_list objects, int64_t oid) {
    if (!objects.count) return nullptr;
    return bsearch(&(pg_object){oid}, objects.items, (size_t)objects.count, sizeof *objects.items, compare_oids);
}

pg_object *tr_pgc_find_named_object(pg_object_list objects, const pg_object *schema, const char *name) {
    for (int64_t oid = hash_name(schema, name);; oid += OID_STRIDE) {
        pg_object *object = tr_pgc_find_object(objects, oid);
        if (!object || (object->schema == schema && strcmp(object->name, name) == 0)) return object;
    }
}

pg_object *tr_pgc_find_table(pg_context *context, int64_t oid, int offset) {
    if (oid < FIRST_USER_OID || oid % OID_STRIDE != offset) return nullptr;
    pg_object *table = tr_pgc_find_object(tr_pgc_list_tables(context), oid - offset);
    return table && (!offset || tr_pgc_get_definition(context, table)->primary_key.count) ? table : nullptr;
}

pg_object *tr_pgc_find_relation_table(pg_context *context, int64_t oid) {
    return tr_pgc_find_table(context, oid, oid % OID_STRIDE == PG_INDEX_OID_OFFSET ? PG_INDEX_OID_OFFSET : 0);
}

const tr_catalog_table *tr_pgc_get_definition(pg_context *context, pg_object *table) {
    static const tr_catalog_table empty_definition = {};
    if (!table->has_definition) {
        tr_pgc_check_interrupts(context);
        tr_error err;
        if (tr_transaction_find_table(tr_pgc_get_transaction(context), table->namespace, table->name,
                                      &table->definition, &err) != TR_OK) {
            report_unreadable(context, "columns", table, &err);
            table->definition = nullptr;
        }
        table->has_definition = true;
    }
    return table->definition ? table->definition : &empty_definition;
}

tr_fields tr_pgc_get_fields(pg_context *context, pg_object *table) {
    const tr_catalog_columns columns = tr_pgc_get_definition(context, table)->columns;
    if (table->has_fields || !table->definition) return table->fields;
    table->has_fields = true;
    for (int i = 0; i < columns.count && columns.items[i].type; i++)
        PG_PUSH(context, table->fields, (tr_field){columns.items[i].name, columns.items[i].type});
    if (columns.count && table->fields.count == columns.count) return table->fields;
    /* Only the binder knows the types of a view's columns and of computed ones. */
    tr_pgc_check_interrupts(context);
    const tr_type *row;
    tr_error err;
    const bool is_valid =
        tr_table_get_row_type(&get_objects(context)->execution, table->definition, &row, &err) == TR_OK;
    if (!is_valid) report_unreadable(context, "columns", table, &err);
    table->fields = is_valid ? row->fields : (tr_fields){};
    return table->fields;
}

const char *tr_pgc_get_key_name(pg_context *context, pg_object *table) {
    const tr_catalog_table *definition = tr_pgc_get_definition(context, table);
    if (!definition->primary_key.count) return nullptr;
    /* A key without a name is stored as PK_ and its columns. Clients join on names, so those must differ by table. */
    const char *name = definition->constraint_name;
    if (name && !(tr_starts_with(name, "PK_") && tr_starts_with(name + 3, definition->primary_key.items[0].text)))
        return name;
    tr_pgc_count_bytes(context, strlen(table->name));
    return tr_arena_printf(context->arena, "%s_pkey", table->name);
}

const char *tr_pgc_get_namespace_comment(pg_context *context, const pg_object *object) {
    tr_pgc_check_interrupts(context);
    const tr_catalog_namespace *definition;
    tr_error err;
    if (tr_transaction_get_namespace(tr_pgc_get_transaction(context), object->namespace, &definition, &err) == TR_OK)
        return definition ? definition->comment : nullptr;
    report_unreadable(context, "comment", object, &err);
    return nullptr;
}
