/* Functions that cut a string at separators. The parts point into the argument. */
#include "base/hash.h"
#include "column/builder.h"
#include "expr/text/regex.h"
#include "expr/text/text_call.h"

TR_INLINE bool find_nth_part(tr_bytes text, tr_bytes separator, int32_t index, tr_bytes *part) {
    tr_search search = tr_search_start(text, separator, 0);
    for (; index > 0; index--)
        if (tr_search_next(&search) == TR_NOT_FOUND) return false;
    size_t start = search.from, end = tr_search_next(&search);
    *part = tr_slice_bytes(text, start, TR_MIN(end, text.length));
    return true;
}

static bool find_nth_word(tr_bytes text, int32_t index, tr_bytes *word) {
    for (size_t start = 0, at = 0; at <= text.length; at++) {
        if (at < text.length && text.data[at] != ' ' && (text.data[at] < '\t' || text.data[at] > '\r')) continue;
        if (index-- == 0) {
            *word = tr_slice_bytes(text, start, at);
            return true;
        }
        start = at + 1;
    }
    return false;
}

/* The part usually ends within the bytes of one comparison. `index` is constant, so the loop over its bits is
 * predictable. */
TR_INLINE void split_at_constant_byte(tr_call *call, char separator, int32_t index) {
    const tr_bytes *texts = call->args[0].values;
    tr_bytes *out = call->result.values;
    TR_EACH_VALID_ROW(call, row) {
        const tr_bytes text = texts[row];
        uint64_t ends = text.length ? tr_lanes_match_byte(text, 0, separator) : 0, starts = 2 * ends + 1;
        for (int32_t i = 0; i < index; i++) {
            starts &= starts - 1;
            ends &= ends - 1;
        }
        if (TR_LIKELY(ends))
            out[row] = tr_slice_bytes(text, (size_t)__builtin_ctzll(starts), (size_t)__builtin_ctzll(ends));
        else if (!text.length || !find_nth_part(text, (tr_bytes){&separator, 1}, index, &out[row]))
            tr_call_set_null(call, row);
    }
}

TR_VECTORIZED static tr_status split_index(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    if (call->rows && tr_get_arg_constant(call->expr, 1) && tr_get_arg_constant(call->expr, 2) &&
        tr_get_text_arg(call, 1, 0).length == 1 && (uint32_t)tr_get_int_arg(call, 2, 0) < TR_MATCHED_BYTES) {
        split_at_constant_byte(call, tr_get_text_arg(call, 1, 0).data[0], tr_get_int_arg(call, 2, 0));
        return TR_OK;
    }
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row), separator = tr_get_text_arg(call, 1, row);
        int32_t index = tr_get_int_arg(call, 2, row);
        bool found;
        if (index < 0 || text.length == 0) found = false;
        /* With the length known, the search shrinks to a walk over the bits of one comparison. */
        else if (separator.length == 1)
            found = find_nth_part(text, (tr_bytes){separator.data, 1}, index, &out[row]);
        else if (separator.length > 1)
            found = find_nth_part(text, separator, index, &out[row]);
        else
            found = find_nth_word(text, index, &out[row]);
        if (!found) tr_call_set_null(call, row);
    }
    return TR_OK;
}

/* Stops one part past the limit. */
static void add_parts(tr_builder *parts, tr_bytes text, tr_bytes separator) {
    size_t last = parts->row_count + TR_MAX_TEXT_PARTS;
    if (text.length == 0 || separator.length == 0) {
        for (size_t at = 0; at < text.length && parts->row_count <= last; at = tr_utf8_advance(text, at, 1))
            TR_BUILD(parts, tr_bytes, tr_utf8_get_character(text, at));
        return;
    }
    tr_search search = tr_search_start(text, separator, 0);
    for (size_t end = 0; end != TR_NOT_FOUND && parts->row_count <= last;) {
        size_t start = search.from;
        end = tr_search_next(&search);
        TR_BUILD(parts, tr_bytes, tr_slice_bytes(text, start, TR_MIN(end, text.length)));
    }
}

static tr_status split(tr_call *call, tr_error *err) {
    tr_builder lists = tr_builder_make(call->scratch, call->expr->type, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        if (tr_any_arg_is_null(call, row)) {
            tr_builder_add_null(&lists);
            continue;
        }
        size_t before = lists.children->row_count;
        add_parts(lists.children, tr_get_text_arg(call, 0, row), tr_get_text_arg(call, 1, row));
        TR_TRY(tr_check_part_count(call, lists.children->row_count - before, err));
        tr_builder_end_list(&lists);
    }
    call->result = tr_builder_finish(&lists);
    return TR_OK;
}

typedef struct {
    tr_bytes key, value;
    bool has_value, is_duplicate;
} map_entry;
typedef TR_LIST(map_entry) map_entries;

/* As in Java's String.split, an empty match at the very start cuts nothing off. */
static tr_status find_next_separator(tr_regex *separator, tr_regex_scan *scan, tr_error *err) {
    TR_TRY(tr_regex_next(separator, scan, err));
    return scan->found && scan->end == 0 ? tr_regex_next(separator, scan, err) : TR_OK;
}

static tr_status read_entries(tr_arena *arena, tr_bytes text, tr_regex *between, tr_regex *within, map_entries *entries,
                              tr_error *err) {
    tr_regex_scan pairs = {text};
    int before_empty_tail = 0;
    do {
        size_t start = pairs.end;
        TR_TRY(find_next_separator(between, &pairs, err));
        tr_regex_scan pair = {tr_slice_bytes(text, start, pairs.found ? pairs.start : text.length)};
        TR_TRY(find_next_separator(within, &pair, err));
        TR_PUSH(arena, *entries,
                (map_entry){pair.found ? tr_slice_bytes(pair.text, 0, pair.start) : pair.text,
                            tr_slice_bytes(pair.text, pair.end, pair.text.length), pair.found});
        if (pair.text.length > 0) before_empty_tail = entries->count;
    } while (pairs.found && entries->count <= TR_MAX_TEXT_PARTS);
    if (!pairs.found) entries->count = before_empty_tail;
    return TR_OK;
}

/* A duplicate key keeps its first position and its last value. */
static void merge_duplicate_keys(tr_arena *arena, map_entries entries) {
    tr_arena_mark mark = tr_arena_save(arena);
    size_t size = (size_t)entries.count * 2;
    map_entry **seen = TR_NEW_ARRAY(arena, map_entry *, size);
    for (int i = 0; i < entries.count; i++) {
        map_entry *entry = &entries.items[i];
        size_t slot = tr_hash(entry->key) % size;
        while (seen[slot] && !tr_bytes_equal(seen[slot]->key, entry->key)) slot = (slot + 1) % size;
        if (!seen[slot])
            seen[slot] = entry;
        else
            *seen[slot] = *entry;
        entry->is_duplicate = seen[slot] != entry;
    }
    tr_arena_rewind(arena, mark);
}

static void add_map(tr_builder *maps, map_entries entries) {
    for (int i = 0; i < entries.count; i++) {
        if (entries.items[i].is_duplicate) continue;
        TR_BUILD(&maps->children[0], tr_bytes, entries.items[i].key);
        if (entries.items[i].has_value)
            TR_BUILD(&maps->children[1], tr_bytes, entries.items[i].value);
        else
            tr_builder_add_null(&maps->children[1]);
    }
    tr_builder_end_list(maps);
}

static tr_status compile_separator(tr_call *call, int arg, size_t row, const char *default_value, tr_regex **regex,
                                   tr_error *err) {
    TR_TRY(tr_compile_arg_or(call, arg, row, default_value, &tr_regex_compiler, regex, err));
    if (!tr_regex_get_error(*regex)) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA,
                                "the separator '%.*s' of STR_TO_MAP is a malformed regular expression: %s",
                                TR_BYTES_ARGS(tr_get_text_arg(call, arg, row)), tr_regex_get_error(*regex)),
                        "put a backslash before each special character");
}

static tr_status str_to_map(tr_call *call, tr_error *err) {
    tr_builder maps = tr_builder_make(call->scratch, call->expr->type, call->rows);
    tr_regex *between = nullptr, *within = nullptr;
    map_entries entries = {0};
    for (size_t row = 0; row < call->rows; row++) {
        if (tr_any_arg_is_null(call, row)) {
            tr_builder_add_null(&maps);
            continue;
        }
        TR_TRY(compile_separator(call, 1, row, ",", &between, err));
        TR_TRY(compile_separator(call, 2, row, "=", &within, err));
        entries.count = 0;
        TR_TRY(read_entries(call->scratch, tr_get_text_arg(call, 0, row), between, within, &entries, err));
        TR_TRY(tr_check_part_count(call, (size_t)entries.count, err));
        merge_duplicate_keys(call->scratch, entries);
        add_map(&maps, entries);
    }
    call->result = tr_builder_finish(&maps);
    return TR_OK;
}

static tr_status infer_string_map_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_rule_set_type(arena, call,
                     tr_type_make_map(arena, tr_type_from_kind(TR_VARCHAR), tr_type_from_kind(TR_VARCHAR)));
    return TR_OK;
}

static tr_status rewrite_separator_code(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_expr **separator = &call->args.items[1], *with_text;
    TR_TRY(tr_expr_make_call(arena, "CHR", (tr_exprs){separator, 1}, call->pos, &with_text, err));
    *separator = with_text;
    TR_TRY(tr_expr_make_call(arena, "SPLIT_INDEX", call->args, call->pos, &with_text, err));
    *call = *with_text;
    return TR_OK;
}

const tr_function tr_split_functions[] = {
    {"SPLIT_INDEX", "(STRING, STRING, INT) -> STRING", split_index,
     "Splits at a separator and returns the part with that index, counted from 0; or NULL.", TR_MAY_RETURN_NULL},
    {"SPLIT_INDEX", "(STRING, INT, INT) -> STRING", nullptr, "Likewise, with the code of the separator.",
     TR_MAY_RETURN_NULL, rewrite_separator_code},
    {"SPLIT", "(STRING, STRING) -> ARRAY", split,
     "The parts between separators; the characters, for an empty separator.", 0, tr_rule_return_string_array},
    {"STR_TO_MAP", "(STRING) -> MAP", str_to_map, "Reads 'a=1,b=2' as a map.", 0, infer_string_map_type},
    {"STR_TO_MAP", "(STRING, STRING, STRING) -> MAP", str_to_map,
     "Likewise, with regular expressions for what stands between entries and between a key and its value.", TR_MAY_FAIL,
     infer_string_map_type},
    {0},
};
