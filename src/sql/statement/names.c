#include "sql/statement/names.h"

#include <stdlib.h>

#include "config/setting_table.h"
#include "expr/aggregate_call.h"
#include "expr/expr.h"

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void tr_names_sort_distinct(tr_names *names) {
    if (names->count < 2) return;
    qsort(names->items, (size_t)names->count, sizeof *names->items, compare_names);
    int kept = 1;
    for (int i = 1; i < names->count; i++)
        if (strcmp(names->items[i], names->items[kept - 1]) != 0) names->items[kept++] = names->items[i];
    names->count = kept;
}

static void add_all(tr_arena *arena, tr_names *names, tr_names more) {
    for (int i = 0; i < more.count; i++) TR_PUSH(arena, *names, more.items[i]);
}

static void add_words(tr_arena *arena, tr_names *names, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        TR_PUSH(arena, *names, tr_arena_copy_string(arena, (tr_bytes){words, length}));
        words += length + (words[length] == ' ');
    }
}

tr_names tr_list_callable_names(tr_arena *arena) {
    /* The binder takes these itself, so no family's table has them. */
    static const char bound_by_name[] =
        "CLASSIFIER CUMULATE CURRENT_DATABASE FIRST GROUPING GROUPING_ID GROUP_ID HOP HOP_END HOP_PROCTIME HOP_ROWTIME "
        "HOP_START LAST MATCH_PROCTIME MATCH_ROWTIME PREV SESSION SESSION_END SESSION_PROCTIME SESSION_ROWTIME "
        "SESSION_START TUMBLE TUMBLE_END TUMBLE_PROCTIME TUMBLE_ROWTIME TUMBLE_START UNNEST "
        "CONNECTED_COMPONENTS DSTREAM ISTREAM SPANNER";
    tr_names names = {0};
    add_all(arena, &names, tr_list_function_names(arena));
    add_all(arena, &names, tr_list_aggregate_names(arena));
    add_words(arena, &names, bound_by_name);
    return names;
}

static tr_status add_catalog_names(const tr_catalog_transaction *catalog, tr_catalog_entry_kind kind, tr_names *names,
                                   tr_error *err) {
    tr_catalog_keys keys;
    TR_TRY(tr_transaction_list_keys(catalog, kind, (tr_namespace){}, &keys, err));
    for (int i = 0; i < keys.count; i++) {
        tr_catalog_key key = keys.items[i];
        const char *namespace_name = key.namespace.database ? key.namespace.database : key.namespace.catalog;
        TR_PUSH(catalog->arena, *names, key.name ? key.name : namespace_name);
        if (kind != TR_TABLE_ENTRY) continue;
        const tr_catalog_table *table;
        TR_TRY(tr_transaction_find_table(catalog, key.namespace, key.name, &table, err));
        for (int j = 0; table && j < table->columns.count; j++)
            TR_PUSH(catalog->arena, *names, table->columns.items[j].name);
    }
    return TR_OK;
}

static tr_names list_built_in_names(tr_arena *arena) {
    static const char keywords[] =
        "AFTER ALL ALTER AND ARRAY AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY BYTES CASCADE CASE CAST CATALOG CATALOGS "
        "COLUMNS COMMENT CREATE CROSS CUBE CURRENT DATABASE DATABASES DATE DAY DECIMAL DEFINE DESC DESCRIBE DESCRIPTOR "
        "DISTINCT DOUBLE DROP ELSE END ENFORCED EXCEPT EXECUTE EXISTS EXPLAIN FALSE FILTER FLOAT FOLLOWING FOR FROM "
        "FULL "
        "FUNCTIONS GROUP HAVING HOUR IN INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN KEY LATERAL LEFT LIKE LIMIT "
        "MAP "
        "MATCH_RECOGNIZE MEASURES METADATA MINUTE MODIFY MONTH NOT NULL OFFSET ON OR ORDER OUTER OVER OVERWRITE "
        "PARTITION PARTITIONED PATTERN PRECEDING PRIMARY QUALIFY RANGE RENAME REPLACE RESET RIGHT ROLLUP ROW ROWS "
        "SECOND "
        "SELECT SET SETS SHOW SMALLINT STATEMENT STRING SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP "
        "TIMESTAMP_LTZ TINYINT TRUE UNBOUNDED UNION USE USING VALUES VARCHAR VIEW VIEWS VIRTUAL WATERMARK WHEN WHERE "
        "WINDOW WITH WITHIN YEAR";
    tr_names names = {0};
    add_words(arena, &names, keywords);
    tr_names callable = tr_list_callable_names(arena);
    for (int i = 0; i < callable.count; i++) {
        const char *name = callable.items[i];
        if (name[0] >= 'A' && name[0] <= 'Z' && !strchr(name, ' ')) TR_PUSH(arena, names, name);
    }
    add_all(arena, &names, tr_list_setting_keys(arena));
    add_words(arena, &names, "AGGREGATE EXPIRE INITIALIZE ITERATE MERGE RETURNS STATE TERMINATE");
    return names;
}

tr_status tr_list_completion_names(const tr_catalog_transaction *catalog, tr_names *names, tr_error *err) {
    *names = list_built_in_names(catalog->arena);
    for (tr_catalog_entry_kind kind = TR_NAMESPACE_ENTRY; kind < TR_ENTRY_KIND_COUNT; kind++)
        TR_TRY(add_catalog_names(catalog, kind, names, err));
    tr_names_sort_distinct(names);
    return TR_OK;
}
