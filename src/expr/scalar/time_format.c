/* Dates and times to and from text. */
#include "expr/text/compiled.h"
#include "expr/text/date_pattern.h"

static const char standard_pattern[] = "yyyy-MM-dd HH:mm:ss";

static tr_status compile_pattern(tr_arena *arena, tr_bytes source, tr_date_dialect dialect, void **compiled,
                                 tr_error *err) {
    *compiled = TR_NEW(arena, tr_date_pattern);
    return tr_date_pattern_compile(arena, source, dialect, *compiled, err);
}

static tr_status compile_lenient(const tr_call *call, tr_arena *arena, tr_bytes source, void **compiled,
                                 tr_error *err) {
    return compile_pattern(arena, source, TR_DATES_LENIENT, compiled, err);
}

static tr_status compile_strict(const tr_call *call, tr_arena *arena, tr_bytes source, void **compiled, tr_error *err) {
    TR_TRY(compile_pattern(arena, source, TR_DATES_STRICT, compiled, err));
    const tr_date_pattern *pattern = *compiled;
    if (pattern->has_zone && tr_get_arg_type(call->expr, 0)->kind == TR_TIMESTAMP)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL,
                                    "the date pattern '%.*s' has a time zone field, but a TIMESTAMP has no time zone",
                                    TR_BYTES_ARGS(source)),
                            "CAST it to TIMESTAMP_LTZ, or quote the letter: ''Z''");
    for (int i = 0; i < pattern->items.count && tr_is_string(tr_get_arg_type(call->expr, 0)); i++)
        if (pattern->items.items[i].field == TR_DATE_ZONE_ID)
            return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "parsing a time zone ID with VV is not supported"),
                                "split the ID off, and pass it to TO_TIMESTAMP_LTZ as the third argument");
    return TR_OK;
}

static const tr_compiler lenient_patterns = {compile_lenient}, strict_patterns = {compile_strict};

/* Java's three-letter names that the zone files lack. */
static const char *get_zone_file_name(const char *name) {
    static const char *const aliases[][2] = {
        {"PST", "America/Los_Angeles"}, {"CST", "America/Chicago"}, {"AST", "America/Anchorage"},
        {"BET", "America/Sao_Paulo"},   {"ECT", "Europe/Paris"},    {"IST", "Asia/Kolkata"},
        {"CTT", "Asia/Shanghai"},       {"JST", "Asia/Tokyo"},      {"AET", "Australia/Sydney"},
        {"NST", "Pacific/Auckland"},
    };
    for (size_t i = 0; i < TR_COUNT(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0) return aliases[i][1];
    return name;
}

typedef struct {
    const tr_zone *zone; /* NULL for an unknown name. */
} named_zone;

static tr_status load_zone(const tr_call *call, tr_arena *arena, tr_bytes name, void **compiled, tr_error *err) {
    named_zone *loaded = *compiled = TR_NEW(arena, named_zone);
    return tr_zone_load(arena, get_zone_file_name(tr_arena_copy_string(arena, name)), &loaded->zone, err);
}

/* A wrong name in the query is an error. One in the data should not stop the job. */
static tr_status try_zone(const tr_call *call, tr_arena *arena, tr_bytes name, void **compiled, tr_error *err) {
    tr_status status = load_zone(call, arena, name, compiled, err);
    if (status != TR_BAD_SQL) return status;
    tr_notice(call->context->notices, "%s returns NULL for rows with an unknown time zone", call->expr->function->name);
    return TR_OK;
}

static const tr_compiler constant_zones = {load_zone}, zones = {try_zone};

/* The previous row's text, and the range of local time for which it is valid. */
typedef struct {
    uint64_t from_ms, length_ms;
    tr_bytes text;
} cached_text;

static void format_and_cache(tr_call *call, const tr_date_pattern *pattern, const tr_zoned_time *time,
                             cached_text *recent) {
    tr_date_pattern_write(call->buffer, pattern, time);
    *recent = (cached_text){.text = tr_take_buffer(call)};
    if (pattern->has_zone || pattern->resolution_ms == 0 || (call->arg_count > 1 && !call->args[1].is_constant)) return;
    recent->from_ms = (uint64_t)time->local.ms - (uint64_t)tr_floor_mod(time->local.ms, pattern->resolution_ms);
    recent->length_ms = (uint64_t)pattern->resolution_ms;
}

static tr_status format_times(tr_call *call, const tr_vector *times, const tr_compiler *compiler, tr_error *err) {
    const int64_t *input_ms = tr_get_times_ms(call->scratch, times), *local_ms = tr_get_local_times_ms(call, times);
    tr_bytes *out = tr_call_allocate_result(call);
    const tr_date_pattern *pattern = nullptr;
    cached_text recent = {0};
    tr_call_add_nulls(call, times);
    TR_EACH_VALID_ROW(call, row) {
        if (TR_UNLIKELY((uint64_t)local_ms[row] - recent.from_ms >= recent.length_ms)) {
            TR_TRY(tr_compile_arg_or(call, 1, row, standard_pattern, compiler, &pattern, err));
            tr_zoned_time time = {{local_ms[row], tr_get_sub_ms_nanos(times, row)}, call->context->zone, input_ms[row]};
            format_and_cache(call, pattern, &time, &recent);
        }
        out[row] = recent.text;
    }
    return TR_OK;
}

static tr_status format_timestamp(tr_call *call, tr_error *err) {
    return format_times(call, &call->args[0], &strict_patterns, err);
}

static tr_status from_unixtime(tr_call *call, tr_error *err) {
    tr_vector times = tr_vector_make(call->scratch, tr_type_from_kind(TR_TIMESTAMP_LTZ), call->rows);
    for (size_t row = 0; row < call->rows; row++)
        TR_VALUES(&times, int64_t)[row] = (int64_t)(TR_ARG(call, 0, uint64_t)[row] * TR_MS_PER_SECOND);
    return format_times(call, &times, &lenient_patterns, err);
}

/* An offset in the text wins over `zone`. */
static int64_t get_instant_ms(const tr_parsed_timestamp *parsed, const tr_zone *zone, bool later) {
    if (parsed->has_offset) return parsed->local.ms - (int64_t)parsed->offset_s * TR_MS_PER_SECOND;
    return tr_zone_to_utc_ms(zone, parsed->local.ms, later);
}

/* The default pattern is cached under the index of the text argument, which is itself never compiled. */
static tr_status compile_standard_pattern(tr_call *call, const tr_date_pattern **pattern, tr_error *err) {
    return tr_find_or_compile(call, 0, &lenient_patterns, tr_bytes_from_string(standard_pattern), (void **)pattern,
                              err);
}

static tr_status format_text(tr_call *call, tr_error *err) {
    const tr_date_pattern *standard;
    TR_TRY(compile_standard_pattern(call, &standard, err));
    tr_vector times = tr_vector_make(call->scratch, tr_type_from_kind(TR_TIMESTAMP_LTZ), call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        tr_parsed_timestamp parsed;
        if (!tr_date_pattern_parse(standard, tr_get_text_arg(call, 0, row), &parsed))
            tr_vector_set_null(call->scratch, &times, row);
        else
            TR_VALUES(&times, int64_t)[row] = get_instant_ms(&parsed, call->context->zone, true);
    }
    return format_times(call, &times, &lenient_patterns, err);
}

static tr_status convert_tz(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    const tr_date_pattern *standard;
    const named_zone *from = nullptr, *to = nullptr;
    TR_TRY(compile_standard_pattern(call, &standard, err));
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(tr_compile_arg(call, 1, row, &zones, &from, err));
        TR_TRY(tr_compile_arg(call, 2, row, &zones, &to, err));
        tr_parsed_timestamp parsed;
        if (!from->zone || !to->zone || !tr_date_pattern_parse(standard, tr_get_text_arg(call, 0, row), &parsed)) {
            tr_call_set_null(call, row);
            continue;
        }
        tr_zoned_time time = {{tr_zone_to_local_ms(to->zone, get_instant_ms(&parsed, from->zone, true)), 0}};
        tr_date_pattern_write(call->buffer, standard, &time);
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

static tr_status unix_timestamp(tr_call *call, tr_error *err) {
    int64_t *out = tr_call_allocate_result(call);
    const tr_date_pattern *pattern = nullptr;
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(tr_compile_arg_or(call, 1, row, standard_pattern, &lenient_patterns, &pattern, err));
        tr_parsed_timestamp parsed;
        bool readable = tr_date_pattern_parse(pattern, tr_get_text_arg(call, 0, row), &parsed);
        out[row] = readable ? get_instant_ms(&parsed, call->context->zone, true) / TR_MS_PER_SECOND : INT64_MIN;
    }
    return TR_OK;
}

/* A date of which the day, or the month too, may be missing; whatever follows a space is ignored. */
static bool parse_date_start(tr_bytes text, int32_t *days) {
    text = tr_bytes_trim(text);
    size_t space = tr_find_substring(text, TR_BYTES(" "), 0);
    if (space != TR_NOT_FOUND) text = tr_slice_bytes(text, 0, space);
    char completed[TR_TIME_TEXT_MAX];
    if (text.length + sizeof "-1-1" > sizeof completed) return false;
    tr_bytes_put(tr_bytes_put(completed, text), TR_BYTES("-1-1"));
    for (size_t added = 0; added <= 4; added += 2)
        if (tr_parse_date((tr_bytes){completed, text.length + added}, days)) return true;
    return false;
}

static tr_status to_date(tr_call *call, tr_error *err) {
    int32_t *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row)
    if (!parse_date_start(tr_get_text_arg(call, 0, row), &out[row])) tr_call_set_null(call, row);
    return TR_OK;
}

static tr_status to_date_by_pattern(tr_call *call, tr_error *err) {
    int32_t *out = tr_call_allocate_result(call);
    const tr_date_pattern *pattern = nullptr;
    TR_EACH_VALID_ROW(call, row) {
        TR_TRY(tr_compile_arg(call, 1, row, &lenient_patterns, &pattern, err));
        tr_parsed_timestamp parsed;
        if (!tr_date_pattern_parse(pattern, tr_get_text_arg(call, 0, row), &parsed))
            tr_call_set_null(call, row);
        else
            out[row] = tr_ms_to_days(get_instant_ms(&parsed, tr_zone_get_utc(), false));
    }
    return TR_OK;
}

#define LITERAL(character) {TR_DATE_LITERAL, .text = {character, 1}}

/* The SQL form: a date, and maybe a space and a time with seconds. */
static bool parse_sql_timestamp(tr_bytes text, tr_parsed_timestamp *parsed) {
    static const tr_date_item items[] = {
        {TR_DATE_YEAR, 4},
        LITERAL("-"),
        {TR_DATE_MONTH, 1},
        LITERAL("-"),
        {TR_DATE_DAY, 1},
        {TR_DATE_OPTIONAL_START},
        LITERAL(" "),
        {TR_DATE_HOUR_0_TO_23, 1},
        LITERAL(":"),
        {TR_DATE_MINUTE, 1},
        LITERAL(":"),
        {TR_DATE_SECOND, 1},
        {TR_DATE_OPTIONAL_START},
        LITERAL("."),
        {TR_DATE_FRACTION},
    };
    static const tr_date_pattern pattern = {TR_DATES_STRICT, {(tr_date_item *)items, TR_COUNT(items)}};
    bool usual = text.length >= sizeof standard_pattern - 1 && text.data[10] == ' ';
    return (usual && tr_parse_timestamp(text, parsed) && !parsed->has_offset) ||
           tr_date_pattern_parse(&pattern, text, parsed);
}

/* Text in the SQL form is read even where it does not fit the pattern. */
static tr_status parse_row(tr_call *call, size_t row, const tr_date_pattern **pattern, tr_parsed_timestamp *parsed,
                           tr_error *err) {
    tr_bytes text = tr_get_text_arg(call, 0, row);
    if (call->arg_count > 1) {
        TR_TRY(tr_compile_arg(call, 1, row, &strict_patterns, pattern, err));
        if (tr_date_pattern_parse(*pattern, text, parsed)) return TR_OK;
        text = tr_bytes_trim(text);
    }
    if (!parse_sql_timestamp(text, parsed)) tr_call_set_null(call, row);
    return TR_OK;
}

/* Whether the row has the text and the pattern of the previous one, which was valid. Rows in time order often do. */
static bool repeats_previous_row(const tr_call *call, size_t row) {
    return row > 0 && !tr_call_is_null(call, row - 1) && (call->arg_count == 1 || call->args[1].is_constant) &&
           tr_bytes_equal(tr_get_text_arg(call, 0, row), tr_get_text_arg(call, 0, row - 1));
}

static tr_status to_timestamp(tr_call *call, tr_error *err) {
    const tr_date_pattern *pattern = nullptr;
    tr_parsed_timestamp parsed = {};
    tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        if (!repeats_previous_row(call, row)) TR_TRY(parse_row(call, row, &pattern, &parsed, err));
        if (!tr_call_is_null(call, row)) tr_store_time(call, row, parsed.local);
    }
    return TR_OK;
}

static tr_status text_to_timestamp_ltz(tr_call *call, tr_error *err) {
    const tr_date_pattern *pattern = nullptr;
    const named_zone *zone_arg = nullptr;
    tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_parsed_timestamp parsed;
        TR_TRY(tr_compile_arg_or(call, 2, row, "UTC", &zones, &zone_arg, err));
        TR_TRY(parse_row(call, row, &pattern, &parsed, err));
        if (!zone_arg->zone) tr_call_set_null(call, row);
        if (!tr_call_is_null(call, row))
            tr_store_time(call, row,
                          (tr_timestamp){get_instant_ms(&parsed, zone_arg->zone, false), parsed.local.sub_ns});
        else if (call->arg_count == 1)
            return tr_with_hint(
                err,
                tr_fail(err, TR_BAD_DATA, "TO_TIMESTAMP_LTZ cannot parse '%.*s'",
                        TR_BYTES_ARGS(tr_get_text_arg(call, 0, row))),
                "pass the text's pattern as the second argument; text that does not match it returns NULL");
    }
    return TR_OK;
}

static tr_status check_strict(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_check_constant_arg(arena, call, 1, &strict_patterns, err);
}

static tr_status check_lenient(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_check_constant_arg(arena, call, 1, &lenient_patterns, err);
}

static tr_status check_zones(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(tr_check_constant_arg(arena, call, 1, &constant_zones, err));
    return tr_check_constant_arg(arena, call, 2, &constant_zones, err);
}

static tr_status infer_type_from_pattern(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(check_strict(arena, call, err));
    TR_TRY(tr_check_constant_arg(arena, call, 2, &constant_zones, err));
    tr_date_pattern pattern = {0};
    const tr_vector *source = call->args.count > 1 ? tr_get_arg_constant(call, 1) : nullptr;
    if (source) TR_TRY(tr_date_pattern_compile(arena, tr_get_bytes(source, 0), TR_DATES_STRICT, &pattern, err));
    call->type = tr_type_make_sized(arena, TR_TIMESTAMP_LTZ, TR_MAX(pattern.fraction_digits, 3));
    return TR_OK;
}

static constexpr unsigned NULL_OR_FAILURE = TR_MAY_RETURN_NULL | TR_MAY_FAIL;

const tr_function tr_time_format_functions[] = {
    {"DATE_FORMAT", "(TIMESTAMP, STRING) -> STRING", format_timestamp,
     "Written by a pattern of Java's DateTimeFormatter, such as 'yyyy-MM-dd HH:mm'.", TR_MAY_FAIL, check_strict,
     tr_second_arg_varies},
    {"DATE_FORMAT", "(TIMESTAMP_LTZ, STRING) -> STRING", format_timestamp, "Likewise, in the session's time zone.",
     TR_MAY_FAIL, check_strict, tr_second_arg_varies},
    {"DATE_FORMAT", "(STRING, STRING) -> STRING", format_text,
     "Reads 'yyyy-MM-dd HH:mm:ss' and writes it by a pattern of Java's SimpleDateFormat.", NULL_OR_FAILURE,
     check_lenient, tr_second_arg_varies},
    {"FROM_UNIXTIME", "(BIGINT [, STRING]) -> STRING", from_unixtime,
     "Seconds since 1970 in the session's time zone, by a SimpleDateFormat pattern or as 'yyyy-MM-dd HH:mm:ss'.",
     TR_MAY_FAIL, check_lenient, tr_second_arg_varies},
    {"UNIX_TIMESTAMP", "(STRING [, STRING]) -> BIGINT", unix_timestamp,
     "The reverse of FROM_UNIXTIME. The smallest BIGINT for text that does not fit.", TR_MAY_FAIL, check_lenient,
     tr_second_arg_varies},
    {"CONVERT_TZ", "(STRING, STRING, STRING) -> STRING", convert_tz,
     "Moves 'yyyy-MM-dd HH:mm:ss' from the first time zone to the second.", TR_MAY_RETURN_NULL, check_zones},
    {"TO_DATE", "(STRING) -> DATE", to_date, "Reads 'yyyy-MM-dd', or returns NULL.", TR_MAY_RETURN_NULL},
    {"TO_DATE", "(STRING, STRING) -> DATE", to_date_by_pattern, "Reads by a SimpleDateFormat pattern, or returns NULL.",
     NULL_OR_FAILURE, check_lenient, tr_second_arg_varies},
    {"TO_TIMESTAMP", "(STRING [, STRING]) -> TIMESTAMP(3)", to_timestamp,
     "Reads by a DateTimeFormatter pattern or as 'yyyy-MM-dd HH:mm:ss', or returns NULL.", NULL_OR_FAILURE,
     check_strict, tr_second_arg_varies},
    {"TO_TIMESTAMP_LTZ", "(STRING) -> TIMESTAMP_LTZ(3)", text_to_timestamp_ltz,
     "Reads 'yyyy-MM-dd HH:mm:ss' as UTC, or fails.", NULL_OR_FAILURE},
    {"TO_TIMESTAMP_LTZ", "(STRING, STRING [, STRING]) -> TIMESTAMP_LTZ", text_to_timestamp_ltz,
     "Reads as TO_TIMESTAMP does, at the text's own offset, else in the given time zone, else in UTC.", NULL_OR_FAILURE,
     infer_type_from_pattern, tr_second_arg_varies},
    {0},
};
