/* show.c: SHOW and DESCRIBE. */
#include "sql/parser/parser.h"

static const struct {
    const char *phrase;
    tr_show_subject subject;
    bool has_namespace, has_pattern;
} subjects[] = {
    {"TABLES", TR_SHOW_TABLES, true, true},
    {"VIEWS", TR_SHOW_VIEWS, true, true},
    {"MATERIALIZED TABLES", TR_SHOW_MATERIALIZED_TABLES, true, true},
    {"COLUMNS", TR_SHOW_COLUMNS, true, true},
    {"DATABASES", TR_SHOW_DATABASES, true, true},
    {"CATALOGS", TR_SHOW_CATALOGS, false, true},
    {"CURRENT DATABASE", TR_SHOW_CURRENT_DATABASE},
    {"CURRENT CATALOG", TR_SHOW_CURRENT_CATALOG},
    {"FUNCTIONS", TR_SHOW_FUNCTIONS, true, true},
    {"USER FUNCTIONS", TR_SHOW_USER_FUNCTIONS, true, true},
    {"MODELS", TR_SHOW_MODELS, true, true},
    {"MODULES", TR_SHOW_MODULES},
    {"JARS", TR_SHOW_JARS},
};

static void read_pattern(tr_parser *p, tr_show_command *show) {
    static const char *const words[] = {"LIKE", "ILIKE", nullptr};
    show->is_negated = tr_accept(p, "NOT");
    int word = show->is_negated ? tr_expect_one(p, words) : tr_accept_one(p, words);
    if (word < 0) return;
    show->ignores_case = word == 1;
    show->pattern = tr_read_string(p, "a pattern in single quotes").text;
}

void tr_read_show(tr_parser *p, tr_command *command) {
    *command = (tr_command){TR_COMMAND_SHOW, .show = {}};
    tr_show_command *show = &command->show;
    if (tr_accept_one(p, TR_PHRASES("CREATE MATERIALIZED TABLE", "CREATE OR ALTER MATERIALIZED TABLE")) >= 0) {
        show->subject = TR_SHOW_CREATE;
        show->uses_or_alter = tr_is_ahead(p, -3, "ALTER");
        show->object = (tr_object_ref){TR_OBJECT_MATERIALIZED_TABLE, tr_read_path(p, "a name")};
        return;
    }
    if (tr_accept(p, "CREATE")) {
        static const tr_object_kind objects[] = {TR_OBJECT_TABLE,     TR_OBJECT_VIEW,     TR_OBJECT_CATALOG,
                                                 TR_OBJECT_AGGREGATE, TR_OBJECT_FUNCTION, TR_OBJECT_MODEL};
        tr_reject_unsupported_object(p);
        show->subject = TR_SHOW_CREATE;
        show->object.kind =
            objects[tr_expect_one(p, TR_PHRASES("TABLE", "VIEW", "CATALOG", "AGGREGATE", "FUNCTION", "MODEL"))];
        show->object.name = (show->object.kind == TR_OBJECT_TABLE ? tr_read_path_or_file : tr_read_path)(p, "a name");
        return;
    }
    if (tr_accept(p, "PARTITIONS")) {
        show->subject = TR_SHOW_PARTITIONS;
        show->object.name = tr_read_path(p, "a table's name");
        if (tr_accept(p, "PARTITION (")) show->partition = tr_read_partition_values(p);
        return;
    }
    show->is_extended = tr_is_ahead(p, 1, "MODULES") && tr_accept(p, "FULL");
    for (size_t i = 0; i < TR_COUNT(subjects); i++) {
        if (!tr_accept(p, subjects[i].phrase)) continue;
        show->subject = subjects[i].subject;
        if (show->subject == TR_SHOW_COLUMNS && !tr_is_at(p, "IN") && !tr_is_at(p, "FROM")) tr_expect(p, "FROM");
        if (subjects[i].has_namespace && tr_accept_one(p, TR_PHRASES("FROM", "IN")) >= 0)
            show->object.name = tr_read_path(p, "a name");
        if (subjects[i].has_pattern) read_pattern(p, show);
        return;
    }
    static const char *const unsupported[] = {"PROCEDURES", "CONNECTIONS", nullptr};
    const tr_pos pos = tr_peek(p, 0)->pos;
    const int index = tr_accept_one(p, unsupported);
    if (index >= 0)
        tr_parser_fail(p, TR_UNSUPPORTED, pos, "remove the statement", "SHOW %s is not supported", unsupported[index]);
    tr_report_expected(p, "TABLES, VIEWS, COLUMNS, DATABASES, CATALOGS, FUNCTIONS, CURRENT or CREATE");
}

void tr_read_describe(tr_parser *p, tr_command *command) {
    *command = (tr_command){TR_COMMAND_SHOW, .show = {}};
    tr_show_command *show = &command->show;
    show->subject = TR_SHOW_COLUMNS;
    tr_accept(p, "MATERIALIZED TABLE");
    if (tr_is_name(tr_peek(p, 1))) {
        tr_reject_unsupported_object(p);
        static const tr_show_subject described[] = {TR_SHOW_COLUMNS, TR_SHOW_CATALOG, TR_SHOW_FUNCTION, TR_SHOW_MODEL};
        const int kind = tr_accept_one(p, TR_PHRASES("TABLE", "CATALOG", "FUNCTION", "MODEL"));
        if (kind >= 0) show->subject = described[kind];
    }
    show->is_extended = tr_is_name(tr_peek(p, 1)) && tr_accept(p, "EXTENDED");
    show->object.name = (show->subject == TR_SHOW_COLUMNS ? tr_read_path_or_file : tr_read_path)(p, "a name");
}
