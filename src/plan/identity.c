/* All values here are hashes that are derived bottom-up from the scans. Enums are hashed by name, not by value, so that
 * reordering an enum changes no ID. */
#include "plan/identity.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "column/row.h"
#include "expr/aggregate/sql_aggregate.h"
#include "expr/function.h"
#include "expr/lossless.h"
#include "plan/enum_names.h"
#include "plan/pattern.h"
#include "plan/stored_names.h"

typedef uint64_t digest;

typedef struct {
    digest rows;     /* What a row represents: an order, a group of orders, a pair. */
    digest *columns; /* How each derives from the tables. */
    digest *calls;   /* Of an aggregate or an OVER. */
    digest state;
    digest sinks; /* The names of the downstream sinks. */
} lineage;

typedef struct {
    tr_arena *arena;
    lineage *lineages; /* By node id. */
    /* For derivations: `state` becomes the match key. It omits the calls, the stored columns, the order of keys and the
     * widths of types, and also metadata keys, which a plan that is read without a script lacks. */
    bool ignores_schema;
} tracer;

static const tracer EXACT_TRACER = {};

static digest mix_bytes(digest seed, tr_bytes bytes) { return XXH3_64bits_withSeed(bytes.data, bytes.length, seed); }
static digest mix_string(digest seed, const char *word) { return mix_bytes(seed, tr_bytes_from_string(word)); }

static digest mix_all(digest seed, const uint64_t *numbers, size_t count) {
    return mix_bytes(seed, (tr_bytes){(const char *)numbers, count * sizeof *numbers});
}
#define MIX(seed, ...) mix_all(seed, (const uint64_t[]){__VA_ARGS__}, TR_COUNT(((const uint64_t[]){__VA_ARGS__})))

/* Without nullability, which a filter may change, or the length of text, which changes no stored byte. */
static digest hash_type(const tr_type *type) {
    if (tr_is_string(type) || tr_is_binary(type))
        return mix_string(0, tr_is_string(type) ? TR_IDENTITY_STRING_TYPE : TR_IDENTITY_BINARY_TYPE);
    bool sized = type->kind == TR_DECIMAL || tr_is_timestamp(type);
    digest result = MIX(mix_string(0, tr_stored_type_kinds[type->kind]), sized ? type->precision : 0, type->scale);
    for (int i = 0; i < type->fields.count; i++) result = MIX(result, hash_type(tr_type_get_child(type, i)));
    return result;
}

/* Without the schema, the same for all types between which a value can be widened. */
static digest hash_value_type(const tracer *trace, const tr_type *type) {
    if (!trace->ignores_schema || !(tr_is_exact(type) || tr_is_timestamp(type) || tr_is_nested(type)))
        return hash_type(type);
    digest result = mix_string(0, tr_stored_type_kinds[tr_is_exact(type) ? TR_DECIMAL : type->kind]);
    for (int i = 0; i < type->fields.count; i++)
        result = MIX(result, hash_value_type(trace, tr_type_get_child(type, i)));
    return result;
}

static digest hash_exact_number(tr_int128 value, int scale) {
    for (; scale > 0 && value % 10 == 0; scale--) value /= 10;
    return MIX(0, (uint64_t)value, (uint64_t)(value >> 64), scale);
}

static digest hash_constant(const tracer *trace, const tr_expr *constant) {
    if (trace->ignores_schema && tr_is_null(&constant->value, 0)) return hash_value_type(trace, constant->type);
    if (trace->ignores_schema && tr_is_exact(constant->type))
        return hash_exact_number(tr_get_integer(&constant->value, 0), constant->type->scale);
    TR_SCOPED_BUFFER(encoded);
    tr_value_encode(&encoded, &constant->value, 0);
    return mix_bytes(hash_type(constant->type), tr_buffer_get_bytes(&encoded));
}

/* Whether the result has the same value when the arguments have wider types, unless it had overflowed. */
static bool is_width_independent(const tr_expr *expr) {
    /* clang-format off */
    static const char *const names[] = {
        "+", "-", "*", "%", "MOD", "ABS", "=", "<>", "<", "<=", ">", ">=", "IN", "IS NULL", "IS NOT NULL",
        "IS DISTINCT FROM", "IS NOT DISTINCT FROM", "ROW", "FIELD", "ARRAY", nullptr};
    /* clang-format on */
    return expr->kind != TR_EXPR_CALL || tr_expr_is_any_call(expr, names) ||
           (tr_expr_is_call(expr, "/") && tr_is_integer(expr->type)) ||
           (tr_expr_is_call(expr, "CAST") && tr_is_floating(expr->type));
}

static bool is_widening_cast(const tr_expr *cast) { return tr_cast_is_lossless(cast->args.items[0]->type, cast->type); }

/* The same whether the expression is in one projection or spread over several. */
static digest hash_expr(const tracer *trace, const tr_expr *expr, const digest *columns) {
    if (!expr) return 0;
    if (expr->kind == TR_EXPR_COLUMN) return columns[expr->column];
    if (expr->kind == TR_EXPR_CONSTANT) return hash_constant(trace, expr);
    bool is_cast = tr_expr_is_call(expr, "CAST");
    if (is_cast &&
        (trace->ignores_schema ? is_widening_cast(expr) : tr_type_equal(expr->type, expr->args.items[0]->type)))
        return hash_expr(trace, expr->args.items[0], columns);
    bool omits_widths = trace->ignores_schema && is_width_independent(expr);
    const char *name =
        expr->kind == TR_EXPR_CALL ? tr_get_stored_function_name(expr) : tr_stored_expr_kinds[expr->kind];
    digest result = MIX(mix_string(omits_widths ? hash_value_type(trace, expr->type) : hash_type(expr->type), name),
                        is_cast ? expr->type->precision : 0);
    for (int i = 0; i < expr->args.count; i++) {
        result = MIX(result, hash_expr(trace, expr->args.items[i], columns));
        if (trace->ignores_schema && !omits_widths) result = MIX(result, hash_type(expr->args.items[i]->type));
    }
    return result;
}

/* The names of its parameters and of its state's parts do not count. */
static digest hash_definition(tr_arena *arena, digest result, const tr_sql_aggregate *aggregate) {
    const int width = aggregate->state->fields.count + aggregate->parameters->fields.count + 1;
    digest *slot_hashes = TR_RAW_ARRAY(arena, digest, width);
    for (int i = 0; i < width; i++) slot_hashes[i] = MIX(0, i);
    result = MIX(result, hash_type(aggregate->state));
    for (int clause = 0; clause < TR_CLAUSE_COUNT; clause++)
        for (int i = 0; i < aggregate->clauses[clause].count; i++)
            result = MIX(mix_string(result, tr_clause_names[clause]),
                         hash_expr(&EXACT_TRACER, aggregate->clauses[clause].items[i], slot_hashes));
    return result;
}

static digest hash_call(const tracer *trace, const tr_aggregate_call *call, const digest *columns) {
    digest result = MIX(mix_string(hash_value_type(trace, call->type), call->name), call->distinct, call->ignore_nulls,
                        call->respect_nulls, hash_expr(trace, call->filter, columns));
    for (int i = 0; i < call->args.count; i++) result = MIX(result, hash_expr(trace, call->args.items[i], columns));
    const tr_sql_aggregate *definition = tr_get_sql_aggregate(call);
    return definition ? hash_definition(trace->arena, result, definition) : result;
}

static const digest *get_columns(const tracer *trace, const tr_node *node) { return trace->lineages[node->id].columns; }

static digest hash_keys(const tracer *trace, const tr_node *input, tr_ints keys) {
    digest result = 0;
    for (int i = 0; i < keys.count; i++) {
        digest column = get_columns(trace, input)[keys.items[i]];
        result = trace->ignores_schema ? result + MIX(0, column) : MIX(result, column);
    }
    return result;
}

/* A column whose being event time, processing time or neither decides how an operator works. */
static digest hash_time_column(const tracer *trace, const tr_node *input, int column) {
    return mix_string(get_columns(trace, input)[column],
                      tr_stored_time_attributes[tr_type_get_child(input->row, column)->time]);
}

static digest hash_partitioning(const tracer *trace, const tr_node *input, tr_ints keys, tr_sort_order order) {
    digest result = MIX(trace->lineages[input->id].rows, hash_keys(trace, input, keys));
    for (const tr_sort_column *by = order.items; by && by < order.items + order.count; by++)
        result = MIX(result, hash_time_column(trace, input, by->column), by->descending, by->nulls_first);
    return result;
}

static digest hash_window(const tracer *trace, const tr_node *input, const tr_window_spec *window) {
    if (window->kind == TR_NO_WINDOW) return 0;
    const digest *columns = get_columns(trace, input);
    digest result =
        MIX(mix_string(0, tr_stored_window_kinds[window->kind]), window->is_local_time_zone, window->processing_time);
    if (window->kind == TR_ATTACHED) return MIX(result, columns[window->start_column], columns[window->end_column]);
    return MIX(result, columns[window->time_column], window->size_ms, window->step_ms, window->offset_ms,
               hash_keys(trace, input, window->session_keys));
}

static bool is_updating(const tr_node *node) { return node->changes != TR_INSERTS_ONLY; }

/* For a node that stores its inputs' rows. */
static digest hash_stored_rows(const tracer *trace, const tr_node *node) {
    digest result = is_updating(node);
    for (int i = 0; i < node->inputs.count; i++) {
        const tr_node *input = tr_node_get_input(node, i);
        result = mix_all(MIX(result, is_updating(input)), get_columns(trace, input),
                         trace->ignores_schema ? 0 : (size_t)tr_node_get_width(input));
    }
    return result;
}

/* Sets the input's columns, followed by columns that are identified by `origin` and their index. */
static void extend_input(const tracer *trace, const tr_node *node, lineage *out, digest origin) {
    const tr_node *input = tr_node_get_input(node, 0);
    for (int i = 0, kept = tr_node_get_width(input); i < tr_node_get_width(node); i++)
        out->columns[i] =
            i < kept ? get_columns(trace, input)[i] : MIX(origin, i - kept, hash_type(tr_type_get_child(node->row, i)));
}

static void trace_scan(const tracer *trace, const tr_scan_spec *scan, lineage *out) {
    out->rows = mix_string(0, scan->table->name);
    digest *read = TR_NEW_ARRAY(trace->arena, digest, scan->read.count);
    for (int i = 0; i < scan->read.count; i++) {
        const tr_field *field = &scan->table->row->fields.items[scan->read.items[i]];
        const char **keys = trace->ignores_schema ? nullptr : scan->table->metadata_keys;
        const char *key = keys ? keys[scan->read.items[i]] : nullptr;
        read[i] =
            mix_string(MIX(out->rows, hash_value_type(trace, field->type), key != nullptr), key ? key : field->name);
    }
    for (int i = 0; i < scan->columns.count; i++) out->columns[i] = hash_expr(trace, scan->columns.items[i], read);
}

static void trace_alternatives(const tracer *trace, tr_expr_rows rows, const digest *columns, lineage *out) {
    out->rows = MIX(out->rows, rows.count);
    for (int row = 0; row < rows.count; row++)
        for (int i = 0; i < rows.items[row].count; i++)
            out->columns[i] = MIX(out->columns[i], hash_expr(trace, rows.items[row].items[i], columns));
}

static void trace_union(const tracer *trace, const tr_node *node, lineage *out) {
    for (int input = 0; input < node->inputs.count; input++) {
        const lineage *in = &trace->lineages[tr_node_get_input(node, input)->id];
        out->rows = MIX(out->rows, in->rows);
        for (int i = 0; i < tr_node_get_width(node); i++) out->columns[i] = MIX(out->columns[i], in->columns[i]);
    }
}

/* Without a window, a GLOBAL phase stores the same groups as a single phase. */
static void trace_aggregate(const tracer *trace, const tr_node *node, lineage *out) {
    const tr_node *first = tr_aggregate_get_first_phase(node), *input = tr_node_get_input(first, 0);
    const tr_aggregate_spec *spec = &first->aggregate;
    const digest *in = get_columns(trace, input);
    tr_aggregate_phase phase = node->aggregate.phase;
    if (phase == TR_GLOBAL && (spec->window.kind == TR_NO_WINDOW || trace->ignores_schema)) phase = TR_SINGLE_PHASE;
    out->rows = MIX(trace->lineages[input->id].rows, hash_keys(trace, input, spec->keys),
                    hash_window(trace, input, &spec->window));
    out->state =
        mix_string(MIX(out->rows, spec->source_updates || is_updating(input)), tr_stored_aggregate_phases[phase]);
    if (tr_aggregate_has_trigger(spec)) out->state = mix_string(out->state, TR_STATE_TRIGGERED_GROUPS);
    out->calls = out->columns + spec->keys.count;
    for (int i = 0; i < spec->calls.count && !trace->ignores_schema; i++)
        out->state = MIX(out->state, hash_call(trace, &spec->calls.items[i], in));
    for (int i = 0; i < tr_node_get_width(node); i++) {
        int call = i - spec->keys.count;
        out->columns[i] = call < 0                   ? in[spec->keys.items[i]]
                          : call < spec->calls.count ? MIX(out->rows, hash_call(trace, &spec->calls.items[call], in))
                                                     : MIX(out->rows, call - spec->calls.count);
    }
}

static void trace_over(const tracer *trace, const tr_node *node, lineage *out) {
    const tr_node *input = tr_node_get_input(node, 0);
    const tr_over_spec *spec = &node->over;
    digest partitions = hash_partitioning(trace, input, spec->keys, spec->order);
    extend_input(trace, node, out, 0);
    digest *results = out->calls = out->columns + tr_node_get_width(input);
    for (int i = 0; i < spec->calls.count; i++) {
        results[i] = MIX(partitions, hash_call(trace, &spec->calls.items[i], get_columns(trace, input)),
                         spec->frames[i].range, spec->frames[i].from, spec->frames[i].to);
        if (spec->frames[i].scale) results[i] = MIX(results[i], spec->frames[i].scale);
    }
    const digest stored_rows = hash_stored_rows(trace, node);
    out->state =
        trace->ignores_schema ? MIX(stored_rows, partitions) : mix_all(stored_rows, results, (size_t)spec->calls.count);
}

static void trace_join(const tracer *trace, const tr_node *node, lineage *out) {
    const tr_join_spec *spec = &node->join;
    int width = tr_node_get_width(tr_node_get_input(node, 0)) + tr_node_get_width(tr_node_get_input(node, 1));
    digest *pair = out->columns = TR_NEW_ARRAY(trace->arena, digest, width);
    out->rows = mix_string(mix_string(0, tr_stored_join_types[spec->type]), tr_stored_join_methods[spec->method]);
    for (int side = 0; side < 2; side++) {
        const tr_node *input = tr_node_get_input(node, side);
        for (int i = 0; i < tr_node_get_width(input); i++) *pair++ = MIX(get_columns(trace, input)[i], side);
        out->rows = MIX(out->rows, trace->lineages[input->id].rows, hash_keys(trace, input, spec->keys[side]));
        if (tr_join_uses_times(spec)) out->rows = MIX(out->rows, get_columns(trace, input)[spec->time_columns[side]]);
    }
    for (int i = 0; i < spec->keys[0].count; i++) {
        digest left = out->columns[spec->keys[0].items[i]];
        digest right = out->columns[tr_node_get_width(tr_node_get_input(node, 0)) + spec->keys[1].items[i]];
        out->rows = trace->ignores_schema ? out->rows + MIX(left, right, spec->null_safe[i])
                                          : MIX(out->rows, spec->null_safe[i]);
    }
    /* An inner join's condition is a filter. Any other stores with a row whether it has found a match. */
    out->rows = MIX(out->rows, spec->type == TR_INNER ? 0 : hash_expr(trace, spec->condition, out->columns),
                    spec->lower_bound_ms, spec->upper_bound_ms, spec->is_local_time_zone, spec->processing_time);
    if (spec->early_fire_delay_ms) out->rows = mix_string(out->rows, tr_stored_time_attributes[spec->early_fire_clock]);
    out->state = MIX(out->rows, hash_stored_rows(trace, node));
}

static digest *trace_formula(const tracer *trace, const tr_pattern_formula *formula, const digest *in) {
    digest *terms = TR_NEW_ARRAY(trace->arena, digest, formula->terms.count);
    for (int i = 0; i < formula->terms.count; i++) {
        const tr_pattern_term *term = &formula->terms.items[i];
        digest read = term->kind == TR_TERM_AGGREGATE ? hash_call(trace, &term->call, in)
                      : tr_term_reads_column(term)    ? MIX(in[term->column], term->offset, term->previous)
                                                      : 0;
        terms[i] = MIX(mix_string(read, tr_stored_pattern_terms[term->kind]), term->variables, term->final);
    }
    digest *values = TR_NEW_ARRAY(trace->arena, digest, formula->values.count + 1); /* There may be none. */
    for (int i = 0; i < formula->values.count; i++) values[i] = hash_expr(trace, formula->values.items[i], terms);
    return values;
}

static void trace_match(const tracer *trace, const tr_node *node, lineage *out) {
    const tr_node *input = tr_node_get_input(node, 0);
    const tr_pattern *pattern = node->match.pattern;
    digest rows = mix_string(hash_partitioning(trace, input, node->match.keys, node->match.order),
                             tr_stored_skip_strategies[pattern->skip]);
    rows = MIX(rows, pattern->start, pattern->first_to_end_wins, pattern->within_ms, pattern->skip_variables,
               pattern->all_rows);
    for (int i = 0; i < pattern->states.count; i++) {
        tr_pattern_state state = pattern->states.items[i];
        rows =
            MIX(mix_string(rows, tr_stored_pattern_actions[state.action]), state.variable, state.next, state.otherwise);
    }
    for (int i = 0; i < pattern->variables.count; i++)
        rows = MIX(rows, *trace_formula(trace, &pattern->variables.items[i].condition, get_columns(trace, input)));
    out->rows = rows;
    out->columns = trace_formula(trace, &pattern->output, get_columns(trace, input));
    out->state = mix_all(MIX(rows, hash_stored_rows(trace, node)), out->columns, (size_t)pattern->output.values.count);
}

/* A user-defined operator is opaque, so its uid identifies it. */
static digest hash_process(const tracer *trace, const tr_node *node) {
    const tr_type *key = tr_process_get_key_type(trace->arena, node);
    return node->process.uid ? mix_string(key ? hash_type(key) : 0, node->process.uid) : 0;
}

static void trace_output(const tr_node *node, lineage *out) {
    for (int i = 0; i < tr_node_get_width(node); i++)
        out->columns[i] =
            mix_string(MIX(out->rows, hash_type(tr_type_get_child(node->row, i))), node->row->fields.items[i].name);
}

/* For a node that forwards the rows of its single input, possibly with more columns: hashes its parameters. */
static digest hash_settings(const tracer *trace, const tr_node *node) {
    const tr_node *input = tr_node_get_input(node, 0);
    const tr_rank_spec *rank = &node->rank;
    switch (node->kind) {
    case TR_NODE_UNNEST:
        return MIX(hash_expr(trace, node->unnest.collection, get_columns(trace, input)), node->unnest.keep_empty);
    case TR_NODE_WINDOW: return hash_window(trace, input, &node->window);
    case TR_NODE_SORT:
        return MIX(hash_partitioning(trace, input, (tr_ints){0}, node->sort.order), node->sort.offset,
                   node->sort.limit);
    case TR_NODE_RANK:
        return MIX(mix_string(hash_partitioning(trace, input, rank->keys, rank->order),
                              tr_stored_rank_functions[rank->function]),
                   rank->first, rank->last, hash_window(trace, input, &rank->window));
    case TR_NODE_STREAM_FUNCTION: {
        const tr_stream_function_spec *spec = &node->stream_function;
        if (spec->mapped_changes)
            return MIX(mix_string(hash_keys(trace, input, spec->keys), tr_stored_stream_functions[spec->function]),
                       spec->mapped_changes, spec->has_partial_deletes);
        const tr_ints ends =
            tr_ints_make_range(trace->arena, tr_node_get_width(input) - 2, tr_node_reads_edges(node) ? 2 : 0);
        return MIX(mix_string(hash_keys(trace, input, ends), tr_stored_stream_functions[spec->function]), spec->stretch,
                   spec->probability, spec->repeatable ? spec->seed : 0);
    }
    case TR_NODE_NORMALIZE:
    case TR_NODE_MATERIALIZE: {
        const digest keys = hash_keys(trace, input, node->keys);
        return tr_conflict_keeps_first(node->on_conflict)
                   ? mix_string(keys, tr_stored_conflict_actions[node->on_conflict])
                   : keys;
    }
    default: return 0;
    }
}

/* These nodes only correct retractions, and work when they start empty. So later nodes' identities ignore them. */
static void trace_repair(const tracer *trace, const tr_node *node, lineage *out) {
    const tr_node *input = tr_node_get_input(node, 0);
    const tr_ints keys = node->kind == TR_NODE_MEMOIZE ? node->memoize.partition_keys : node->reconcile.keys;
    extend_input(trace, node, out, 0);
    out->state = MIX(out->rows, hash_keys(trace, input, keys), hash_stored_rows(trace, node));
}

static void trace_node(const tracer *trace, const tr_node *node, lineage *out) {
    const lineage in = node->inputs.count ? trace->lineages[tr_node_get_input(node, 0)->id] : (lineage){0};
    *out = (lineage){in.rows, TR_NEW_ARRAY(trace->arena, digest, tr_node_get_width(node))};
    switch (node->kind) {
    case TR_NODE_SCAN: trace_scan(trace, &node->scan, out); break;
    case TR_NODE_VALUES: trace_alternatives(trace, node->values, out->columns, out); break;
    case TR_NODE_EXPAND: trace_alternatives(trace, node->expand, in.columns, out); break;
    case TR_NODE_UNION: trace_union(trace, node, out); break;
    case TR_NODE_AGGREGATE: trace_aggregate(trace, node, out); break;
    case TR_NODE_OVER: trace_over(trace, node, out); break;
    case TR_NODE_JOIN: trace_join(trace, node, out); break;
    case TR_NODE_MATCH: trace_match(trace, node, out); break;
    case TR_NODE_PROCESS: out->rows = out->state = hash_process(trace, node); break;
    case TR_NODE_OUTPUT: trace_output(node, out); break;
    case TR_NODE_RECONCILE:
    case TR_NODE_MEMOIZE: trace_repair(trace, node, out); return;
    case TR_NODE_PROJECT:
        for (int i = 0; i < node->project.count; i++)
            out->columns[i] = hash_expr(trace, node->project.items[i], in.columns);
        break;
    default: {
        digest settings = hash_settings(trace, node);
        extend_input(trace, node, out, settings);
        if (!settings) break;
        out->rows = MIX(in.rows, settings);
        out->state = MIX(out->rows, hash_stored_rows(trace, node));
    }
    }
    /* A node that has lost its state never retracts its earlier output, so downstream nodes must lose theirs too. */
    if (out->state && is_updating(node) && node->kind != TR_NODE_UNNEST) out->rows = out->state;
    if (!out->state) out->state = mix_all(out->rows, out->columns, (size_t)tr_node_get_width(node));
}

static const char *get_table_name(const tr_node *node) {
    /* A lookup scan ends immediately, and a regular scan of the table must never inherit that state. */
    if (node->kind == TR_NODE_SCAN) return node->scan.is_lookup ? nullptr : node->scan.table->name;
    if (node->kind != TR_NODE_SINK) return nullptr;
    return node->sink.table ? node->sink.table->name : TR_IDENTITY_RESULT_TABLE;
}

static void mark_upstream_nodes(const tracer *trace, const tr_plan *plan, const tr_node *sink) {
    bool *is_upstream = TR_NEW_ARRAY(trace->arena, bool, plan->nodes.count);
    is_upstream[sink->id] = true;
    for (int id = sink->id; id >= 0; id--) {
        if (!is_upstream[id]) continue;
        trace->lineages[id].sinks += mix_string(0, get_table_name(sink)); /* A sum, since their order means nothing. */
        const tr_node *node = plan->nodes.items[id];
        for (int i = 0; i < node->inputs.count; i++) is_upstream[tr_node_get_input(node, i)->id] = true;
    }
}

static const char *make_unique_id(const tracer *trace, const tr_plan *plan, const tr_node *node) {
    const lineage *node_lineage = &trace->lineages[node->id];
    const char *kind = tr_stored_node_kinds[node->kind], *table = get_table_name(node);
    int duplicate_count = 0, earlier = 0;
    for (int id = 0; id < plan->nodes.count; id++) {
        if (id == node->id || trace->lineages[id].state != node_lineage->state ||
            plan->nodes.items[id]->kind != node->kind)
            continue;
        duplicate_count++;
        earlier += id < node->id && (table || trace->lineages[id].sinks == node_lineage->sinks);
    }
    const char *ordinal = earlier ? tr_arena_printf(trace->arena, "%s%d", TR_IDENTITY_ORDINAL_PREFIX, earlier + 1) : "";
    if (table) return tr_arena_printf(trace->arena, "%s%s%s%s", kind, TR_IDENTITY_KIND_SEPARATOR, table, ordinal);
    return tr_arena_printf(trace->arena, "%s%s%016" PRIx64 "%s", kind, TR_IDENTITY_KIND_SEPARATOR,
                           duplicate_count ? MIX(node_lineage->state, node_lineage->sinks) : node_lineage->state,
                           ordinal);
}

tr_identity *tr_plan_compute_identities(tr_arena *arena, const tr_plan *plan) {
    tracer trace = {arena, TR_NEW_ARRAY(arena, lineage, plan->nodes.count)};
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        trace_node(&trace, node, &trace.lineages[id]);
        if (get_table_name(node)) trace.lineages[id].state = mix_string(0, get_table_name(node));
    }
    for (int i = 0; i < plan->sinks.count; i++) mark_upstream_nodes(&trace, plan, plan->sinks.items[i]);
    tr_identity *identities = TR_NEW_ARRAY(arena, tr_identity, plan->nodes.count);
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        identities[id] = (tr_identity){make_unique_id(&trace, plan, node), tr_node_format_label(arena, node)};
    }
    return identities;
}

/* A sum over the conjuncts of a condition, which the optimizer may reorder and spread over several nodes. */
static digest hash_conjuncts(const tracer *trace, const tr_expr *condition, const digest *columns) {
    if (!condition || condition->kind != TR_EXPR_AND) return hash_expr(trace, condition, columns);
    digest sum = 0;
    for (int i = 0; i < condition->args.count; i++) sum += hash_conjuncts(trace, condition->args.items[i], columns);
    return sum;
}

static digest hash_conditions(const tracer *trace, const tr_node *node) {
    switch (node->kind) {
    case TR_NODE_FILTER: return hash_conjuncts(trace, node->filter, get_columns(trace, node));
    case TR_NODE_JOIN: return hash_conjuncts(trace, node->join.condition, get_columns(trace, node));
    case TR_NODE_UNNEST: return hash_conjuncts(trace, node->unnest.condition, get_columns(trace, node));
    case TR_NODE_SCAN: {
        digest *levels = TR_NEW_ARRAY(trace->arena, digest, node->scan.table->partition_columns.count);
        for (int i = 0; i < node->scan.table->partition_columns.count; i++) levels[i] = MIX(0, i);
        return hash_conjuncts(trace, node->scan.partition_filter, levels);
    }
    default: return 0;
    }
}

static digest hash_input_conditions(const tr_node *node, int input, digest conditions) {
    return node->inputs.count > 1 && conditions ? MIX(conditions, input) : conditions;
}

tr_derivation *tr_plan_compute_derivations(tr_arena *arena, const tr_plan *plan) {
    tracer trace = {arena, TR_NEW_ARRAY(arena, lineage, plan->nodes.count), .ignores_schema = true};
    tr_derivation *derivations = TR_NEW_ARRAY(arena, tr_derivation, plan->nodes.count);
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        trace_node(&trace, node, &trace.lineages[id]);
        const digest conditions = hash_conditions(&trace, node);
        derivations[id] = (tr_derivation){.rows = trace.lineages[id].rows,
                                          .columns = trace.lineages[id].columns,
                                          .conditions = conditions,
                                          .filters = is_updating(node) ? conditions : 0,
                                          .match_key = trace.lineages[id].state,
                                          .calls = trace.lineages[id].calls};
        for (int i = 0; i < node->inputs.count; i++) {
            const tr_derivation *input = &derivations[tr_node_get_input(node, i)->id];
            derivations[id].conditions += hash_input_conditions(node, i, input->conditions);
            derivations[id].filters += hash_input_conditions(node, i, input->filters);
        }
    }
    for (int i = 0; i < plan->sinks.count; i++) mark_upstream_nodes(&trace, plan, plan->sinks.items[i]);
    for (int id = 0; id < plan->nodes.count; id++) derivations[id].sinks = trace.lineages[id].sinks;
    return derivations;
}

/* In `keys`, each column that derives only from keys has a digest, and any other has 0. */
static bool reads_only_keys(const tr_expr *expr, const digest *keys, bool *reads_any) {
    if (expr->kind == TR_EXPR_COLUMN) return *reads_any = keys[expr->column] != 0;
    for (int i = 0; expr->kind != TR_EXPR_CONSTANT && i < expr->args.count; i++)
        if (!reads_only_keys(expr->args.items[i], keys, reads_any)) return false;
    return true;
}

static digest hash_key_expr(const tr_expr *expr, const digest *keys) {
    bool reads_any = false;
    return reads_only_keys(expr, keys, &reads_any) && reads_any ? hash_expr(&EXACT_TRACER, expr, keys) : 0;
}

static digest hash_key_conjuncts(const tr_expr *condition, const digest *keys) {
    if (condition->kind != TR_EXPR_AND) return hash_key_expr(condition, keys);
    digest sum = 0;
    for (int i = 0; i < condition->args.count; i++) sum += hash_key_conjuncts(condition->args.items[i], keys);
    return sum;
}

/* Returns the `keys` of the node's output, and adds the conjuncts at and upstream of it to `*sum`. */
static digest *trace_group_keys(tr_arena *arena, const tr_node *node, digest *sum) {
    TR_LIST(digest) inputs = {}; /* Side by side, as a join's condition reads them. */
    for (int i = 0; i < node->inputs.count; i++) {
        const digest *keys = trace_group_keys(arena, tr_node_get_input(node, i), sum);
        for (int column = 0; column < tr_node_get_width(tr_node_get_input(node, i)); column++)
            TR_PUSH(arena, inputs, keys[column]);
    }
    const tr_expr *condition = node->kind == TR_NODE_FILTER ? node->filter
                               : node->kind == TR_NODE_JOIN ? node->join.condition
                                                            : nullptr;
    if (condition && inputs.count) *sum += hash_key_conjuncts(condition, inputs.items);
    digest *keys = TR_NEW_ARRAY(arena, digest, tr_node_get_width(node));
    for (int i = 0; i < tr_node_get_width(node) && inputs.count; i++) {
        switch (node->kind) {
        case TR_NODE_AGGREGATE: keys[i] = i < node->aggregate.keys.count ? MIX(0, i) : 0; break;
        case TR_NODE_OVER:
            keys[i] = tr_ints_find(node->over.keys, i) >= 0 ? MIX(1, tr_ints_find(node->over.keys, i)) : 0;
            break;
        case TR_NODE_PROJECT: keys[i] = hash_key_expr(node->project.items[i], inputs.items); break;
        case TR_NODE_FILTER:
        case TR_NODE_JOIN:
        case TR_NODE_UNION:
        case TR_NODE_SORT: keys[i] = inputs.items[i]; break;
        default: break;
        }
    }
    return keys;
}

uint64_t tr_hash_group_filters(tr_arena *arena, const tr_plan *plan) {
    digest sum = 0;
    for (int i = 0; i < plan->sinks.count; i++) trace_group_keys(arena, plan->sinks.items[i], &sum);
    return sum;
}
