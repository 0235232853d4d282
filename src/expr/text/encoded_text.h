/* encoded_text.h: parses UUID, VARIANT and BITMAP values from text. */
#pragma once

#include "column/variant_builder.h"
#include "expr/text/json_tree.h"

/* Initialize `builder.arena`, which also receives the unescaped strings of each document. */
typedef struct {
    tr_variant_builder builder;
    tr_json_tree tree;
} tr_variant_parser;

/* A number becomes an integer if it can, else a decimal if it has up to 38 digits and no exponent, else a double. The
 * result is in `arena`. Returns nullptr, or an error message. */
const char *tr_variant_parse_json(tr_variant_parser *parser, tr_arena *arena, tr_bytes json, tr_bytes *value);

/* The inverse of tr_encoded_write_text. In JSON, the last value of a repeated key is kept. */
[[nodiscard]] bool tr_encoded_parse_text(tr_arena *arena, tr_type_kind kind, tr_bytes text, tr_bytes *value);
