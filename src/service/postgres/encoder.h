/* encoder.h: SQL values in PostgreSQL's text and binary formats, as the types that tr_pg_type_from_sql gives them. */
#pragma once

#include "column/vector.h"
#include "column/zone.h"
#include "service/postgres/types.h"

constexpr int64_t TR_PG_EPOCH_DAYS = 10957; /* Binary dates and timestamps count from 2000-01-01. */
constexpr int TR_PG_NUMERIC_BASE = 10000;
constexpr int TR_PG_NUMERIC_BASE_DIGITS = 4;
constexpr int TR_PG_NUMERIC_NEGATIVE = 0x4000;

typedef struct {
    tr_pg_type type;
    bool is_binary;
    const tr_zone *zone;
    struct tr_json_writer *json_writer; /* Only for the type json. */
} tr_pg_encoder;

tr_pg_encoder tr_pg_encoder_make(tr_arena *arena, const tr_type *type, bool is_binary, const tr_zone *zone);
/* Appends a value that is not NULL, without its length. */
void tr_pg_encode(const tr_pg_encoder *encoder, const tr_vector *vector, size_t row, tr_buffer *out);

/* Puts the text from `start` to the end of `out` in double quotes, as an element of an array. */
void tr_pg_quote_array_element(tr_buffer *out, size_t start);
/* Whether the text from `start` to the end of `out`, which may contain NULs, has one of `characters`. */
bool tr_pg_suffix_contains(const tr_buffer *out, size_t start, const char *characters);
/* Writes `escape` before each character of `special` in that text. */
void tr_pg_escape_suffix(tr_buffer *out, size_t start, const char *special, char escape);
void tr_pg_quote_suffix(tr_buffer *out, size_t start); /* Encloses that text in double quotes. */
