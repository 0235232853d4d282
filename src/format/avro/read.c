/* read.c: runs the steps over Avro's binary encoding. Every function that gives false has said why in the input.
 * A number may be read from the padding; only then is it seen to have passed the end. */
#include "format/avro/read.h"
#include "column/slot.h"
#include "column/uuid.h"
#include "format/avro/binary.h"
#include "format/avro/logical_types.h"
#include "format/text/structural_index.h"
#include "format/text_input.h"

enum { MAX_DEPTH = 500 }; /* Of data that is skipped; what is read is no deeper than its column. */

static const int64_t first_ms = -62167219200000, last_ms = 253402300799999; /* The years 0 to 9999. */

static __attribute__((cold)) void set_corruption_error(tr_avro_input *in, const char *what) {
    in->error = tr_arena_printf(in->arena, "the Avro data is corrupt, or does not match its schema: %s", what);
}

/* Inline, so that the compiler sees that no caller uses a value that was not read. */
TR_INLINE bool report_corrupt(tr_avro_input *in, const char *what) {
    set_corruption_error(in, what);
    return false;
}

TR_INLINE bool report_truncated(tr_avro_input *in) { return report_corrupt(in, "it ends inside a value"); }

static __attribute__((cold)) bool reject_value(tr_avro_input *in, const tr_avro_read_step *step, const char *what,
                                               const tr_builder *column, const char *hint) {
    in->error = tr_arena_printf(in->arena, "column '%s': cannot read %s as %s", step->name, what,
                                tr_type_get_name(in->arena, column->type));
    in->hint = hint;
    return false;
}

static __attribute__((cold)) bool report_out_of_range(tr_avro_input *in, const tr_avro_read_step *step, int64_t value,
                                                      const tr_builder *column) {
    const char *what =
        tr_arena_printf(in->arena, "the %s %lld", tr_avro_schema_get_name(step->schema), (long long)value);
    return reject_value(in, step, what, column, "declare it as BIGINT");
}

/* ---- The encoding ---- */

TR_INLINE bool read_long(tr_avro_input *in, int64_t *value) {
    const uint8_t *at = (const uint8_t *)in->at;
    uint64_t zigzag = *at++;
    if (zigzag >= 0x80) {
        zigzag &= 0x7F;
        for (unsigned shift = 7;; shift += 7) {
            uint64_t byte = *at++;
            zigzag |= (byte & 0x7F) << shift;
            if (TR_UNLIKELY(shift == 63 && byte > 1)) return report_corrupt(in, "a varint exceeds 64 bits");
            if (byte < 0x80) break;
        }
    }
    *value = tr_avro_decode_zigzag(zigzag);
    in->at = (const char *)at;
    return TR_LIKELY(in->at <= in->end) || report_truncated(in);
}

TR_INLINE bool read_fixed(tr_avro_input *in, int64_t length, tr_bytes *run) {
    if (TR_UNLIKELY((uint64_t)length > (size_t)(in->end - in->at))) return report_truncated(in);
    *run = (tr_bytes){in->at, (size_t)length};
    in->at += length;
    return true;
}

TR_INLINE bool read_bytes(tr_avro_input *in, const tr_avro_schema *schema, tr_bytes *bytes) {
    int64_t length = (int64_t)schema->size;
    return (schema->kind == TR_AVRO_FIXED || read_long(in, &length)) && read_fixed(in, length, bytes);
}

TR_INLINE bool read_index(tr_avro_input *in, int count, int64_t *index) {
    if (!read_long(in, index)) return false;
    return TR_LIKELY((uint64_t)*index < (uint64_t)count) || report_corrupt(in, "a union or enum index is out of range");
}

static bool check_count(tr_avro_input *in, int64_t count, bool are_empty) {
    if (!are_empty) return count <= in->end - in->at || report_truncated(in);
    in->empty_values += TR_MIN(count, TR_AVRO_MAX_EMPTY_VALUES + 1);
    return in->empty_values <= TR_AVRO_MAX_EMPTY_VALUES || report_corrupt(in, "it has too many zero-length values");
}

/* The number of items in the next block of an array or a map. */
static bool read_block_count(tr_avro_input *in, const tr_avro_schema *schema, int64_t *count) {
    int64_t bytes;
    if (!read_long(in, count) || (*count < 0 && !read_long(in, &bytes))) return false;
    if (*count < 0) *count = *count == INT64_MIN ? INT64_MAX : -*count;
    return check_count(in, *count, schema->kind == TR_AVRO_ARRAY && schema->children.items[0].schema->is_empty);
}

static bool skip_nested(tr_avro_input *in, const tr_avro_schema *schema, int depth);

TR_INLINE bool skip_value(tr_avro_input *in, const tr_avro_schema *schema, int depth) {
    int64_t number;
    tr_bytes bytes;
    if (schema->kind == TR_AVRO_UNION) {
        if (!read_index(in, schema->children.count, &number)) return false;
        schema = schema->children.items[number].schema;
    }
    switch (schema->kind) {
    case TR_AVRO_NULL: return true;
    case TR_AVRO_BOOLEAN: return read_fixed(in, 1, &bytes);
    case TR_AVRO_INT:
    case TR_AVRO_LONG:
    case TR_AVRO_ENUM: return read_long(in, &number);
    case TR_AVRO_FLOAT: return read_fixed(in, sizeof(float), &bytes);
    case TR_AVRO_DOUBLE: return read_fixed(in, sizeof(double), &bytes);
    case TR_AVRO_BYTES:
    case TR_AVRO_STRING:
    case TR_AVRO_FIXED: return read_bytes(in, schema, &bytes);
    default: return schema->is_empty || skip_nested(in, schema, depth + 1);
    }
}

static bool skip_nested(tr_avro_input *in, const tr_avro_schema *schema, int depth) {
    if (depth > MAX_DEPTH) return report_corrupt(in, "it is nested too deeply");
    for (int i = 0; schema->kind == TR_AVRO_RECORD && i < schema->children.count; i++)
        if (!skip_value(in, schema->children.items[i].schema, depth)) return false;
    for (int64_t count = schema->kind != TR_AVRO_RECORD; count;) {
        if (!read_block_count(in, schema, &count)) return false;
        tr_bytes key;
        for (int64_t i = 0; i < count; i++)
            if ((schema->kind == TR_AVRO_MAP && !read_bytes(in, schema, &key)) ||
                !skip_value(in, schema->children.items[0].schema, depth))
                return false;
    }
    return true;
}

/* ---- Values ---- */

TR_INLINE bool read_text(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_bytes text;
    if (!read_bytes(in, step->schema, &text)) return false;
    uint64_t seen = 0;
    size_t at = 0;
    for (; at + 8 <= text.length; at += 8) seen |= tr_load_word(text.data + at);
    seen |= tr_load_word(text.data + at) & ((UINT64_C(1) << 8 * (text.length - at)) - 1);
    if (TR_UNLIKELY(seen & 0x8080808080808080u) && !tr_utf8_is_valid(text))
        return reject_value(in, step,
                            tr_arena_printf(in->arena, "'%s', which is not UTF-8,", tr_make_excerpt(in->arena, text)),
                            column, "declare it as BYTES");
    TR_BUILD(column, tr_bytes, text);
    return true;
}

static bool store_decimal(tr_avro_input *in, const tr_avro_read_step *step, tr_bytes unscaled, int32_t scale,
                          tr_builder *column) {
    return tr_avro_store_decimal(column->type, tr_builder_add(column), unscaled, scale) ||
           reject_value(in, step, "an out-of-range decimal", column, "declare a wider type");
}

static bool read_decimal(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_bytes unscaled;
    return read_bytes(in, step->schema, &unscaled) && store_decimal(in, step, unscaled, step->scale, column);
}

/* Debezium's record has the scale and then the unscaled value. Avro nests them in bytes, in the other order. */
static bool read_big_decimal(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_bytes unscaled, nested;
    int64_t scale, length;
    if (step->schema->kind == TR_AVRO_RECORD) {
        if (!read_long(in, &scale) || !read_bytes(in, step->schema, &unscaled)) return false;
    } else {
        if (!read_bytes(in, step->schema, &nested)) return false;
        if (!tr_avro_read_long(&nested, &length) || !tr_consume_bytes(&nested, (uint64_t)length, &unscaled) ||
            !tr_avro_read_long(&nested, &scale) || nested.length)
            return report_corrupt(in, "a big-decimal does not consist of an unscaled value and a scale");
    }
    if (scale != (int32_t)scale) return report_corrupt(in, "a decimal's scale is not an int");
    return store_decimal(in, step, unscaled, (int32_t)scale, column);
}

static bool read_uuid(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_bytes bytes;
    if (!read_bytes(in, step->schema, &bytes)) return false;
    tr_bytes *value = tr_builder_add(column);
    *value = tr_is_string(column->type) ? tr_format_uuid(in->arena, bytes.data) : bytes;
    return tr_is_string(column->type) ||
           (step->schema->kind == TR_AVRO_STRING ? tr_parse_uuid(in->arena, bytes, value)
                                                 : bytes.length == TR_UUID_BYTES) ||
           reject_value(in, step, tr_arena_printf(in->arena, "'%s'", tr_make_excerpt(in->arena, bytes)), column,
                        "declare it as STRING or BYTES");
}

static bool read_iso_text(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_bytes text;
    return read_bytes(in, step->schema, &text) &&
           (tr_avro_store_iso_text(column->type, tr_builder_add(column), text) ||
            reject_value(in, step, tr_arena_printf(in->arena, "'%s'", tr_make_excerpt(in->arena, text)), column,
                         "declare it as STRING"));
}

static bool read_floating(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_bytes bytes;
    if (!read_fixed(in, step->action == TR_AVRO_READ_FLOAT ? sizeof(float) : sizeof(double), &bytes)) return false;
    float narrow;
    if (bytes.length == column->width)
        tr_bytes_put(tr_builder_add(column), bytes);
    else
        TR_BUILD(column, double, *(float *)memcpy(&narrow, bytes.data, sizeof narrow));
    return true;
}

static bool read_symbol(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    int64_t index;
    if (!read_index(in, step->schema->symbols.count, &index)) return false;
    TR_BUILD(column, tr_bytes, step->symbols[index]);
    if (step->symbols[index].data) return true;
    in->error = tr_arena_printf(in->arena, "column '%s': the table's Avro schema lacks the symbol '%.100s'", step->name,
                                step->schema->symbols.items[index]);
    in->hint = "add it to the enum, or set a default for the enum";
    return false;
}

static bool read_null(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    if (TR_LIKELY(column->type->nullable)) {
        tr_builder_add_null(column);
        return true;
    }
    if (!*step->name) return report_corrupt(in, "the top-level record is null");
    in->error = tr_arena_printf(in->arena, "column '%s' is NOT NULL, but has no value", step->name);
    in->hint = "declare the column as nullable";
    return false;
}

static bool read_value_slow(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column);

TR_INLINE bool read_value(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    int64_t value;
    if (step->action == TR_AVRO_READ_UNION) {
        if (!read_index(in, step->steps.count, &value)) return false;
        step = &step->steps.items[value];
    }
    switch (step->action) {
    case TR_AVRO_READ_TEXT: return read_text(in, step, column);
    case TR_AVRO_READ_LONG: return read_long(in, tr_builder_add(column));
    case TR_AVRO_READ_INT:
        if (!read_long(in, &value)) return false;
        TR_BUILD(column, int32_t, (int32_t)value);
        return TR_LIKELY(value == (int32_t)value) || report_out_of_range(in, step, value, column);
    case TR_AVRO_READ_MILLIS:
        if (!read_long(in, &value)) return false;
        TR_BUILD(column, int64_t, value);
        return TR_LIKELY(value >= first_ms && value <= last_ms) || report_out_of_range(in, step, value, column);
    default: return read_value_slow(in, step, column);
    }
}

static bool read_record(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *row) {
    for (const tr_avro_read_step *field = step->steps.items, *end = field + step->steps.count; field < end; field++)
        if (field->action == TR_AVRO_READ_SKIP ? !skip_value(in, field->schema, 0)
                                               : !read_value(in, field, &row->children[field->column]))
            return false;
    tr_builder_add(row);
    return true;
}

static bool read_items(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    bool is_map = step->schema->kind == TR_AVRO_MAP;
    for (int64_t count = 1; count;) {
        if (!read_block_count(in, step->schema, &count)) return false;
        for (int64_t i = 0; i < count; i++)
            if ((is_map && !read_text(in, step, &column->children[0])) ||
                !read_value(in, step->steps.items, &column->children[is_map]))
                return false;
    }
    tr_builder_end_list(column);
    return true;
}

static bool read_constant(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    tr_avro_input own = {step->constant.data, step->constant.data + step->constant.length, in->arena};
    bool is_read = read_value(&own, step->steps.items, column);
    in->error = own.error;
    in->hint = own.hint;
    return is_read;
}

static bool read_value_slow(tr_avro_input *in, const tr_avro_read_step *step, tr_builder *column) {
    int64_t value;
    tr_bytes bytes;
    switch (step->action) {
    case TR_AVRO_READ_NULL: return read_null(in, step, column);
    case TR_AVRO_READ_BOOLEAN:
        if (!read_fixed(in, 1, &bytes)) return false;
        TR_BUILD(column, uint8_t, (uint8_t)*bytes.data);
        return (uint8_t)*bytes.data <= 1 || report_corrupt(in, "a boolean is neither 0 nor 1");
    case TR_AVRO_READ_INTEGER:
        return read_long(in, &value) && (tr_slot_put_integer(column->type, tr_builder_add(column), value) ||
                                         report_out_of_range(in, step, value, column));
    case TR_AVRO_READ_TICKS:
        return read_long(in, &value) && (tr_slot_put_nanoseconds(column->type, tr_builder_add(column),
                                                                 value * tr_powers_of_ten[9 - step->scale]) ||
                                         report_out_of_range(in, step, value, column));
    case TR_AVRO_READ_FLOAT:
    case TR_AVRO_READ_DOUBLE: return read_floating(in, step, column);
    case TR_AVRO_READ_BYTES: return read_bytes(in, step->schema, tr_builder_add(column));
    case TR_AVRO_READ_DECIMAL: return read_decimal(in, step, column);
    case TR_AVRO_READ_BIG_DECIMAL: return read_big_decimal(in, step, column);
    case TR_AVRO_READ_UUID: return read_uuid(in, step, column);
    case TR_AVRO_READ_ISO_TEXT: return read_iso_text(in, step, column);
    case TR_AVRO_READ_SYMBOL: return read_symbol(in, step, column);
    case TR_AVRO_READ_ITEMS: return read_items(in, step, column);
    case TR_AVRO_READ_RECORD: return read_record(in, step, column);
    case TR_AVRO_READ_CONSTANT: return read_constant(in, step, column);
    default:
        return reject_value(in, step, tr_arena_printf(in->arena, "a union's %s", tr_avro_schema_get_name(step->schema)),
                            column, "a column accepts only the branches of a union that match its type");
    }
}

/* ---- Rows ---- */

int64_t tr_avro_read_rows(const tr_avro_read_plan *read_plan, tr_avro_input *in, int64_t count, tr_builder *columns) {
    tr_int128 root_slot; /* The root has width 0, so each row reuses this. */
    tr_builder row = {read_plan->row, in->arena, .capacity = SIZE_MAX, .values = (char *)&root_slot,
                      .children = columns};
    if (!check_count(in, count, read_plan->root.schema->is_empty)) return 0;
    const tr_avro_read_step *root = &read_plan->root;
    int64_t done = 0;
    while (done < count &&
           (root->action == TR_AVRO_READ_RECORD ? read_record(in, root, &row) : read_value(in, root, &row)))
        done++;
    return done;
}

tr_status tr_avro_read_message(const tr_avro_read_plan *read_plan, tr_bytes message, tr_builder *columns,
                               tr_decoder_output *out, tr_error *err) {
    tr_avro_input in = {message.data, message.data + message.length, out->arena};
    if (tr_avro_read_rows(read_plan, &in, 1, columns) && in.at < in.end)
        report_corrupt(&in, "bytes are left after the record");
    if (!in.error) return TR_OK;
    tr_error_set(err, TR_BAD_DATA, (tr_pos){0}, "%s", in.error);
    if (in.hint) tr_error_set_hint(err, "%s", in.hint);
    return TR_BAD_DATA;
}
