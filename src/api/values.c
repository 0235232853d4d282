/* values.c: types and columns, as a program reads them. */
#include "api/values.h"

#include <stdlib.h>

#include "api/session.h"
#include "base/hash.h"
#include "column/calendar.h"
#include "column/decimal.h"
#include "column/encoded.h"
#include "column/number_text.h"
#include "column/row.h"

enum { NANOS_PER_SECOND = 1000000000 };

static const tr_type *from_public_type(const tailrace_type *type) {
    return type ? (const tr_type *)type : tr_type_from_kind(TR_NULL);
}

tailrace_kind tailrace_type_kind(const tailrace_type *type) {
    static const tailrace_kind kinds[] = {[TR_NULL] = TAILRACE_NULL,
                                          [TR_BOOLEAN] = TAILRACE_BOOLEAN,
                                          [TR_TINYINT] = TAILRACE_TINYINT,
                                          [TR_SMALLINT] = TAILRACE_SMALLINT,
                                          [TR_INT] = TAILRACE_INT,
                                          [TR_BIGINT] = TAILRACE_BIGINT,
                                          [TR_DECIMAL] = TAILRACE_DECIMAL,
                                          [TR_FLOAT] = TAILRACE_FLOAT,
                                          [TR_DOUBLE] = TAILRACE_DOUBLE,
                                          [TR_CHAR] = TAILRACE_STRING,
                                          [TR_VARCHAR] = TAILRACE_STRING,
                                          [TR_BINARY] = TAILRACE_BYTES,
                                          [TR_VARBINARY] = TAILRACE_BYTES,
                                          [TR_DATE] = TAILRACE_DATE,
                                          [TR_TIME] = TAILRACE_TIME,
                                          [TR_TIMESTAMP] = TAILRACE_TIMESTAMP,
                                          [TR_TIMESTAMP_LTZ] = TAILRACE_TIMESTAMP_LTZ,
                                          [TR_INTERVAL_MONTHS] = TAILRACE_INTERVAL_MONTHS,
                                          [TR_INTERVAL_MILLIS] = TAILRACE_INTERVAL_MILLIS,
                                          [TR_UUID] = TAILRACE_UUID,
                                          [TR_VARIANT] = TAILRACE_VARIANT,
                                          [TR_BITMAP] = TAILRACE_BITMAP,
                                          [TR_ARRAY] = TAILRACE_ARRAY,
                                          [TR_MAP] = TAILRACE_MAP,
                                          [TR_MULTISET] = TAILRACE_MULTISET,
                                          [TR_ROW] = TAILRACE_ROW};
    return kinds[from_public_type(type)->kind];
}

size_t tailrace_type_children(const tailrace_type *type) { return (size_t)from_public_type(type)->fields.count; }

const tailrace_type *tailrace_type_child(const tailrace_type *type, size_t child) {
    return child < tailrace_type_children(type) ? tr_to_public_type(from_public_type(type)->fields.items[child].type)
                                                : nullptr;
}

const char *tailrace_type_field_name(const tailrace_type *type, size_t child) {
    return child < tailrace_type_children(type) ? from_public_type(type)->fields.items[child].name : nullptr;
}

tailrace_time_attribute tailrace_type_time(const tailrace_type *type) {
    tr_time_attribute time = from_public_type(type)->time;
    return time == TR_EVENT_TIME        ? TAILRACE_EVENT_TIME
           : time == TR_PROCESSING_TIME ? TAILRACE_PROCESSING_TIME
                                        : TAILRACE_NOT_TIME;
}

typedef struct {
    const tr_type *type;
    const struct ArrowSchema *schema; /* Stands in for a type. */
    tr_arena *arena;
    tr_buffer text;
} type_formatter;

static tr_status format_type(void *argument, tr_error *err) {
    type_formatter *self = argument;
    if (!self->type) {
        self->arena = tr_arena_create();
        TR_TRY(tr_arrow_import_type(self->arena, self->schema, &self->type, err));
    }
    tr_type_write(&self->text, self->type);
    tr_buffer_get_string(&self->text);
    return TR_OK;
}

static char *finish_formatting(type_formatter *self, bool is_complete) {
    tr_arena_destroy(self->arena);
    if (!is_complete) tr_buffer_free(&self->text);
    return self->text.data;
}

char *tailrace_type_text(const tailrace_type *type) {
    type_formatter self = {from_public_type(type)};
    tr_error err;
    return finish_formatting(&self, tr_catch_errors(format_type, &self, &err) == TR_OK);
}

char *tailrace_arrow_type_text(tailrace_session *session, const struct ArrowSchema *schema) {
    type_formatter self = {.schema = schema};
    return finish_formatting(&self, tr_api_call(session, format_type, &self) == TAILRACE_OK);
}

typedef struct {
    const struct ArrowSchema *schema;
    const struct ArrowArray *array;
    uint64_t hash;
    tr_arena *arena;
    tr_buffer encoded;
} arrow_hasher;

static tr_status hash_values(void *argument, tr_error *err) {
    arrow_hasher *self = argument;
    const tr_type *type;
    tr_vector values;
    self->arena = tr_arena_create();
    TR_TRY(tr_arrow_import_type(self->arena, self->schema, &type, err));
    TR_TRY(tr_arrow_import(self->arena, self->schema, self->array, type, &values, err));
    for (size_t row = 0; row < values.row_count; row++) {
        self->encoded.length = 0;
        tr_value_encode(&self->encoded, &values, row);
        self->hash = XXH3_64bits_withSeed(self->encoded.data, self->encoded.length, self->hash);
    }
    return TR_OK;
}

tailrace_status tailrace_hash_arrow(tailrace_session *session, const struct ArrowSchema *schema,
                                    const struct ArrowArray *array, uint64_t *hash) {
    arrow_hasher self = {schema, array, *hash};
    tailrace_status status = tr_api_call(session, hash_values, &self);
    tr_buffer_free(&self.encoded);
    tr_arena_destroy(self.arena);
    *hash = self.hash;
    return status;
}

const tailrace_type *tailrace_column_type(const tailrace_column *column) {
    return column ? tr_to_public_type(((const tr_vector *)column)->type) : nullptr;
}

size_t tailrace_column_rows(const tailrace_column *column) {
    return column ? ((const tr_vector *)column)->row_count : 0;
}

const tailrace_column *tailrace_column_child(const tailrace_column *column, size_t child) {
    if (child >= tailrace_type_children(tailrace_column_type(column))) return nullptr;
    return tr_to_public_column(&((const tr_vector *)column)->children[child]);
}

/* The vector, if it has a value in this row. */
static const tr_vector *get_non_null_vector(const tailrace_column *column, size_t row) {
    const tr_vector *vector = (const tr_vector *)column;
    return vector && row < vector->row_count && !tr_is_null(vector, row) && vector->type->kind != TR_NULL ? vector
                                                                                                          : nullptr;
}

int tailrace_is_null(const tailrace_column *column, size_t row) { return !get_non_null_vector(column, row); }

int64_t tailrace_get_timestamp(const tailrace_column *column, size_t row, int32_t *nanoseconds) {
    const tr_vector *vector = get_non_null_vector(column, row);
    tr_int128 nanos = vector && tr_is_timestamp(vector->type) ? tr_get_integer(vector, row) : 0;
    if (nanos && tr_type_get_layout(vector->type) == TR_LAYOUT_I64) nanos *= TR_NS_PER_MS;
    int32_t rest = (int32_t)(nanos % NANOS_PER_SECOND);
    if (nanoseconds) *nanoseconds = rest < 0 ? rest + NANOS_PER_SECOND : rest;
    return (int64_t)(nanos / NANOS_PER_SECOND) - (rest < 0);
}

int64_t tailrace_get_integer(const tailrace_column *column, size_t row) {
    const tr_vector *vector = get_non_null_vector(column, row);
    if (!vector || vector->type->kind == TR_DECIMAL || tr_type_get_layout(vector->type) > TR_LAYOUT_I128) return 0;
    if (tr_type_get_layout(vector->type) != TR_LAYOUT_I128) return (int64_t)tr_get_integer(vector, row);
    int32_t nanoseconds;
    int64_t seconds = tailrace_get_timestamp(column, row, &nanoseconds);
    return seconds * 1000 + nanoseconds / TR_NS_PER_MS;
}

double tailrace_get_double(const tailrace_column *column, size_t row) {
    const tr_vector *vector = get_non_null_vector(column, row);
    if (!vector || !tr_is_numeric(vector->type)) return 0;
    if (vector->type->kind == TR_DOUBLE) return TR_VALUES(vector, double)[row];
    if (vector->type->kind == TR_FLOAT) return TR_VALUES(vector, float)[row];
    return tr_decimal_to_double((tr_decimal){tr_get_integer(vector, row), vector->type->scale});
}

const char *tailrace_get_bytes(const tailrace_column *column, size_t row, size_t *length) {
    const tr_vector *vector = get_non_null_vector(column, row);
    tr_bytes bytes =
        vector && tr_type_get_layout(vector->type) == TR_LAYOUT_BYTES ? tr_get_bytes(vector, row) : (tr_bytes){0};
    *length = bytes.length;
    return bytes.length ? bytes.data : "";
}

typedef struct {
    tr_bytes variant;
    tr_buffer text;
} json_formatter;

static tr_status format_json(void *argument, tr_error *err) {
    json_formatter *self = argument;
    tr_encoded_write_text(&self->text, TR_VARIANT, self->variant);
    tr_buffer_get_string(&self->text);
    return TR_OK;
}

char *tailrace_get_json(const tailrace_column *column, size_t row) {
    const tr_vector *vector = get_non_null_vector(column, row);
    if (!vector || vector->type->kind != TR_VARIANT) return nullptr;
    json_formatter self = {tr_get_bytes(vector, row)};
    tr_error err;
    if (tr_catch_errors(format_json, &self, &err) != TR_OK) tr_buffer_free(&self.text);
    return self.text.data;
}

void tailrace_get_decimal(const tailrace_column *column, size_t row, char text[TAILRACE_DECIMAL_TEXT]) {
    const tr_vector *vector = get_non_null_vector(column, row);
    bool exact = vector && tr_is_exact(vector->type);
    *tr_write_decimal(text, exact ? tr_get_integer(vector, row) : 0, exact ? vector->type->scale : 0) = '\0';
}

size_t tailrace_get_entries(const tailrace_column *column, size_t row, size_t *first) {
    const tr_vector *vector = get_non_null_vector(column, row);
    tr_span span =
        vector && tr_type_get_layout(vector->type) == TR_LAYOUT_LIST ? tr_get_span(vector, row) : (tr_span){0};
    *first = span.offset;
    return span.length;
}

typedef struct {
    const tr_type *type;
    const tr_vector *vector; /* NULL to export the type. */
    void *out;
    tr_shared_arena *held;
} export_request;

static tr_status make_export(void *argument, tr_error *err) {
    export_request *request = argument;
    request->held = tr_shared_arena_create();
    if (!request->vector) {
        tr_arrow_export_type(request->held, request->type, request->out);
        return TR_OK;
    }
    tr_vector copy = tr_vector_copy(request->held->arena, request->vector, nullptr);
    return tr_arrow_export(request->held, &copy, request->out, err);
}

static tailrace_status export_guarded(export_request request) {
    tr_error err;
    tr_status status = tr_catch_errors(make_export, &request, &err);
    tr_shared_arena_release(request.held);
    return status == TR_OK ? TAILRACE_OK : TAILRACE_FAILED;
}

tailrace_status tailrace_export_type(const tailrace_type *type, struct ArrowSchema *schema) {
    return export_guarded((export_request){.type = from_public_type(type), .out = schema});
}

tailrace_status tailrace_export_column(const tailrace_column *column, struct ArrowArray *array) {
    return column ? export_guarded((export_request){.vector = (const tr_vector *)column, .out = array})
                  : TAILRACE_FAILED;
}
