/* hive_table.c: the clauses of CREATE TABLE in Flink's Hive dialect, which become options of the hive connector. */
#include "sql/parser/parser.h"

bool tr_is_hive_clause_ahead(const tr_parser *p) {
    bool has_typed_partitions = tr_is_ahead(p, 0, "PARTITIONED BY (") && tr_find_ahead(p, 4, TR_PHRASES(",", ")")) < 0;
    return has_typed_partitions ||
           tr_find_ahead(p, 0, TR_PHRASES("CLUSTERED BY", "ROW FORMAT", "STORED", "LOCATION", "TBLPROPERTIES")) >= 0;
}

static void set_option(tr_parser *p, tr_create_table_command *command, const char *key, tr_identifier value) {
    tr_options_set(&command->options, p->arena, (tr_option){key, value.text, value.pos});
}

static void read_partition_columns(tr_parser *p, tr_create_table_command *command) {
    do {
        tr_identifier name = tr_read_any_name(p, "a column's name");
        tr_column_clause clause = {.column = {name.text, name.pos, .type = tr_read_type(p)}};
        clause.column.comment = tr_read_comment(p);
        TR_PUSH(p->arena, command->schema.columns, clause);
        TR_PUSH(p->arena, command->partition_columns, name);
    } while (tr_accept(p, ","));
    tr_expect(p, ")");
}

/* A string of the Hive dialect has backslash escapes, such as '\t' and '\001'. */
static tr_identifier read_escaped_string(tr_parser *p) {
    static const char letters[] = "tnr", characters[] = "\t\n\r";
    tr_identifier string = tr_read_string(p, "a string in single quotes");
    if (p->status != TR_OK) return string;
    char *text = tr_arena_printf(p->arena, "%s", string.text), *end = text;
    for (const char *c = string.text; *c; c++) {
        if (*c != '\\' || !c[1]) {
            *end++ = *c;
        } else if (strspn(++c, "01234567") >= 3) {
            *end++ = (char)((c[0] - '0') << 6 | (c[1] - '0') << 3 | (c[2] - '0'));
            c += 2;
        } else if (*c == 'u') {
            tr_parser_fail(p, TR_UNSUPPORTED, string.pos, "write the character in octal, as in '\\001'",
                           "the escape \\u is not supported");
        } else {
            const char *letter = strchr(letters, *c);
            *end++ = letter ? characters[letter - letters] : *c;
        }
    }
    *end = '\0';
    string.text = text;
    return string;
}

static void read_row_format(tr_parser *p, tr_create_table_command *command) {
    static const char *const clauses[] = {"FIELDS TERMINATED BY",
                                          "ESCAPED BY",
                                          "COLLECTION ITEMS TERMINATED BY",
                                          "MAP KEYS TERMINATED BY",
                                          "LINES TERMINATED BY",
                                          "NULL DEFINED AS",
                                          nullptr};
    static const char *const properties[] = {"field.delim",  "escape.delim", "collection.delim",
                                             "mapkey.delim", "line.delim",   "serialization.null.format"};
    for (int index; (index = tr_accept_one(p, clauses)) >= 0;)
        set_option(p, command, tr_arena_printf(p->arena, "hive.serde.info.prop.%s", properties[index]),
                   read_escaped_string(p));
}

static void reject_clauses(tr_parser *p, const char *const *clauses) {
    int index = tr_find_ahead(p, 0, clauses);
    if (index >= 0)
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos,
                       "a Hive table is STORED AS TEXTFILE, PARQUET or ORC, without buckets", "%s is not supported",
                       clauses[index]);
}

void tr_read_hive_clauses(tr_parser *p, tr_create_table_command *command, bool is_external) {
    tr_pos pos = tr_path_get_pos(command->object.name);
    if (tr_accept(p, "PARTITIONED BY (")) read_partition_columns(p, command);
    int first = p->position;
    reject_clauses(p, TR_PHRASES("CLUSTERED BY", "SKEWED BY", "ROW FORMAT SERDE"));
    if (tr_accept(p, "ROW FORMAT DELIMITED")) read_row_format(p, command);
    reject_clauses(p, TR_PHRASES("STORED BY", "STORED AS INPUTFORMAT"));
    if (tr_accept(p, "STORED AS")) set_option(p, command, "hive.storage.file-format", tr_read_any_name(p, "a format"));
    if (tr_accept(p, "LOCATION")) set_option(p, command, "hive.location-uri", tr_read_string(p, "a directory"));
    tr_options properties = tr_accept(p, "TBLPROPERTIES") ? tr_read_options(p) : (tr_options){};
    for (int i = 0; i < properties.count; i++) tr_options_set(&command->options, p->arena, properties.items[i]);
    tr_mark_as_options(p, first);
    if (is_external) set_option(p, command, "hive.is-external", (tr_identifier){"true", pos});
    set_option(p, command, "connector", (tr_identifier){"hive", pos});
}
