/* selection.h: the conversion of a flag for each row to row indexes. */
#pragma once

#include "column/vector.h"

/* The ascending indexes of the bytes of `flags` that are 1. */
tr_selection tr_select_flagged_rows(tr_arena *arena, const uint8_t *flags, size_t count);
