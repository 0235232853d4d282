/* literal.h: turns a value in PostgreSQL's text format into a SQL constant. The value is parsed as its type, and the
 * constant is written from the parsed value, so no value can change the structure of a statement. */
#pragma once

#include "column/zone.h"
#include "service/postgres/types.h"

/* Appends one expression. `text` is nullptr for NULL. `zone` is that of a timestamptz without an offset. An invalid
 * value is TR_BAD_DATA. */
tr_status tr_pg_write_literal(tr_buffer *out, tr_pg_type type, const char *text, const tr_zone *zone, tr_error *err);
/* Appends the elements of the array `text`, as they stand in the parentheses of `= ANY (...)`. */
tr_status tr_pg_write_literal_list(tr_buffer *out, tr_pg_type type, const char *text, const tr_zone *zone,
                                   tr_error *err);
/* Appends the bare number that LIMIT, OFFSET and FETCH take, which is `default_count` for NULL. */
tr_status tr_pg_write_row_count(tr_buffer *out, const char *text, int64_t default_count, tr_error *err);

/* The type in which to write a value of `type` for a column of `column_kind`. INSERT does not narrow a number, and a
 * driver cannot know the column's width. */
tr_pg_type tr_pg_narrow_type(tr_pg_type type, tr_type_kind column_kind);
/* The SQL type of such a constant. */
void tr_pg_write_sql_type(tr_buffer *out, tr_pg_type type);

[[nodiscard]] bool tr_pg_parse_boolean(tr_bytes text, bool *value);
