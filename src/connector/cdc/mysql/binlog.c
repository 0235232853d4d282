#include "connector/cdc/mysql/binlog.h"

#include "base/crc32.h"
#include "connector/cdc/wire.h"

static constexpr size_t CHECKSUM_BYTES = 4;
static constexpr size_t TABLE_ID_BYTES = 6;
static constexpr size_t FLAGS_BYTES = 2;
static constexpr uint64_t MAX_COLUMN_COUNT = 8192;

static bool has_valid_checksum(tr_bytes bytes) {
    size_t length = bytes.length - CHECKSUM_BYTES;
    tr_wire_reader checksum = {{bytes.data + length, CHECKSUM_BYTES}};
    return tr_compute_crc32((tr_bytes){bytes.data, length}) == tr_wire_read_little_endian(&checksum, CHECKSUM_BYTES);
}

bool tr_binlog_read_event(tr_bytes bytes, bool *has_checksums, tr_binlog_event *event) {
    tr_wire_reader in = {bytes};
    event->timestamp_s = (uint32_t)tr_wire_read_little_endian(&in, 4);
    event->type = tr_wire_read_byte(&in);
    tr_wire_read_bytes(&in, 8); /* The server's ID, and the length. */
    event->end_offset = (uint32_t)tr_wire_read_little_endian(&in, 4);
    tr_wire_read_bytes(&in, FLAGS_BYTES);
    event->body = in.rest;
    if (in.is_malformed) return false;
    if (event->type == TR_BINLOG_FORMAT_DESCRIPTION) {
        if (in.rest.length <= CHECKSUM_BYTES) return false;
        *has_checksums = in.rest.data[in.rest.length - CHECKSUM_BYTES - 1] == 1;
        return true;
    }
    bool is_valid = (*has_checksums || event->type == TR_BINLOG_ROTATE) && in.rest.length >= CHECKSUM_BYTES &&
                    has_valid_checksum(bytes);
    if (is_valid) event->body.length -= CHECKSUM_BYTES;
    /* A rotation comes before the format description of its file, so only a match tells that it has a checksum. */
    return is_valid || !*has_checksums || event->type == TR_BINLOG_ROTATE;
}

bool tr_binlog_read_query(const tr_binlog_event *event, tr_bytes *database, tr_bytes *sql) {
    static constexpr size_t LOAD_HEADER_BYTES = 13;
    tr_wire_reader in = {event->body};
    tr_wire_read_bytes(&in, 8); /* The thread, and the execution time. */
    size_t database_length = tr_wire_read_byte(&in);
    tr_wire_read_bytes(&in, 2); /* The error code. */
    size_t variables_length = tr_wire_read_little_endian(&in, 2);
    if (event->type == TR_BINLOG_LOAD_QUERY) tr_wire_read_bytes(&in, LOAD_HEADER_BYTES);
    tr_wire_read_bytes(&in, variables_length);
    *database = tr_wire_read_bytes(&in, database_length);
    tr_wire_read_byte(&in);
    *sql = in.rest;
    return !in.is_malformed;
}

/* ---- Table maps ---- */

static uint64_t read_packed_integer(tr_wire_reader *in) {
    uint8_t first = tr_wire_read_byte(in);
    return first < 252 ? first : tr_wire_read_little_endian(in, first == 252 ? 2 : first == 253 ? 3 : 8);
}

/* Each group of nine digits takes four bytes, on both sides of the point. */
size_t tr_binlog_get_decimal_size(int precision, int scale) {
    static constexpr size_t bytes_by_digits[] = {0, 1, 1, 2, 2, 3, 3, 4, 4};
    int integer_digits = precision - scale;
    return (size_t)(integer_digits / 9 + scale / 9) * 4 + bytes_by_digits[integer_digits % 9] +
           bytes_by_digits[scale % 9];
}

/* The first byte is the real type, with two bits of a length above 255 inverted into it. */
static void read_string_metadata(tr_wire_reader *in, tr_binlog_column *column) {
    uint8_t first = tr_wire_read_byte(in);
    column->type = first | 0x30;
    column->size_bytes = (uint16_t)(((first & 0x30) ^ 0x30) << 4 | tr_wire_read_byte(in));
    if (column->type == TR_BINLOG_ENUM || column->type == TR_BINLOG_SET) {
        in->is_malformed |= column->size_bytes > 8;
        return;
    }
    in->is_malformed |= column->type != TR_BINLOG_STRING;
    column->length_bytes = column->size_bytes > 255 ? 2 : 1;
}

/* Returns false for an unknown type. */
static bool read_column_metadata(tr_wire_reader *in, tr_binlog_column *column) {
    static constexpr uint8_t sizes[UINT8_MAX + 1] = {
        [TR_BINLOG_TINY] = 1,          [TR_BINLOG_SHORT] = 2,        [TR_BINLOG_INT24] = 3,
        [TR_BINLOG_LONG] = 4,          [TR_BINLOG_LONGLONG] = 8,     [TR_BINLOG_FLOAT] = 4,
        [TR_BINLOG_DOUBLE] = 8,        [TR_BINLOG_YEAR] = 1,         [TR_BINLOG_DATE] = 3,
        [TR_BINLOG_TIME] = 3,          [TR_BINLOG_DATETIME] = 5,     [TR_BINLOG_TIMESTAMP] = 4,
        [TR_BINLOG_OLD_TIMESTAMP] = 4, [TR_BINLOG_OLD_DATETIME] = 8, [TR_BINLOG_OLD_TIME] = 3};
    column->size_bytes = sizes[column->type];
    switch (column->type) {
    case TR_BINLOG_FLOAT:
    case TR_BINLOG_DOUBLE: tr_wire_read_byte(in); break;
    case TR_BINLOG_TIME:
    case TR_BINLOG_DATETIME:
    case TR_BINLOG_TIMESTAMP:
        column->scale = tr_wire_read_byte(in);
        column->size_bytes += (column->scale + 1) / 2;
        in->is_malformed |= column->scale > 6;
        break;
    case TR_BINLOG_DECIMAL:
        column->precision = tr_wire_read_byte(in);
        column->scale = tr_wire_read_byte(in);
        in->is_malformed |= !column->precision || column->scale > column->precision;
        if (!in->is_malformed)
            column->size_bytes = (uint16_t)tr_binlog_get_decimal_size(column->precision, column->scale);
        break;
    case TR_BINLOG_BIT:
        column->size_bytes = tr_wire_read_byte(in) > 0;
        column->size_bytes += tr_wire_read_byte(in);
        in->is_malformed |= column->size_bytes > 8;
        break;
    case TR_BINLOG_VARCHAR:
    case TR_BINLOG_COMPRESSED_VARCHAR: column->length_bytes = tr_wire_read_little_endian(in, 2) > 255 ? 2 : 1; break;
    case TR_BINLOG_BLOB:
    case TR_BINLOG_COMPRESSED_BLOB:
    case TR_BINLOG_JSON:
    case TR_BINLOG_GEOMETRY:
    case TR_BINLOG_VECTOR:
        column->length_bytes = tr_wire_read_byte(in);
        in->is_malformed |= column->length_bytes < 1 || column->length_bytes > 4;
        break;
    case TR_BINLOG_STRING: read_string_metadata(in, column); break;
    default: return column->size_bytes > 0;
    }
    return true;
}

static void read_column_names(tr_wire_reader *in, tr_arena *arena, tr_binlog_table_map *map) {
    static constexpr uint8_t COLUMN_NAMES_FIELD = 4;
    while (in->rest.length && !in->is_malformed) {
        uint8_t field = tr_wire_read_byte(in);
        tr_wire_reader value = {tr_wire_read_bytes(in, read_packed_integer(in))};
        if (field != COLUMN_NAMES_FIELD) continue;
        for (int i = 0; i < map->column_count; i++)
            map->columns[i].name = tr_arena_copy_string(arena, tr_wire_read_bytes(&value, read_packed_integer(&value)));
        map->has_names = !value.is_malformed;
    }
}

uint64_t tr_binlog_get_table_id(const tr_binlog_event *event) {
    return tr_wire_read_little_endian(&(tr_wire_reader){event->body}, TABLE_ID_BYTES);
}

bool tr_binlog_read_table_map(tr_bytes body, tr_arena *arena, tr_binlog_table_map *map) {
    tr_wire_reader in = {body};
    *map = (tr_binlog_table_map){tr_wire_read_little_endian(&in, TABLE_ID_BYTES)};
    tr_wire_read_bytes(&in, FLAGS_BYTES + 1); /* With the length of the next name. */
    map->database = tr_wire_read_string(&in);
    tr_wire_read_byte(&in);
    map->name = tr_wire_read_string(&in);
    tr_bytes types = tr_wire_read_bytes(&in, read_packed_integer(&in));
    if (!types.length || types.length > MAX_COLUMN_COUNT) return false;
    tr_wire_reader metadata = {tr_wire_read_bytes(&in, read_packed_integer(&in))};
    map->column_count = (int)types.length;
    map->columns = TR_NEW_ARRAY(arena, tr_binlog_column, map->column_count);
    for (int i = 0; i < map->column_count && !map->has_unknown_type; i++) {
        map->columns[i].type = (uint8_t)types.data[i];
        map->has_unknown_type = !read_column_metadata(&metadata, &map->columns[i]);
    }
    tr_wire_read_bytes(&in, (types.length + 7) / 8); /* Which columns are nullable. */
    read_column_names(&in, arena, map);
    return !in.is_malformed && !metadata.is_malformed;
}

/* ---- Rows ---- */

static bool is_bit_set(tr_bytes bits, int index) { return (uint8_t)bits.data[index / 8] >> index % 8 & 1; }

bool tr_binlog_has_rows(uint8_t type) {
    return (type >= TR_BINLOG_WRITE_ROWS_V1 && type <= TR_BINLOG_DELETE_ROWS_V1) ||
           (type >= TR_BINLOG_WRITE_ROWS && type <= TR_BINLOG_DELETE_ROWS) || type == TR_BINLOG_PARTIAL_UPDATE_ROWS;
}

bool tr_binlog_read_rows(const tr_binlog_event *event, const tr_binlog_table_map *map, tr_binlog_rows *rows) {
    tr_wire_reader in = {event->body};
    *rows =
        (tr_binlog_rows){.has_before = event->type != TR_BINLOG_WRITE_ROWS && event->type != TR_BINLOG_WRITE_ROWS_V1,
                         .has_after = event->type != TR_BINLOG_DELETE_ROWS && event->type != TR_BINLOG_DELETE_ROWS_V1,
                         .is_complete = event->type != TR_BINLOG_PARTIAL_UPDATE_ROWS};
    tr_wire_read_bytes(&in, TABLE_ID_BYTES + FLAGS_BYTES);
    /* The length of the extra data includes its own two bytes. */
    if (event->type >= TR_BINLOG_WRITE_ROWS) tr_wire_read_bytes(&in, tr_wire_read_little_endian(&in, 2) - 2);
    if (read_packed_integer(&in) != (uint64_t)map->column_count || map->has_unknown_type) return false;
    for (int image = 0; image < rows->has_before + rows->has_after; image++) {
        tr_bytes present = tr_wire_read_bytes(&in, (size_t)(map->column_count + 7) / 8);
        for (int i = 0; i < map->column_count && !in.is_malformed; i++) rows->is_complete &= is_bit_set(present, i);
    }
    rows->images = in.rest;
    return !in.is_malformed;
}

bool tr_binlog_read_image(tr_bytes *images, const tr_binlog_table_map *map, tr_bytes *fields) {
    tr_wire_reader in = {*images};
    tr_bytes nulls = tr_wire_read_bytes(&in, (size_t)(map->column_count + 7) / 8);
    for (int i = 0; i < map->column_count && !in.is_malformed; i++) {
        const tr_binlog_column *column = &map->columns[i];
        fields[i] =
            is_bit_set(nulls, i)
                ? (tr_bytes){}
                : tr_wire_read_bytes(&in, column->length_bytes ? tr_wire_read_little_endian(&in, column->length_bytes)
                                                               : column->size_bytes);
    }
    *images = in.rest;
    return !in.is_malformed;
}
