/* variant_text.h: VARIANT values as text. */
#pragma once

#include "column/value_text.h"
#include "column/variant.h"

/* As tr_value_write shows the corresponding SQL value: {a=[1, x]}. `style` must not be TR_TEXT_LITERAL. */
void tr_variant_write_text(tr_buffer *out, const tr_variant *value, tr_text_style style, const tr_zone *zone);
/* Times are ISO 8601 strings, bytes are Base64, and NaN and the infinities are strings. */
void tr_variant_write_json(tr_buffer *out, const tr_variant *value);
