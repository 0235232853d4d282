#include "format/parquet/metadata.h"

enum { OPTIONAL, REQUIRED = TR_THRIFT_REQUIRED, LIST = TR_THRIFT_LIST };

/* These describe the struct that OWNER names. */
#define FIELD(id, type, member, flags) {id, TR_THRIFT_##type, offsetof(OWNER, member), flags}
#define STRUCT(id, layout, member, flags) {id, TR_THRIFT_STRUCT, offsetof(OWNER, member), flags, &(layout)}
#define EMPTY(id) {id, TR_THRIFT_STRUCT}
#define LAYOUT(...)                                                                                                    \
    {                                                                                                                  \
        sizeof(OWNER), (const tr_thrift_field[]) {                                                                     \
            __VA_ARGS__, {}                                                                                            \
        }                                                                                                              \
    }

#define OWNER tr_parquet_tag
static const tr_thrift_struct time_unit = LAYOUT(EMPTY(1), EMPTY(2), EMPTY(3));

static const tr_thrift_struct first_member = LAYOUT(EMPTY(1));

#undef OWNER
#define OWNER tr_parquet_time_type
static const tr_thrift_struct time_type =
    LAYOUT(FIELD(1, BOOL, is_adjusted_to_utc, REQUIRED), STRUCT(2, time_unit, unit, REQUIRED));

#undef OWNER
#define OWNER tr_parquet_decimal_type
static const tr_thrift_struct decimal_type = LAYOUT(FIELD(1, I32, scale, REQUIRED), FIELD(2, I32, precision, REQUIRED));

#undef OWNER
#define OWNER tr_parquet_integer_type
static const tr_thrift_struct integer_type =
    LAYOUT(FIELD(1, I8, bit_width, REQUIRED), FIELD(2, BOOL, is_signed, REQUIRED));

#undef OWNER
#define OWNER tr_parquet_variant_type
static const tr_thrift_struct variant_type = LAYOUT(FIELD(1, I8, specification_version, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_logical_type
static const tr_thrift_struct logical_type = LAYOUT(
    EMPTY(TR_LOGICAL_STRING), EMPTY(TR_LOGICAL_MAP), EMPTY(TR_LOGICAL_LIST), EMPTY(TR_LOGICAL_ENUM),
    STRUCT(TR_LOGICAL_DECIMAL, decimal_type, decimal, OPTIONAL), EMPTY(TR_LOGICAL_DATE),
    STRUCT(TR_LOGICAL_TIME, time_type, time, OPTIONAL), STRUCT(TR_LOGICAL_TIMESTAMP, time_type, timestamp, OPTIONAL),
    STRUCT(TR_LOGICAL_INTEGER, integer_type, integer, OPTIONAL), EMPTY(TR_LOGICAL_NULL), EMPTY(TR_LOGICAL_JSON),
    EMPTY(TR_LOGICAL_UUID), EMPTY(TR_LOGICAL_FLOAT16), STRUCT(TR_LOGICAL_VARIANT, variant_type, variant, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_schema_element
static const tr_thrift_struct schema_element =
    LAYOUT(FIELD(1, I32, type, OPTIONAL), FIELD(2, I32, type_length, OPTIONAL), FIELD(3, I32, repetition, OPTIONAL),
           FIELD(4, BINARY, name, REQUIRED), FIELD(5, I32, child_count, OPTIONAL),
           FIELD(6, I32, converted_type, OPTIONAL), FIELD(7, I32, scale, OPTIONAL), FIELD(8, I32, precision, OPTIONAL),
           FIELD(9, I32, field_id, OPTIONAL), STRUCT(10, logical_type, logical_type, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_statistics
static const tr_thrift_struct statistics = LAYOUT(
    FIELD(1, BINARY, legacy_max, OPTIONAL), FIELD(2, BINARY, legacy_min, OPTIONAL), FIELD(3, I64, null_count, OPTIONAL),
    FIELD(4, I64, distinct_count, OPTIONAL), FIELD(5, BINARY, max, OPTIONAL), FIELD(6, BINARY, min, OPTIONAL),
    FIELD(7, BOOL, is_max_exact, OPTIONAL), FIELD(8, BOOL, is_min_exact, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_encoding_count
static const tr_thrift_struct encoding_count =
    LAYOUT(FIELD(1, I32, page_type, REQUIRED), FIELD(2, I32, encoding, REQUIRED), FIELD(3, I32, page_count, REQUIRED));

#undef OWNER
#define OWNER tr_parquet_column_metadata
static const tr_thrift_struct column_metadata =
    LAYOUT(FIELD(1, I32, type, REQUIRED), FIELD(2, I32, encodings, LIST), FIELD(3, BINARY, path, LIST),
           FIELD(4, I32, codec, REQUIRED), FIELD(5, I64, value_count, REQUIRED),
           FIELD(6, I64, uncompressed_bytes, REQUIRED), FIELD(7, I64, compressed_bytes, REQUIRED),
           FIELD(9, I64, data_page_offset, REQUIRED), FIELD(11, I64, dictionary_page_offset, OPTIONAL),
           STRUCT(12, statistics, statistics, OPTIONAL), STRUCT(13, encoding_count, encoding_counts, LIST),
           FIELD(14, I64, bloom_filter_offset, OPTIONAL), FIELD(15, I32, bloom_filter_length, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_column_chunk
static const tr_thrift_struct column_chunk =
    LAYOUT(FIELD(1, BINARY, file_path, OPTIONAL), FIELD(2, I64, file_offset, REQUIRED),
           STRUCT(3, column_metadata, metadata, REQUIRED), FIELD(4, I64, offset_index_offset, OPTIONAL),
           FIELD(5, I32, offset_index_length, OPTIONAL), FIELD(6, I64, column_index_offset, OPTIONAL),
           FIELD(7, I32, column_index_length, OPTIONAL), EMPTY(TR_CHUNK_CRYPTO_METADATA));

#undef OWNER
#define OWNER tr_parquet_row_group
static const tr_thrift_struct row_group =
    LAYOUT(STRUCT(1, column_chunk, columns, REQUIRED | LIST), FIELD(2, I64, uncompressed_bytes, REQUIRED),
           FIELD(3, I64, row_count, REQUIRED), FIELD(5, I64, file_offset, OPTIONAL),
           FIELD(6, I64, compressed_bytes, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_key_value
static const tr_thrift_struct key_value = LAYOUT(FIELD(1, BINARY, key, REQUIRED), FIELD(2, BINARY, value, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_footer
const tr_thrift_struct tr_parquet_footer_layout =
    LAYOUT(FIELD(1, I32, version, REQUIRED), STRUCT(2, schema_element, schema, REQUIRED | LIST),
           FIELD(3, I64, row_count, REQUIRED), STRUCT(4, row_group, row_groups, REQUIRED | LIST),
           STRUCT(5, key_value, properties, LIST), FIELD(6, BINARY, created_by, OPTIONAL),
           STRUCT(7, first_member, column_orders, LIST));

#undef OWNER
#define OWNER tr_parquet_page_details
static const tr_thrift_struct data_page =
    LAYOUT(FIELD(1, I32, value_count, REQUIRED), FIELD(2, I32, encoding, REQUIRED),
           FIELD(3, I32, definition_encoding, REQUIRED), FIELD(4, I32, repetition_encoding, REQUIRED));

static const tr_thrift_struct dictionary_page =
    LAYOUT(FIELD(1, I32, value_count, REQUIRED), FIELD(2, I32, encoding, REQUIRED));

static const tr_thrift_struct data_page_v2 = LAYOUT(
    FIELD(1, I32, value_count, REQUIRED), FIELD(2, I32, null_count, REQUIRED), FIELD(3, I32, row_count, REQUIRED),
    FIELD(4, I32, encoding, REQUIRED), FIELD(5, I32, definition_bytes, REQUIRED),
    FIELD(6, I32, repetition_bytes, REQUIRED), FIELD(7, BOOL, is_compressed, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_page_header
const tr_thrift_struct tr_parquet_page_header_layout = LAYOUT(
    FIELD(1, I32, type, REQUIRED), FIELD(2, I32, uncompressed_bytes, REQUIRED),
    FIELD(3, I32, compressed_bytes, REQUIRED), FIELD(4, I32, checksum, OPTIONAL), STRUCT(5, data_page, data, OPTIONAL),
    STRUCT(7, dictionary_page, dictionary, OPTIONAL), STRUCT(8, data_page_v2, data_v2, OPTIONAL));

#undef OWNER
#define OWNER tr_parquet_page_location
static const tr_thrift_struct page_location =
    LAYOUT(FIELD(1, I64, offset, REQUIRED), FIELD(2, I32, size_bytes, REQUIRED), FIELD(3, I64, first_row, REQUIRED));

#undef OWNER
#define OWNER tr_parquet_offset_index
const tr_thrift_struct tr_parquet_offset_index_layout = LAYOUT(STRUCT(1, page_location, pages, REQUIRED | LIST));

#undef OWNER
#define OWNER tr_parquet_column_index
const tr_thrift_struct tr_parquet_column_index_layout =
    LAYOUT(FIELD(1, BOOL, is_all_null, REQUIRED | LIST), FIELD(2, BINARY, mins, REQUIRED | LIST),
           FIELD(3, BINARY, maxes, REQUIRED | LIST), FIELD(4, I32, boundary_order, REQUIRED),
           FIELD(5, I64, null_counts, LIST));

#undef OWNER
#define OWNER tr_parquet_bloom_header
const tr_thrift_struct tr_parquet_bloom_header_layout =
    LAYOUT(FIELD(1, I32, size_bytes, REQUIRED), STRUCT(2, first_member, algorithm, REQUIRED),
           STRUCT(3, first_member, hash, REQUIRED), STRUCT(4, first_member, compression, REQUIRED));
