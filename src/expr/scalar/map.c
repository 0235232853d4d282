/* Maps and multisets. A duplicate key keeps its first position and its last value. */
#include "expr/scalar/comparison.h"
#include "expr/scalar/list.h"

typedef struct {
    const tr_vector *vector;
    size_t row;
} value_ref;

/* Allocates a slot for the value of each distinct key. */
static value_ref *start_map(tr_list_builder *list_builder, size_t max_entries) {
    tr_value_set_clear(&list_builder->seen, max_entries);
    return tr_list_builder_get_workspace(list_builder, max_entries * sizeof(value_ref));
}

static void put_entry(tr_list_builder *list_builder, value_ref *values, value_ref key, value_ref value) {
    int next = list_builder->seen.count, number = tr_value_set_add(&list_builder->seen, key.vector, key.row);
    if (number == next) tr_builder_add_from(&list_builder->elements[0], key.vector, key.row);
    values[number] = value;
}

static void end_map(tr_list_builder *list_builder, const value_ref *values) {
    for (int i = 0; i < list_builder->seen.count; i++)
        tr_builder_add_from(&list_builder->elements[1], values[i].vector, values[i].row);
}

static void add_arguments(tr_list_builder *list_builder, size_t row) {
    value_ref *values = start_map(list_builder, (size_t)list_builder->call->arg_count / 2);
    for (int i = 0; i < list_builder->call->arg_count; i += 2)
        put_entry(list_builder, values, (value_ref){&list_builder->args[i], row},
                  (value_ref){&list_builder->args[i + 1], row});
    end_map(list_builder, values);
}

static void add_zipped(tr_list_builder *list_builder, size_t row) {
    const tr_vector *args = list_builder->args;
    tr_span keys = tr_get_span(&args[0], row);
    size_t first_value = tr_get_span(&args[1], row).offset;
    value_ref *values = start_map(list_builder, keys.length);
    for (size_t i = 0; i < keys.length; i++)
        put_entry(list_builder, values, (value_ref){args[0].children, keys.offset + i},
                  (value_ref){args[1].children, first_value + i});
    end_map(list_builder, values);
}

static void add_merged(tr_list_builder *list_builder, size_t row) {
    const tr_vector *end = list_builder->args + list_builder->call->arg_count;
    size_t entries = 0;
    for (const tr_vector *map = list_builder->args; map < end; map++) entries += tr_get_span(map, row).length;
    value_ref *values = start_map(list_builder, entries);
    for (const tr_vector *map = list_builder->args; map < end; map++) {
        TR_EACH_ELEMENT(map, row, at)
        put_entry(list_builder, values, (value_ref){&map->children[0], at}, (value_ref){&map->children[1], at});
    }
    end_map(list_builder, values);
}

static void add_entries(tr_list_builder *list_builder, size_t row) {
    const tr_vector *entries = list_builder->args->children;
    value_ref *values = start_map(list_builder, tr_get_span(list_builder->args, row).length);
    TR_EACH_ELEMENT(list_builder->args, row, at)
    put_entry(list_builder, values, (value_ref){&entries->children[0], at}, (value_ref){&entries->children[1], at});
    end_map(list_builder, values);
}

static tr_status map_from_entries(tr_call *call, tr_error *err) {
    TR_TRY(tr_build_lists(call, 1, add_entries));
    TR_EACH_VALID_ROW(call, row) {
        TR_EACH_ELEMENT(call->args, row, at) {
            if (tr_is_null(call->args->children, at)) tr_call_set_null(call, row);
        }
    }
    return TR_OK;
}

static tr_status make_map(tr_call *call, tr_error *err) { return tr_build_lists(call, 0, add_arguments); }
static tr_status map_union(tr_call *call, tr_error *err) { return tr_build_lists(call, call->arg_count, add_merged); }

static tr_status map_from_arrays(tr_call *call, tr_error *err) {
    for (size_t row = 0; row < call->rows; row++) {
        uint32_t keys = tr_get_span(&call->args[0], row).length, values = tr_get_span(&call->args[1], row).length;
        if (keys == values || tr_is_null(&call->args[0], row) || tr_is_null(&call->args[1], row)) continue;
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_DATA, "MAP_FROM_ARRAYS has arrays of unequal length: %u and %u", keys, values),
            "guard it with CASE WHEN CARDINALITY(keys) = CARDINALITY(values)");
    }
    return tr_build_lists(call, 2, add_zipped);
}

static tr_status infer_map_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    if (call->args.count % 2)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "MAP has no value for its last key"),
                            "write MAP[key, value, key, value ...]");
    const tr_type *key, *value;
    TR_TRY(tr_rule_unify_args(arena, call, 0, 2, &key, err));
    TR_TRY(tr_rule_unify_args(arena, call, 1, 2, &value, err));
    tr_rule_set_type(arena, call, tr_type_make_map(arena, key, value));
    return TR_OK;
}

static tr_status infer_zipped_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *key = tr_type_get_child(tr_get_arg_type(call, 0), 0),
                  *value = tr_type_get_child(tr_get_arg_type(call, 1), 0);
    tr_rule_set_type(arena, call, tr_type_make_map(arena, key, value));
    return TR_OK;
}

static tr_status infer_type_from_entries(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *array = tr_get_arg_type(call, 0), *entry = tr_type_get_child(array, 0);
    if (entry->kind != TR_ROW || entry->fields.count != 2)
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_SQL, "cannot apply MAP_FROM_ENTRIES to %s", tr_type_get_name(arena, array)),
            "it takes an array of rows with two fields: the key and the value");
    const tr_type *map = tr_type_make_map(arena, tr_type_get_child(entry, 0), tr_type_get_child(entry, 1));
    call->type = tr_type_with_nullability(arena, map, array->nullable || entry->nullable);
    return TR_OK;
}

static tr_status rewrite_key_search(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_expr **map = &call->args.items[0];
    TR_TRY(tr_expr_make_call(arena, "MAP_KEYS", (tr_exprs){map, 1}, call->pos, map, err));
    return tr_rule_rewrite(arena, call, "ARRAY_CONTAINS", call->args, err);
}

static tr_status infer_lookup_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *map;
    TR_TRY(tr_rule_match_element(arena, call, &map, err));
    tr_rule_set_type(arena, call, tr_type_get_child(map, 1));
    return TR_OK;
}

static tr_status look_up(tr_call *call, tr_error *err) {
    const tr_vector *maps = &call->args[0], *keys = maps->children, *search_keys = &call->args[1];
    bool plain_text = tr_type_get_layout(keys->type) == TR_LAYOUT_BYTES && !keys->nulls;
    uint32_t *positions = TR_RAW_ARRAY(call->scratch, uint32_t, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        positions[row] = TR_NO_ROW;
        if (tr_is_null(maps, row) || tr_is_null(search_keys, row)) continue;
        /* From the end, so that the last value wins even in a map whose source repeated a key. */
        tr_span span = tr_get_span(maps, row);
        for (uint32_t at = span.offset + span.length; at-- > span.offset && positions[row] == TR_NO_ROW;)
            if (plain_text ? tr_bytes_equal(tr_get_bytes(keys, at), tr_get_bytes(search_keys, row))
                           : tr_values_are_not_distinct(keys, at, search_keys, row))
                positions[row] = at;
    }
    return tr_gather_elements(call, 1, positions);
}

static tr_status set_array_type(tr_arena *arena, tr_expr *call, const tr_type *element) {
    tr_rule_set_type(arena, call, tr_type_make_array(arena, element));
    return TR_OK;
}

static tr_status infer_keys_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    return set_array_type(arena, call, tr_type_get_child(tr_get_arg_type(call, 0), 0));
}

static tr_status infer_values_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    return set_array_type(arena, call, tr_type_get_child(tr_get_arg_type(call, 0), 1));
}

static tr_status infer_entries_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_fields fields = {0};
    TR_PUSH(arena, fields, (tr_field){"key", tr_type_get_child(tr_get_arg_type(call, 0), 0)});
    TR_PUSH(arena, fields, (tr_field){"value", tr_type_get_child(tr_get_arg_type(call, 0), 1)});
    return set_array_type(arena, call, tr_type_make_row(arena, fields));
}

/* The map's own spans, over other children. */
static tr_status view_as_array(tr_call *call, tr_vector *elements) {
    call->result = call->args[0];
    call->result.children = elements;
    return TR_OK;
}

static tr_status map_keys(tr_call *call, tr_error *err) { return view_as_array(call, &call->args[0].children[0]); }
static tr_status map_values(tr_call *call, tr_error *err) { return view_as_array(call, &call->args[0].children[1]); }

static tr_status map_entries(tr_call *call, tr_error *err) {
    tr_vector *parts = call->args[0].children, *entries = TR_NEW(call->scratch, tr_vector);
    *entries = tr_vector_make(call->scratch, tr_type_get_child(call->expr->type, 0), 0);
    entries->row_count = parts->row_count;
    entries->children = parts;
    return view_as_array(call, entries);
}

static tr_status infer_multiset_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_rule_set_type(
        arena, call,
        tr_type_make_multiset(arena, tr_type_with_time_attribute(arena, tr_get_arg_type(call, 0), TR_NOT_TIME)));
    return TR_OK;
}

static void add_counted(tr_list_builder *list_builder, size_t row) {
    if (tr_is_null(&list_builder->args[1], row) || TR_ARG(list_builder->call, 1, int32_t)[row] <= 0) return;
    for (int i = 0; i < 2; i++) tr_builder_add_from(&list_builder->elements[i], &list_builder->args[i], row);
}

static tr_status make_multiset(tr_call *call, tr_error *err) { return tr_build_lists(call, 0, add_counted); }

const tr_function tr_map_functions[] = {
    {"MAP", "(ANY, ANY ...) -> MAP", make_map, "`MAP[key, value, ...]`. A key that comes twice gets its last value.",
     TR_NEVER_NULL, infer_map_type},
    {"MAP_FROM_ARRAYS", "(ARRAY, ARRAY) -> MAP", map_from_arrays,
     "Pairs keys with values. Fails if their numbers differ.", TR_MAY_FAIL, infer_zipped_type},
    {"MAP_FROM_ENTRIES", "(ARRAY) -> MAP", map_from_entries, "The map of rows of a key and a value; NULL if a row is.",
     0, infer_type_from_entries},
    {"MAP_CONTAINS_KEY", "(MAP, ANY) -> BOOLEAN", nullptr, "Whether the map has the key, which may be NULL.", 0,
     rewrite_key_search},
    {"MAP_UNION", "(MAP ...) -> MAP", map_union, "The entries of all the maps; a later map wins.", 0,
     tr_rule_unify_collections},
    {"ITEM", "(MAP, ANY) -> ANY", look_up, "`map[key]`; NULL for a key that is not there.", TR_MAY_RETURN_NULL,
     infer_lookup_type},
    {"ITEM", "(MULTISET, ANY) -> INT", look_up, "`multiset[value]`: how often it is there; NULL for never.",
     TR_MAY_RETURN_NULL, infer_lookup_type},
    {"MAP_KEYS", "(MAP) -> ARRAY", map_keys, "The keys.", 0, infer_keys_type},
    {"MAP_VALUES", "(MAP) -> ARRAY", map_values, "The values, in the order of the keys.", 0, infer_values_type},
    {"MAP_ENTRIES", "(MAP) -> ARRAY", map_entries, "The entries, as rows of `key` and `value`.", 0, infer_entries_type},
    {"MULTISET_OF", "(ANY, INT) -> MULTISET", make_multiset, "A multiset that holds the value that many times.",
     TR_HIDDEN | TR_NEVER_NULL, infer_multiset_type},
    {0},
};
