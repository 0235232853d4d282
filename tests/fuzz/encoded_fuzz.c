/* encoded_fuzz.c: whatever is accepted as a UUID, a VARIANT or a BITMAP, in binary, as text or as XML, is canonical and
 * can be printed. */
#include <stdlib.h>

#include "column/encoded.h"
#include "column/value_text.h"
#include "expr/text/encoded_text.h"
#include "expr/text/xml_variant.h"

static void check_value(tr_arena *arena, tr_type_kind kind, tr_bytes value) {
    tr_bytes imported;
    if (!tr_encoded_import(arena, kind, value, &imported) || !tr_bytes_equal(imported, value)) abort();
    tr_buffer text = {};
    tr_encoded_write_text(&text, kind, value);
    if (!tr_encoded_parse_text(arena, kind, tr_buffer_get_bytes(&text), &imported)) abort();
    tr_value_write(&text, &(tr_vector){tr_type_from_kind(kind), 1, &value}, 0, TR_TEXT_DISPLAY, nullptr);
    tr_buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tr_arena *arena = tr_arena_create();
    const tr_bytes input = {(const char *)data, size};
    tr_bytes value;
    for (tr_type_kind kind = TR_UUID; kind <= TR_BITMAP; kind++) {
        if (tr_encoded_import(arena, kind, input, &value)) check_value(arena, kind, value);
        if (tr_encoded_parse_text(arena, kind, input, &value)) check_value(arena, kind, value);
    }
    const tr_xml *root;
    const char *reason;
    if (tr_xml_parse_text(input, arena, &root, &reason, &(tr_error){}) == TR_OK && root) {
        tr_variant_builder builder = {arena};
        tr_variant_add_xml(&builder, arena, root, size % 2);
        if (!tr_variant_finish(&builder, arena, &value)) check_value(arena, TR_VARIANT, value);
    }
    tr_arena_destroy(arena);
    return 0;
}
