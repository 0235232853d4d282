/* decoder.h: validates the bytes of a parameter, and converts PostgreSQL's binary format to its text format. */
#pragma once

#include "base/error.h"
#include "service/postgres/types.h"

/* Sets `*text`, in `arena`, to UTF-8 without a NUL, or to nullptr if `value.data` is. It fails with TR_BAD_DATA. */
tr_status tr_pg_decode_parameter(tr_arena *arena, tr_pg_type type, tr_bytes value, bool is_binary, const char **text,
                                 tr_error *err);
