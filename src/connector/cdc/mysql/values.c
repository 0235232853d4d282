#include "connector/cdc/mysql/values.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "column/calendar.h"
#include "column/encoded.h"
#include "column/json_text.h"
#include "column/number_text.h"
#include "connector/cdc/mysql/binary_json.h"
#include "connector/cdc/mysql/value_text.h"
#include "connector/cdc/wire.h"
#include "format/charset.h"

/* ---- Types ---- */

/* `words` is a list like " one two ". */
static bool contains_word(const char *words, tr_bytes word) {
    for (const char *at = words; word.length && (at = memmem(at, strlen(at), word.data, word.length)); at++)
        if (at[-1] == ' ' && at[word.length] == ' ') return true;
    return false;
}

void tr_mysql_classify_column(tr_cdc_column *column) {
    static const char *const names[] = {
        [TR_CDC_INTEGER] = " tinyint smallint mediumint int bigint ",
        [TR_CDC_DECIMAL] = " decimal ",
        [TR_CDC_FLOAT] = " float ",
        [TR_CDC_DOUBLE] = " double ",
        [TR_CDC_BITS] = " bit ",
        [TR_CDC_YEAR] = " year ",
        [TR_CDC_DATE] = " date ",
        [TR_CDC_TIME] = " time ",
        [TR_CDC_DATETIME] = " datetime ",
        [TR_CDC_UTC_TIMESTAMP] = " timestamp ",
        [TR_CDC_TEXT] = " char varchar tinytext text mediumtext longtext ",
        [TR_CDC_BINARY] = " binary varbinary tinyblob blob mediumblob longblob vector ",
        [TR_CDC_ENUM] = " enum ",
        [TR_CDC_SET] = " set ",
        [TR_CDC_JSON] = " json ",
        [TR_CDC_GEOMETRY] = (" geometry point linestring polygon multipoint multilinestring multipolygon"
                             " geometrycollection geomcollection "),
        [TR_CDC_UUID] = " uuid ",
        [TR_CDC_INET] = " inet4 inet6 ",
    };
    tr_bytes name = {column->type, strspn(column->type, "abcdefghijklmnopqrstuvwxyz46")};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        if (names[i] && contains_word(names[i], name)) column->family = (tr_cdc_type_family)i;
    bool is_temporal = column->family >= TR_CDC_TIME && column->family <= TR_CDC_UTC_TIMESTAMP;
    const char *before_scale = is_temporal                        ? strchr(column->type, '(')
                               : column->family == TR_CDC_DECIMAL ? strchr(column->type, ',')
                                                                  : nullptr;
    if (before_scale) column->scale = strtol(before_scale + 1, nullptr, 10);
    column->is_zero_filled = column->family <= TR_CDC_DECIMAL && strstr(column->type, "zerofill");
}

static bool is_stored_as(tr_cdc_type_family family, uint8_t type) {
    switch (type) {
    case TR_BINLOG_TINY:
    case TR_BINLOG_SHORT:
    case TR_BINLOG_INT24:
    case TR_BINLOG_LONG:
    case TR_BINLOG_LONGLONG: return family == TR_CDC_INTEGER;
    case TR_BINLOG_DECIMAL: return family == TR_CDC_DECIMAL;
    case TR_BINLOG_FLOAT: return family == TR_CDC_FLOAT;
    case TR_BINLOG_DOUBLE: return family == TR_CDC_DOUBLE;
    case TR_BINLOG_BIT: return family == TR_CDC_BITS;
    case TR_BINLOG_YEAR: return family == TR_CDC_YEAR;
    case TR_BINLOG_DATE: return family == TR_CDC_DATE;
    case TR_BINLOG_TIME:
    case TR_BINLOG_OLD_TIME: return family == TR_CDC_TIME;
    case TR_BINLOG_DATETIME:
    case TR_BINLOG_OLD_DATETIME: return family == TR_CDC_DATETIME;
    case TR_BINLOG_TIMESTAMP:
    case TR_BINLOG_OLD_TIMESTAMP: return family == TR_CDC_UTC_TIMESTAMP;
    case TR_BINLOG_ENUM: return family == TR_CDC_ENUM;
    case TR_BINLOG_SET: return family == TR_CDC_SET;
    case TR_BINLOG_JSON: return family == TR_CDC_JSON;
    case TR_BINLOG_GEOMETRY: return family == TR_CDC_GEOMETRY;
    case TR_BINLOG_STRING: return family == TR_CDC_TEXT || family == TR_CDC_BINARY || family >= TR_CDC_UUID;
    default: return family == TR_CDC_TEXT || family == TR_CDC_BINARY;
    }
}

/* As in enum('a','it''s','a\\b'). */
static tr_names parse_labels(tr_arena *arena, const char *type) {
    tr_names labels = {};
    char *end = tr_arena_alloc(arena, strlen(type) + 1);
    for (const char *at = strchr(type, '\''); at; at = *at ? strchr(at + 1, '\'') : nullptr) {
        TR_PUSH(arena, labels, end);
        for (at++; *at && (*at != '\'' || at[1] == '\''); at++) {
            bool is_escape = *at == '\\' && at[1];
            at += is_escape || *at == '\'';
            *end++ = (char)(is_escape && *at == 'n' ? '\n' : is_escape && *at == 'r' ? '\r' : *at);
        }
        *end++ = '\0';
    }
    return labels;
}

static void close_converter(void *converter) { iconv_close(converter); }

static bool open_converter(const char *charset, tr_arena *arena, tr_mysql_value_format *format) {
    static const char *const iconv_names[][2] = {
        {"latin1", "CP1252"},  {"ucs2", "UCS-2BE"}, {"utf16", "UTF-16BE"},     {"utf16le", "UTF-16LE"},
        {"utf32", "UTF-32BE"}, {"euckr", "CP949"},  {"ujis", "EUC-JP"},        {"eucjpms", "EUC-JP-MS"},
        {"koi8r", "KOI8-R"},   {"koi8u", "KOI8-U"}, {"latin7", "ISO-8859-13"}, {"macroman", "MACINTOSH"}};
    if (tr_starts_with(charset, "utf8") || strcmp(charset, "ascii") == 0) return true;
    format->is_latin1 = strcmp(charset, "latin1") == 0;
    for (size_t i = 0; i < TR_COUNT(iconv_names); i++)
        if (strcmp(charset, iconv_names[i][0]) == 0) charset = iconv_names[i][1];
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1) return false;
    tr_arena_on_destroy(arena, close_converter, format->converter = converter);
    return true;
}

const char *tr_mysql_prepare_value_format(const tr_cdc_column *column, const tr_binlog_column *stored, tr_arena *arena,
                                          tr_mysql_value_format *format) {
    *format = (tr_mysql_value_format){stored, column->family, .is_unsigned = strstr(column->type, "unsigned")};
    if (stored->type == TR_BINLOG_COMPRESSED_BLOB || stored->type == TR_BINLOG_COMPRESSED_VARCHAR)
        return "is COMPRESSED, which is not supported";
    if (!is_stored_as(column->family, stored->type)) return "has another type in the binary log than in the catalog";
    if (column->family == TR_CDC_ENUM || column->family == TR_CDC_SET)
        format->labels = parse_labels(arena, column->type);
    if (column->family == TR_CDC_TEXT && !open_converter(column->detail, arena, format))
        return "has a character set that is not supported";
    return nullptr;
}

/* ---- Values ---- */

static tr_jdbc_value make_text(const char *start, const char *end) {
    return (tr_jdbc_value){TR_JDBC_TEXT, .bytes = {start, (size_t)(end - start)}};
}

static tr_jdbc_value decode_integer(const tr_mysql_value_format *format, tr_bytes field, tr_arena *arena) {
    uint64_t bits = tr_wire_read_little_endian(&(tr_wire_reader){field}, field.length);
    assert(field.length >= 1 && field.length <= sizeof bits);
    int unused_bits = 64 - 8 * (int)field.length;
    if (!format->is_unsigned)
        return (tr_jdbc_value){TR_JDBC_INTEGER, .integer = (int64_t)(bits << unused_bits) >> unused_bits};
    if (unused_bits) return (tr_jdbc_value){TR_JDBC_INTEGER, .integer = (int64_t)bits};
    char *text = tr_arena_alloc(arena, TR_NUMBER_TEXT_MAX);
    return make_text(text, tr_write_decimal(text, bits, 0));
}

static uint64_t pack_unix_time(uint64_t seconds) {
    tr_date date = tr_date_from_days((int32_t)(seconds / 86400));
    return tr_mysql_pack_date((uint64_t)date.year, (uint64_t)date.month, (uint64_t)date.day) |
           tr_mysql_pack_clock(seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

static uint64_t pack_decimal_clock(uint64_t digits) {
    return tr_mysql_pack_clock(digits / 10000, digits / 100 % 100, digits % 100);
}

/* The fraction has one byte for each two digits. */
static uint64_t get_microseconds(uint64_t fraction, int fraction_bytes) {
    return fraction * (fraction_bytes == 1 ? 10000 : fraction_bytes == 2 ? 100 : 1);
}

static int64_t read_packed_time(const tr_binlog_column *stored, tr_wire_reader *in) {
    int fraction_bytes = (stored->scale + 1) / 2, fraction_bits = 8 * fraction_bytes;
    bool is_old = stored->type == TR_BINLOG_OLD_TIME;
    int64_t value =
        is_old ? (int64_t)(tr_wire_read_little_endian(in, 3) << 40) >> 40
               : (int64_t)tr_wire_read_big_endian(in, stored->size_bytes) - (INT64_C(0x800000) << fraction_bits);
    uint64_t magnitude = (uint64_t)llabs(value), whole = magnitude >> fraction_bits;
    uint64_t packed = is_old ? pack_decimal_clock(magnitude)
                             : whole << 24 | get_microseconds(magnitude - (whole << fraction_bits), fraction_bytes);
    return value < 0 ? -(int64_t)packed : (int64_t)packed;
}

static uint64_t read_packed_date(const tr_binlog_column *stored, tr_wire_reader *in) {
    static constexpr uint64_t SIGN_BIT = UINT64_C(1) << 39;
    uint64_t value;
    switch (stored->type) {
    case TR_BINLOG_DATE:
        value = tr_wire_read_little_endian(in, 3);
        return tr_mysql_pack_date(value >> 9, value >> 5 & 15, value & 31);
    case TR_BINLOG_OLD_DATETIME:
        value = tr_wire_read_little_endian(in, 8);
        return tr_mysql_pack_date(value / 10'000'000'000, value / 100'000'000 % 100, value / 1'000'000 % 100) |
               pack_decimal_clock(value % 1'000'000);
    case TR_BINLOG_DATETIME: value = (tr_wire_read_big_endian(in, 5) & ~SIGN_BIT) << 24; break;
    default:
        value =
            stored->type == TR_BINLOG_TIMESTAMP ? tr_wire_read_big_endian(in, 4) : tr_wire_read_little_endian(in, 4);
        if (value) value = pack_unix_time(value);
    }
    int fraction_bytes = (stored->scale + 1) / 2;
    return value | get_microseconds(tr_wire_read_big_endian(in, (size_t)fraction_bytes), fraction_bytes);
}

/* A zero date is NULL. */
static tr_jdbc_value decode_temporal(const tr_mysql_value_format *format, tr_bytes field, tr_arena *arena) {
    static constexpr size_t MAX_TEXT_BYTES = 32;
    const tr_binlog_column *stored = format->stored;
    tr_wire_reader in = {field};
    char *text = tr_arena_alloc(arena, MAX_TEXT_BYTES);
    if (format->family == TR_CDC_TIME)
        return make_text(text, tr_mysql_write_time(text, read_packed_time(stored, &in), stored->scale));
    uint64_t packed = read_packed_date(stored, &in);
    if (packed < tr_mysql_pack_date(0, 0, 1)) return (tr_jdbc_value){.is_null = true};
    return make_text(text, format->family == TR_CDC_DATE ? tr_mysql_write_date(text, packed)
                                                         : tr_mysql_write_datetime(text, packed, stored->scale));
}

/* The log omits the trailing zero bytes of a value of fixed length. */
static tr_bytes pad_binary(tr_bytes field, size_t length, tr_arena *arena) {
    if (field.length >= length) return field;
    char *padded = tr_arena_alloc_zeroed(arena, length);
    tr_bytes_put(padded, field);
    return (tr_bytes){padded, length};
}

/* MySQL's latin1 is CP1252, whose five unassigned bytes are the control characters of the same numbers. */
static bool convert_text(const tr_mysql_value_format *format, tr_bytes field, tr_buffer *out) {
    while (!tr_charset_convert(format->converter, &field, out) && format->is_latin1) {
        tr_buffer_add_char(out, (char)0xC2);
        tr_buffer_add_char(out, *field.data++);
        field.length--;
    }
    return !field.length;
}

static bool write_labels(const tr_mysql_value_format *format, tr_bytes field, tr_buffer *out) {
    uint64_t value = tr_wire_read_little_endian(&(tr_wire_reader){field}, field.length);
    if (format->family == TR_CDC_ENUM) {
        if (value > (uint64_t)format->labels.count) return false;
        if (value) tr_buffer_add_string(out, format->labels.items[value - 1]); /* 0 is the invalid value ''. */
        return true;
    }
    for (int i = 0; value && i < format->labels.count; i++, value >>= 1) {
        if (!(value & 1)) continue;
        if (out->length) tr_buffer_add_char(out, ',');
        tr_buffer_add_string(out, format->labels.items[i]);
    }
    return !value;
}

static bool write_address(tr_bytes bytes, tr_buffer *out) {
    char text[INET6_ADDRSTRLEN];
    if ((bytes.length != 4 && bytes.length != 16) ||
        !inet_ntop(bytes.length == 4 ? AF_INET : AF_INET6, bytes.data, text, sizeof text))
        return false;
    tr_buffer_add_string(out, text);
    return true;
}

static bool format_value(const tr_mysql_value_format *format, tr_bytes field, tr_arena *arena, tr_jdbc_value *cell) {
    TR_SCOPED_BUFFER(text);
    bool is_valid;
    switch (format->family) {
    case TR_CDC_TEXT: is_valid = convert_text(format, field, &text); break;
    case TR_CDC_JSON: is_valid = tr_mysql_write_json(&text, field); break;
    case TR_CDC_UUID:
        is_valid = field.length == TR_UUID_BYTES;
        tr_encoded_write_text(&text, TR_UUID, field);
        break;
    case TR_CDC_INET: is_valid = write_address(field, &text); break;
    default: is_valid = write_labels(format, field, &text);
    }
    cell->bytes = tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&text));
    return is_valid;
}

bool tr_mysql_decode_value(const tr_mysql_value_format *format, tr_bytes field, tr_arena *arena, tr_jdbc_value *cell) {
    const tr_binlog_column *stored = format->stored;
    if (field.data && stored->type == TR_BINLOG_STRING && format->family != TR_CDC_TEXT)
        field = pad_binary(field, stored->size_bytes, arena);
    *cell = (tr_jdbc_value){TR_JDBC_TEXT, .is_null = !field.data, .bytes = field};
    if (cell->is_null) return true;
    switch (format->family) {
    case TR_CDC_INTEGER: *cell = decode_integer(format, field, arena); return true;
    case TR_CDC_YEAR:
        *cell = (tr_jdbc_value){TR_JDBC_INTEGER, .integer = *field.data ? 1900 + (uint8_t)*field.data : 0};
        return true;
    case TR_CDC_FLOAT: {
        float value;
        memcpy(&value, field.data, sizeof value);
        *cell = (tr_jdbc_value){TR_JDBC_FLOAT, .real = value};
        return true;
    }
    case TR_CDC_DOUBLE:
        cell->kind = TR_JDBC_DOUBLE;
        memcpy(&cell->real, field.data, sizeof cell->real);
        return true;
    case TR_CDC_DECIMAL: {
        char *text = tr_arena_alloc(arena, stored->precision + sizeof "-0.");
        *cell = make_text(text, tr_mysql_write_decimal(text, field, stored->precision, stored->scale));
        return true;
    }
    case TR_CDC_DATE:
    case TR_CDC_TIME:
    case TR_CDC_DATETIME:
    case TR_CDC_UTC_TIMESTAMP: *cell = decode_temporal(format, field, arena); return true;
    case TR_CDC_BITS: cell->kind = TR_JDBC_BITS; return true;
    case TR_CDC_BINARY:
    case TR_CDC_GEOMETRY: return true;
    case TR_CDC_TEXT: return !format->converter || format_value(format, field, arena, cell);
    default: return format_value(format, field, arena, cell);
    }
}
