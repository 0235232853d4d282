#include "plan/state_mapping.h"

#include "base/hash.h"
#include "expr/aggregate/accumulator_conversion.h"
#include "expr/aggregate/sql_aggregate.h"
#include "expr/type_widening.h"
#include "plan/enum_names.h"
#include "plan/time_order.h"

typedef struct {
    tr_arena *arena;
    tr_derived_node saved, edited;
    tr_state_mapping result;
} mapper;

static void set_obstacle(mapper *self, const char *obstacle) {
    if (!self->result.obstacle) self->result.obstacle = obstacle;
}

static void record_addition(mapper *self, const char *kind, const char *name) {
    if (!self->result.addition) self->result.addition = tr_arena_printf(self->arena, "the %s %s", kind, name);
}

static void check_widening(mapper *self, const char *name, const tr_type *from, const tr_type *to) {
    if (!tr_type_can_widen(from, to))
        set_obstacle(self, tr_arena_printf(self->arena, "the type of %s is narrowed from %s to %s", name,
                                           tr_type_get_name(self->arena, from), tr_type_get_name(self->arena, to)));
}

/* Prefers the same index, since several columns may have one digest. */
static int find_digest(const uint64_t *digests, int count, uint64_t digest, int preferred_index) {
    if (preferred_index < count && digests[preferred_index] == digest) return preferred_index;
    for (int i = 0; i < count; i++)
        if (digests[i] == digest) return i;
    return -1;
}

/* ---- Columns ---- */

/* An aggregate's calls and keys refer to the input of its first phase. */
static const tr_node *get_input(const tr_node *node, int index) {
    return tr_node_get_input(node->kind == TR_NODE_AGGREGATE ? tr_aggregate_get_first_phase(node) : node, index);
}

static tr_ints get_key_columns(const tr_node *node) {
    switch (node->kind) {
    case TR_NODE_AGGREGATE: return tr_aggregate_get_first_phase(node)->aggregate.keys;
    case TR_NODE_WINDOW: return node->window.session_keys;
    case TR_NODE_OVER: return node->over.keys;
    case TR_NODE_JOIN: return node->join.keys[0];
    case TR_NODE_RANK: return node->rank.keys;
    case TR_NODE_MATCH: return node->match.keys;
    case TR_NODE_RECONCILE: return node->reconcile.keys;
    case TR_NODE_MEMOIZE: return node->memoize.partition_keys;
    case TR_NODE_NORMALIZE:
    case TR_NODE_MATERIALIZE: return node->keys;
    default: return (tr_ints){};
    }
}

/* A join's key column is a pair, since one column may be compared with several. */
static const uint64_t *get_key_digests(tr_arena *arena, tr_derived_node side) {
    const tr_node *node = side.node;
    const tr_ints keys = get_key_columns(node);
    uint64_t *digests = TR_RAW_ARRAY(arena, uint64_t, keys.count);
    for (int i = 0; i < keys.count; i++) {
        uint64_t pair[2] = {side.derivations[get_input(node, 0)->id].columns[keys.items[i]]};
        if (node->kind == TR_NODE_JOIN)
            pair[1] = side.derivations[get_input(node, 1)->id].columns[node->join.keys[1].items[i]];
        digests[i] = tr_hash((tr_bytes){(const char *)pair, sizeof pair});
    }
    return digests;
}

/* Returns whether the stored values stay the same. */
static bool map_column(mapper *self, int input, int saved_column, int column) {
    const tr_node *edited_input = get_input(self->edited.node, input);
    const tr_type *from = tr_type_get_child(get_input(self->saved.node, input)->row, saved_column);
    const tr_type *to = tr_type_get_child(edited_input->row, column);
    check_widening(self, tr_format_column_label(self->arena, edited_input, column), from, to);
    return tr_types_share_encoding(from, to);
}

/* The match key covers the set of key columns, so each is found. */
static void map_keys(mapper *self) {
    const tr_ints saved_keys = get_key_columns(self->saved.node), keys = get_key_columns(self->edited.node);
    const uint64_t *saved_digests = get_key_digests(self->arena, self->saved),
                   *digests = get_key_digests(self->arena, self->edited);
    for (int i = 0; i < keys.count; i++) {
        const int index = find_digest(saved_digests, saved_keys.count, digests[i], i);
        assert(index >= 0);
        TR_PUSH(self->arena, self->result.keys, index);
        self->result.changes_keys |= !map_column(self, 0, saved_keys.items[index], keys.items[i]) || index != i;
    }
    self->result.is_identity &= !self->result.changes_keys;
}

static void map_input_columns(mapper *self, int input) {
    const tr_node *saved = get_input(self->saved.node, input), *edited = get_input(self->edited.node, input);
    self->result.is_identity &= tr_node_get_width(saved) == tr_node_get_width(edited);
    for (int i = 0; i < tr_node_get_width(edited); i++) {
        const int index = find_digest(self->saved.derivations[saved->id].columns, tr_node_get_width(saved),
                                      self->edited.derivations[edited->id].columns[i], i);
        TR_PUSH(self->arena, self->result.columns[input], index);
        self->result.is_identity &= index >= 0 && map_column(self, input, index, i) && index == i;
        if (index >= 0) continue;
        const char *name = tr_format_column_label(self->arena, edited, i);
        record_addition(self, "column", name);
        if (!tr_type_get_child(edited->row, i)->nullable)
            set_obstacle(self, tr_arena_printf(
                                   self->arena,
                                   "the added column %s is NOT NULL, and the stored rows have no value for it", name));
    }
}

/* ---- Calls ---- */

static tr_aggregate_calls *get_calls(tr_node *node) {
    return node->kind == TR_NODE_OVER ? &node->over.calls : &node->aggregate.calls;
}

static const char *format_call(const mapper *self, const tr_node *node, const tr_aggregate_call *call) {
    return tr_format_call_label(self->arena, get_input(node, 0), call);
}

/* A plan that is read from a checkpoint has no implementation of such a function. */
static bool is_external(const tr_aggregate_call *call) {
    return call->function->flags & TR_USER_DEFINED && !tr_get_sql_aggregate(call);
}

static bool is_time_ordered_over(const tr_node *node) {
    return node->kind == TR_NODE_OVER && tr_get_order_time_attribute(node, node->over.order) != TR_NOT_TIME;
}

/* The stored rows of an OVER have timers for the lookahead of the calls that it had. */
static void check_lookahead(mapper *self, const tr_node *node, int index, const char *action) {
    if (!is_time_ordered_over(node)) return;
    const tr_aggregate_call *call = &node->over.calls.items[index];
    const int variant = call->function->variant;
    const bool looks_ahead = call->function->prepare
                                 ? node->over.frames[index].to > 0
                                 : variant != TR_RANKING_ROW_NUMBER && variant != TR_RANKING_RANK &&
                                       variant != TR_RANKING_DENSE_RANK && variant != TR_RANKING_LAG;
    if (looks_ahead)
        set_obstacle(self, tr_arena_printf(self->arena, "the %s call %s waits for following rows", action,
                                           format_call(self, node, call)));
}

/* Otherwise an OVER computes the call again from its stored rows. */
static bool keeps_accumulator(const tr_node *node, int index) {
    return node->kind == TR_NODE_AGGREGATE || (node->over.calls.items[index].function->prepare &&
                                               node->over.frames[index].from == TR_UNBOUNDED_PRECEDING &&
                                               (is_time_ordered_over(node) || tr_is_insert_only(node)));
}

static void map_call(mapper *self, const tr_aggregate_call *saved, const tr_aggregate_call *call, int index) {
    const tr_node *node = self->edited.node;
    const char *name = format_call(self, node, call);
    for (int i = 0; i < call->args.count; i++)
        check_widening(self, tr_arena_printf(self->arena, "an argument of %s", name), saved->args.items[i]->type,
                       call->args.items[i]->type);
    check_widening(self, name, saved->type, call->type);
    self->result.is_identity &= tr_calls_share_accumulator(saved, call);
    const bool retracts =
        node->kind == TR_NODE_AGGREGATE && (node->aggregate.source_updates || !tr_is_insert_only(get_input(node, 0)));
    if (keeps_accumulator(node, index) && !tr_can_convert_accumulator(saved, call, retracts))
        set_obstacle(self,
                     tr_arena_printf(self->arena, "the accumulator of %s cannot be converted to a wider type", name));
}

/* A call whose argument gets an unrelated type has another digest. It must not pass for an addition, which would
 * silently start empty beside the one that the user meant to allow. */
static void check_retyped_call(mapper *self, const tr_aggregate_call *removed, tr_aggregate_calls calls) {
    const char *name = format_call(self, self->saved.node, removed);
    for (int i = 0; i < calls.count; i++) {
        if (self->result.calls.items[i] >= 0 ||
            strcmp(format_call(self, self->edited.node, &calls.items[i]), name) != 0)
            continue;
        for (int at = 0; at < TR_MIN(removed->args.count, calls.items[i].args.count); at++) {
            const tr_type *from = removed->args.items[at]->type, *to = calls.items[i].args.items[at]->type;
            if (from->kind != to->kind)
                set_obstacle(self,
                             tr_arena_printf(self->arena, "an argument of %s is changed from %s to %s", name,
                                             tr_type_get_name(self->arena, from), tr_type_get_name(self->arena, to)));
        }
    }
}

static void map_calls(mapper *self) {
    tr_node *saved = tr_arena_copy(self->arena, self->saved.node, sizeof *saved), edited = *self->edited.node;
    tr_aggregate_calls *saved_calls = get_calls(saved), calls = *get_calls(&edited);
    saved_calls->items =
        tr_arena_copy(self->arena, saved_calls->items, sizeof *calls.items * (size_t)saved_calls->count);
    self->result.saved = saved;
    self->result.is_identity &= saved_calls->count == calls.count;
    for (int i = 0; i < calls.count; i++) {
        const int index = find_digest(self->saved.derivations[saved->id].calls, saved_calls->count,
                                      self->edited.derivations[edited.id].calls[i], i);
        TR_PUSH(self->arena, self->result.calls, index);
        self->result.is_identity &= index == i;
        if (index < 0) {
            record_addition(self, "call", format_call(self, &edited, &calls.items[i]));
            check_lookahead(self, &edited, i, "added");
            continue;
        }
        if (is_external(&calls.items[i])) saved_calls->items[index].function = calls.items[i].function;
        map_call(self, &saved_calls->items[index], &calls.items[i], i);
    }
    for (int i = 0; i < saved_calls->count; i++) {
        if (tr_ints_find(self->result.calls, i) >= 0) continue;
        check_lookahead(self, saved, i, "removed");
        check_retyped_call(self, &saved_calls->items[i], calls);
        if (is_external(&saved_calls->items[i]))
            set_obstacle(self, tr_arena_printf(self->arena,
                                               "the layout of the removed call %s depends on its user-defined function",
                                               format_call(self, saved, &saved_calls->items[i])));
    }
}

tr_state_mapping tr_map_state(tr_arena *arena, tr_derived_node saved, tr_derived_node edited) {
    mapper self = {arena, saved, edited, {saved.node, .is_identity = true}};
    const tr_node_kind kind = edited.node->kind;
    map_keys(&self);
    if (kind == TR_NODE_AGGREGATE || kind == TR_NODE_OVER) map_calls(&self);
    for (int input = 0; kind != TR_NODE_AGGREGATE && input < edited.node->inputs.count; input++)
        map_input_columns(&self, input);
    return self.result;
}
