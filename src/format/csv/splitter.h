/* splitter.h: splits a block of well-formed records into the text of their fields, which the decoder then converts a
 * column at a time. */
#pragma once

#include "format/csv/csv.h"

constexpr size_t TR_CSV_BLOCK_RECORDS = 128;

/* The special bytes that a block may have: none, quotes, or quotes and carriage returns. Fewer are faster to split. */
typedef enum { TR_CSV_PLAIN, TR_CSV_QUOTED, TR_CSV_CRLF } tr_csv_syntax;

typedef struct {
    int field_count;
    tr_bytes header; /* Empty for none. */
    /* For each field, its text in each record, followed by TR_INPUT_PADDING readable bytes; nullptr to skip it. */
    tr_bytes **texts;
    /* Where each record starts, and after the last record where the next one does. */
    struct {
        const char *at;
        int64_t line;
    } starts[TR_CSV_BLOCK_RECORDS + 1];
    /* Working memory of the strict splitter, which starts zeroed. */
    uint32_t *field_ends, *escaped_fields;
    size_t fields_per_chunk;
    tr_csv_syntax expected_syntax;
    int skipped_block_count, backoff;
} tr_csv_block;

/* Call it whenever `field_count` is set. */
void tr_csv_block_allocate_index(tr_csv_block *block, tr_arena *arena);

/* A quick test, which may return true for a record. */
TR_INLINE bool tr_csv_may_be_non_record(const tr_csv_scanner *scanner, tr_bytes header, const char *at) {
    if ((uint8_t)*at <= ' ' || (*at == '#' && scanner->options.allow_comments)) return true;
    return header.length && (*at == *scanner->options.delimiter.data ||
                             (*at == *header.data && (size_t)(scanner->cursor->end - at) >= header.length &&
                              !memcmp(at, header.data, header.length)));
}

/* Splits up to `max_records` records from the scanner's cursor, and returns their number. Stops before a line that is
 * malformed or incomplete, has another number of fields, or may be blank, a comment or a repeated header. */
size_t tr_csv_split_block(tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records);
