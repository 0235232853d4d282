/* catalog.c: the tables, columns and keys of a PostgreSQL database. */
#include <inttypes.h>
#include <stdlib.h>

#include "connector/cdc/layout.h"
#include "connector/cdc/postgres/postgres.h"

void tr_postgres_classify_column(tr_cdc_column *column) {
    static const struct {
        uint32_t oid;
        tr_cdc_type_family family;
    } families[] = {{16, TR_CDC_BOOLEAN},   {17, TR_CDC_BINARY}, {20, TR_CDC_INTEGER}, {21, TR_CDC_INTEGER},
                    {23, TR_CDC_INTEGER},   {25, TR_CDC_TEXT},   {1043, TR_CDC_TEXT},  {1114, TR_CDC_DATETIME},
                    {1700, TR_CDC_DECIMAL}, {2950, TR_CDC_UUID}};
    static constexpr int64_t MODIFIER_HEADER = 4;
    static constexpr int64_t SCALE_MASK = 0xFFFF;
    uint64_t base_oid = strtoull(column->detail, nullptr, 10);
    for (size_t i = 0; i < TR_COUNT(families); i++)
        if (families[i].oid == base_oid) column->family = families[i].family;
    const char *colon = strchr(column->type, ':');
    int64_t modifier = colon ? strtoll(colon + 1, nullptr, 10) : -1;
    if (column->family == TR_CDC_DATETIME) column->scale = modifier < 0 ? 6 : modifier;
    if (column->family == TR_CDC_DECIMAL)
        column->scale = modifier < 0 ? INT64_MAX : (modifier - MODIFIER_HEADER) & SCALE_MASK;
}

const char *tr_postgres_quote_table(tr_arena *arena, const tr_cdc_table *table) {
    return tr_arena_printf(arena, "%s.%s", tr_cdc_quote_name(arena, '"', table->schema),
                           tr_cdc_quote_name(arena, '"', table->name));
}

/* A partition is read through its root if that matches too. */
tr_status tr_postgres_list_tables(tr_cdc_session *session, const tr_cdc_scan *scan, tr_arena *arena,
                                  tr_cdc_table_names *names, tr_error *err) {
    static const char sql[] = "SELECT n.nspname, c.relname, c.oid, root_schema.nspname, root.relname"
                              " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
                              " LEFT JOIN pg_class root ON c.relispartition AND root.oid = pg_partition_root(c.oid)"
                              " LEFT JOIN pg_namespace root_schema ON root_schema.oid = root.relnamespace"
                              " WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p'"
                              " AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2";
    tr_cdc_text_rows rows;
    *names = (tr_cdc_table_names){};
    TR_TRY(tr_cdc_query(session, arena, sql, TR_CDC_NO_PARAMETERS, 5, &rows, err));
    for (int i = 0; i < rows.count; i++) {
        tr_cdc_text_row row = rows.items[i];
        bool matches, root_matches = false;
        TR_TRY(tr_cdc_scan_match_table(scan, row[0], row[1], &matches, err));
        if (matches && *row[4]) TR_TRY(tr_cdc_scan_match_table(scan, row[3], row[4], &root_matches, err));
        if (matches && !root_matches)
            TR_PUSH(arena, *names, (tr_cdc_table_name){row[0], row[1], strtoull(row[2], nullptr, 10)});
    }
    return TR_OK;
}

enum { NAME, TYPE, BASE_TYPE, SQL_TYPE, COLLATE_CLAUSE, IS_NOT_NULL, IS_PARTITIONED, IS_GENERATED, COLUMN_FIELD_COUNT };

static tr_cdc_key_column make_key_column(tr_arena *arena, tr_cdc_column column, tr_cdc_text_row row) {
    tr_postgres_classify_column(&column);
    tr_cdc_key_column key = {tr_arena_printf(arena, "%s", column.name), tr_cdc_quote_name(arena, '"', column.name), "?",
                             .is_byte_ordered = column.family == TR_CDC_INTEGER || column.family == TR_CDC_UUID};
    key.kind = column.family == TR_CDC_INTEGER   ? TR_JDBC_INTEGER
               : column.family == TR_CDC_BOOLEAN ? TR_JDBC_BOOLEAN
               : column.family == TR_CDC_BINARY  ? TR_JDBC_BYTES
                                                 : TR_JDBC_TEXT;
    if (key.kind == TR_JDBC_TEXT)
        key.placeholder = tr_arena_printf(arena, "CAST(? AS %s)%s", row[SQL_TYPE], row[COLLATE_CLAUSE]);
    return key;
}

/* The log identifies rows by the replica identity, so an index of that is preferred to the primary key. */
static tr_status list_key_names(tr_cdc_session *session, const char *oid, tr_arena *arena, tr_names *names,
                                tr_error *err) {
    static const char sql[] =
        "SELECT a.attname FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid"
        " CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k (number, ordinal)"
        " JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number"
        " WHERE c.oid = ?::oid AND k.ordinal <= i.indnkeyatts"
        " AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END ORDER BY k.ordinal";
    tr_cdc_text_rows rows;
    *names = (tr_names){};
    TR_TRY(tr_cdc_query(session, arena, sql, TR_CDC_PARAMETERS(oid), 1, &rows, err));
    for (int i = 0; i < rows.count; i++) TR_PUSH(arena, *names, rows.items[i][0]);
    return TR_OK;
}

/* The log does not carry generated columns. */
static tr_status remove_generated_columns(const tr_cdc_table *table, tr_cdc_text_rows *rows, tr_error *err) {
    int kept_count = 0;
    for (int i = 0; i < rows->count; i++) {
        tr_cdc_text_row row = rows->items[i];
        if (*row[IS_GENERATED] != '1')
            rows->items[kept_count++] = row;
        else if (tr_cdc_scan_find_read_column(table->scan, row[NAME]))
            return tr_with_hint(
                err, tr_cdc_fail(err, table, "has the generated column '%s', which its log does not carry", row[NAME]),
                "declare it as a computed column");
    }
    rows->count = kept_count;
    return TR_OK;
}

tr_status tr_postgres_describe_table(tr_cdc_session *session, tr_cdc_table *table, tr_arena *arena,
                                     tr_cdc_columns *columns, tr_error *err) {
    static const char sql[] =
        "SELECT a.attname, a.atttypid || ':' || a.atttypmod, COALESCE(NULLIF(t.typbasetype, 0), t.oid),"
        " format_type(a.atttypid, -1),"
        " (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation"
        " WHERE oid = a.attcollation), a.attnotnull, c.relkind = 'p', a.attgenerated <> ''"
        " FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_class c ON c.oid = a.attrelid"
        " WHERE a.attrelid = ?::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";
    tr_arena *table_arena = table->scan->arena;
    const char *oid = tr_arena_printf(arena, "%" PRIu64, table->oid);
    tr_cdc_text_rows rows;
    tr_names key_names;
    TR_TRY(tr_cdc_query(session, arena, sql, TR_CDC_PARAMETERS(oid), COLUMN_FIELD_COUNT, &rows, err));
    TR_TRY(remove_generated_columns(table, &rows, err));
    TR_TRY(list_key_names(session, oid, arena, &key_names, err));
    *columns = (tr_cdc_columns){};
    for (int i = 0; i < rows.count; i++)
        TR_PUSH(arena, *columns, (tr_cdc_column){rows.items[i][NAME], rows.items[i][TYPE], rows.items[i][BASE_TYPE]});
    bool is_partitioned = rows.count && *rows.items[0][IS_PARTITIONED] == '1';
    table->relation =
        tr_arena_printf(table_arena, "%s%s", is_partitioned ? "" : "ONLY ", tr_postgres_quote_table(arena, table));
    if (!key_names.count) key_names = tr_cdc_get_declared_key(table->scan, arena);
    tr_cdc_key key = table->key = (tr_cdc_key){};
    for (int i = 0; i < key_names.count; i++) {
        int index = tr_cdc_find_column(*columns, key_names.items[i]);
        if (index < 0 || !columns->items || *rows.items[index][IS_NOT_NULL] != '1') return TR_OK;
        TR_PUSH(table_arena, key, make_key_column(table_arena, columns->items[index], rows.items[index]));
    }
    table->key = key;
    return TR_OK;
}
