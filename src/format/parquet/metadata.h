/* metadata.h: the Thrift structures of the Parquet format, without the fields that are neither read nor written. The
 * constants after a struct are the IDs of those fields whose presence matters. */
#pragma once

#include "base/error.h"
#include "format/parquet/thrift.h"

#define TR_PARQUET_MAGIC "PAR1"

/* Zero bytes after a page, so that decoders may load whole words. */
constexpr size_t TR_PARQUET_PADDING = 32;
constexpr int32_t TR_PARQUET_MAX_PAGE_BYTES = 1 << 30;

#define tr_parquet_fail_damaged(err, ...)                                                                              \
    tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "cannot read it as Parquet: " __VA_ARGS__),                            \
                 "the file is damaged; restore it, or write it again")

typedef enum : int32_t {
    TR_PARQUET_BOOLEAN,
    TR_PARQUET_INT32,
    TR_PARQUET_INT64,
    TR_PARQUET_INT96,
    TR_PARQUET_FLOAT,
    TR_PARQUET_DOUBLE,
    TR_PARQUET_BYTE_ARRAY,
    TR_PARQUET_FIXED_LEN_BYTE_ARRAY,
} tr_parquet_physical_type;

typedef enum : int32_t { TR_PARQUET_REQUIRED, TR_PARQUET_OPTIONAL, TR_PARQUET_REPEATED } tr_parquet_repetition;

typedef enum : int32_t {
    TR_PARQUET_PLAIN,
    TR_PARQUET_PLAIN_DICTIONARY = 2,
    TR_PARQUET_RLE,
    TR_PARQUET_BIT_PACKED,
    TR_PARQUET_DELTA_BINARY_PACKED,
    TR_PARQUET_DELTA_LENGTH_BYTE_ARRAY,
    TR_PARQUET_DELTA_BYTE_ARRAY,
    TR_PARQUET_RLE_DICTIONARY,
    TR_PARQUET_BYTE_STREAM_SPLIT,
} tr_parquet_encoding;

/* ---- The schema ---- */

/* The annotations that preceded logical types. */
typedef enum : int32_t {
    TR_CONVERTED_UTF8,
    TR_CONVERTED_MAP,
    TR_CONVERTED_MAP_KEY_VALUE,
    TR_CONVERTED_LIST,
    TR_CONVERTED_ENUM,
    TR_CONVERTED_DECIMAL,
    TR_CONVERTED_DATE,
    TR_CONVERTED_TIME_MILLIS,
    TR_CONVERTED_TIME_MICROS,
    TR_CONVERTED_TIMESTAMP_MILLIS,
    TR_CONVERTED_TIMESTAMP_MICROS,
    TR_CONVERTED_UINT_8,
    TR_CONVERTED_UINT_64 = 14,
    TR_CONVERTED_INT_8,
    TR_CONVERTED_INT_16,
    TR_CONVERTED_INT_64 = 18,
    TR_CONVERTED_JSON,
} tr_parquet_converted_type;

/* The member of a union whose members have no fields. */
typedef struct {
    uint32_t present;
} tr_parquet_tag;

typedef struct {
    uint32_t present;
    bool is_adjusted_to_utc;
    tr_parquet_tag unit; /* 1 for milliseconds, 2 for microseconds, 3 for nanoseconds. */
} tr_parquet_time_type;

typedef struct {
    uint32_t present;
    int32_t scale, precision;
} tr_parquet_decimal_type;

typedef struct {
    uint32_t present;
    int32_t bit_width;
    bool is_signed;
} tr_parquet_integer_type;

typedef struct {
    uint32_t present;
    int8_t specification_version;
} tr_parquet_variant_type;

typedef struct {
    uint32_t present;
    tr_parquet_decimal_type decimal;
    tr_parquet_time_type time, timestamp;
    tr_parquet_integer_type integer;
    tr_parquet_variant_type variant;
} tr_parquet_logical_type;

typedef enum {
    TR_LOGICAL_NONE, /* Also for a type that is not known here. */
    TR_LOGICAL_STRING,
    TR_LOGICAL_MAP,
    TR_LOGICAL_LIST,
    TR_LOGICAL_ENUM,
    TR_LOGICAL_DECIMAL,
    TR_LOGICAL_DATE,
    TR_LOGICAL_TIME,
    TR_LOGICAL_TIMESTAMP,
    TR_LOGICAL_INTEGER = 10,
    TR_LOGICAL_NULL,
    TR_LOGICAL_JSON,
    TR_LOGICAL_UUID = 14,
    TR_LOGICAL_FLOAT16,
    TR_LOGICAL_VARIANT,
} tr_parquet_logical_kind;

typedef struct {
    uint32_t present;
    tr_parquet_physical_type type;
    int32_t type_length;
    tr_parquet_repetition repetition;
    tr_bytes name;
    int32_t child_count;
    tr_parquet_converted_type converted_type;
    int32_t scale, precision, field_id;
    tr_parquet_logical_type logical_type;
} tr_parquet_schema_element;
typedef TR_LIST(tr_parquet_schema_element) tr_parquet_schema_elements;

enum {
    TR_ELEMENT_TYPE = 1,
    TR_ELEMENT_REPETITION = 3,
    TR_ELEMENT_CHILD_COUNT = 5,
    TR_ELEMENT_CONVERTED_TYPE = 6,
    TR_ELEMENT_SCALE = 7,
    TR_ELEMENT_FIELD_ID = 9,
    TR_ELEMENT_LOGICAL_TYPE = 10,
};

/* ---- The footer ---- */

typedef struct {
    uint32_t present;
    tr_bytes legacy_max, legacy_min; /* In signed order, whatever the type. */
    int64_t null_count, distinct_count;
    tr_bytes max, min;
    bool is_max_exact, is_min_exact;
} tr_parquet_statistics;

enum {
    TR_STATISTICS_LEGACY_MAX = 1,
    TR_STATISTICS_LEGACY_MIN,
    TR_STATISTICS_NULL_COUNT,
    TR_STATISTICS_MAX = 5,
    TR_STATISTICS_MIN,
    TR_STATISTICS_IS_MAX_EXACT,
    TR_STATISTICS_IS_MIN_EXACT,
};

typedef TR_LIST(tr_bytes) tr_parquet_binaries;

typedef struct {
    uint32_t present;
    int32_t page_type;
    tr_parquet_encoding encoding;
    int32_t page_count;
} tr_parquet_encoding_count;

typedef struct {
    uint32_t present;
    tr_parquet_physical_type type;
    TR_LIST(int32_t) encodings;
    tr_parquet_binaries path;
    int32_t codec;
    int64_t value_count, uncompressed_bytes, compressed_bytes, data_page_offset, dictionary_page_offset;
    tr_parquet_statistics statistics;
    TR_LIST(tr_parquet_encoding_count) encoding_counts;
    int64_t bloom_filter_offset;
    int32_t bloom_filter_length;
} tr_parquet_column_metadata;

typedef struct {
    uint32_t present;
    tr_bytes file_path;
    int64_t file_offset;
    tr_parquet_column_metadata metadata;
    int64_t offset_index_offset, column_index_offset;
    int32_t offset_index_length, column_index_length;
} tr_parquet_column_chunk;

enum { TR_CHUNK_CRYPTO_METADATA = 8 };

typedef struct {
    uint32_t present;
    TR_LIST(tr_parquet_column_chunk) columns;
    int64_t uncompressed_bytes, row_count, file_offset, compressed_bytes;
} tr_parquet_row_group;

typedef struct {
    uint32_t present;
    tr_bytes key, value;
} tr_parquet_key_value;

typedef struct {
    uint32_t present;
    int32_t version;
    tr_parquet_schema_elements schema;
    int64_t row_count;
    TR_LIST(tr_parquet_row_group) row_groups;
    TR_LIST(tr_parquet_key_value) properties;
    tr_bytes created_by;
    TR_LIST(tr_parquet_tag) column_orders;
} tr_parquet_footer;

enum { TR_COLUMN_ORDER_OF_TYPE = 1 };

/* ---- Pages ---- */

typedef enum : int32_t {
    TR_PARQUET_DATA_PAGE,
    TR_PARQUET_DICTIONARY_PAGE = 2,
    TR_PARQUET_DATA_PAGE_V2,
} tr_parquet_page_type;

/* The fields of the three headers for specific page types, of which a page has one. */
typedef struct {
    uint32_t present;
    int32_t value_count;
    tr_parquet_encoding encoding;
    tr_parquet_encoding definition_encoding, repetition_encoding;      /* Version 1. */
    int32_t null_count, row_count, definition_bytes, repetition_bytes; /* Version 2. */
    bool is_compressed;
} tr_parquet_page_details;

enum { TR_DETAILS_IS_COMPRESSED = 7 };

typedef struct {
    uint32_t present;
    tr_parquet_page_type type;
    int32_t uncompressed_bytes, compressed_bytes, checksum;
    tr_parquet_page_details data, dictionary, data_v2;
} tr_parquet_page_header;

enum { TR_PAGE_CHECKSUM = 4, TR_PAGE_DATA, TR_PAGE_DICTIONARY = 7, TR_PAGE_DATA_V2 };

/* ---- Indexes ---- */

typedef struct {
    uint32_t present;
    int64_t offset;
    int32_t size_bytes;
    int64_t first_row; /* In the row group. */
} tr_parquet_page_location;

typedef struct {
    uint32_t present;
    TR_LIST(tr_parquet_page_location) pages;
} tr_parquet_offset_index;

typedef struct {
    uint32_t present;
    TR_LIST(bool) is_all_null;
    tr_parquet_binaries mins, maxes;
    int32_t boundary_order;
    TR_LIST(int64_t) null_counts;
} tr_parquet_column_index;

/* Each union has one member so far, with ID 1: split blocks, XXH64 and no compression. */
typedef struct {
    uint32_t present;
    int32_t size_bytes;
    tr_parquet_tag algorithm, hash, compression;
} tr_parquet_bloom_header;

extern const tr_thrift_struct tr_parquet_footer_layout, tr_parquet_page_header_layout, tr_parquet_offset_index_layout,
    tr_parquet_column_index_layout, tr_parquet_bloom_header_layout;

/* The offset of the chunk's first page. Some writers set an absent `dictionary_page_offset` to 0. */
static inline int64_t tr_parquet_get_chunk_offset(const tr_parquet_column_metadata *chunk) {
    int64_t dictionary = chunk->dictionary_page_offset, data = chunk->data_page_offset;
    return dictionary > 0 && (dictionary < data || data == 0) ? dictionary : data;
}
