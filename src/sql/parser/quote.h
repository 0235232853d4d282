/* quote.h: quotes names and strings so that they parse back to the same text. */
#pragma once

#include "base/buffer.h"
#include "catalog/definition.h"

static inline void tr_write_quoted(tr_buffer *out, const char *text, char quote) {
    tr_buffer_add_char(out, quote);
    for (; *text; text++) {
        if (*text == quote) tr_buffer_add_char(out, quote);
        tr_buffer_add_char(out, *text);
    }
    tr_buffer_add_char(out, quote);
}

static inline void tr_write_name(tr_buffer *out, const char *name) { tr_write_quoted(out, name, '`'); }
static inline void tr_write_string(tr_buffer *out, const char *text) { tr_write_quoted(out, text, '\''); }

static inline void tr_write_namespace(tr_buffer *out, tr_namespace namespace) {
    tr_write_name(out, namespace.catalog);
    if (!namespace.database) return;
    tr_buffer_add_char(out, '.');
    tr_write_name(out, namespace.database);
}
