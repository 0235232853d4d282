#include <math.h>

#include "column/number_text.h"
#include "expr/text/json_path.h"

/* Each .. can multiply the work by the document's depth, and each filter by its size. */
static constexpr int MAX_NODES_VISITED = 1 << 24;

typedef TR_LIST(const tr_json_node *) node_list;

typedef struct {
    tr_arena *arena;
    const tr_json_node *root;
    int64_t remaining_visits;
} path_evaluator;

static const tr_json_node *follow_path(path_evaluator *state, tr_path_steps steps, const tr_json_node *from, bool lax);

static void append_node(path_evaluator *state, node_list *list, const tr_json_node *node) {
    if (node && --state->remaining_visits >= 0) TR_PUSH(state->arena, *list, node);
}

static node_list get_children(path_evaluator *state, const tr_json_node *parent) {
    node_list children = {0};
    TR_EACH_CHILD(parent, child) append_node(state, &children, child);
    return children;
}

static const tr_json_node *find_member(const tr_json_node *object, tr_bytes name) {
    const tr_json_node *found = nullptr;
    if (object->kind != TR_NODE_OBJECT) return nullptr;
    TR_EACH_CHILD(object, child) found = tr_bytes_equal(child->key, name) ? child : found;
    return found;
}

static const tr_json_node *make_container(path_evaluator *state, tr_json_node_kind kind, node_list children) {
    int64_t size = 1;
    for (int i = 0; i < children.count; i++) size += children.items[i]->size;
    if ((state->remaining_visits -= size) < 0) return nullptr;
    tr_json_node *container = TR_RAW_ARRAY(state->arena, tr_json_node, size), *next = container + 1;
    *container = (tr_json_node){kind, (int)size};
    for (int i = 0; i < children.count; next += children.items[i++]->size)
        memcpy(next, children.items[i], sizeof *next * (size_t)children.items[i]->size);
    return container;
}

static bool get_number(const tr_json_node *node, double *value) {
    return (node->kind == TR_NODE_NUMBER || node->kind == TR_NODE_STRING) && tr_parse_double(node->text, value);
}

/* False where the two have no order. Whole numbers are compared exactly, since identifiers outgrow a double. */
static bool compare_nodes(const tr_json_node *a, const tr_json_node *b, int *order) {
    if (!a || !b || !tr_json_is_scalar(a) || !tr_json_is_scalar(b)) return false;
    *order = tr_bytes_compare(a->text, b->text);
    if (a->kind != TR_NODE_NUMBER && b->kind != TR_NODE_NUMBER) return a->kind == b->kind;
    int64_t whole_a, whole_b;
    double real_a, real_b;
    if (!get_number(a, &real_a) || !get_number(b, &real_b)) return false;
    bool whole = tr_parse_int64(a->text, &whole_a) == TR_NUMBER_OK && tr_parse_int64(b->text, &whole_b) == TR_NUMBER_OK;
    *order = whole ? TR_COMPARE(whole_a, whole_b) : TR_COMPARE(real_a, real_b);
    return true;
}

static bool are_equal(const tr_json_node *a, const tr_json_node *b) {
    int order;
    if (!a || !b || tr_json_is_scalar(a)) return compare_nodes(a, b, &order) && order == 0;
    if (a->kind != b->kind || a->size != b->size) return false;
    const tr_json_node *counterpart = b + 1;
    TR_EACH_CHILD(a, child) {
        if (!are_equal(child, a->kind == TR_NODE_OBJECT ? find_member(b, child->key) : counterpart)) return false;
        counterpart += child->size;
    }
    return true;
}

static bool is_element(const tr_json_node *value, const tr_json_node *array) {
    if (!array || array->kind != TR_NODE_ARRAY) return false;
    TR_EACH_CHILD(array, child)
    if (are_equal(value, child)) return true;
    return false;
}

static const tr_json_node *evaluate_operand(path_evaluator *state, const tr_path_operand *operand,
                                            const tr_json_node *node) {
    return operand->literal ? operand->literal
                            : follow_path(state, operand->steps, operand->from_root ? state->root : node, false);
}

static bool passes_filter(path_evaluator *state, const tr_path_filter *filter, const tr_json_node *node) {
    if (filter->kind <= TR_FILTER_NONE) {
        for (int i = 0; i < filter->terms.count; i++)
            if (passes_filter(state, filter->terms.items[i], node) != (filter->kind == TR_FILTER_ALL))
                return filter->kind == TR_FILTER_ANY;
        return filter->kind != TR_FILTER_ANY;
    }
    const tr_json_node *left = evaluate_operand(state, &filter->left, node),
                       *right = evaluate_operand(state, &filter->right, node);
    int order;
    switch (filter->kind) {
    case TR_FILTER_EXISTS: return left != nullptr;
    case TR_FILTER_EQUAL: return are_equal(left, right);
    case TR_FILTER_NOT_EQUAL: return !are_equal(left, right);
    case TR_FILTER_LESS_OR_EQUAL: return compare_nodes(left, right, &order) && order <= 0;
    case TR_FILTER_GREATER_OR_EQUAL: return compare_nodes(left, right, &order) && order >= 0;
    case TR_FILTER_LESS: return compare_nodes(left, right, &order) && order < 0;
    case TR_FILTER_GREATER: return compare_nodes(left, right, &order) && order > 0;
    default: return is_element(left, right) == (filter->kind == TR_FILTER_IN);
    }
}

static const tr_json_node *evaluate_function(path_evaluator *state, tr_path_step_kind function,
                                             const tr_json_node *node) {
    if (tr_json_is_scalar(node)) return nullptr;
    int count = 0, numbers = 0;
    double sum = 0, min = INFINITY, greatest = -INFINITY, value;
    TR_EACH_CHILD(node, child) {
        count++;
        if (child->kind != TR_NODE_NUMBER || !get_number(child, &value)) continue;
        numbers++;
        sum += value;
        min = fmin(min, value);
        greatest = fmax(greatest, value);
    }
    value = function == TR_PATH_MIN ? min : function == TR_PATH_MAX ? greatest : sum;
    if (function != TR_PATH_LENGTH && (numbers == 0 || !isfinite(value))) return nullptr;
    char *text = tr_arena_alloc(state->arena, TR_NUMBER_TEXT_MAX);
    char *end = function == TR_PATH_LENGTH
                    ? tr_write_int64(text, count)
                    : tr_write_double(text, function == TR_PATH_AVERAGE ? value / numbers : value);
    return tr_arena_copy(state->arena, &(tr_json_node){TR_NODE_NUMBER, 1, .text = {text, (size_t)(end - text)}},
                         sizeof *node);
}

/* Several names at a path's end yield an object with only those members. */
static void select_members(path_evaluator *state, const tr_path_step *step, bool last, const tr_json_node *node,
                           node_list *out) {
    node_list members = {0};
    bool gathered = last && step->names.count > 1 && node->kind == TR_NODE_OBJECT;
    for (int i = 0; i < step->names.count; i++)
        append_node(state, gathered ? &members : out, find_member(node, step->names.items[i]));
    if (gathered) append_node(state, out, make_container(state, TR_NODE_OBJECT, members));
}

static int normalize_index(int index, int count) { return index < 0 ? index + count : index; }

static void select_elements(path_evaluator *state, const tr_path_step *step, const tr_json_node *node, node_list *out) {
    if (node->kind != TR_NODE_ARRAY) return;
    node_list elements = get_children(state, node);
    if (elements.count == 0) return;
    const int *indexes = step->indexes.items;
    if (step->kind == TR_PATH_SLICE) {
        int first = normalize_index(indexes[0], elements.count), end = normalize_index(indexes[1], elements.count);
        for (int i = TR_MAX(first, 0); i < TR_MIN(end, elements.count); i++) append_node(state, out, elements.items[i]);
        return;
    }
    for (int i = 0; i < step->indexes.count; i++) {
        int index = normalize_index(indexes[i], elements.count);
        if (index >= 0 && index < elements.count) append_node(state, out, elements.items[index]);
    }
}

/* After .. the elements of an array come up by themselves. */
static void select_passing(path_evaluator *state, const tr_path_step *step, bool descending, const tr_json_node *node,
                           node_list *out) {
    if (node->kind == TR_NODE_OBJECT && passes_filter(state, step->filter, node)) append_node(state, out, node);
    if (node->kind != TR_NODE_ARRAY) return;
    TR_EACH_CHILD(node, child)
    if (!(descending && child->kind == TR_NODE_OBJECT) && passes_filter(state, step->filter, child))
        append_node(state, out, child);
}

static void apply_step(path_evaluator *state, tr_path_steps steps, int number, const tr_json_node *node,
                       node_list *out) {
    const tr_path_step *step = &steps.items[number];
    switch (step->kind) {
    case TR_PATH_MEMBERS: select_members(state, step, number == steps.count - 1, node, out); break;
    case TR_PATH_INDEXES:
    case TR_PATH_SLICE: select_elements(state, step, node, out); break;
    case TR_PATH_WILDCARD: TR_EACH_CHILD(node, child) append_node(state, out, child); break;
    case TR_PATH_DESCENDANTS:
        for (int i = 0; i < node->size; i++) append_node(state, out, tr_json_is_scalar(&node[i]) ? nullptr : &node[i]);
        break;
    case TR_PATH_FILTER:
        select_passing(state, step, number > 0 && step[-1].kind == TR_PATH_DESCENDANTS, node, out);
        break;
    default: append_node(state, out, evaluate_function(state, step->kind, node));
    }
}

static bool may_branch(const tr_path_step *step, bool last) {
    if (step->kind == TR_PATH_MEMBERS) return step->names.count > 1 && !last;
    return step->kind == TR_PATH_INDEXES ? step->indexes.count > 1 : step->kind < TR_PATH_LENGTH;
}

bool tr_json_path_returns_matches(const tr_json_path *path) {
    for (int i = 0; i < path->steps.count; i++)
        if (may_branch(&path->steps.items[i], i == path->steps.count - 1)) return true;
    return false;
}

static const tr_json_node *follow_path(path_evaluator *state, tr_path_steps steps, const tr_json_node *from, bool lax) {
    /* Most paths are only names, and need no lists. */
    int number = 0;
    for (; from && number < steps.count && steps.items[number].names.count == 1; number++)
        from = find_member(from, steps.items[number].names.items[0]);
    node_list reached = {&from, from != nullptr};
    bool branched = false;
    for (; number < steps.count && state->remaining_visits >= 0; number++) {
        if (reached.count == 0 && !branched && !lax) return nullptr;
        branched |= may_branch(&steps.items[number], number == steps.count - 1);
        node_list next = {0};
        for (int i = 0; i < reached.count && state->remaining_visits >= 0; i++)
            apply_step(state, steps, number, reached.items[i], &next);
        reached = next;
    }
    if (branched) return make_container(state, TR_NODE_ARRAY, reached);
    return reached.count > 0 ? reached.items[0] : nullptr;
}

tr_status tr_json_path_find(tr_arena *arena, const tr_json_path *path, const tr_json_node *root,
                            const tr_json_node **found, tr_error *err) {
    path_evaluator state = {arena, root, MAX_NODES_VISITED};
    *found = follow_path(&state, path->steps, root, path->lax);
    if (state.remaining_visits >= 0) return TR_OK;
    return tr_with_hint(
        err, tr_fail(err, TR_BAD_DATA, "a JSON path reaches more than %d values in one document", MAX_NODES_VISITED),
        "use .. and * fewer times in the path");
}
