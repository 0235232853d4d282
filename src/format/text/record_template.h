/* record_template.h: the fast path for text whose records share a layout, as most generated text does. A template is
 * the literal text of one record, with a slot for each value. A record matches if its literal text is identical and
 * each value is in its most common form. That proves it well formed, so nothing else is checked. The format's decoder
 * handles any other record, and rebuilds the template after repeated mismatches. */
#pragma once

#include "format/text/scalar_parser.h"

typedef struct {
    tr_buffer steps;
    int64_t lines;              /* Per record. */
    uint8_t state;              /* The cursor's state before and after a record. */
    bool is_current;            /* The steps are complete, and have not failed too often. */
    bool is_one_line;           /* Its only line terminator is the line feed at its end. */
    size_t consecutive_matches; /* Counted until blocks of lines may be read. */
    int backoff_records,
        next_backoff_records;   /* Records to skip before the next attempt, and after the next failure. */
    const char *build_position; /* While the template is being built. */
} tr_record_template;

void tr_template_free(tr_record_template *template);

/* Call once before each record. If it returns true, build the template unless it `is_current`, then read with it. */
static inline bool tr_template_should_try(tr_record_template *template) {
    if (template->backoff_records == 0) return true;
    template->backoff_records--;
    return false;
}

/* A template is built from the record at the cursor, left to right, and may be abandoned at any point. `value` excludes
 * its quotes. `column` is -1 for a skipped value, which is a STRING, a BIGINT, a DOUBLE or a BOOLEAN. */
void tr_template_begin(tr_record_template *template, const tr_text_cursor *cursor);
bool tr_template_add_value(tr_record_template *template, tr_bytes value, tr_fast_kind kind,
                           int column); /* Returns false to abandon. */
void tr_template_end(tr_record_template *template, const char *next_record);

/* Reads records for as long as they match. False if the first does not. */
bool tr_template_read(tr_record_template *template, tr_structural_index *index, tr_text_cursor *cursor,
                      tr_decoder_output *out);
/* Reads messages for as long as each is one record that matches, and returns their number. It copies them. */
size_t tr_template_read_messages(tr_record_template *template, tr_simd_level simd_level, const tr_bytes *messages,
                                 size_t count, tr_decoder_output *out);
