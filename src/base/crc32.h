/* crc32.h: the CRC-32 of gzip, which Avro, Parquet, Iceberg and MySQL's binlog also use. */
#pragma once

#include <libdeflate.h>

#include "base/bytes.h"

static inline uint32_t tr_compute_crc32(tr_bytes bytes) { return libdeflate_crc32(0, bytes.data, bytes.length); }
