/* Every table of scalar functions, by topic, in the order of docs/functions.md. */
#include "expr/function.h"

extern const tr_function tr_comparison_functions[], tr_membership_functions[], tr_logic_functions[];
extern const tr_function tr_conditional_functions[], tr_cast_functions[];
extern const tr_function tr_arithmetic_functions[], tr_rounding_functions[], tr_math_functions[], tr_random_functions[];
extern const tr_function tr_string_functions[], tr_string_edit_functions[], tr_letter_case_functions[],
    tr_split_functions[];
extern const tr_function tr_like_functions[], tr_regex_functions[];
extern const tr_function tr_encoding_functions[], tr_charset_functions[], tr_url_functions[], tr_digest_functions[],
    tr_hash_code_functions[];
extern const tr_function tr_clock_functions[], tr_time_functions[], tr_time_arithmetic_functions[],
    tr_time_format_functions[], tr_epoch_functions[];
extern const tr_function tr_collection_functions[], tr_array_edit_functions[], tr_array_set_functions[],
    tr_map_functions[];
extern const tr_function tr_json_functions[], tr_json_query_functions[], tr_json_build_functions[];
extern const tr_function tr_uuid_functions[], tr_structured_functions[], tr_variant_functions[], tr_bitmap_functions[];
extern const tr_function tr_sketch_reading_functions[];

const tr_function *const tr_function_families[] = {
    tr_comparison_functions,     tr_membership_functions,
    tr_logic_functions,          tr_conditional_functions,
    tr_cast_functions,           tr_arithmetic_functions,
    tr_rounding_functions,       tr_math_functions,
    tr_random_functions,         tr_string_functions,
    tr_string_edit_functions,    tr_letter_case_functions,
    tr_split_functions,          tr_like_functions,
    tr_regex_functions,          tr_encoding_functions,
    tr_charset_functions,        tr_url_functions,
    tr_digest_functions,         tr_hash_code_functions,
    tr_uuid_functions,           tr_clock_functions,
    tr_time_functions,           tr_time_arithmetic_functions,
    tr_time_format_functions,    tr_epoch_functions,
    tr_collection_functions,     tr_array_edit_functions,
    tr_array_set_functions,      tr_map_functions,
    tr_structured_functions,     tr_json_functions,
    tr_json_query_functions,     tr_json_build_functions,
    tr_variant_functions,        tr_bitmap_functions,
    tr_sketch_reading_functions, nullptr,
};
