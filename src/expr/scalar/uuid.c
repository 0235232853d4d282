/* Functions that generate UUIDs, as RFC 9562 defines them. */
#include <openssl/rand.h>

#include "base/clock.h"
#include "column/uuid.h"
#include "expr/scalar/kernel.h"

static constexpr int TIMESTAMP_BYTES = 6;

static tr_status generate_uuids(tr_call *call, int version, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    uint8_t *bits = tr_arena_alloc(call->scratch, call->rows * TR_UUID_BYTES);
    if (RAND_bytes(bits, (int)(call->rows * TR_UUID_BYTES)) != 1)
        return tr_fail(err, TR_IO, "cannot get random bytes for %s from the system", call->expr->function->name);
    const uint64_t big_endian_now_ms =
        __builtin_bswap64((uint64_t)tr_get_wall_clock_ms() << (64 - 8 * TIMESTAMP_BYTES));
    for (size_t row = 0; row < call->rows; row++, bits += TR_UUID_BYTES) {
        if (version == 7) memcpy(bits, &big_endian_now_ms, TIMESTAMP_BYTES);
        tr_uuid_set_version((char *)bits, version);
        out[row] = tr_is_string(call->expr->type) ? tr_format_uuid(call->scratch, (const char *)bits)
                                                  : (tr_bytes){(const char *)bits, TR_UUID_BYTES};
    }
    return TR_OK;
}

static tr_status generate_version_4(tr_call *call, tr_error *err) { return generate_uuids(call, 4, err); }
static tr_status generate_version_7(tr_call *call, tr_error *err) { return generate_uuids(call, 7, err); }

const tr_function tr_uuid_functions[] = {
    {"UUID", "() -> STRING", generate_version_4, "A random UUID, as text.", TR_VOLATILE},
    {"UUID_V4", "() -> UUID", generate_version_4, "A random UUID.", TR_VOLATILE},
    {"UUID_V7", "() -> UUID", generate_version_7, "A random UUID that starts with the current time in milliseconds.",
     TR_VOLATILE},
    {0},
};
