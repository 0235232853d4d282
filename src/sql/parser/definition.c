/* definition.c: CREATE, ALTER and DROP. */
#include "sql/parser/parser.h"

void tr_reject_unsupported_object(tr_parser *p) {
    if (tr_find_ahead(p, 0, TR_PHRASES("SYSTEM CONNECTION", "USING CONNECTION")) >= 0) tr_advance(p);
    if (tr_is_at(p, "CONNECTION"))
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos, "put the options in each table's WITH clause",
                       "connections (CONNECTION) are not supported");
}

static tr_object_kind read_object_kind(tr_parser *p, bool is_temporary) {
    tr_reject_unsupported_object(p);
    if (tr_accept(p, "MODEL")) return TR_OBJECT_MODEL;
    return is_temporary ? tr_expect_one(p, TR_PHRASES("TABLE", "VIEW"))
                        : tr_expect_one(p, TR_PHRASES("TABLE", "VIEW", "DATABASE", "CATALOG"));
}

const char *tr_read_comment(tr_parser *p) {
    return tr_accept(p, "COMMENT") ? tr_read_string(p, "the comment in single quotes").text : nullptr;
}

static void set_primary_key(tr_parser *p, tr_schema_clause *schema, int first, tr_identifiers key) {
    if (schema->primary_key.count > 0)
        tr_parser_fail(p, TR_BAD_SQL, tr_get_span_since(p, first), "list all its columns in one PRIMARY KEY (a, b)",
                       "a table can have only one PRIMARY KEY");
    schema->primary_key = key;
    if (!tr_accept(p, "NOT ENFORCED") && tr_accept(p, "ENFORCED"))
        tr_parser_fail(p, TR_BAD_SQL, tr_get_span_since(p, first), "write NOT ENFORCED",
                       "a PRIMARY KEY must be NOT ENFORCED: the engine trusts a key and does not check it");
}

static bool is_constraint_ahead(const tr_parser *p) {
    return tr_find_ahead(p, 0, TR_PHRASES("PRIMARY KEY", "UNIQUE (", "UNIQUE NOT")) >= 0 ||
           (tr_is_ahead(p, 0, "CONSTRAINT") && tr_find_ahead(p, 2, TR_PHRASES("PRIMARY", "UNIQUE")) >= 0);
}

/* Up to the key's columns. */
static void read_constraint_head(tr_parser *p, tr_schema_clause *schema) {
    if (tr_accept(p, "CONSTRAINT")) schema->constraint = tr_read_name(p, "the constraint's name");
    if (tr_is_ahead(p, 0, "UNIQUE"))
        tr_parser_fail(p, TR_UNSUPPORTED, tr_peek(p, 0)->pos, "use PRIMARY KEY (...) NOT ENFORCED",
                       "UNIQUE constraints are not supported");
    tr_expect(p, "PRIMARY KEY");
}

static void read_column(tr_parser *p, tr_schema_clause *schema, bool allows_position) {
    tr_identifier name = tr_read_any_name(p, "a column's name");
    tr_column_clause clause = {.column = {.name = name.text, .pos = name.pos}};
    tr_catalog_column *column = &clause.column;
    if (tr_accept(p, "AS")) {
        column->kind = TR_COMPUTED_COLUMN;
        column->expression = tr_read_expression(p)->pos;
    } else {
        column->type = tr_read_type(p);
    }
    if (column->type && tr_accept(p, "METADATA")) {
        column->kind = TR_METADATA_COLUMN;
        column->metadata_key =
            tr_accept(p, "FROM") ? tr_read_string(p, "the metadata key in single quotes").text : name.text;
        column->is_virtual = tr_accept(p, "VIRTUAL");
    }
    if (tr_is_at(p, "PRIMARY") || tr_is_at(p, "CONSTRAINT") || tr_is_at(p, "UNIQUE")) {
        int first = p->position;
        read_constraint_head(p, schema);
        set_primary_key(p, schema, first, (tr_identifiers){tr_arena_copy(p->arena, &name, sizeof name), 1, 0});
    }
    column->comment = tr_read_comment(p);
    clause.first = allows_position && tr_accept(p, "FIRST");
    if (allows_position && !clause.first && tr_accept(p, "AFTER"))
        clause.after = tr_read_any_name(p, "a column's name");
    TR_PUSH(p->arena, schema->columns, clause);
}

static void read_schema_element(tr_parser *p, tr_schema_clause *schema, bool allows_position) {
    int first = p->position;
    if (is_constraint_ahead(p)) {
        read_constraint_head(p, schema);
        set_primary_key(p, schema, first, tr_read_name_list(p));
    } else if (tr_is_ahead(p, 1, "FOR")) {
        tr_expect(p, "WATERMARK FOR");
        if (schema->watermark.script)
            tr_parser_fail(p, TR_BAD_SQL, tr_get_span_since(p, first), nullptr, "a table can have only one WATERMARK");
        schema->watermark_column = tr_read_any_name(p, "a column's name");
        if (tr_is_ahead(p, 0, "."))
            tr_parser_fail(p, TR_BAD_SQL, schema->watermark_column.pos,
                           "add a computed column for the field, and put the WATERMARK on that",
                           "a WATERMARK cannot be on a nested field");
        tr_expect(p, "AS");
        schema->watermark = tr_read_expression(p)->pos;
    } else {
        read_column(p, schema, allows_position);
    }
}

/* After the opening bracket. */
static void read_schema_elements(tr_parser *p, tr_schema_clause *schema, bool allows_position) {
    do read_schema_element(p, schema, allows_position);
    while (tr_accept(p, ","));
    if (!tr_accept(p, ")")) tr_report_expected(p, "',' or ')'");
}

/* After DISTRIBUTED or DISTRIBUTION. */
static const char *read_distribution(tr_parser *p) {
    int first = p->position;
    bool by = tr_accept(p, "BY");
    if (by) {
        tr_accept_one(p, TR_PHRASES("HASH", "RANGE"));
        tr_read_name_list(p);
    }
    if (!by || tr_is_at(p, "INTO")) {
        tr_expect(p, "INTO");
        tr_read_count(p, "the number of buckets", 1, INT32_MAX);
        tr_expect(p, "BUCKETS");
    }
    return tr_arena_copy_string(p->arena, tr_pos_get_text(tr_get_span_since(p, first)));
}

static void read_like(tr_parser *p, tr_like_clause *like) {
    static const char *const strategies[] = {"INCLUDING", "EXCLUDING", "OVERWRITING", nullptr};
    static const char *const parts[] = {"OPTIONS",    "GENERATED",    "METADATA", "WATERMARKS", "CONSTRAINTS",
                                        "PARTITIONS", "DISTRIBUTION", "ALL",      nullptr};
    like->source = tr_read_path(p, "a table's name");
    like->strategies[TR_LIKE_OPTIONS] = TR_LIKE_OVERWRITING;
    if (!tr_accept(p, "(")) return;
    bool named[TR_LIKE_PART_COUNT] = {0};
    do {
        int first = p->position;
        tr_like_strategy strategy = tr_expect_one(p, strategies);
        int chosen = tr_expect_one(p, parts);
        if (strategy == TR_LIKE_OVERWRITING && chosen >= TR_LIKE_CONSTRAINTS)
            tr_parser_fail(p, TR_BAD_SQL, tr_get_span_since(p, first), "use INCLUDING or EXCLUDING",
                           "%s cannot be OVERWRITING", parts[chosen]);
        /* The strategy of a named part overrides that of ALL, in any order. */
        for (int part = 0; part < TR_LIKE_PART_COUNT; part++) {
            if (part == chosen || (chosen == TR_LIKE_PART_COUNT && !named[part])) like->strategies[part] = strategy;
            named[part] |= part == chosen;
        }
    } while (tr_accept(p, ",") || tr_peek(p, 0)->kind == TR_TOKEN_WORD);
    tr_expect(p, ")");
}

tr_pos tr_read_table_clauses(tr_parser *p, tr_create_table_command *command, bool is_external) {
    int first = p->position;
    if (tr_is_ahead(p, 0, "(") && tr_find_ahead(p, 2, TR_PHRASES(",", ")")) >= 0)
        command->columns = tr_read_name_list(p);
    else if (tr_accept(p, "("))
        read_schema_elements(p, &command->schema, false);
    tr_pos columns = tr_get_span_since(p, first);
    command->comment = tr_read_comment(p);
    bool is_hive_table = is_external || tr_is_hive_clause_ahead(p);
    if (is_hive_table) tr_read_hive_clauses(p, command, is_external);
    if (tr_accept(p, "DISTRIBUTED")) command->schema.distribution = read_distribution(p);
    if (tr_accept(p, "PARTITIONED")) {
        tr_expect(p, "BY");
        command->partition_columns = tr_read_name_list(p);
    }
    if (tr_accept(p, "DISTRIBUTED")) command->schema.distribution = read_distribution(p);
    if (tr_is_ahead(p, 0, "USING")) tr_reject_unsupported_object(p);
    int with = p->position;
    if (!is_hive_table && tr_accept(p, "WITH")) command->options = tr_read_options(p);
    tr_mark_as_options(p, with);
    return columns;
}

static void read_table_definition(tr_parser *p, tr_create_table_command *command, bool is_external) {
    tr_pos columns = tr_read_table_clauses(p, command, is_external);
    TR_PUSH(p->scratch, p->table_names, command->object.name);
    /* As in Flink, OR REPLACE applies only to a table that a query defines. */
    if (!command->must_exist && !tr_is_at(p, "AS")) command->replaces = false;
    if (!command->replaces && tr_accept(p, "LIKE")) {
        read_like(p, &command->like);
    } else if (command->replaces || tr_is_at(p, "AS")) {
        tr_expect(p, "AS");
        command->query = tr_read_query(p);
    }
    if (command->columns.count > 0 && !command->query)
        tr_parser_fail(p, TR_BAD_SQL, columns, "write a type after each name, as in (id BIGINT, name STRING)",
                       "these columns have no types");
}

void tr_read_conditional_name(tr_parser *p, tr_object_ref *object, const char *condition) {
    object->is_conditional = tr_is_ahead(p, 0, "IF") && tr_find_ahead(p, 1, TR_PHRASES("NOT", "EXISTS")) >= 0;
    if (object->is_conditional) tr_expect(p, condition);
    object->name = tr_read_path(p, "a name");
}

static void read_view_definition(tr_parser *p, tr_create_view_command *command) {
    if (tr_is_at(p, "(")) command->columns = tr_read_name_list(p);
    command->comment = tr_read_comment(p);
    tr_expect(p, "AS");
    command->query = tr_read_query(p);
}

void tr_read_create(tr_parser *p, tr_command *command) {
    if (tr_is_at(p, "MATERIALIZED") || tr_is_ahead(p, 0, "OR ALTER")) {
        tr_read_create_materialized(p, command);
        return;
    }
    bool replaces = tr_accept(p, "OR");
    if (replaces) tr_expect(p, "REPLACE");
    if (tr_try_function_statement(p, replaces ? TR_REPLACE_FUNCTION : TR_CREATE_FUNCTION, command)) return;
    tr_object_ref object = {.is_temporary = tr_accept(p, "TEMPORARY")};
    if (tr_try_aggregate_name(p, "IF NOT EXISTS", &object)) {
        *command = (tr_command){TR_COMMAND_CREATE_AGGREGATE,
                                .create_aggregate = {object, replaces, {object.name.items[0], object.is_temporary}}};
        tr_read_aggregate_definition(p, &command->create_aggregate.definition);
        return;
    }
    bool is_external = tr_is_ahead(p, 0, "EXTERNAL TABLE") && tr_accept(p, "EXTERNAL");
    object.kind = read_object_kind(p, object.is_temporary);
    if (replaces && object.kind > TR_OBJECT_VIEW)
        tr_parser_fail(p, TR_BAD_SQL, tr_peek(p, -1)->pos, nullptr,
                       "OR REPLACE is only for tables, views, functions and aggregates");
    tr_read_conditional_name(p, &object, "IF NOT EXISTS");
    if (object.kind == TR_OBJECT_TABLE) {
        *command = (tr_command){TR_COMMAND_CREATE_TABLE, .create_table = {object, replaces}};
        read_table_definition(p, &command->create_table, is_external);
    } else if (object.kind == TR_OBJECT_VIEW) {
        *command = (tr_command){TR_COMMAND_CREATE_VIEW, .create_view = {object, replaces}};
        read_view_definition(p, &command->create_view);
    } else if (object.kind == TR_OBJECT_MODEL) {
        *command = (tr_command){TR_COMMAND_CREATE_MODEL, .create_model = {object, tr_read_model_body(p)}};
    } else {
        *command = (tr_command){TR_COMMAND_CREATE_NAMESPACE, .create_namespace = {object, tr_read_comment(p)}};
        if (tr_accept(p, "WITH")) command->create_namespace.options = tr_read_options(p);
    }
}

void tr_read_replace(tr_parser *p, tr_command *command) {
    tr_expect(p, "TABLE");
    tr_object_ref object = {TR_OBJECT_TABLE, tr_read_path(p, "a table's name")};
    *command = (tr_command){TR_COMMAND_CREATE_TABLE, .create_table = {object, .replaces = true, .must_exist = true}};
    read_table_definition(p, &command->create_table, false);
}

static void read_dropped_part(tr_parser *p, tr_alter_command *command) {
    bool last = tr_peek(p, 1)->kind == TR_TOKEN_END || tr_is_ahead(p, 1, ";");
    if (tr_accept(p, "PRIMARY KEY")) {
        command->action = TR_ALTER_DROP_KEY;
    } else if (!last && tr_accept(p, "CONSTRAINT")) {
        command->action = TR_ALTER_DROP_KEY;
        command->schema.constraint = tr_read_name(p, "the constraint's name");
    } else if (tr_accept(p, "WATERMARK")) {
        command->action = TR_ALTER_DROP_WATERMARK;
    } else if (tr_accept(p, "DISTRIBUTION")) {
        command->action = TR_ALTER_DROP_DISTRIBUTION;
    } else if (tr_is_at(p, "(")) {
        command->action = TR_ALTER_DROP_COLUMNS;
        command->columns = tr_read_name_list(p);
    } else {
        if (!last) tr_accept(p, "COLUMN");
        command->action = TR_ALTER_DROP_COLUMNS;
        TR_PUSH(p->arena, command->columns, tr_read_any_name(p, "a column's name"));
    }
}

static void read_partitions(tr_parser *p, tr_alter_command *command, bool is_adding) {
    *command =
        (tr_alter_command){command->object, is_adding ? TR_ALTER_ADD_PARTITIONS : TR_ALTER_DROP_PARTITIONS,
                           .partitions = {.is_conditional = tr_accept(p, is_adding ? "IF NOT EXISTS" : "IF EXISTS")}};
    do {
        tr_expect(p, "PARTITION (");
        tr_partition_clause clause = {tr_read_partition_values(p)};
        if (is_adding && tr_accept(p, "WITH")) clause.options = tr_read_options(p);
        TR_PUSH(p->arena, command->partitions.clauses, clause);
    } while (p->status == TR_OK && (tr_accept(p, ",") || tr_is_at(p, "PARTITION")));
}

static bool read_schema_change(tr_parser *p, tr_alter_command *command) {
    int verb = tr_accept_one(p, TR_PHRASES("ADD", "MODIFY", "DROP", "RENAME"));
    if ((verb == 0 || verb == 2) &&
        tr_find_ahead(p, 0, TR_PHRASES("PARTITION (", "IF EXISTS PARTITION", "IF NOT EXISTS PARTITION")) >= 0) {
        read_partitions(p, command, verb == 0);
    } else if (verb == 0 || verb == 1) {
        command->action = verb == 0 ? TR_ALTER_ADD : TR_ALTER_MODIFY;
        if (tr_find_ahead(p, 1, TR_PHRASES("BY", "INTO")) >= 0 && tr_accept(p, "DISTRIBUTION")) {
            command->schema.distribution = read_distribution(p);
        } else if (tr_accept(p, "(")) {
            read_schema_elements(p, &command->schema, true);
        } else {
            tr_accept(p, "COLUMN");
            read_schema_element(p, &command->schema, true);
        }
    } else if (verb == 2) {
        read_dropped_part(p, command);
    } else if (verb == 3) {
        command->action = TR_ALTER_RENAME_COLUMN;
        if (!tr_is_ahead(p, 1, "TO")) tr_accept(p, "COLUMN");
        command->renamed_column.from = tr_read_any_name(p, "a column's name");
        tr_expect(p, "TO");
        command->renamed_column.to = tr_read_any_name(p, "the column's new name");
    }
    return verb >= 0;
}

void tr_read_alter(tr_parser *p, tr_command *command) {
    static const char *const changes[] = {[TR_OBJECT_TABLE] = "ADD, MODIFY, DROP, RENAME, SET or RESET",
                                          [TR_OBJECT_VIEW] = "AS or RENAME TO",
                                          [TR_OBJECT_DATABASE] = "SET, RESET or COMMENT",
                                          [TR_OBJECT_CATALOG] = "SET, RESET or COMMENT",
                                          [TR_OBJECT_MODEL] = "RENAME TO, SET or RESET"};
    if (tr_is_at(p, "MATERIALIZED")) {
        tr_read_alter_materialized(p, command);
        return;
    }
    if (tr_try_function_statement(p, TR_ALTER_FUNCTION, command)) return;
    tr_object_kind object = read_object_kind(p, false);
    *command = (tr_command){TR_COMMAND_ALTER, .alter = {{object}}};
    tr_alter_command *alter = &command->alter;
    tr_read_conditional_name(p, &alter->object, "IF EXISTS");
    if ((object <= TR_OBJECT_VIEW || object == TR_OBJECT_MODEL) && tr_accept(p, "RENAME TO")) {
        alter->action = TR_ALTER_RENAME;
        alter->new_name = tr_read_path(p, "the new name");
    } else if (object == TR_OBJECT_VIEW && tr_accept(p, "AS")) {
        alter->action = TR_ALTER_QUERY;
        alter->query = tr_read_query(p);
    } else if (object != TR_OBJECT_VIEW && tr_accept(p, "SET")) {
        alter->action = TR_ALTER_SET;
        alter->options = tr_read_options(p);
    } else if (object != TR_OBJECT_VIEW && tr_accept(p, "RESET")) {
        alter->action = TR_ALTER_RESET;
        tr_expect(p, "(");
        do TR_PUSH(p->arena, alter->keys, tr_read_string(p, "an option's key in single quotes"));
        while (tr_accept(p, ","));
        tr_expect(p, ")");
    } else if (tr_is_at(p, "COMMENT")) {
        alter->action = TR_ALTER_COMMENT;
        alter->comment = tr_read_comment(p);
    } else if (object != TR_OBJECT_TABLE || !read_schema_change(p, alter)) {
        tr_report_expected(p, changes[object]);
    }
}

void tr_read_drop(tr_parser *p, tr_command *command) {
    if (tr_is_at(p, "MATERIALIZED")) {
        tr_read_drop_materialized(p, command);
        return;
    }
    if (tr_try_function_statement(p, TR_DROP_FUNCTION, command)) return;
    *command = (tr_command){TR_COMMAND_DROP, .drop = {{.is_temporary = tr_accept(p, "TEMPORARY")}}};
    tr_object_ref *object = &command->drop.object;
    if (tr_try_aggregate_name(p, "IF EXISTS", object)) return;
    object->kind = read_object_kind(p, object->is_temporary);
    tr_read_conditional_name(p, object, "IF EXISTS");
    if (object->kind == TR_OBJECT_DATABASE)
        command->drop.cascades = tr_accept_one(p, TR_PHRASES("CASCADE", "RESTRICT")) == 0;
}
