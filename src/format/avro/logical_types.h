/* logical_types.h: converts the stored form of Avro's and Debezium's logical types into SQL values. */
#pragma once

#include "base/arena.h"
#include "column/type.h"

/* `unscaled` is a big-endian two's complement integer. Returns false if the value does not fit the numeric `type`. */
[[nodiscard]] bool tr_avro_store_decimal(const tr_type *type, void *slot, tr_bytes unscaled, int32_t scale);
/* `type` is DATE, TIME or a timestamp. As with timestamp-millis, a TIMESTAMP gets the instant's time in UTC. */
[[nodiscard]] bool tr_avro_store_iso_text(const tr_type *type, void *slot, tr_bytes text);
