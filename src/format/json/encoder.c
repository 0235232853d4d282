/* encoder.c: rows as JSON objects, one to a line. */
#include "format/json/json.h"

#include <math.h>

#include "base/cleanup.h"
#include "column/encoded.h"
#include "column/json_text.h"

/* The keys of a ROW's fields, encoded once as `,"name":`. Other nested types have only `children`. */
typedef struct key_tree {
    tr_bytes key;
    struct key_tree *children;
    tr_minute_text minute;
} key_tree;

typedef struct {
    tr_encoder base;
    tr_json_options options;
    tr_bytes before[2], after[2]; /* A row that is added, and one that is retracted. */
    key_tree keys;
    const char *null_key_option;
    bool has_null_key, ends_lines;
} json_encoder;

static key_tree make_keys(tr_arena *arena, const tr_type *type, const char *name) {
    key_tree tree = {.children = TR_NEW_ARRAY(arena, key_tree, type->fields.count)};
    for (int i = 0; i < type->fields.count; i++)
        tree.children[i] = make_keys(arena, tr_type_get_child(type, i), type->fields.items[i].name);
    if (!name) return tree;
    TR_SCOPED_BUFFER(key);
    tr_buffer_add_char(&key, ',');
    tr_json_write_string(&key, tr_bytes_from_string(name));
    tr_buffer_add_char(&key, ':');
    tree.key = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&key));
    return tree;
}

/* Items are each written after a comma; this turns the first of those, at `start`, into the opening bracket. */
TR_INLINE void enclose_items(tr_buffer *out, size_t start, char opener, char closer) {
    if (out->length == start) tr_buffer_add_char(out, ',');
    out->data[start] = opener;
    tr_buffer_add_char(out, closer);
}

TR_INLINE void write_scalar(const json_encoder *encoder, key_tree *keys, const tr_vector *vector, size_t row,
                            tr_buffer *out) {
    tr_type_kind kind = vector->type->kind;
    bool quoted = tr_is_written_as_string(vector->type) ||
                  (kind == TR_DOUBLE && !isfinite(TR_VALUES(vector, double)[row])) ||
                  (kind == TR_FLOAT && !isfinite(TR_VALUES(vector, float)[row]));
    char *to = tr_buffer_reserve(out, TR_SCALAR_TEXT_MAX + 2);
    *to = '"';
    to = tr_fast_write_scalar(to + quoted, vector, row, encoder->options.style, &keys->minute);
    *to = '"';
    out->length = (size_t)(to + quoted - out->data);
}

static void write_nested(json_encoder *encoder, key_tree *keys, const tr_vector *vector, size_t row, tr_buffer *out);

TR_INLINE void write_value(json_encoder *encoder, key_tree *keys, const tr_vector *vector, size_t row, tr_buffer *out) {
    if (tr_is_null(vector, row)) {
        tr_buffer_add(out, TR_BYTES("null"));
    } else if (tr_is_string(vector->type)) {
        tr_json_write_string(out, tr_get_bytes(vector, row));
    } else if (tr_is_nested(vector->type)) {
        write_nested(encoder, keys, vector, row, out);
    } else if (tr_is_encoded(vector->type)) {
        tr_encoded_write_json(out, vector->type->kind, tr_get_bytes(vector, row));
    } else if (tr_is_binary(vector->type)) {
        tr_buffer_add_char(out, '"');
        tr_base64_write(out, tr_get_bytes(vector, row));
        tr_buffer_add_char(out, '"');
    } else {
        write_scalar(encoder, keys, vector, row, out);
    }
}

static void write_object(json_encoder *encoder, key_tree *keys, const tr_vector *fields, int width, size_t row,
                         tr_buffer *out) {
    size_t start = out->length;
    for (int i = 0; i < width; i++) {
        if (encoder->options.omit_nulls && tr_is_null(&fields[i], row)) continue;
        tr_buffer_add(out, keys->children[i].key);
        write_value(encoder, &keys->children[i], &fields[i], row, out);
    }
    enclose_items(out, start, '{', '}');
}

/* A key must be a string, so any other JSON value is put in one. */
static void write_key(json_encoder *encoder, key_tree *keys, const tr_vector *vector, size_t row, tr_buffer *out) {
    if (tr_is_null(vector, row)) {
        tr_json_write_string(out, tr_bytes_from_string(encoder->options.null_key_literal));
        return;
    }
    size_t start = out->length;
    write_value(encoder, keys, vector, row, out);
    if (out->data[start] == '"') return;
    TR_SCOPED_BUFFER(text);
    tr_buffer_add(&text, (tr_bytes){out->data + start, out->length - start});
    out->length = start;
    tr_json_write_string(out, tr_buffer_get_bytes(&text));
}

static void write_nested(json_encoder *encoder, key_tree *keys, const tr_vector *vector, size_t row, tr_buffer *out) {
    if (vector->type->kind == TR_ROW) {
        write_object(encoder, keys, vector->children, vector->type->fields.count, row, out);
        return;
    }
    bool is_map = vector->type->kind != TR_ARRAY;
    tr_span span = tr_get_span(vector, row);
    size_t start = out->length;
    for (size_t item = span.offset; item < (size_t)span.offset + span.length; item++) {
        bool has_null_key = is_map && tr_is_null(&vector->children[0], item);
        encoder->has_null_key |= has_null_key;
        if (has_null_key && encoder->options.null_key_mode != TR_NULL_KEY_LITERAL) continue;
        tr_buffer_add_char(out, ',');
        if (is_map) {
            write_key(encoder, &keys->children[0], &vector->children[0], item, out);
            tr_buffer_add_char(out, ':');
        }
        write_value(encoder, &keys->children[is_map], &vector->children[is_map], item, out);
    }
    enclose_items(out, start, is_map ? '{' : '[', is_map ? '}' : ']');
}

static tr_status encode(tr_encoder *base, const tr_batch *rows, size_t first, size_t count, tr_buffer *out,
                        tr_error *err) {
    json_encoder *encoder = (json_encoder *)base;
    encoder->has_null_key = false;
    for (size_t row = first; row < first + count; row++) {
        bool retracts = tr_change_is_retraction(tr_batch_get_change(rows, row));
        tr_buffer_add(out, encoder->before[retracts]);
        write_object(encoder, &encoder->keys, rows->columns, rows->column_count, row, out);
        tr_buffer_add(out, encoder->after[retracts]);
        if (encoder->ends_lines) tr_buffer_add_char(out, '\n');
    }
    if (!encoder->has_null_key || encoder->options.null_key_mode != TR_NULL_KEY_FAIL) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "JSON cannot hold a map with a NULL key"),
                        "set '%s' to 'DROP' or 'LITERAL'", encoder->null_key_option);
}

tr_encoder *tr_json_encoder_make(const tr_format_spec *spec, const tr_json_options *options,
                                 const tr_json_wrapper *wrappers, tr_arena *arena) {
    json_encoder *encoder = TR_NEW(arena, json_encoder);
    encoder->base.encode = encode;
    encoder->options = *options;
    encoder->ends_lines = !spec->is_message_mode;
    encoder->keys = make_keys(arena, spec->row, nullptr);
    encoder->null_key_option = tr_format_get_key(spec, arena, "map-null-key.mode");
    for (int i = 0; wrappers && i < 2; i++) {
        encoder->before[i] = tr_bytes_from_string(wrappers[i].before);
        encoder->after[i] = tr_bytes_from_string(wrappers[i].after);
    }
    return &encoder->base;
}

struct tr_json_writer {
    json_encoder encoder;
};

tr_json_writer *tr_json_writer_make(const tr_type *type, tr_scalar_style style, tr_arena *arena) {
    tr_json_writer *writer = TR_NEW(arena, tr_json_writer);
    writer->encoder.options =
        (tr_json_options){.style = style, .null_key_mode = TR_NULL_KEY_LITERAL, .null_key_literal = "null"};
    writer->encoder.keys = make_keys(arena, type, nullptr);
    return writer;
}

void tr_json_write_value(tr_json_writer *writer, const tr_vector *vector, size_t row, tr_buffer *out) {
    write_value(&writer->encoder, &writer->encoder.keys, vector, row, out);
}
