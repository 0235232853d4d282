/* The REGEXP functions. A malformed pattern yields NULL, or FALSE for REGEXP itself. */
#include "expr/text/regex.h"

#include "column/builder.h"
#include "expr/text/text_call.h"

static constexpr size_t PREFETCH_ROWS = 4;

/* A match takes too long for the processor to reach the next rows' text by itself. */
TR_INLINE void prefetch_text(tr_bytes text) {
    __builtin_prefetch(text.data);
    __builtin_prefetch((const void *)((uintptr_t)text.data + text.length));
}

/* Computes the result of one row from its first match. */
typedef tr_status match_handler(tr_call *call, size_t row, tr_regex *regex, tr_regex_scan *scan, tr_error *err);

TR_INLINE tr_status for_each_first_match(tr_call *call, match_handler *step, tr_error *err) {
    tr_regex *regex = nullptr;
    tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(tr_compile_arg(call, 1, row, &tr_regex_compiler, &regex, err));
        prefetch_text(tr_get_text_arg(call, 0, TR_MIN(row + PREFETCH_ROWS, call->rows - 1)));
        tr_regex_scan scan = {tr_get_text_arg(call, 0, row)};
        TR_TRY(tr_regex_next(regex, &scan, err));
        if (!scan.found && call->expr->type->kind != TR_BOOLEAN && tr_regex_get_error(regex))
            tr_call_set_null(call, row);
        else
            TR_TRY(step(call, row, regex, &scan, err));
    }
    return TR_OK;
}

static tr_status store_match_flag(tr_call *call, size_t row, tr_regex *regex, tr_regex_scan *scan, tr_error *err) {
    TR_VALUES(&call->result, uint8_t)[row] = scan->found && tr_get_text_arg(call, 1, row).length > 0;
    return TR_OK;
}

static tr_status extract_group(tr_call *call, size_t row, tr_regex *regex, tr_regex_scan *scan, tr_error *err) {
    tr_bytes *out = &TR_VALUES(&call->result, tr_bytes)[row];
    if (!scan->found || !tr_regex_get_group(regex, scan->text, tr_get_int_arg_or(call, 2, row, 0), out))
        tr_call_set_null(call, row);
    return TR_OK;
}

static tr_status store_position(tr_call *call, size_t row, tr_regex *regex, tr_regex_scan *scan, tr_error *err) {
    if (scan->found) TR_VALUES(&call->result, int32_t)
    [row] = (int32_t)tr_utf8_count_characters(tr_slice_bytes(scan->text, 0, scan->start)) + 1;
    return TR_OK;
}

static tr_status count_matches(tr_call *call, size_t row, tr_regex *regex, tr_regex_scan *scan, tr_error *err) {
    for (; scan->found; TR_VALUES(&call->result, int32_t)[row]++) TR_TRY(tr_regex_next(regex, scan, err));
    return TR_OK;
}

static tr_status replace_matches(tr_call *call, size_t row, tr_regex *regex, tr_regex_scan *scan, tr_error *err) {
    tr_bytes *out = &TR_VALUES(&call->result, tr_bytes)[row], text = *out = scan->text;
    if (!scan->found) return TR_OK;
    size_t copied = 0;
    while (scan->found) {
        tr_buffer_add(call->buffer, tr_slice_bytes(text, copied, scan->start));
        tr_buffer_add(call->buffer, tr_get_text_arg(call, 2, row));
        TR_TRY(tr_check_text_size(call, call->buffer->length, err));
        copied = scan->end;
        TR_TRY(tr_regex_next(regex, scan, err));
    }
    tr_buffer_add(call->buffer, tr_slice_bytes(text, copied, text.length));
    *out = tr_take_buffer(call);
    return TR_OK;
}

static tr_status regexp(tr_call *call, tr_error *err) { return for_each_first_match(call, store_match_flag, err); }
static tr_status regexp_extract(tr_call *call, tr_error *err) { return for_each_first_match(call, extract_group, err); }
static tr_status regexp_instr(tr_call *call, tr_error *err) { return for_each_first_match(call, store_position, err); }
static tr_status regexp_count(tr_call *call, tr_error *err) { return for_each_first_match(call, count_matches, err); }
static tr_status regexp_replace(tr_call *call, tr_error *err) {
    return for_each_first_match(call, replace_matches, err);
}

static tr_status add_every_match(const tr_call *call, tr_builder *lists, tr_regex *regex, tr_bytes text, int group,
                                 tr_error *err) {
    tr_regex_scan scan = {text};
    TR_TRY(tr_regex_next(regex, &scan, err));
    for (size_t matches = 1; scan.found; matches++) {
        TR_TRY(tr_check_part_count(call, matches, err));
        tr_bytes matched;
        if (tr_regex_get_group(regex, text, group, &matched))
            TR_BUILD(&lists->children[0], tr_bytes, matched);
        else
            tr_builder_add_null(&lists->children[0]);
        TR_TRY(tr_regex_next(regex, &scan, err));
    }
    tr_builder_end_list(lists);
    return TR_OK;
}

static tr_status regexp_extract_all(tr_call *call, tr_error *err) {
    tr_builder lists = tr_builder_make(call->scratch, call->expr->type, call->rows);
    tr_regex *regex = nullptr;
    for (size_t row = 0; row < call->rows; row++) {
        bool has_args = !tr_any_arg_is_null(call, row);
        if (has_args) TR_TRY(tr_compile_arg(call, 1, row, &tr_regex_compiler, &regex, err));
        int group = tr_get_int_arg_or(call, 2, row, 1);
        if (!has_args || tr_regex_get_error(regex) || group < 0 || group > tr_regex_get_group_count(regex))
            tr_builder_add_null(&lists);
        else
            TR_TRY(add_every_match(call, &lists, regex, tr_get_text_arg(call, 0, row), group, err));
    }
    call->result = tr_builder_finish(&lists);
    return TR_OK;
}

static tr_status check_pattern(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_check_constant_arg(arena, call, 1, &tr_regex_compiler, err);
}

static tr_status infer_extract_all_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(check_pattern(arena, call, err));
    return tr_rule_return_string_array(arena, call, err);
}

static constexpr unsigned NULL_OR_FAILURE = TR_MAY_RETURN_NULL | TR_MAY_FAIL;

const tr_function tr_regex_functions[] = {
    {"REGEXP", "(STRING, STRING) -> BOOLEAN", regexp,
     "Whether a regular expression, in Java's syntax, matches anywhere in the text. As in Flink, an empty one does "
     "not.",
     TR_MAY_FAIL, check_pattern, tr_second_arg_varies},
    {"REGEXP_EXTRACT", "(STRING, STRING [, INT]) -> STRING", regexp_extract,
     "A group of the first match, by default all of it; or NULL.", NULL_OR_FAILURE, check_pattern,
     tr_second_arg_varies},
    {"REGEXP_SUBSTR", "(STRING, STRING) -> STRING", regexp_extract, "The first match, or NULL.", NULL_OR_FAILURE,
     check_pattern, tr_second_arg_varies},
    {"REGEXP_EXTRACT_ALL", "(STRING, STRING [, INT]) -> ARRAY", regexp_extract_all,
     "A group of every match, by default the first.", NULL_OR_FAILURE, infer_extract_all_type, tr_second_arg_varies},
    {"REGEXP_INSTR", "(STRING, STRING) -> INT", regexp_instr, "Where the first match starts, counted from 1; or 0.",
     NULL_OR_FAILURE, check_pattern, tr_second_arg_varies},
    {"REGEXP_COUNT", "(STRING, STRING) -> INT", regexp_count, "The number of matches.", NULL_OR_FAILURE, check_pattern,
     tr_second_arg_varies},
    {"REGEXP_REPLACE", "(STRING, STRING, STRING) -> STRING", regexp_replace,
     "With the third string, taken literally, in place of every match.", NULL_OR_FAILURE, check_pattern,
     tr_second_arg_varies},
    {0},
};
