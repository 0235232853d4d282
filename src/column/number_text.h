/* number_text.h: numbers to and from text, in Java's layout. Parsers take the whole text, untrimmed, or fail. */
#pragma once

#include "base/bytes.h"

enum { TR_NUMBER_TEXT_MAX = 48 };

typedef enum { TR_NUMBER_OK, TR_NUMBER_MALFORMED, TR_NUMBER_TOO_LARGE } tr_number_result;

tr_number_result tr_parse_int64(tr_bytes text, int64_t *out); /* A sign and digits. */
bool tr_parse_double(tr_bytes text, double *out);             /* Also NaN and Infinity. */
bool tr_parse_float(tr_bytes text, float *out);
/* With an optional fraction and exponent, rounded half up to `scale`. */
tr_number_result tr_parse_decimal(tr_bytes text, int precision, int scale, tr_int128 *unscaled);

/* Each writes at most TR_NUMBER_TEXT_MAX bytes and returns their end. */
char *tr_write_int64(char *out, int64_t value);
char *tr_write_double(char *out, double value); /* The shortest digits that read back: 0.001, 1.0E10. */
char *tr_write_float(char *out, float value);
char *tr_write_decimal(char *out, tr_int128 unscaled, int scale);          /* 100.00 */
char *tr_write_decimal_stripped(char *out, tr_int128 unscaled, int scale); /* 1E+2, as Flink's sinks write it. */
