#include "base/suggest.h"
#include "plan/lookup.h"
#include "sql/binder/binder.h"

static void report_ignored_hint(const tr_binder *binder, const tr_ast_hint *hint, const char *where) {
    tr_notice(binder->bind_context.context->notices, "the hint %s has no effect %s", hint->name, where);
}

static const char *const lookup_keys[] = {
    "retry-predicate", "retry-strategy", "fixed-delay", "max-attempts", "table",
    "async",           "output-mode",    "capacity",    "timeout",      "shuffle",
};
static constexpr int RETRY_KEY_COUNT = 4; /* The first of `lookup_keys`. */

static tr_status check_hint_keys(tr_binder *binder, const tr_ast_hint *hint, tr_names known) {
    const tr_options *options = &hint->options;
    for (int i = 0; i < options->count; i++) {
        const tr_option *option = &options->items[i];
        if (tr_names_find(known, option->key) >= 0) continue;
        tr_suggestion suggestion = {.input = option->key};
        for (int j = 0; j < known.count; j++) tr_suggestion_add_candidate(&suggestion, known.items[j]);
        tr_status status =
            tr_bind_error(binder, option->pos, "the hint %s has no option '%s'", hint->name, option->key);
        tr_suggestion_set_hint(&suggestion, binder->err);
        return status;
    }
    return TR_OK;
}

/* These tune Flink's asynchronous lookups and the placement of keys, and change no result. */
static tr_status check_lookup_tuning(const tr_options *options, tr_error *err) {
    TR_TRY(tr_options_get_bool(options, "async", &(bool){false}, err));
    TR_TRY(tr_options_get_bool(options, "shuffle", &(bool){false}, err));
    TR_TRY(tr_options_get_choice(options, "output-mode", "ordered|allow_unordered", &(int){0}, err));
    TR_TRY(tr_options_get_int(options, "capacity", 1, INT32_MAX, &(int64_t){0}, err));
    return tr_options_get_duration_ms(options, "timeout", &(int64_t){0}, err);
}

static tr_status read_lookup_retry(tr_binder *binder, const tr_ast_hint *hint, tr_lookup_hint *out) {
    const tr_options *options = &hint->options;
    tr_error *err = binder->err;
    const char *missing_key = nullptr;
    bool has_retry = false;
    for (int i = 0; i < RETRY_KEY_COUNT; i++) {
        if (tr_options_find(options, lookup_keys[i]))
            has_retry = true;
        else if (!missing_key)
            missing_key = lookup_keys[i];
    }
    if (has_retry && missing_key)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, hint->pos, "a LOOKUP hint that retries needs '%s'", missing_key),
                            "specify all of 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', "
                            "'fixed-delay' = '10 s' and 'max-attempts' = '3'");
    int64_t retry_count = 0;
    TR_TRY(tr_options_get_choice(options, "retry-predicate", "lookup_miss", &(int){0}, err));
    TR_TRY(tr_options_get_choice(options, "retry-strategy", "fixed_delay", &(int){0}, err));
    TR_TRY(tr_options_get_duration_ms(options, "fixed-delay", &out->retry_delay_ms, err));
    TR_TRY(tr_options_get_int(options, "max-attempts", 1, INT32_MAX, &retry_count, err));
    out->retry_count = (int)retry_count;
    return TR_OK;
}

static tr_status bind_lookup_hint(tr_binder *binder, const tr_ast_hint *hint, tr_select_hints *out) {
    TR_TRY(check_hint_keys(binder, hint, (tr_names){(const char **)lookup_keys, TR_COUNT(lookup_keys)}));
    const tr_option *table = tr_options_find(&hint->options, "table");
    if (!table)
        return tr_bind_hint(binder, tr_bind_error(binder, hint->pos, "the hint LOOKUP needs the option 'table'"),
                            "write it like LOOKUP('table' = 'customers', ...)");
    tr_lookup_hint lookup = {*table};
    TR_TRY(check_lookup_tuning(&hint->options, binder->err));
    TR_TRY(read_lookup_retry(binder, hint, &lookup));
    TR_PUSH(binder->arena, out->lookups, lookup);
    return TR_OK;
}

static tr_status bind_early_fire_hint(tr_binder *binder, const tr_ast_hint *hint, tr_select_hints *out) {
    const char *keys[] = {"delay", "time-mode", "target"};
    int mode = -1;
    TR_TRY(check_hint_keys(binder, hint, (tr_names){keys, TR_COUNT(keys)}));
    TR_TRY(tr_options_get_choice(&hint->options, "target", "interval_join", &(int){0}, binder->err));
    TR_TRY(tr_options_get_choice(&hint->options, "time-mode", "rowtime|proctime", &mode, binder->err));
    TR_TRY(tr_options_get_duration_ms(&hint->options, "delay", &out->early_fire_delay_ms, binder->err));
    out->early_fire_clock = mode < 0 ? TR_NOT_TIME : mode == 0 ? TR_EVENT_TIME : TR_PROCESSING_TIME;
    if (out->early_fire_delay_ms > 0) return TR_OK;
    return tr_bind_hint(binder,
                        tr_bind_error(binder, hint->pos, "the hint EARLY_FIRE needs a 'delay' of at least 1 ms"),
                        "write it like EARLY_FIRE('delay' = '5 s')");
}

tr_status tr_bind_select_hints(tr_binder *binder, tr_ast_hints hints, tr_select_hints *out) {
    for (int i = 0; i < hints.count; i++) {
        const tr_ast_hint *hint = &hints.items[i];
        if (strcmp(hint->name, "LOOKUP") == 0) {
            TR_TRY(bind_lookup_hint(binder, hint, out));
            continue;
        }
        if (strcmp(hint->name, "EARLY_FIRE") == 0) {
            TR_TRY(bind_early_fire_hint(binder, hint, out));
            continue;
        }
        if (strcmp(hint->name, "STATE_TTL") != 0) {
            report_ignored_hint(binder, hint, "on a SELECT: only STATE_TTL, LOOKUP and EARLY_FIRE have one");
            continue;
        }
        if (hint->options.count == 0)
            return tr_bind_hint(binder, tr_bind_error(binder, hint->pos, "STATE_TTL needs a time for each table"),
                                "write it like STATE_TTL('orders' = '1 d')");
        for (int j = 0; j < hint->options.count; j++) {
            tr_ttl_hint ttl = {.option = hint->options.items[j]};
            TR_TRY(tr_options_get_duration_ms(&hint->options, ttl.option.key, &ttl.ttl_ms, binder->err));
            TR_PUSH(binder->arena, out->ttls, ttl);
        }
    }
    return TR_OK;
}

static const char *get_table_name(const tr_ast *from) {
    if (from && from->kind == TR_AST_ALIAS) return from->alias.name.text;
    return from && from->kind == TR_AST_TABLE ? from->table.name.items[from->table.name.count - 1].text : nullptr;
}

int64_t tr_get_hinted_ttl_ms(tr_select_hints hints, const tr_ast *from) {
    const char *name = get_table_name(from);
    int64_t ttl_ms = 0;
    for (int i = 0; i < hints.ttls.count; i++) {
        tr_ttl_hint *hint = &hints.ttls.items[i];
        const char *last_dot = strrchr(hint->option.key, '.');
        hint->has_candidate = true;
        if (!name || (strcmp(hint->option.key, name) != 0 && !(last_dot && strcmp(last_dot + 1, name) == 0))) continue;
        hint->used = true;
        ttl_ms = hint->ttl_ms ? hint->ttl_ms : TR_UNLIMITED_TTL_MS;
    }
    return ttl_ms;
}

/* By its alias or by its own name. */
static bool is_named(const tr_ast *from, const char *expected) {
    while (from) {
        const char *name = get_table_name(from);
        if (name && strcmp(name, expected) == 0) return true;
        from = from->kind == TR_AST_ALIAS      ? from->alias.input
               : from->kind == TR_AST_SNAPSHOT ? from->snapshot.input
               : from->kind == TR_AST_LATERAL  ? from->input
                                               : nullptr;
    }
    return false;
}

void tr_apply_lookup_hints(tr_binder *binder, tr_select_hints hints, const tr_ast *ast, tr_node *join) {
    const tr_node *scan = join->join.method == TR_JOIN_LOOKUP ? tr_find_lookup_scan(join) : nullptr;
    bool is_keyed_lookup = scan && scan->scan.traits.supports_lookup && !scan->scan.traits.uses_full_cache;
    for (int i = 0; i < hints.lookups.count; i++) {
        tr_lookup_hint *hint = &hints.lookups.items[i];
        bool names_right = is_named(ast->join.right, hint->table.value);
        if (!names_right && !is_named(ast->join.left, hint->table.value)) continue;
        hint->used = true;
        if (!hint->retry_count) continue;
        if (!names_right || !is_keyed_lookup) {
            tr_notice(binder->bind_context.context->notices,
                      "the hint LOOKUP causes no retries where table '%s' is not looked up by key", hint->table.value);
        } else if (!join->join.retry_count) {
            join->join.retry_count = hint->retry_count;
            join->join.retry_delay_ms = hint->retry_delay_ms;
        }
    }
}

tr_status tr_check_hints_used(tr_binder *binder, tr_select_hints hints) {
    for (int i = 0; i < hints.lookups.count; i++) {
        const tr_option *table = &hints.lookups.items[i].table;
        if (hints.lookups.items[i].used) continue;
        return tr_bind_hint(
            binder,
            tr_bind_error(binder, table->pos, "LOOKUP names '%s', which this SELECT does not join", table->value),
            "put the hint on the SELECT that has the join, and name the table or its alias");
    }
    for (int i = 0; i < hints.ttls.count; i++) {
        const tr_option *option = &hints.ttls.items[i].option;
        if (!hints.ttls.items[i].has_candidate)
            tr_notice(binder->bind_context.context->notices,
                      "the hint STATE_TTL has no effect on a SELECT without a join or an aggregate");
        if (hints.ttls.items[i].used || !hints.ttls.items[i].has_candidate) continue;
        return tr_bind_hint(binder,
                            tr_bind_error(binder, option->pos,
                                          "STATE_TTL names '%s', which this SELECT neither joins nor groups",
                                          option->key),
                            "name a table in its FROM, by its alias if it has one");
    }
    return TR_OK;
}

tr_status tr_check_table_hints(tr_binder *binder, tr_ast_hints hints, bool is_table) {
    for (int i = 0; i < hints.count; i++) {
        const tr_ast_hint *hint = &hints.items[i];
        if (strcmp(hint->name, "OPTIONS") != 0)
            report_ignored_hint(binder, hint, "on a table: the only one that has is OPTIONS");
        else if (!is_table)
            return tr_bind_hint(binder,
                                tr_bind_error(binder, hint->pos, "a view or a WITH query has no OPTIONS to change"),
                                "put the hint on the table that it reads");
        else if (hint->options.count == 0)
            return tr_bind_hint(binder, tr_bind_error(binder, hint->pos, "OPTIONS needs keys and values"),
                                "write it like OPTIONS('csv.ignore-parse-errors' = 'true')");
    }
    return TR_OK;
}
