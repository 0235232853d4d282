/* postgres_catalog_fuzz.c: a catalog query gives an error, or rows of the type that describing it gives. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "service/postgres/catalog/catalog_query.h"

static const char *get_setting(void *, const char *name) { return *name == 's' ? "18.0" : nullptr; }

static tr_sql_session *create_session(void) {
    TR_SCOPED_ARENA(arena);
    tr_sql_session *session = tr_sql_session_create(nullptr);
    const tr_bytes script = TR_BYTES("CREATE TABLE t (a INT, b DECIMAL(9, 2) COMMENT 'c', c AS a + 1, PRIMARY KEY (a) "
                                     "NOT ENFORCED) WITH ('connector' = 'datagen'); CREATE VIEW v AS SELECT b FROM t");
    tr_asts statements;
    tr_error err;
    if (tr_sql_parse(session, arena, "setup", script, &statements, &err) != TR_OK) abort();
    for (int i = 0; i < statements.count; i++)
        if (tr_sql_prepare(session, statements.items[i], arena, &(tr_statement){}, &err) != TR_OK) abort();
    return session;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tr_sql_session *sql;
    static const atomic_bool is_cancelled = false;
    if (!sql) sql = create_session();
    const tr_pg_catalog_session session = {
        sql, "user", 1, get_setting, .is_cancelled = &is_cancelled, .timeout_ms = 200};
    const tr_bytes text = {(const char *)data, size};
    tr_pg_is_catalog_query(&session, text);

    TR_SCOPED_ARENA(arena);
    const tr_type *row;
    tr_ints parameter_oids;
    tr_result *result;
    tr_error err = {};
    const char *parameters[] = {"1", nullptr, "{t}"};
    if (tr_pg_describe_catalog_query(&session, text, arena, &row, &parameter_oids, &err) == TR_OK &&
        tr_pg_execute_catalog_query(&session, text, (tr_names){parameters, TR_COUNT(parameters)}, &result, &err) ==
            TR_OK) {
        if (!tr_type_equal(result->row, row)) abort();
        tr_result_close(result);
    } else if (!*err.message) {
        abort();
    }
    return 0;
}
