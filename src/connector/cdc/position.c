#include "connector/cdc/position.h"

#include "connector/cdc/dialect.h"
#include "connector/cdc/wire.h"

static constexpr uint64_t FORMAT_VERSION = 1;

static void write_string(tr_buffer *out, const char *text) {
    tr_buffer_add_string(out, text ? text : "");
    tr_buffer_add_char(out, '\0');
}

void tr_cdc_encode_progress(const tr_cdc_scan *scan, const tr_cdc_log_position *position, tr_buffer *out) {
    tr_varint_write(out, FORMAT_VERSION);
    tr_varint_write(out, position->offset);
    tr_varint_write(out, position->file_created_s);
    tr_varint_write(out, position->is_seeking);
    write_string(out, scan->dialect->name);
    write_string(out, position->server_id);
    write_string(out, position->log_name);
    write_string(out, position->publication);
    tr_varint_write(out, scan->cursor_table != nullptr);
    if (!scan->cursor_table) return;
    write_string(out, scan->cursor_table->schema);
    write_string(out, scan->cursor_table->name);
    write_string(out, scan->cursor_key_names);
    tr_varint_write_bytes(out, tr_buffer_get_bytes(&scan->cursor));
}

/* The physical columns that every run of the job has read. An empty name ends the list. */
static void encode_original_columns(const tr_cdc_scan *scan, tr_buffer *out) {
    for (int cell = 0; cell < scan->spec->read.count; cell++) {
        const char *name = tr_cdc_get_read_field(scan, cell).name;
        if (tr_cdc_get_read_metadata(scan, cell) == TR_CDC_PHYSICAL && tr_names_find(scan->added_columns, name) < 0)
            write_string(out, name);
    }
    write_string(out, "");
}

static void restore_added_columns(tr_cdc_scan *scan, tr_wire_reader *in) {
    tr_names original_names = {};
    for (const char *name; *(name = tr_wire_read_string(in));) TR_PUSH(scan->arena, original_names, name);
    for (int cell = 0; cell < scan->spec->read.count; cell++) {
        const char *name = tr_cdc_get_read_field(scan, cell).name;
        if (tr_cdc_get_read_metadata(scan, cell) == TR_CDC_PHYSICAL && tr_names_find(original_names, name) < 0)
            TR_PUSH(scan->arena, scan->added_columns, name);
    }
}

void tr_cdc_encode_tables(const tr_cdc_scan *scan, tr_buffer *out) {
    encode_original_columns(scan, out);
    tr_varint_write(out, (uint64_t)scan->tables.count);
    for (int i = 0; i < scan->tables.count; i++) {
        const tr_cdc_table *table = scan->tables.items[i];
        write_string(out, table->schema);
        write_string(out, table->name);
        tr_varint_write(out, table->oid);
        tr_varint_write(out, table->needs_snapshot);
        tr_varint_write(out, table->has_emitted_rows);
        tr_varint_write(out, (uint64_t)table->columns.count);
        for (int j = 0; j < table->columns.count; j++) {
            write_string(out, table->columns.items[j].name);
            write_string(out, table->columns.items[j].type);
            write_string(out, table->columns.items[j].detail);
        }
    }
}

static void restore_table(tr_cdc_scan *scan, tr_wire_reader *in) {
    const char *schema = tr_wire_read_string(in);
    tr_cdc_table *table = tr_cdc_scan_add_table(scan, schema, tr_wire_read_string(in));
    table->oid = tr_wire_read_varint(in);
    table->needs_snapshot = tr_wire_read_varint(in);
    table->has_emitted_rows = tr_wire_read_varint(in);
    for (uint64_t count = tr_wire_read_varint(in); count && !in->is_malformed; count--) {
        tr_cdc_column column = {tr_wire_read_string(in)};
        column.type = tr_wire_read_string(in);
        column.detail = tr_wire_read_string(in);
        scan->dialect->classify_column(&column);
        TR_PUSH(scan->arena, table->columns, column);
    }
}

tr_status tr_cdc_restore_position(tr_cdc_scan *scan, tr_bytes position, tr_error *err) {
    tr_wire_reader in = {tr_arena_copy_bytes(scan->arena, position)};
    tr_cdc_log_position *restored = &scan->restored_position;
    in.is_malformed |= tr_wire_read_varint(&in) != FORMAT_VERSION;
    restored->offset = tr_wire_read_varint(&in);
    restored->file_created_s = tr_wire_read_varint(&in);
    restored->is_seeking = tr_wire_read_varint(&in);
    bool is_same_connector = strcmp(tr_wire_read_string(&in), scan->dialect->name) == 0;
    restored->server_id = tr_wire_read_string(&in);
    restored->log_name = tr_wire_read_string(&in);
    restored->publication = tr_wire_read_string(&in);
    const char *cursor_schema = nullptr, *cursor_name = nullptr;
    if (tr_wire_read_varint(&in)) {
        cursor_schema = tr_wire_read_string(&in);
        cursor_name = tr_wire_read_string(&in);
        scan->cursor_key_names = tr_wire_read_string(&in);
        tr_buffer_add(&scan->cursor, tr_wire_read_bytes(&in, tr_wire_read_varint(&in)));
    }
    restore_added_columns(scan, &in);
    for (uint64_t count = tr_wire_read_varint(&in); count && !in.is_malformed; count--) restore_table(scan, &in);
    if (cursor_name) scan->cursor_table = tr_cdc_scan_find_table(scan, cursor_schema, cursor_name);
    scan->is_restored = true;
    if (is_same_connector && !in.is_malformed && !in.rest.length && !cursor_name == !scan->cursor_table) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_DATA, scan->table->pos,
                                   "the checkpoint has no valid position of %s for table '%s'", scan->dialect->name,
                                   scan->table->name),
                        "restore the table's previous connector, or " TR_CDC_RESTART_HINT);
}

uint64_t tr_cdc_decode_log_offset(tr_bytes position) {
    tr_wire_reader in = {position};
    tr_wire_read_varint(&in);
    return tr_wire_read_varint(&in);
}
