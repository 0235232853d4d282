/* binlog_fuzz.c: the events of MySQL's binary log. The input is read as an event, as a statement, as binary JSON, as a
 * GTID set, and as a table map, whose length is the first byte, followed by its rows. */
#include "connector/cdc/mysql/binary_json.h"
#include "connector/cdc/mysql/gtid_set.h"
#include "connector/cdc/mysql/statement.h"
#include "connector/cdc/mysql/values.h"
#include "connector/cdc/wire.h"

/* Decodes the field as each type that may be stored like it. */
static void decode_field(const tr_binlog_column *stored, tr_bytes field, tr_arena *arena) {
    static const tr_cdc_column columns[] = {
        {"", "int", ""},
        {"", "bigint unsigned", ""},
        {"", "decimal(9,2)", ""},
        {"", "float", ""},
        {"", "double", ""},
        {"", "bit(9)", ""},
        {"", "year", ""},
        {"", "date", ""},
        {"", "time", ""},
        {"", "datetime(6)", ""},
        {"", "timestamp", ""},
        {"", "text", "latin1"},
        {"", "blob", ""},
        {"", "enum('a','b''')", ""},
        {"", "set('a','\\\\')", ""},
        {"", "json", ""},
        {"", "uuid", ""},
        {"", "inet6", ""},
    };
    for (size_t i = 0; i < TR_COUNT(columns); i++) {
        tr_cdc_column column = columns[i];
        tr_mysql_classify_column(&column);
        tr_mysql_value_format format;
        tr_jdbc_value cell;
        if (tr_mysql_prepare_value_format(&column, stored, arena, &format) ||
            !tr_mysql_decode_value(&format, field, arena, &cell))
            continue;
        assert(field.data || cell.is_null);
        if (!cell.is_null && cell.kind == TR_JDBC_TEXT) tr_arena_copy_bytes(arena, cell.bytes);
    }
}

static void decode_rows(tr_bytes input, tr_arena *arena) {
    static constexpr int MAX_IMAGE_COUNT = 8;
    tr_wire_reader in = {input};
    tr_binlog_table_map map;
    if (!tr_binlog_read_table_map(tr_wire_read_bytes(&in, tr_wire_read_byte(&in)), arena, &map)) return;
    tr_binlog_event event = {tr_wire_read_byte(&in)};
    event.body = in.rest;
    tr_binlog_rows rows;
    if (!tr_binlog_has_rows(event.type) || !tr_binlog_read_rows(&event, &map, &rows)) return;
    tr_bytes *fields = TR_NEW_ARRAY(arena, tr_bytes, map.column_count);
    for (int image = 0; image < MAX_IMAGE_COUNT && tr_binlog_read_image(&rows.images, &map, fields); image++)
        for (int i = 0; i < map.column_count; i++) decode_field(&map.columns[i], fields[i], arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tr_arena *arena = tr_arena_create();
    tr_bytes input = {(const char *)data, size}, database, sql;
    tr_binlog_event event;
    if (tr_binlog_read_event(input, &(bool){size % 2}, &event) && tr_binlog_read_query(&event, &database, &sql))
        assert(database.length + sql.length < size);
    tr_mysql_statement statement = tr_mysql_parse_statement(input, "shop", arena);
    assert((statement.kind >= TR_MYSQL_CREATE_TABLE) == (statement.tables.count > 0));
    tr_buffer json = {};
    if (tr_mysql_write_json(&json, input)) assert(json.length > 0);
    tr_buffer_free(&json);
    tr_mysql_gtid_set gtids = {};
    tr_buffer extension = {};
    if (tr_mysql_parse_gtid_set(tr_arena_copy_string(arena, input), arena, &gtids, &extension))
        assert(!tr_mysql_contains_gtid(gtids, input) || extension.length > 0);
    tr_buffer_free(&extension);
    decode_rows(input, arena);
    tr_arena_destroy(arena);
    return 0;
}
