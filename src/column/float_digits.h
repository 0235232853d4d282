/* float_digits.h: the C++ library's exact conversions of floating-point numbers, for number_text.c alone. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The fewest digits that read back, as 12.5 or, if `scientific`, as 1.25e+01. Each returns the end of the text. */
char *tr_double_to_digits(char *out, char *limit, double value, bool scientific);
char *tr_float_to_digits(char *out, char *limit, float value, bool scientific);

/* Each returns where the number ends, and leaves `*out` as it is when the number is out of range. */
const char *tr_double_from_digits(const char *text, const char *end, double *out);
const char *tr_float_from_digits(const char *text, const char *end, float *out);

#ifdef __cplusplus
}
#endif
