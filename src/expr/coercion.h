/* coercion.h: type conversion helpers for the function families, in addition to tr_can_cast and tr_get_common_type. */
#pragma once

#include "expr/function.h"

/* The number of decimal digits of an exact numeric type, including its scale. */
int tr_type_get_digits(const tr_type *type);
/* Whether some value of `from` cannot be converted to `to`, so that CAST fails and TRY_CAST returns NULL. */
bool tr_cast_can_fail(const tr_type *from, const tr_type *to);

/* Whether a value may hold binary data, so that its text may not be UTF-8. */
bool tr_type_may_contain_bytes(const tr_type *type);

/* The first two entries are CAST and TRY_CAST, which tr_expr_make_cast uses. */
extern const tr_function tr_cast_functions[];
