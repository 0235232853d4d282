/* xml_variant.h: maps an XML document to a VARIANT, by the rules in docs/types.md. */
#pragma once

#include "base/xml.h"
#include "column/variant_builder.h"

/* Adds an object whose only field is `root`. With `forces_arrays`, content that occurs once is also in an array.
 * `arena` must last until tr_variant_finish. */
void tr_variant_add_xml(tr_variant_builder *builder, tr_arena *arena, const tr_xml *root, bool forces_arrays);
