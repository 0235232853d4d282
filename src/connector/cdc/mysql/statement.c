#include "connector/cdc/mysql/statement.h"

typedef enum { END, WORD, QUOTED_NAME, STRING, SYMBOL } token_kind;

typedef struct {
    token_kind kind;
    tr_bytes text; /* With its quotes. */
} token;

/* A copy of a parser is a position to return to. */
typedef struct {
    const char *at, *end;
    token current;
    tr_arena *arena;
    tr_mysql_statement *statement;
} parser;

/* ---- Tokens ---- */

static bool is_word_char(char c) {
    return (uint8_t)c >= 0x80 || tr_is_digit(c) || c == '_' || c == '$' ||
           (tr_ascii_lower(c) >= 'a' && tr_ascii_lower(c) <= 'z');
}

static bool skip_text(parser *self, const char *text) {
    size_t length = strlen(text);
    if ((size_t)(self->end - self->at) < length || memcmp(self->at, text, length) != 0) return false;
    self->at += length;
    return true;
}

static void skip_past(parser *self, const char *text) {
    while (self->at < self->end && !skip_text(self, text)) self->at++;
}

/* The server executes the contents of a comment that starts with an exclamation mark and a version. */
static void skip_spaces_and_comments(parser *self) {
    while (self->at < self->end) {
        if (skip_text(self, "/*!") || skip_text(self, "/*M!"))
            while (self->at < self->end && tr_is_digit(*self->at)) self->at++;
        else if (skip_text(self, "/*"))
            skip_past(self, "*/");
        else if (skip_text(self, "#") || skip_text(self, "-- ") || skip_text(self, "--\t"))
            skip_past(self, "\n");
        else if ((uint8_t)*self->at <= ' ')
            self->at++;
        else if (!skip_text(self, "*/") && !skip_text(self, "--\n") && !skip_text(self, "--\r"))
            return;
    }
}

static void skip_quoted(parser *self, char quote) {
    while (self->at < self->end) {
        char c = *self->at++;
        bool is_escape = c == quote ? self->at < self->end && *self->at == quote : c == '\\' && quote != '`';
        if (c == quote && !is_escape) return;
        if (is_escape && self->at < self->end) self->at++;
    }
}

static void advance(parser *self) {
    skip_spaces_and_comments(self);
    const char *start = self->at;
    token_kind kind = END;
    if (self->at < self->end) {
        char first = *self->at++;
        kind = is_word_char(first)            ? WORD
               : first == '\''                ? STRING
               : first == '`' || first == '"' ? QUOTED_NAME
                                              : SYMBOL;
        while (kind == WORD && self->at < self->end && is_word_char(*self->at)) self->at++;
        if (kind == STRING || kind == QUOTED_NAME) skip_quoted(self, first);
    }
    self->current = (token){kind, {start, (size_t)(self->at - start)}};
}

static bool is_at(const parser *self, const char *text) { return tr_bytes_equal_fold(self->current.text, text); }

static bool accept(parser *self, const char *text) {
    if (!is_at(self, text)) return false;
    advance(self);
    return true;
}

/* Consumes both tokens or neither. */
static bool accept_pair(parser *self, const char *first, const char *second) {
    parser rest = *self;
    if (!accept(&rest, first) || !accept(&rest, second)) return false;
    *self = rest;
    return true;
}

#define IS_AT_ANY(self, ...) is_at_any(self, (const char *[]){__VA_ARGS__, nullptr})
static bool is_at_any(const parser *self, const char *const *words) {
    while (*words && !is_at(self, *words)) words++;
    return *words != nullptr;
}

static bool accept_condition(parser *self) {
    return accept_pair(self, "IF", "EXISTS") || (accept_pair(self, "IF", "NOT") && accept(self, "EXISTS"));
}

static const char *take_name(parser *self) {
    tr_bytes text = self->current.text;
    char *name = tr_arena_copy_string(self->arena, text), *end = name;
    if (self->current.kind == QUOTED_NAME) {
        for (size_t i = 1; i + 1 < text.length; i += text.data[i] == text.data[0] ? 2 : 1) *end++ = text.data[i];
        *end = '\0';
    }
    advance(self);
    return name;
}

static tr_mysql_table_name take_table_name(parser *self) {
    const char *first = take_name(self);
    if (!accept(self, ".")) return (tr_mysql_table_name){self->statement->default_database, first};
    return (tr_mysql_table_name){first, take_name(self)};
}

static void add_table(parser *self) { TR_PUSH(self->arena, self->statement->tables, take_table_name(self)); }

/* ---- Clauses ---- */

static void parse_reference(parser *self) {
    tr_mysql_foreign_key key = {take_table_name(self)};
    if (accept(self, "(")) {
        do TR_PUSH(self->arena, key.parent_columns, take_name(self));
        while (accept(self, ","));
        accept(self, ")");
    }
    while (accept(self, "ON")) {
        bool *cascades = is_at(self, "DELETE") ? &key.cascades_deletes : &key.cascades_updates;
        advance(self);
        *cascades = accept(self, "CASCADE") || accept_pair(self, "SET", "NULL");
        if (!*cascades && !accept_pair(self, "NO", "ACTION")) accept(self, "RESTRICT");
    }
    TR_PUSH(self->arena, self->statement->foreign_keys, key);
}

/* Consumes the rest of a clause, up to its comma or the parenthesis that closes its list. Returns its position. */
static const char *finish_clause(parser *self) {
    const char *after = nullptr;
    for (size_t depth = 0; self->current.kind != END && (depth || !IS_AT_ANY(self, ",", ")"));) {
        if (!depth && accept(self, "FIRST")) {
            after = "";
        } else if (!depth && accept(self, "AFTER")) {
            after = take_name(self);
        } else if (!depth && accept(self, "REFERENCES")) {
            parse_reference(self);
        } else {
            depth += is_at(self, "(");
            depth -= is_at(self, ")");
            advance(self);
        }
    }
    return after;
}

/* Most of these words are reserved. The others may be the name of a column, which a type then follows. */
static bool accept_non_column(parser *self) {
    return IS_AT_ANY(self, "INDEX", "KEY", "CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "FULLTEXT", "SPATIAL", "CHECK",
                     "PARTITION", "LIKE", "SELECT") ||
           accept_pair(self, "PERIOD", "FOR") || accept_pair(self, "SYSTEM", "VERSIONING") ||
           accept_pair(self, "VECTOR", "INDEX") || accept_pair(self, "VECTOR", "KEY");
}

static void add_edit(parser *self, tr_mysql_column_edit edit) {
    edit.after = finish_clause(self);
    TR_PUSH(self->arena, self->statement->edits, edit);
}

/* Whether the rest of a column's definition may give the existing rows a value. A TIMESTAMP may by a setting. */
static bool may_fill_rows(parser rest) {
    parser end = rest;
    end.statement = &(tr_mysql_statement){.default_database = ""};
    finish_clause(&end);
    while (rest.current.text.data < end.current.text.data) {
        if (accept_pair(&rest, "DEFAULT", "NULL")) continue;
        if (IS_AT_ANY(&rest, "DEFAULT", "NOT", "AS", "KEY", "AUTO_INCREMENT", "SERIAL", "TIMESTAMP")) return true;
        advance(&rest);
    }
    return false;
}

static void parse_definition(parser *self, bool is_conditional) {
    if (accept_non_column(self)) {
        finish_clause(self);
        return;
    }
    const char *name = take_name(self);
    add_edit(self, (tr_mysql_column_edit){nullptr, name, .is_conditional = is_conditional,
                                          .starts_as_null = !may_fill_rows(*self)});
}

static void parse_definition_list(parser *self, bool is_conditional) {
    do parse_definition(self, is_conditional);
    while (accept(self, ","));
    accept(self, ")");
}

static bool accept_column_prefix(parser *self) {
    accept(self, "COLUMN");
    return accept_condition(self);
}

static void parse_rename_clause(parser *self) {
    if (IS_AT_ANY(self, "INDEX", "KEY")) return;
    if (!is_at(self, "COLUMN")) {
        if (IS_AT_ANY(self, "TO", "AS", "=")) advance(self);
        add_table(self);
        return;
    }
    tr_mysql_column_edit edit = {.is_conditional = accept_column_prefix(self)};
    edit.old_name = take_name(self);
    accept(self, "TO");
    edit.new_name = take_name(self);
    add_edit(self, edit);
}

static void parse_alter_clause(parser *self) {
    tr_mysql_statement *statement = self->statement;
    if (accept_pair(self, "CONVERT", "TO")) {
        statement->changes_all_columns = true;
    } else if (accept_pair(self, "DROP", "PARTITION") ||
               IS_AT_ANY(self, "TRUNCATE", "EXCHANGE", "DISCARD", "IMPORT", "CONVERT")) {
        statement->changes_rows = true;
    } else if (accept(self, "ADD")) {
        bool is_conditional = accept_column_prefix(self);
        (accept(self, "(") ? parse_definition_list : parse_definition)(self, is_conditional);
    } else if (accept(self, "RENAME")) {
        parse_rename_clause(self);
    } else if (IS_AT_ANY(self, "DROP", "CHANGE", "MODIFY")) {
        bool is_drop = is_at(self, "DROP"), is_change = is_at(self, "CHANGE");
        advance(self);
        if (accept_non_column(self)) return;
        tr_mysql_column_edit edit = {.is_conditional = accept_column_prefix(self)};
        edit.old_name = take_name(self);
        edit.new_name = is_drop ? nullptr : is_change ? take_name(self) : edit.old_name;
        add_edit(self, edit);
    }
}

/* ---- Statements ---- */

static void skip_lock_timeout(parser *self) {
    if (accept(self, "WAIT")) advance(self);
    accept(self, "NOWAIT");
}

static tr_mysql_statement_kind parse_create(parser *self) {
    accept_pair(self, "OR", "REPLACE");
    if (!accept(self, "TABLE")) return TR_MYSQL_OTHER;
    self->statement->is_conditional = accept_condition(self);
    add_table(self);
    if (accept(self, "(")) parse_definition_list(self, false);
    return TR_MYSQL_CREATE_TABLE;
}

static tr_mysql_statement_kind parse_alter(parser *self) {
    accept(self, "ONLINE");
    self->statement->changes_rows = accept(self, "IGNORE"); /* It deletes the rows that violate a new key. */
    if (!accept(self, "TABLE")) return TR_MYSQL_OTHER;
    accept_condition(self);
    add_table(self);
    skip_lock_timeout(self);
    do {
        parse_alter_clause(self);
        finish_clause(self);
    } while (accept(self, ","));
    return TR_MYSQL_ALTER_TABLE;
}

static tr_mysql_statement_kind parse_table_list(parser *self, tr_mysql_statement_kind kind) {
    if (!accept(self, "TABLE") && !accept(self, "TABLES") && kind != TR_MYSQL_TRUNCATE_TABLE) return TR_MYSQL_OTHER;
    accept_condition(self);
    do {
        add_table(self);
        skip_lock_timeout(self);
    } while (accept(self, ",") || accept(self, "TO"));
    return kind;
}

static tr_mysql_statement_kind parse_kind(parser *self) {
    if (accept_pair(self, "SET", "STATEMENT"))
        while (self->current.kind != END && !accept(self, "FOR")) advance(self);
    if (is_at(self, "BEGIN")) return TR_MYSQL_BEGIN;
    if (is_at(self, "COMMIT")) return TR_MYSQL_COMMIT;
    if (accept_pair(self, "XA", "START")) return TR_MYSQL_XA_START;
    if (accept(self, "ROLLBACK")) return is_at(self, "TO") ? TR_MYSQL_ROLLBACK_TO_SAVEPOINT : TR_MYSQL_ROLLBACK;
    if (accept(self, "CREATE")) return parse_create(self);
    if (accept(self, "ALTER")) return parse_alter(self);
    if (accept(self, "RENAME")) return parse_table_list(self, TR_MYSQL_RENAME_TABLES);
    if (accept(self, "TRUNCATE")) return parse_table_list(self, TR_MYSQL_TRUNCATE_TABLE);
    if (accept_pair(self, "DROP", "DATABASE") || accept_pair(self, "DROP", "SCHEMA")) {
        accept_condition(self);
        add_table(self);
        return TR_MYSQL_DROP_DATABASE;
    }
    if (accept(self, "DROP")) return parse_table_list(self, TR_MYSQL_DROP_TABLES);
    if (!IS_AT_ANY(self, "INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "WITH")) return TR_MYSQL_OTHER;
    while (self->current.kind != END) {
        if (self->current.kind == WORD || self->current.kind == QUOTED_NAME)
            TR_PUSH(self->arena, self->statement->words, take_name(self));
        else
            advance(self);
    }
    return TR_MYSQL_DML;
}

tr_mysql_statement tr_mysql_parse_statement(tr_bytes sql, const char *default_database, tr_arena *arena) {
    tr_mysql_statement statement = {.default_database = default_database};
    if (!sql.length) return statement;
    parser self = {sql.data, sql.data + sql.length, .arena = arena, .statement = &statement};
    advance(&self);
    statement.kind = parse_kind(&self);
    return statement;
}
