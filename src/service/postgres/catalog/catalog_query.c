#include "service/postgres/catalog/catalog_query.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "column/builder.h"
#include "service/postgres/catalog/query.h"

typedef struct {
    pg_context context;
    tr_bytes sql;
    pg_query *query;
    const tr_type *row;
    tr_result *result;
} request;

/* The type in which a client receives a value of `type`. */
static pg_type get_output_type(pg_type type) {
    if (type & PG_VECTOR) return PG_TEXT;
    const pg_type scalar = pg_get_scalar_type(type);
    return scalar == PG_UNKNOWN || (scalar > PG_OID && scalar != PG_CHAR) ? PG_TEXT | (type & PG_ARRAY) : type;
}

static const tr_type *make_sql_type(tr_arena *arena, pg_type type) {
    static const struct {
        tr_type_kind kind;
        const char *class_name; /* See tr_pg_type_from_sql. asyncpg depends on these two types. */
    } types[] = {
        [PG_BOOL] = {TR_BOOLEAN},         [PG_INT2] = {TR_SMALLINT}, [PG_INT4] = {TR_INT},
        [PG_INT8] = {TR_BIGINT},          [PG_FLOAT] = {TR_DOUBLE},  [PG_OID] = {TR_INT, "oid"},
        [PG_CHAR] = {TR_VARCHAR, "char"}, [PG_TEXT] = {TR_VARCHAR},
    };
    tr_type *scalar = TR_NEW(arena, tr_type);
    *scalar = *tr_type_from_kind(types[pg_get_scalar_type(type)].kind);
    scalar->class_name = types[pg_get_scalar_type(type)].class_name;
    return type & PG_ARRAY ? tr_type_make_array(arena, scalar) : scalar;
}

static tr_status prepare_query(void *argument, tr_error *) {
    request *self = argument;
    tr_arena *arena = self->context.arena;
    self->query = tr_pgc_parse_query(&self->context, self->sql);
    tr_pgc_bind_query(&self->context, self->query);
    tr_fields fields = {};
    for (int i = 0; i < self->query->columns.count; i++) {
        const pg_column column = self->query->columns.items[i];
        if (column.type == PG_RECORD) tr_pgc_raise_unsupported(self->query->pos, "a result column of type record");
        TR_PUSH(arena, fields, (tr_field){column.name, make_sql_type(arena, get_output_type(column.type))});
    }
    self->row = tr_type_make_row(arena, fields);
    return TR_OK;
}

static void add_value(pg_context *context, tr_builder *builder, pg_value value) {
    tr_pgc_count_bytes(context, 3 * sizeof(tr_bytes) + (value.kind == PG_TEXT_VALUE ? strlen(value.text) : 0));
    if (pg_is_null(value)) {
        tr_builder_add_null(builder);
    } else if (value.kind == PG_ARRAY_VALUE) {
        for (int i = 0; i < value.count; i++) add_value(context, builder->children, value.items[i]);
        tr_builder_end_list(builder);
    } else if (value.kind == PG_TEXT_VALUE) {
        TR_BUILD(builder, tr_bytes, tr_bytes_from_string(value.text));
    } else if (builder->type->kind == TR_DOUBLE) {
        TR_BUILD(builder, double, (double)value.integer);
    } else {
        if (builder->type->kind == TR_INT) value = tr_pgc_cast(context, value, PG_INT8, PG_INT4, (tr_pos){});
        tr_integer_store(builder->type, tr_builder_add(builder), value.integer);
    }
}

static tr_status run_query(void *argument, tr_error *err) {
    request *self = argument;
    pg_context *context = &self->context;
    TR_TRY(prepare_query(self, err));
    const pg_rows rows = tr_pgc_execute_query(context, self->query);
    tr_batch batch = tr_batch_make(context->arena, self->row->fields.count, (size_t)rows.count);
    for (int column = 0; column < batch.column_count; column++) {
        const pg_type type = self->query->columns.items[column].type;
        tr_builder builder = tr_builder_make(context->arena, tr_type_get_child(self->row, column), batch.row_count);
        for (int i = 0; i < rows.count; i++)
            add_value(context, &builder,
                      tr_pgc_cast(context, rows.items[i][column], type, get_output_type(type), self->query->pos));
        batch.columns[column] = tr_builder_finish(&builder);
    }
    self->result = tr_result_create((tr_result){TR_RESULT_QUERY, self->row}, &batch);
    return TR_OK;
}

tr_status tr_pg_describe_catalog_query(const tr_pg_catalog_session *session, tr_bytes sql, tr_arena *arena,
                                       const tr_type **row, tr_ints *parameter_oids, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    request self = {tr_pgc_make_context(session, scratch), sql};
    self.context.is_describing = true;
    TR_TRY(tr_catch_errors(prepare_query, &self, err));
    *row = tr_type_copy(arena, self.row);
    *parameter_oids = (tr_ints){};
    for (int i = 0; i < self.context.parameter_types.count; i++)
        TR_PUSH(arena, *parameter_oids, (int)tr_pgc_get_type_oid(self.context.parameter_types.items[i]));
    return TR_OK;
}

tr_status tr_pg_execute_catalog_query(const tr_pg_catalog_session *session, tr_bytes sql, tr_names parameters,
                                      tr_result **result, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    request self = {tr_pgc_make_context(session, arena), sql};
    self.context.parameters = parameters;
    TR_TRY(tr_catch_errors(run_query, &self, err));
    *result = self.result;
    return TR_OK;
}
