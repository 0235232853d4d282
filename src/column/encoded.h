/* encoded.h: UUID, VARIANT and BITMAP values, as formats and connectors exchange them. */
#pragma once

#include "column/vector.h"

/* Validates the binary encoding of a value of `kind`, and converts it to the canonical one. The result is in `arena`,
 * or for a UUID is `bytes`. */
[[nodiscard]] bool tr_encoded_import(tr_arena *arena, tr_type_kind kind, tr_bytes bytes, tr_bytes *value);
/* The same for each row of `vector`, whose `values` it replaces. */
[[nodiscard]] bool tr_encoded_import_vector(tr_arena *arena, tr_vector *vector);

/* Writes a UUID in its usual form, a VARIANT as JSON, and a BITMAP in Base64. expr/text/encoded_text.h has the
 * inverse. */
void tr_encoded_write_text(tr_buffer *out, tr_type_kind kind, tr_bytes value);
/* The same as a JSON value: in quotes, unless it is a VARIANT. */
void tr_encoded_write_json(tr_buffer *out, tr_type_kind kind, tr_bytes value);
