/* executor.c: runs a bound catalog query: nested-loop joins with sorted indexes, then grouping and sorting. */
#include "service/postgres/catalog/functions.h"
#include "service/postgres/catalog/relations.h"

/* The current row of each source of a SELECT. */
typedef const pg_value **tuple;
typedef TR_LIST(tuple) tuple_list;

/* ---- Sorting ---- */

static int compare_rows(pg_context *context, pg_sort_keys keys, const pg_value *a, const pg_value *b) {
    for (int i = 0; i < keys.count; i++) {
        const pg_sort_key key = keys.items[i];
        const int order = tr_pgc_compare(context, a[key.column], b[key.column]);
        const bool has_null = pg_is_null(a[key.column]) || pg_is_null(b[key.column]);
        if (order) return (order < 0) == (has_null ? key.has_nulls_first : key.is_descending) ? 1 : -1;
    }
    return 0;
}

/* Returns a sorted copy. It is a merge sort, since it must be stable and a cancellation cannot unwind through qsort. */
static pg_rows sort_rows(pg_context *context, pg_sort_keys keys, pg_rows rows) {
    if (!keys.count || rows.count < 2) return rows;
    const pg_value **from = PG_NEW_ARRAY(context, const pg_value *, 2 * rows.count), **to = from + rows.count;
    for (int i = 0; i < rows.count; i++) from[i] = rows.items[i];
    for (int width = 1; width < rows.count; width *= 2) {
        for (int start = 0; start < rows.count; start += 2 * width) {
            const int middle = TR_MIN(start + width, rows.count), end = TR_MIN(middle + width, rows.count);
            for (int i = start, left = start, right = middle; i < end; i++) {
                const bool takes_left =
                    right == end || (left < middle && compare_rows(context, keys, from[left], from[right]) <= 0);
                to[i] = from[takes_left ? left++ : right++];
            }
        }
        const pg_value **merged = to;
        to = from;
        from = merged;
    }
    return (pg_rows){from, rows.count};
}

static pg_rows remove_duplicates(pg_context *context, pg_rows rows, int first_column, int column_count) {
    pg_sort_keys keys = {};
    for (int i = 0; i < column_count; i++) PG_PUSH(context, keys, (pg_sort_key){.column = first_column + i});
    rows = sort_rows(context, keys, rows);
    pg_rows distinct = {};
    for (int i = 0; i < rows.count; i++)
        if (!i || compare_rows(context, keys, rows.items[i - 1], rows.items[i]) != 0)
            PG_PUSH(context, distinct, rows.items[i]);
    return distinct;
}

/* ---- Joins ---- */

/* What to do with each row of `source`'s input: continue the join `source`, or collect a tuple if that is nullptr. */
typedef struct continuation {
    pg_source *source;
    bool is_right_side, has_match;
    struct continuation *next;
} continuation;

typedef struct {
    pg_context *context;
    const pg_query *query;
    tuple_list tuples;
} scan;

static void scan_source(scan *self, pg_source *source, continuation *next);
static void continue_scan(scan *self, continuation *step);

static void emit_row(scan *self, const pg_source *source, continuation *next) {
    tr_pgc_count_step(self->context);
    for (int i = 0; i < source->filters.count; i++)
        if (!pg_is_true(tr_pgc_evaluate(self->context, source->filters.items[i]))) return;
    continue_scan(self, next);
}

static void clear_rows(const pg_query *query, pg_source_set sources) {
    for (int i = 0; i < query->sources.count; i++)
        if (sources >> i & 1) query->sources.items[i]->current_row = nullptr;
}

static void continue_scan(scan *self, continuation *step) {
    tr_pgc_enter_recursion(self->context);
    if (!step) {
        tuple rows = PG_NEW_ARRAY(self->context, const pg_value *, self->query->sources.count);
        for (int i = 0; i < self->query->sources.count; i++) rows[i] = self->query->sources.items[i]->current_row;
        PG_PUSH(self->context, self->tuples, rows);
    } else if (step->is_right_side) {
        step->has_match = true;
        emit_row(self, step->source, step->next);
    } else {
        continuation right = {step->source, .is_right_side = true, .next = step->next};
        scan_source(self, step->source->right, &right);
        if (!right.has_match && step->source->kind == PG_LEFT_JOIN) {
            clear_rows(self->query, step->source->right->sources);
            emit_row(self, step->source, step->next);
        }
    }
    tr_pgc_leave_recursion(self->context);
}

static pg_rows call_table_function(pg_context *context, const pg_source *source) {
    const pg_value result = tr_pgc_call_function(context, source->call);
    const bool returns_set = source->call->function->kind == PG_SET_RETURNING;
    pg_rows rows = {};
    for (int i = 0; i < (returns_set ? result.count : 1); i++) {
        const pg_value item = returns_set ? result.items[i] : result;
        pg_value *row = PG_NEW_ARRAY(context, pg_value, source->columns.count);
        if (source->call->type != PG_RECORD)
            row[0] = item;
        else if (!pg_is_null(item))
            memcpy(row, item.items, 2 * sizeof *row);
        if (source->has_ordinality) row[source->columns.count - 1] = pg_make_integer(i + 1);
        PG_PUSH(context, rows, row);
    }
    return rows;
}

/* The index of the first row that is above the probes' values, or is equal to them if `includes_equal`. */
static int search_rows(pg_context *context, const pg_source *source, bool includes_equal) {
    int low = 0;
    for (int high = source->rows.count; low < high;) {
        const int middle = low + (high - low) / 2;
        const int order = compare_rows(context, source->probes, source->rows.items[middle], source->probe_values);
        if (order > 0 || (order == 0 && includes_equal))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* A superset of the rows that pass the source's filters. */
static pg_rows get_candidate_rows(pg_context *context, pg_source *source) {
    if (source->call) return call_table_function(context, source);
    if (source->query && source->query->is_correlated) return tr_pgc_execute_query(context, source->query);
    const pg_sort_keys probes = source->probes;
    for (int i = 0; i < probes.count && source->relation && source->relation->find_rows; i++) {
        if (probes.items[i].column != 0) continue;
        const pg_value oid = tr_pgc_evaluate(context, probes.items[i].expr);
        return pg_is_null(oid) ? (pg_rows){} : source->relation->find_rows(context, oid.integer);
    }
    if (!source->probe_values) {
        const pg_rows rows = source->query ? tr_pgc_execute_query(context, source->query)
                                           : tr_pgc_read_relation(context, source->relation);
        source->rows = sort_rows(context, probes, rows);
        source->probe_values = PG_NEW_ARRAY(context, pg_value, source->columns.count);
    }
    if (!probes.count || !source->rows.count) return source->rows;
    for (int i = 0; i < probes.count; i++)
        source->probe_values[probes.items[i].column] = tr_pgc_evaluate(context, probes.items[i].expr);
    const int first = search_rows(context, source, true);
    return (pg_rows){source->rows.items + first, search_rows(context, source, false) - first};
}

static void scan_source(scan *self, pg_source *source, continuation *next) {
    tr_pgc_enter_recursion(self->context);
    if (source->left) {
        scan_source(self, source->left, &(continuation){source, .next = next});
    } else {
        const pg_rows rows = get_candidate_rows(self->context, source);
        for (int i = 0; i < rows.count; i++) {
            source->current_row = rows.items[i];
            emit_row(self, source, next);
        }
    }
    tr_pgc_leave_recursion(self->context);
}

/* ---- The select list ---- */

static void restore_tuple(const pg_query *query, tuple rows) {
    for (int i = 0; i < query->sources.count; i++) query->sources.items[i]->current_row = rows[i];
}

/* A row of the values of `keys`, with `extra_count` more columns. */
static pg_value *evaluate_keys(pg_context *context, pg_sort_keys keys, int extra_count) {
    pg_value *row = PG_NEW_ARRAY(context, pg_value, keys.count + extra_count);
    for (int i = 0; i < keys.count; i++) row[i] = tr_pgc_evaluate(context, keys.items[i].expr);
    return row;
}

/* Each row has the values of `keys`, then the index of its tuple. */
static pg_rows sort_tuples(pg_context *context, const pg_query *query, tuple_list tuples, pg_sort_keys keys) {
    pg_rows rows = {};
    for (int i = 0; i < tuples.count; i++) {
        restore_tuple(query, tuples.items[i]);
        pg_value *row = evaluate_keys(context, keys, 1);
        row[keys.count] = pg_make_integer(i);
        PG_PUSH(context, rows, row);
    }
    return sort_rows(context, keys, rows);
}

/* Set-returning functions advance together, until the longest ends. */
static void project_row(pg_context *context, const pg_query *query, pg_rows *output) {
    const pg_exprs calls = query->set_calls;
    pg_value *sets = calls.count ? PG_NEW_ARRAY(context, pg_value, calls.count) : nullptr;
    int row_count = !calls.count;
    for (int i = 0; i < calls.count; i++) {
        sets[i] = tr_pgc_call_function(context, calls.items[i]);
        row_count = TR_MAX(row_count, sets[i].count);
    }
    for (int index = 0; index < row_count; index++) {
        for (int i = 0; i < calls.count; i++)
            calls.items[i]->value = index < sets[i].count ? sets[i].items[index] : PG_NULL;
        pg_value *row = PG_NEW_ARRAY(context, pg_value, query->targets.count);
        for (int i = 0; i < query->targets.count; i++) row[i] = tr_pgc_evaluate(context, query->targets.items[i]);
        PG_PUSH(context, *output, row);
    }
}

static pg_value compute_aggregate(pg_context *context, const pg_query *query, pg_expr *call, tuple_list group) {
    const int value_column = call->order.count;
    const bool keeps_nulls = strcmp(call->name, "array_agg") == 0;
    pg_value arguments[2] = {};
    pg_rows rows = {};
    for (int i = 0; i < group.count; i++) {
        restore_tuple(query, group.items[i]);
        if (call->filter && !pg_is_true(tr_pgc_evaluate(context, call->filter))) continue;
        for (int j = 0; j < call->arguments.count; j++)
            arguments[j] = tr_pgc_evaluate(context, call->arguments.items[j]);
        if (pg_is_null(arguments[0]) && !keeps_nulls) continue;
        pg_value *row = evaluate_keys(context, call->order, 1);
        row[value_column] = arguments[0];
        PG_PUSH(context, rows, row);
    }
    if (!rows.count) return strcmp(call->name, "count") == 0 ? pg_make_integer(0) : PG_NULL;
    if (call->is_distinct) rows = remove_duplicates(context, rows, value_column, 1);
    rows = sort_rows(context, call->order, rows);
    pg_values values = {};
    for (int i = 0; i < rows.count; i++) PG_PUSH(context, values, rows.items[i][value_column]);
    arguments[0] = pg_make_array(values);
    return call->function->evaluate(&(pg_call){context, call, arguments, call->arguments.count});
}

/* Stands in for a static check that `expr` depends only on the group's keys. */
static void check_grouping(pg_context *context, const pg_query *query, pg_expr *expr, tuple_list group) {
    if (!expr || !expr->sources) return;
    pg_value first = PG_NULL;
    for (int i = 0; i < group.count; i++) {
        restore_tuple(query, group.items[i]);
        const pg_value value = tr_pgc_evaluate(context, expr);
        if (!i) first = value;
        if (tr_pgc_compare(context, value, first) != 0)
            tr_pgc_raise(TR_BAD_SQL, expr->pos, "this expression must be in GROUP BY or in an aggregate function");
    }
}

static void project_group(pg_context *context, const pg_query *query, tuple_list group, pg_rows *output) {
    for (int i = 0; i < query->aggregates.count; i++)
        query->aggregates.items[i]->value = compute_aggregate(context, query, query->aggregates.items[i], group);
    for (int i = 0; i < query->targets.count; i++) check_grouping(context, query, query->targets.items[i], group);
    check_grouping(context, query, query->having, group);
    if (group.count)
        restore_tuple(query, group.items[0]);
    else
        clear_rows(query, UINT64_MAX);
    if (!query->having || pg_is_true(tr_pgc_evaluate(context, query->having))) project_row(context, query, output);
}

static pg_rows project_groups(pg_context *context, const pg_query *query, tuple_list tuples) {
    pg_rows output = {};
    const pg_sort_keys keys = query->group_keys;
    if (!keys.count) {
        project_group(context, query, tuples, &output);
        return output;
    }
    const pg_rows sorted = sort_tuples(context, query, tuples, keys);
    tuple_list group = {PG_NEW_ARRAY(context, tuple, tuples.count)};
    for (int i = 0; i < tuples.count; i++) {
        group.items[group.count++] = tuples.items[sorted.items[i][keys.count].integer];
        if (i + 1 < tuples.count && compare_rows(context, keys, sorted.items[i], sorted.items[i + 1]) == 0) continue;
        project_group(context, query, group, &output);
        group.count = 0;
    }
    return output;
}

static const int *compute_row_numbers(pg_context *context, const pg_query *query, const pg_expr *call,
                                      tuple_list tuples) {
    const pg_rows sorted = sort_tuples(context, query, tuples, call->order);
    const pg_sort_keys partition_keys = {call->order.items, call->partition_key_count};
    int *numbers = PG_NEW_ARRAY(context, int, tuples.count);
    for (int i = 0, number = 0; i < sorted.count; i++) {
        if (i && compare_rows(context, partition_keys, sorted.items[i - 1], sorted.items[i]) != 0) number = 0;
        numbers[sorted.items[i][call->order.count].integer] = ++number;
    }
    return numbers;
}

static pg_rows project_tuples(pg_context *context, const pg_query *query, tuple_list tuples) {
    const pg_exprs calls = query->row_numbers;
    TR_LIST(const int *) numbers = {};
    for (int i = 0; i < calls.count; i++)
        PG_PUSH(context, numbers, compute_row_numbers(context, query, calls.items[i], tuples));
    pg_rows output = {};
    for (int index = 0; index < tuples.count; index++) {
        restore_tuple(query, tuples.items[index]);
        for (int i = 0; i < numbers.count; i++) calls.items[i]->value = pg_make_integer(numbers.items[i][index]);
        project_row(context, query, &output);
    }
    return output;
}

/* ---- Queries ---- */

static pg_rows execute_select(pg_context *context, const pg_query *query) {
    scan self = {context, query};
    if (query->from)
        scan_source(&self, query->from, nullptr);
    else if (!query->where || pg_is_true(tr_pgc_evaluate(context, query->where)))
        continue_scan(&self, nullptr);
    const bool is_grouped = query->aggregates.count || query->group_keys.count || query->having;
    return (is_grouped ? project_groups : project_tuples)(context, query, self.tuples);
}

static void append_union_side(pg_context *context, const pg_query *query, pg_query *side, pg_rows *output) {
    const pg_rows rows = tr_pgc_execute_query(context, side);
    for (int i = 0; i < rows.count; i++) {
        pg_value *row = PG_NEW_ARRAY(context, pg_value, query->columns.count);
        for (int j = 0; j < query->columns.count; j++)
            row[j] = tr_pgc_cast(context, rows.items[i][j], side->columns.items[j].type, query->columns.items[j].type,
                                 query->pos);
        PG_PUSH(context, *output, row);
    }
}

static pg_rows execute_union(pg_context *context, const pg_query *query) {
    pg_rows rows = {};
    append_union_side(context, query, query->left, &rows);
    if (!query->working_table) append_union_side(context, query, query->right, &rows);
    for (int first = 0; query->working_table && first < rows.count;) {
        query->working_table->result = (pg_rows){rows.items + first, rows.count - first};
        first = rows.count;
        append_union_side(context, query, query->right, &rows);
    }
    return rows;
}

/* The value of LIMIT or OFFSET, at most `row_count`. */
static int evaluate_row_count(pg_context *context, pg_expr *expr, int default_count, int row_count) {
    const pg_value value = expr ? tr_pgc_evaluate(context, expr) : PG_NULL;
    if (pg_is_null(value)) return default_count;
    if (value.integer < 0) tr_pgc_raise(TR_BAD_DATA, expr->pos, "LIMIT and OFFSET must not be negative");
    return (int)TR_MIN(value.integer, row_count);
}

pg_rows tr_pgc_execute_query(pg_context *context, pg_query *query) {
    if (query->has_result) return query->result;
    tr_pgc_enter_recursion(context);
    pg_rows rows = query->left ? execute_union(context, query) : execute_select(context, query);
    if (query->is_distinct) rows = remove_duplicates(context, rows, 0, query->columns.count);
    rows = sort_rows(context, query->order, rows);
    const int offset = evaluate_row_count(context, query->offset, 0, rows.count);
    if (offset) rows = (pg_rows){rows.items + offset, rows.count - offset};
    rows.count = evaluate_row_count(context, query->limit, rows.count, rows.count);
    query->has_result = !query->is_correlated;
    query->result = rows;
    tr_pgc_leave_recursion(context);
    return rows;
}
