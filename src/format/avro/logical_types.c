#include "format/avro/logical_types.h"

#include <openssl/bn.h>
#include <stdckdint.h>
#include <stdio.h>

#include "base/memory.h"
#include "column/number_text.h"
#include "column/slot.h"
#include "column/time_text.h"

/* About 2,400 digits. The conversion to text takes quadratic time. */
static constexpr size_t MAX_UNSCALED_BYTES = 1024;

static bool parse_number(const tr_type *type, void *slot, tr_bytes text) {
    if (type->kind == TR_DOUBLE) return tr_parse_double(text, slot);
    if (type->kind == TR_FLOAT) return tr_parse_float(text, slot);
    tr_int128 rounded;
    return type->kind == TR_DECIMAL && tr_parse_decimal(text, type->precision, type->scale, &rounded) == TR_NUMBER_OK &&
           tr_slot_put_decimal(type, slot, (tr_decimal){rounded, type->scale});
}

/* A value with over 38 digits may still fit once it is rounded. */
[[gnu::cold]] static bool store_long_decimal(const tr_type *type, void *slot, tr_bytes unscaled, int32_t scale) {
    if (unscaled.length > MAX_UNSCALED_BYTES) return false;
    /* In two's complement, the magnitude of a negative number is its inverted bits plus one. */
    bool is_negative = unscaled.length && (int8_t)*unscaled.data < 0;
    unsigned char bits[MAX_UNSCALED_BYTES];
    for (size_t i = 0; i < unscaled.length; i++) bits[i] = (uint8_t)unscaled.data[i] ^ (is_negative ? 0xFF : 0);
    BIGNUM *number = BN_bin2bn(bits, (int)unscaled.length, nullptr);
    char *digits = number && BN_add_word(number, is_negative) ? BN_bn2dec(number) : nullptr;
    BN_free(number);
    if (!digits) tr_raise_out_of_memory();
    char text[3 * MAX_UNSCALED_BYTES];
    snprintf(text, sizeof text, "%s%sE%lld", is_negative ? "-" : "", digits, -(long long)scale);
    OPENSSL_free(digits);
    return parse_number(type, slot, tr_bytes_from_string(text));
}

bool tr_avro_store_decimal(const tr_type *type, void *slot, tr_bytes unscaled, int32_t scale) {
    tr_int128 value = unscaled.length && (int8_t)*unscaled.data < 0 ? -1 : 0;
    bool fits = scale >= -TR_MAX_DIGITS && scale <= TR_MAX_DIGITS;
    for (size_t i = 0; i < unscaled.length; i++) {
        fits &= value >> 119 == 0 || value >> 119 == -1;
        value = (tr_int128)((tr_uint128)value << 8 | (uint8_t)unscaled.data[i]);
    }
    if (fits && scale < 0) fits = !ckd_mul(&value, value, tr_powers_of_ten[-scale]);
    if (TR_LIKELY(fits && tr_abs_int128(value) < (tr_uint128)tr_powers_of_ten[TR_MAX_DIGITS]))
        return tr_slot_put_decimal(type, slot, (tr_decimal){value, TR_MAX(scale, 0)});
    return store_long_decimal(type, slot, unscaled, scale);
}

bool tr_avro_store_iso_text(const tr_type *type, void *slot, tr_bytes text) {
    if (tr_is_timestamp(type)) {
        tr_parsed_timestamp parsed;
        if (!tr_parse_timestamp(text, &parsed)) return false;
        tr_int128 instant_ms = parsed.local.ms - (parsed.has_offset ? parsed.offset_s * INT64_C(1000) : 0);
        return tr_slot_put_nanoseconds(type, slot, instant_ms * 1'000'000 + parsed.local.sub_ns);
    }
    if (text.length && text.data[text.length - 1] == 'Z') text.length--; /* Debezium gives these in UTC. */
    return type->kind == TR_DATE ? tr_parse_date(text, slot) : tr_parse_time(text, slot);
}
