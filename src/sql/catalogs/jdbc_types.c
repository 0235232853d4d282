#include "sql/catalogs/jdbc_types.h"

#include <stdlib.h>

#include "column/type.h"

typedef struct {
    const char *name, *sql_name;
    const char *default_parameters; /* nullptr if the database's parameters are dropped. */
} mapping;

/* "timestamp(3) with time zone" has the name "timestamp with time zone" and the parameters "(3)". */
static const char *translate_type(tr_arena *arena, const char *text, const mapping *mappings) {
    const char *open = text + strcspn(text, "("), *close = strrchr(open, ')'), *suffix = close ? close + 1 : open;
    const char *name = tr_arena_printf(arena, "%.*s%s", (int)(open - text), text, suffix);
    const char *parameters = tr_arena_copy_string(arena, (tr_bytes){open, (size_t)(suffix - open)});
    while (mappings->name && strcmp(mappings->name, name) != 0) mappings++;
    if (!mappings->default_parameters) return mappings->sql_name;
    /* Text keeps every digit of a number that no DECIMAL holds. */
    if (*parameters && strcmp(mappings->sql_name, "DECIMAL") == 0 &&
        strtol(parameters + 1, nullptr, 10) > TR_MAX_DIGITS)
        return "STRING";
    return tr_arena_printf(arena, "%s%s", mappings->sql_name, *parameters ? parameters : mappings->default_parameters);
}

const char *tr_translate_postgres_type(tr_arena *arena, const char *name) {
    static const mapping mappings[] = {
        {"boolean", "BOOLEAN"},
        {"smallint", "SMALLINT"},
        {"integer", "INT"},
        {"bigint", "BIGINT"},
        {"real", "FLOAT"},
        {"double precision", "DOUBLE"},
        {"numeric", "DECIMAL", "(38, 18)"},
        {"character", "CHAR", "(1)"},
        {"character varying", "VARCHAR", "(2147483647)"},
        {"bpchar", "STRING"},
        {"text", "STRING"},
        {"json", "STRING"},
        {"jsonb", "STRING"},
        {"uuid", "STRING"},
        {"bytea", "BYTES"},
        {"date", "DATE"},
        {"time without time zone", "TIME", "(6)"},
        {"timestamp without time zone", "TIMESTAMP", "(6)"},
        {"timestamp with time zone", "TIMESTAMP_LTZ", "(6)"},
        {},
    };
    bool is_array = tr_ends_with(name, "[]");
    if (is_array) name = tr_arena_copy_string(arena, (tr_bytes){name, strlen(name) - strlen("[]")});
    const char *translated = translate_type(arena, name, mappings);
    if (!translated) return "STRING"; /* The connector reads and writes any other type as its text. */
    return is_array ? tr_arena_printf(arena, "ARRAY<%s>", translated) : translated;
}

const char *tr_translate_mysql_type(tr_arena *arena, const char *name) {
    // clang-format off
    static const mapping mappings[] = {
        {"tinyint", "TINYINT"}, {"tinyint unsigned", "SMALLINT"},
        {"smallint", "SMALLINT"}, {"smallint unsigned", "INT"},
        {"mediumint", "INT"}, {"mediumint unsigned", "INT"},
        {"int", "INT"}, {"int unsigned", "BIGINT"},
        {"bigint", "BIGINT"}, {"bigint unsigned", "DECIMAL(20, 0)"},
        {"decimal", "DECIMAL", ""}, {"decimal unsigned", "DECIMAL", ""},
        {"float", "FLOAT"}, {"float unsigned", "FLOAT"},
        {"double", "DOUBLE"}, {"double unsigned", "DOUBLE"},
        {"char", "CHAR", ""}, {"varchar", "VARCHAR", ""},
        {"tinytext", "STRING"}, {"text", "STRING"}, {"mediumtext", "STRING"}, {"longtext", "STRING"},
        {"json", "STRING"}, {"enum", "STRING"}, {"set", "STRING"}, {"uuid", "STRING"},
        {"inet4", "STRING"}, {"inet6", "STRING"}, {"bit", "BYTES"}, {"binary", "BYTES"}, {"varbinary", "BYTES"},
        {"tinyblob", "BYTES"}, {"blob", "BYTES"}, {"mediumblob", "BYTES"}, {"longblob", "BYTES"},
        {"date", "DATE"}, {"year", "INT"}, {"time", "TIME", "(0)"},
        {"datetime", "TIMESTAMP", "(0)"}, {"timestamp", "TIMESTAMP", "(0)"},
        {},
    };
    // clang-format on
    if (strcmp(name, "tinyint(1)") == 0 || strcmp(name, "bit(1)") == 0) return "BOOLEAN";
    if (tr_ends_with(name, " zerofill"))
        name = tr_arena_copy_string(arena, (tr_bytes){name, strlen(name) - strlen(" zerofill")});
    return translate_type(arena, name, mappings);
}
