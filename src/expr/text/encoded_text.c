#include "expr/text/encoded_text.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/sanitize.h"
#include "column/encoded.h"
#include "column/json_text.h"
#include "column/number_text.h"
#include "column/uuid.h"

static tr_variant parse_number(tr_bytes text) {
    size_t scale = 0;
    bool has_exponent = false;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '.') scale = text.length - i - 1;
        has_exponent |= (text.data[i] | 0x20) == 'e';
    }
    int64_t integer;
    if (!has_exponent && scale == 0 && tr_parse_int64(text, &integer) == TR_NUMBER_OK)
        return (tr_variant){TR_BIGINT, .integer = integer};
    tr_variant value = {TR_DECIMAL, .scale = (int)scale};
    if (!has_exponent && scale <= TR_MAX_DIGITS &&
        tr_parse_decimal(text, TR_MAX_DIGITS, value.scale, &value.integer) == TR_NUMBER_OK)
        return value;
    value = (tr_variant){TR_DOUBLE};
    value.is_invalid = !tr_parse_double(text, &value.real) || isinf(value.real);
    return value;
}

static void add_node(tr_variant_builder *builder, const tr_json_node *node) {
    tr_variant value = {};
    switch (node->kind) {
    case TR_NODE_ARRAY:
    case TR_NODE_OBJECT:
        tr_variant_begin_container(builder, node->key, node->kind == TR_NODE_ARRAY ? TR_ARRAY : TR_MAP);
        TR_EACH_CHILD(node, child) add_node(builder, child);
        tr_variant_end_container(builder);
        return;
    case TR_NODE_NULL: break;
    case TR_NODE_BOOLEAN: value = (tr_variant){TR_BOOLEAN, .integer = *node->text.data == 't'}; break;
    case TR_NODE_NUMBER: value = parse_number(node->text); break;
    case TR_NODE_STRING: value = (tr_variant){TR_VARCHAR, .bytes = node->text}; break;
    }
    if (value.is_invalid) builder->error = "a number is out of the range of DOUBLE";
    tr_variant_add_scalar(builder, node->key, &value);
}

const char *tr_variant_parse_json(tr_variant_parser *parser, tr_arena *arena, tr_bytes json, tr_bytes *value) {
    if (!tr_is_valid_utf8(json)) return "it is not UTF-8";
    const char *error = tr_json_node_parse(parser->builder.arena, json, true, &parser->tree);
    if (error) return error;
    add_node(&parser->builder, parser->tree.items);
    return tr_variant_finish(&parser->builder, arena, value);
}

bool tr_encoded_parse_text(tr_arena *arena, tr_type_kind kind, tr_bytes text, tr_bytes *value) {
    if (kind == TR_UUID) return tr_parse_uuid(arena, text, value);
    if (kind == TR_BITMAP) return tr_base64_read(arena, text, value) && tr_encoded_import(arena, kind, *value, value);
    TR_SCOPED_ARENA(workspace);
    return !tr_variant_parse_json(&(tr_variant_parser){{workspace, .allows_duplicate_keys = true}}, arena, text, value);
}
