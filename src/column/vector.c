#include "column/vector.h"

#include <math.h>

#include "base/lanes.h"

static tr_vector *make_children(tr_arena *arena, const tr_type *type) {
    return type->fields.count ? TR_RAW_ARRAY(arena, tr_vector, type->fields.count) : nullptr;
}

static bool is_row(const tr_vector *vector) { return vector->type->kind == TR_ROW; }

tr_vector tr_vector_make(tr_arena *arena, const tr_type *type, size_t rows) {
    tr_vector result = {.type = type, .row_count = rows, .children = make_children(arena, type)};
    result.values = tr_arena_alloc_zeroed(arena, rows * tr_type_get_width(type));
    for (int i = 0; i < type->fields.count; i++)
        result.children[i] = tr_vector_make(arena, tr_type_get_child(type, i), is_row(&result) ? rows : 0);
    return result;
}

tr_vector tr_vector_make_all_null(tr_arena *arena, const tr_type *type, size_t rows) {
    tr_vector result = tr_vector_make(arena, type, rows);
    result.nulls = memset(tr_arena_alloc(arena, rows), 1, rows);
    result.is_constant = true;
    return result;
}

void tr_vector_set_null(tr_arena *arena, tr_vector *vector, size_t row) {
    if (!vector->nulls) vector->nulls = tr_arena_alloc_zeroed(arena, vector->row_count);
    vector->nulls[row] = 1;
}

tr_vector tr_vector_slice(tr_arena *arena, const tr_vector *from, size_t first, size_t rows) {
    tr_vector slice = *from;
    slice.row_count = rows;
    if (slice.nulls) slice.nulls += first;
    if (!is_row(from)) {
        if (first) slice.values = tr_vector_get_slot(from, first);
        return slice;
    }
    slice.children = make_children(arena, from->type);
    for (int i = 0; i < from->type->fields.count; i++)
        slice.children[i] = tr_vector_slice(arena, &from->children[i], first, rows);
    return slice;
}

TR_INLINE void gather_width(char *restrict to, const char *restrict from, tr_selection selection, size_t width,
                            bool padded) {
#pragma GCC unroll 4
    for (size_t i = 0; i < selection.count; i++) {
        if (padded && selection.rows[i] == TR_NO_ROW) {
            memset(to + i * width, 0, width);
        } else {
            memcpy(to + i * width, from + selection.rows[i] * width, width);
        }
    }
}

TR_INLINE void *gather_values(tr_arena *arena, const void *from, tr_selection selection, size_t width, bool padded) {
    char *to = tr_arena_alloc(arena, selection.count * width);
    switch (width) {
    case 1: gather_width(to, from, selection, 1, padded); break;
    case 2: gather_width(to, from, selection, 2, padded); break;
    case 4: gather_width(to, from, selection, 4, padded); break;
    case 8: gather_width(to, from, selection, 8, padded); break;
    case 16: gather_width(to, from, selection, 16, padded); break;
    default: break;
    }
    return to;
}

typedef tr_vector gather_function(tr_arena *arena, const tr_vector *from, tr_selection selection);

static void gather_fields(tr_arena *arena, tr_vector *to, const tr_vector *from, tr_selection selection,
                          gather_function *gather) {
    to->children = make_children(arena, from->type);
    for (int i = 0; i < from->type->fields.count; i++) to->children[i] = gather(arena, &from->children[i], selection);
}

/* Gathers the slots and the NULL flags. A grouping set or an outer join leaves columns that are all NULL. */
static tr_vector gather_slots(tr_arena *arena, const tr_vector *from, tr_selection selection) {
    const size_t width = tr_type_get_width(from->type);
    tr_vector to = *from;
    to.row_count = selection.count;
    if (from->nulls) to.nulls = gather_values(arena, from->nulls, selection, 1, false);
    const bool is_all_null = to.nulls && !memchr(to.nulls, 0, selection.count);
    to.values = is_all_null ? tr_arena_alloc_zeroed(arena, selection.count * width)
                            : gather_values(arena, from->values, selection, width, false);
    return to;
}

tr_vector tr_vector_gather(tr_arena *arena, const tr_vector *from, tr_selection selection) {
    tr_vector to = gather_slots(arena, from, selection);
    if (is_row(from)) gather_fields(arena, &to, from, selection, tr_vector_gather);
    return to;
}

tr_vector tr_vector_gather_padded(tr_arena *arena, const tr_vector *from, tr_selection selection) {
    tr_vector to = {.type = from->type, .row_count = selection.count, .children = from->children};
    to.values = gather_values(arena, from->values, selection, tr_type_get_width(from->type), true);
    for (size_t i = 0; i < selection.count; i++)
        if (selection.rows[i] == TR_NO_ROW || tr_is_null(from, selection.rows[i])) tr_vector_set_null(arena, &to, i);
    if (is_row(from)) gather_fields(arena, &to, from, selection, tr_vector_gather_padded);
    return to;
}

tr_vector tr_vector_repeat(tr_arena *arena, const tr_vector *from, size_t row, size_t rows) {
    tr_selection same = {TR_RAW_ARRAY(arena, uint32_t, rows), rows};
    for (size_t i = 0; i < rows; i++) same.rows[i] = (uint32_t)row;
    tr_vector repeated = tr_vector_gather(arena, from, same);
    if (!tr_is_null(from, row)) repeated.nulls = nullptr;
    repeated.is_constant = true;
    return repeated;
}

static void copy_text(tr_arena *arena, tr_vector *vector) {
    tr_bytes *values = vector->values;
    size_t total = 0;
    for (size_t row = 0; row < vector->row_count; row++) total += values[row].length;
    char *text = tr_arena_alloc(arena, total);
    for (size_t row = 0; row < vector->row_count; row++) {
        char *end = tr_put_text(text, values[row]);
        values[row].data = text;
        text = end;
    }
}

static void copy_elements(tr_arena *arena, tr_vector *vector) {
    tr_span *spans = vector->values;
    size_t total = 0;
    for (size_t row = 0; row < vector->row_count; row++) total += spans[row].length;
    tr_selection elements = {TR_RAW_ARRAY(arena, uint32_t, total), 0};
    for (size_t row = 0; row < vector->row_count; row++) {
        tr_span old = spans[row];
        spans[row].offset = (uint32_t)elements.count;
        for (uint32_t i = 0; i < old.length; i++) elements.rows[elements.count++] = old.offset + i;
    }
    const tr_vector *shared = vector->children;
    vector->children = make_children(arena, vector->type);
    for (int i = 0; i < vector->type->fields.count; i++)
        vector->children[i] = tr_vector_copy(arena, &shared[i], &elements);
}

tr_vector tr_vector_copy(tr_arena *arena, const tr_vector *from, const tr_selection *selection) {
    tr_vector to = *from;
    if (selection) {
        to = gather_slots(arena, from, *selection);
    } else {
        to.values = tr_arena_copy(arena, from->values, from->row_count * tr_type_get_width(from->type));
        if (from->nulls) to.nulls = tr_arena_copy(arena, from->nulls, from->row_count);
    }
    switch (tr_type_get_layout(from->type)) {
    case TR_LAYOUT_BYTES: copy_text(arena, &to); break;
    case TR_LAYOUT_LIST: copy_elements(arena, &to); break;
    case TR_LAYOUT_ROW:
        to.children = make_children(arena, from->type);
        for (int i = 0; i < from->type->fields.count; i++)
            to.children[i] = tr_vector_copy(arena, &from->children[i], selection);
        break;
    default: break;
    }
    return to;
}

const int64_t *tr_vector_widen_integers(tr_arena *arena, const tr_vector *from) {
    const tr_layout layout = tr_type_get_layout(from->type);
    if (layout == TR_LAYOUT_I64) return from->values;
    const size_t count = from->row_count;
    int64_t *values = TR_RAW_ARRAY(arena, int64_t, count);
    if (layout == TR_LAYOUT_I32)
        for (size_t row = 0; row < count; row++) values[row] = TR_VALUES(from, int32_t)[row];
    else
        for (size_t row = 0; row < count; row++) values[row] = (int64_t)tr_get_integer(from, row);
    return values;
}

static int compare_doubles(double a, double b) {
    if (isnan(a) || isnan(b)) return (isnan(a) != 0) - (isnan(b) != 0);
    return a == b ? (signbit(b) != 0) - (signbit(a) != 0) : TR_COMPARE(a, b);
}

static int compare_children(const tr_vector *a, size_t a_row, const tr_vector *b, size_t b_row) {
    int order = 0;
    for (int i = 0; i < a->type->fields.count && !order; i++)
        order = tr_vector_compare(&a->children[i], a_row, &b->children[i], b_row);
    return order;
}

int tr_vector_compare(const tr_vector *a, size_t a_row, const tr_vector *b, size_t b_row) {
    bool a_null = tr_is_null(a, a_row), b_null = tr_is_null(b, b_row);
    if (a_null || b_null) return b_null - a_null;
    switch (tr_type_get_layout(a->type)) {
    case TR_LAYOUT_F32: return compare_doubles(TR_VALUES(a, float)[a_row], TR_VALUES(b, float)[b_row]);
    case TR_LAYOUT_F64: return compare_doubles(TR_VALUES(a, double)[a_row], TR_VALUES(b, double)[b_row]);
    case TR_LAYOUT_BYTES: return tr_bytes_compare(tr_get_bytes(a, a_row), tr_get_bytes(b, b_row));
    case TR_LAYOUT_ROW: return compare_children(a, a_row, b, b_row);
    case TR_LAYOUT_LIST: {
        tr_span x = tr_get_span(a, a_row), y = tr_get_span(b, b_row);
        int order = 0;
        for (uint32_t i = 0; i < TR_MIN(x.length, y.length) && !order; i++)
            order = compare_children(a, x.offset + i, b, y.offset + i);
        return order ? order : TR_COMPARE(x.length, y.length);
    }
    default: {
        tr_int128 x = tr_get_integer(a, a_row), y = tr_get_integer(b, b_row);
        return TR_COMPARE(x, y);
    }
    }
}
