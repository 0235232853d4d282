#include <stdlib.h>

#include "base/lanes.h"
#include "column/builder.h"
#include "column/decimal.h"
#include "format/parquet/filter_internal.h"

/* ---- Compilation ---- */

typedef struct {
    const tr_parquet_read_options *options;
    const tr_parquet_projection *projection;
    tr_arena *arena;
} compiler;

static int get_fraction_digits(const tr_type *type) {
    if (tr_is_timestamp(type)) return tr_type_get_layout(type) == TR_LAYOUT_I128 ? 9 : 3;
    return type->kind == TR_DECIMAL ? type->scale : 0;
}

typedef enum { CAST_EXACT, CAST_ROUNDED_DOWN, CAST_FAILED } cast_outcome;

/* Adds a value unless it fails. */
static cast_outcome cast_constant(const tr_vector *constant, tr_builder *out) {
    const tr_type *from = constant->type, *to = out->type;
    if ((tr_is_string(from) && tr_is_string(to)) || (tr_is_binary(from) && tr_is_binary(to))) {
        TR_BUILD(out, tr_bytes, tr_get_bytes(constant, 0));
        return CAST_EXACT;
    }
    if (tr_type_get_layout(to) > TR_LAYOUT_I128 || (from->kind != to->kind && !(tr_is_exact(from) && tr_is_exact(to))))
        return CAST_FAILED;
    int added_digits = get_fraction_digits(to) - get_fraction_digits(from);
    tr_int128 value = tr_get_integer(constant, 0), unit = tr_powers_of_ten[abs(added_digits)], remainder = 0;
    if (added_digits < 0) {
        remainder = value % unit;
        value = value / unit - (remainder < 0);
    } else if (__builtin_mul_overflow(value, unit, &value)) {
        return CAST_FAILED;
    }
    tr_int128 excess = value >> (8 * tr_type_get_width(to) - 1);
    if (excess != 0 && excess != -1) return CAST_FAILED;
    tr_integer_store(to, tr_builder_add(out), value);
    return remainder ? CAST_ROUNDED_DOWN : CAST_EXACT;
}

static int compare_rows(const void *a, const void *b, void *vector) {
    return tr_vector_compare(vector, *(const uint32_t *)a, vector, *(const uint32_t *)b);
}

static tr_vector sort_constants(tr_vector constants, tr_arena *arena) {
    tr_selection order = {TR_RAW_ARRAY(arena, uint32_t, constants.row_count), constants.row_count};
    for (uint32_t i = 0; i < order.count; i++) order.rows[i] = i;
    qsort_r(order.rows, order.count, sizeof *order.rows, compare_rows, &constants);
    return tr_vector_gather(arena, &constants, order);
}

static tr_parquet_filter compile_comparison(const compiler *self, const tr_predicate *predicate) {
    const tr_parquet_read_options *options = self->options;
    int field =
        options->filter_columns.count ? tr_ints_find(options->filter_columns, predicate->column) : predicate->column;
    if (field < 0 || field >= options->row->fields.count || !tr_parquet_get_flat_column(self->projection, field))
        return (tr_parquet_filter){TR_PREDICATE_OPAQUE};
    tr_parquet_filter filter = {predicate->kind, .field = field, .key_set = predicate->key_set};
    tr_builder constants =
        tr_builder_make(self->arena, tr_type_get_child(options->row, field), (size_t)predicate->constants.count);
    for (int i = 0; i < predicate->constants.count; i++) {
        cast_outcome outcome = cast_constant(&predicate->constants.items[i], &constants);
        if (outcome == CAST_FAILED) return (tr_parquet_filter){TR_PREDICATE_OPAQUE};
        if (outcome == CAST_EXACT) continue;
        if (filter.kind == TR_PREDICATE_IN || filter.kind == TR_PREDICATE_NOT_IN)
            tr_builder_truncate(&constants, constants.row_count - 1);
        if (filter.kind == TR_PREDICATE_LESS) filter.kind = TR_PREDICATE_LESS_EQUAL;
        if (filter.kind == TR_PREDICATE_GREATER_EQUAL) filter.kind = TR_PREDICATE_GREATER;
    }
    filter.constants = sort_constants(tr_builder_finish(&constants), self->arena);
    return filter;
}

static void add_operand(tr_arena *arena, tr_parquet_filter *parent, tr_parquet_filter operand) {
    parent->field = !parent->operands.count || parent->field == operand.field ? operand.field : -1;
    TR_PUSH(arena, parent->operands, operand);
}

static tr_parquet_filter compile(const compiler *self, const tr_predicate *predicate) {
    const tr_parquet_filter opaque = {TR_PREDICATE_OPAQUE};
    if (predicate->kind == TR_PREDICATE_OPAQUE) return opaque;
    if (predicate->kind != TR_PREDICATE_AND && predicate->kind != TR_PREDICATE_OR)
        return compile_comparison(self, predicate);
    tr_parquet_filter filter = {predicate->kind, .field = -1};
    for (int i = 0; i < predicate->operands.count; i++) {
        tr_parquet_filter operand = compile(self, &predicate->operands.items[i]);
        if (operand.kind != TR_PREDICATE_OPAQUE)
            add_operand(self->arena, &filter, operand);
        else if (filter.kind == TR_PREDICATE_OR)
            return opaque;
    }
    return filter.kind == TR_PREDICATE_AND && !filter.operands.count ? opaque : filter;
}

static void group_conjuncts(tr_arena *arena, tr_parquet_filter filter, tr_parquet_filter *groups) {
    if (filter.kind <= TR_PREDICATE_AND) {
        for (int i = 0; i < filter.operands.count; i++) group_conjuncts(arena, filter.operands.items[i], groups);
        return;
    }
    int index = filter.field < 0 ? groups->operands.count : 0;
    while (index < groups->operands.count && groups->operands.items[index].field != filter.field) index++;
    if (index == groups->operands.count) TR_PUSH(arena, groups->operands, (tr_parquet_filter){TR_PREDICATE_AND});
    add_operand(arena, &groups->operands.items[index], filter);
}

tr_parquet_filter tr_parquet_filter_compile(const tr_parquet_read_options *options,
                                            const tr_parquet_projection *projection, tr_arena *arena) {
    const tr_predicate *runtime_filter = options->runtime_filter ? *options->runtime_filter : nullptr;
    tr_predicate both = {TR_PREDICATE_AND};
    if (options->filter) TR_PUSH(arena, both.operands, *options->filter);
    if (runtime_filter) TR_PUSH(arena, both.operands, *runtime_filter);
    tr_parquet_filter groups = {TR_PREDICATE_AND, .field = -1};
    group_conjuncts(arena, compile(&(compiler){options, projection, arena}, &both), &groups);
    return groups;
}

void tr_parquet_filter_collect_fields(const tr_parquet_filter *filter, tr_arena *arena, tr_ints *fields) {
    for (int i = 0; i < filter->operands.count; i++)
        tr_parquet_filter_collect_fields(&filter->operands.items[i], arena, fields);
    if (filter->kind > TR_PREDICATE_OR && tr_ints_find(*fields, filter->field) < 0)
        TR_PUSH(arena, *fields, filter->field);
}

/* ---- Bounds ---- */

/* Whether a constant lies from row `low_row` of `low` to row `high_row` of `high`. */
static bool has_constant_between(const tr_vector *constants, const tr_vector *low, size_t low_row,
                                 const tr_vector *high, size_t high_row) {
    size_t first = 0, end = constants->row_count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (tr_vector_compare(constants, middle, low, low_row) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first < constants->row_count && tr_vector_compare(constants, first, high, high_row) <= 0;
}

/* Whether the comparison is true for some value between the given rows. */
static bool may_match_range(const tr_parquet_filter *filter, const tr_vector *min, const tr_vector *max, size_t row) {
    const tr_vector *constants = &filter->constants;
    switch (filter->kind) {
    case TR_PREDICATE_IN: return has_constant_between(constants, min, row, max, row);
    case TR_PREDICATE_NOT_IN:
        return tr_vector_compare(min, row, max, row) != 0 || !has_constant_between(constants, min, row, max, row);
    case TR_PREDICATE_LESS: return tr_vector_compare(min, row, constants, 0) < 0;
    case TR_PREDICATE_LESS_EQUAL: return tr_vector_compare(min, row, constants, 0) <= 0;
    case TR_PREDICATE_GREATER: return tr_vector_compare(max, row, constants, 0) > 0;
    case TR_PREDICATE_GREATER_EQUAL: return tr_vector_compare(max, row, constants, 0) >= 0;
    case TR_PREDICATE_IN_KEY_SET: return tr_key_set_may_overlap(filter->key_set, min, max);
    default: return true;
    }
}

bool tr_parquet_filter_may_match(const tr_parquet_filter *filter, const tr_parquet_bounds *bounds) {
    if (filter->kind <= TR_PREDICATE_OR) {
        bool is_or = filter->kind == TR_PREDICATE_OR;
        for (int i = 0; i < filter->operands.count; i++)
            if (tr_parquet_filter_may_match(&filter->operands.items[i], bounds) == is_or) return is_or;
        return !is_or;
    }
    const tr_parquet_bounds *own = &bounds[filter->field];
    if (filter->kind == TR_PREDICATE_IS_NULL) return !own->has_no_nulls;
    return !own->is_all_null && (!own->has_range || may_match_range(filter, &own->min, &own->max, 0));
}

/* ---- Rows ---- */

static constexpr size_t MAX_LINEAR_CONSTANTS = 16;

/* Every comparison of integers is a test for a range, or for one of several. */
TR_VECTORIZED static void mark_range(const tr_vector *column, int64_t min, int64_t max, uint8_t *restrict marks) {
    size_t row_count = column->row_count;
    if (tr_type_get_layout(column->type) == TR_LAYOUT_I32) {
        const int32_t *values = column->values;
        if (min > INT32_MAX || max < INT32_MIN) return;
        int32_t low = (int32_t)TR_MAX(min, INT32_MIN), high = (int32_t)TR_MIN(max, INT32_MAX);
        for (size_t row = 0; row < row_count; row++) marks[row] |= (values[row] >= low) & (values[row] <= high);
        return;
    }
    const uint64_t *values = column->values;
    for (size_t row = 0; row < row_count; row++)
        marks[row] |= values[row] - (uint64_t)min <= (uint64_t)max - (uint64_t)min;
}

static void mark_integers(const tr_parquet_filter *filter, const tr_vector *column, uint8_t *marks) {
    for (size_t i = 0; i < filter->constants.row_count; i++) {
        tr_int128 min = tr_get_integer(&filter->constants, i), max = min;
        if (filter->kind == TR_PREDICATE_LESS || filter->kind == TR_PREDICATE_LESS_EQUAL) min = INT64_MIN;
        if (filter->kind == TR_PREDICATE_GREATER || filter->kind == TR_PREDICATE_GREATER_EQUAL) max = INT64_MAX;
        max -= filter->kind == TR_PREDICATE_LESS;
        min += filter->kind == TR_PREDICATE_GREATER;
        if (min <= max) mark_range(column, (int64_t)min, (int64_t)max, marks);
    }
}

static void mark_equal_bytes(const tr_vector *constants, const tr_vector *column, uint8_t *restrict marks) {
    for (size_t i = 0; i < constants->row_count; i++) {
        tr_bytes constant = tr_get_bytes(constants, i);
        for (size_t row = 0; row < column->row_count; row++)
            marks[row] |= tr_bytes_equal(tr_get_bytes(column, row), constant);
    }
}

static void apply_comparison(const tr_parquet_filter *filter, const tr_vector *column, uint8_t *restrict matches,
                             tr_arena *arena) {
    size_t row_count = column->row_count;
    tr_layout layout = tr_type_get_layout(column->type);
    bool is_negated = filter->kind == TR_PREDICATE_NOT_IN,
         is_integer = layout == TR_LAYOUT_I32 || layout == TR_LAYOUT_I64;
    bool is_equality = is_negated || filter->kind == TR_PREDICATE_IN;
    if (filter->constants.row_count > MAX_LINEAR_CONSTANTS ||
        !(is_integer || (is_equality && layout == TR_LAYOUT_BYTES))) {
        for (size_t row = 0; row < row_count; row++)
            matches[row] = matches[row] && may_match_range(filter, column, column, row);
        return;
    }
    uint8_t *marks = tr_arena_alloc_zeroed(arena, row_count);
    if (is_integer)
        mark_integers(filter, column, marks);
    else
        mark_equal_bytes(&filter->constants, column, marks);
    for (size_t row = 0; row < row_count; row++) matches[row] &= marks[row] ^ is_negated;
}

static void apply_to_values(const tr_parquet_filter *filter, const tr_vector *column, uint8_t *restrict matches,
                            tr_arena *arena) {
    if (filter->kind == TR_PREDICATE_IN_KEY_SET) {
        tr_key_set_test(filter->key_set, arena, column, matches);
        return;
    }
    const size_t row_count = column->row_count;
    const uint8_t *nulls = column->nulls;
    bool keeps_nulls = filter->kind == TR_PREDICATE_IS_NULL;
    if (!nulls && keeps_nulls) memset(matches, 0, row_count);
    for (size_t row = 0; nulls && row < row_count; row++) matches[row] &= nulls[row] == keeps_nulls;
    if (filter->kind >= TR_PREDICATE_IN) apply_comparison(filter, column, matches, arena);
}

static const uint8_t *match_dictionary(tr_parquet_filter *filter, tr_vector dictionary, tr_parquet_filter_input input) {
    const tr_arena_mark mark = tr_arena_save(input.scratch);
    uint8_t *matches = memset(tr_arena_alloc(input.filter_arena, dictionary.row_count), 1, dictionary.row_count);
    tr_vector_set_null(input.scratch, &dictionary, dictionary.row_count - 1);
    input.dictionary = &dictionary;
    input.row_count = dictionary.row_count;
    tr_parquet_filter_apply(filter, &input, matches);
    tr_arena_rewind(input.scratch, mark);
    return matches;
}

static void apply_to_codes(tr_parquet_filter *filter, const tr_vector *dictionary, const tr_parquet_filter_input *input,
                           uint8_t *restrict matches) {
    if (!filter->dictionary_matches) filter->dictionary_matches = match_dictionary(filter, *dictionary, *input);
    const uint8_t *dictionary_matches = filter->dictionary_matches;
    const uint32_t *codes = input->columns[filter->field].values;
    const size_t row_count = input->row_count;
    for (size_t row = 0; row < row_count; row++) matches[row] &= dictionary_matches[codes[row]];
}

static void apply_disjunction(tr_parquet_filter *filter, const tr_parquet_filter_input *input,
                              uint8_t *restrict matches) {
    const size_t row_count = input->row_count;
    uint8_t *candidates = tr_arena_copy(input->scratch, matches, row_count);
    uint8_t *operand = tr_arena_alloc(input->scratch, row_count);
    memset(matches, 0, row_count);
    for (int i = 0; i < filter->operands.count; i++) {
        memcpy(operand, candidates, row_count);
        tr_parquet_filter_apply(&filter->operands.items[i], input, operand);
        for (size_t row = 0; row < row_count; row++) matches[row] |= operand[row];
    }
}

void tr_parquet_filter_apply(tr_parquet_filter *filter, const tr_parquet_filter_input *input, uint8_t *matches) {
    const tr_parquet_column_reader *column =
        filter->field < 0 || input->dictionary ? nullptr : tr_parquet_get_flat_column(input->projection, filter->field);
    if (column && column->has_codes) {
        apply_to_codes(filter, &column->dictionary, input, matches);
    } else if (filter->kind == TR_PREDICATE_AND) {
        for (int i = 0; i < filter->operands.count; i++)
            tr_parquet_filter_apply(&filter->operands.items[i], input, matches);
    } else if (filter->kind == TR_PREDICATE_OR) {
        apply_disjunction(filter, input, matches);
    } else {
        apply_to_values(filter, input->dictionary ? input->dictionary : &input->columns[filter->field], matches,
                        input->scratch);
    }
}
