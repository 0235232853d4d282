#include "connector/faker/providers.h"

#include "base/hash.h"
#include "column/number_text.h"
#include "connector/faker/regex.h"
#include "connector/faker/vocabulary.h"
#include "expr/text/utf8.h"

static constexpr int64_t MS_PER_YEAR = 31'556'952'000;
static constexpr int64_t MAX_OFFSET_YEARS = 1000;

typedef struct {
    tr_faker_parser parser;
    tr_names arguments;
    int variant; /* From the provider's row. */
} directive;

typedef tr_status directive_compiler(const directive *call, tr_faker_node *node, tr_error *err);

/* Leaves `*value` unchanged if there is no such argument. */
static tr_status read_integer(const directive *call, int index, int64_t min, int64_t max, int64_t *value,
                              tr_error *err) {
    if (index >= call->arguments.count) return TR_OK;
    const char *text = call->arguments.items[index];
    if (tr_parse_int64(tr_bytes_trim(tr_bytes_from_string(text)), value) == TR_NUMBER_OK && *value >= min &&
        *value <= max)
        return TR_OK;
    return tr_fail(err, TR_BAD_SQL, "argument %d is '%s', but must be an integer from %lld to %lld", index + 1, text,
                   (long long)min, (long long)max);
}

static void set_range(tr_faker_node *node, int64_t first, int64_t second) {
    node->min = TR_MIN(first, second);
    node->max = TR_MAX(first, second);
}

/* ---- Numbers ---- */

/* Reads a minimum and a maximum, from argument `index` on, at the scale of `node`. */
static tr_status read_bounds(const directive *call, int index, tr_faker_node *node, tr_error *err) {
    int64_t bounds[2];
    for (int i = 0; i < 2; i++) {
        const char *text = call->arguments.items[index + i];
        tr_int128 unscaled;
        if (tr_parse_decimal(tr_bytes_trim(tr_bytes_from_string(text)), TR_MAX_DIGITS, node->scale, &unscaled) !=
                TR_NUMBER_OK ||
            unscaled < INT64_MIN || unscaled > INT64_MAX)
            return tr_fail(err, TR_BAD_SQL, "argument %d is '%s', but must be a number of at most %d integer digits",
                           index + i + 1, text, TR_MAX_SHORT_DIGITS - node->scale);
        bounds[i] = (int64_t)unscaled;
    }
    node->kind = TR_FAKER_NUMBER;
    set_range(node, bounds[0], bounds[1]);
    return TR_OK;
}

static tr_status compile_number_between(const directive *call, tr_faker_node *node, tr_error *err) {
    if (strchr(call->arguments.items[0], '.') || strchr(call->arguments.items[1], '.')) node->scale = 6;
    TR_TRY(read_bounds(call, 0, node, err));
    node->max -= node->max > node->min;
    return TR_OK;
}

static tr_status compile_random_double(const directive *call, tr_faker_node *node, tr_error *err) {
    int64_t scale = 0;
    TR_TRY(read_integer(call, 0, 0, TR_MAX_SHORT_DIGITS, &scale, err));
    node->scale = (int)scale;
    return read_bounds(call, 1, node, err);
}

static tr_status compile_price(const directive *call, tr_faker_node *node, tr_error *err) {
    *node = (tr_faker_node){TR_FAKER_NUMBER, .max = 10000, .scale = 2};
    if (call->arguments.count == 1) return tr_fail(err, TR_BAD_SQL, "expected a minimum and a maximum, or neither");
    return call->arguments.count ? read_bounds(call, 0, node, err) : TR_OK;
}

/* One argument is an exclusive bound, and two are inclusive. */
static tr_status compile_next_integer(const directive *call, tr_faker_node *node, tr_error *err) {
    if (call->arguments.count == 2) return read_bounds(call, 0, node, err);
    *node = (tr_faker_node){TR_FAKER_NUMBER, .min = call->variant ? INT64_MIN : INT32_MIN,
                            .max = call->variant ? INT64_MAX : INT32_MAX};
    if (!call->arguments.count) return TR_OK;
    TR_TRY(read_integer(call, 0, 1, INT64_MAX, &node->max, err));
    set_range(node, 0, node->max - 1);
    return TR_OK;
}

static tr_status compile_random_number(const directive *call, tr_faker_node *node, tr_error *err) {
    int64_t digit_count = 9, limit = 1;
    TR_TRY(read_integer(call, 0, 1, TR_MAX_SHORT_DIGITS, &digit_count, err));
    while (digit_count--) limit *= 10;
    bool is_strict = call->arguments.count == 2 && strcasecmp(call->arguments.items[1], "true") == 0;
    *node = (tr_faker_node){TR_FAKER_NUMBER, .min = is_strict ? limit / 10 : 0, .max = limit - 1};
    return TR_OK;
}

/* ---- Dates ---- */

enum { IS_PAST = 1, IS_TIME_OF_DAY = 2 };

static tr_status read_date_pattern(const directive *call, int index, tr_faker_node *node, tr_error *err) {
    bool has_pattern = index < call->arguments.count;
    if (!has_pattern && !(call->variant & IS_TIME_OF_DAY)) return TR_OK;
    tr_date_pattern *pattern = TR_NEW(call->parser.arena, tr_date_pattern);
    node->date_pattern = pattern;
    node->text = tr_bytes_from_string(has_pattern ? call->arguments.items[index] : "HH:mm:ss.SSS");
    return tr_date_pattern_compile(call->parser.arena, node->text, TR_DATES_STRICT, pattern, err);
}

/* Returns 0 if `name` is not a unit. */
static int64_t get_unit_ms(const char *name) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"MILLISECONDS", 1},
                 {"SECONDS", TR_MS_PER_SECOND},
                 {"MINUTES", TR_MS_PER_MINUTE},
                 {"HOURS", TR_MS_PER_HOUR},
                 {"DAYS", TR_MS_PER_DAY}};
    for (size_t i = 0; i < TR_COUNT(units); i++)
        if (strcasecmp(units[i].name, name) == 0) return units[i].ms;
    return 0;
}

/* The arguments are a maximum, an optional minimum, a unit and an optional pattern. */
static tr_status compile_relative_time(const directive *call, tr_faker_node *node, tr_error *err) {
    int unit_index = call->arguments.count > 2 && !get_unit_ms(call->arguments.items[1]) ? 2 : 1;
    int64_t unit_ms = get_unit_ms(call->arguments.items[unit_index]), max = 0, min = 0;
    if (!unit_ms)
        return tr_fail(err, TR_BAD_SQL, "the unit is '%s', but must be MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS",
                       call->arguments.items[unit_index]);
    TR_TRY(read_integer(call, 0, 0, MAX_OFFSET_YEARS * MS_PER_YEAR / unit_ms, &max, err));
    if (unit_index == 2) TR_TRY(read_integer(call, 1, -max, max, &min, err));
    /* The maximum is exclusive, so that a watermark with that delay makes no row late. */
    int64_t min_ms = min * unit_ms, max_ms = max * unit_ms - (max > min);
    node->kind = TR_FAKER_OFFSET;
    int sign = call->variant & IS_PAST ? -1 : 1;
    set_range(node, sign * min_ms, sign * max_ms);
    return read_date_pattern(call, unit_index + 1, node, err);
}

static tr_status compile_birthday(const directive *call, tr_faker_node *node, tr_error *err) {
    int64_t min_age = 18, max_age = 65;
    bool has_ages = call->arguments.count >= 2;
    if (has_ages) {
        TR_TRY(read_integer(call, 0, 0, MAX_OFFSET_YEARS, &min_age, err));
        TR_TRY(read_integer(call, 1, min_age, MAX_OFFSET_YEARS, &max_age, err));
    }
    node->kind = TR_FAKER_OFFSET;
    set_range(node, -min_age * MS_PER_YEAR, -max_age * MS_PER_YEAR);
    return read_date_pattern(call, has_ages ? 2 : 0, node, err);
}

static tr_status compile_time_between(const directive *call, tr_faker_node *node, tr_error *err) {
    tr_parsed_timestamp bounds[2];
    for (int i = 0; i < 2; i++)
        if (!tr_parse_timestamp(tr_bytes_from_string(call->arguments.items[i]), &bounds[i]))
            return tr_fail(err, TR_BAD_SQL, "argument %d is '%s', but must be a timestamp such as 2024-03-09 12:00:00",
                           i + 1, call->arguments.items[i]);
        else if (bounds[i].has_offset)
            bounds[i].local.ms -= (int64_t)bounds[i].offset_s * TR_MS_PER_SECOND;
    node->kind = TR_FAKER_TIME;
    set_range(node, bounds[0].local.ms, bounds[1].local.ms);
    return read_date_pattern(call, 2, node, err);
}

/* ---- Text ---- */

static tr_status compile_option(const directive *call, tr_faker_node *node, tr_error *err) {
    node->kind = TR_FAKER_CHOICE;
    for (int i = 0; i < call->arguments.count; i++) {
        const tr_faker_node *option;
        TR_TRY(tr_faker_parse_expression(call->parser, call->arguments.items[i], &option, err));
        TR_PUSH(call->parser.arena, node->children, option);
    }
    return TR_OK;
}

static tr_status compile_regexify(const directive *call, tr_faker_node *node, tr_error *err) {
    const tr_faker_node *regex;
    TR_TRY(tr_faker_parse_regex(call->parser.arena, call->arguments.items[0], &regex, err));
    *node = *regex;
    return TR_OK;
}

enum { REPLACES_DIGITS = 1, REPLACES_LETTERS = 2, FOLLOWS_EXAMPLE = 4 };

static tr_status compile_placeholders(const directive *call, tr_faker_node *node, tr_error *err) {
    bool is_uppercase = call->arguments.count == 2 && strcasecmp(call->arguments.items[1], "true") == 0;
    bool is_example = call->variant == FOLLOWS_EXAMPLE;
    node->kind = TR_FAKER_SEQUENCE;
    for (const char *at = call->arguments.items[0]; *at; at++) {
        tr_faker_node part = {TR_FAKER_CHARACTER, {at, 1}};
        if (is_example ? tr_is_digit(*at) : *at == '#' && call->variant & REPLACES_DIGITS)
            set_range(&part, '0', '9');
        else if (!(is_example ? tr_is_letter(*at) : *at == '?' && call->variant & REPLACES_LETTERS))
            part.kind = TR_FAKER_LITERAL;
        else if (is_example ? *at <= 'Z' : is_uppercase)
            set_range(&part, 'A', 'Z');
        else
            set_range(&part, 'a', 'z');
        TR_PUSH(call->parser.arena, node->children, tr_faker_make_node(call->parser.arena, part));
    }
    return TR_OK;
}

enum { DIGITS, HEX_DIGITS, CHARACTERS, WORDS, SENTENCE };

/* The arguments are a count, or a minimum and a maximum. */
static tr_status compile_repetition(const directive *call, tr_faker_node *node, tr_error *err) {
    static const struct {
        const char *first, *next, *suffix;
        int64_t default_count;
    } variants[] = {
        [DIGITS] = {"#{number.digit}", "#{number.digit}", "", 1},
        [HEX_DIGITS] = {"#{regexify '[0-9A-F]'}", "#{regexify '[0-9A-F]'}", "", 8},
        [CHARACTERS] = {"#{lorem.character}", "#{lorem.character}", "", 255},
        [WORDS] = {"#{lorem.word}", " #{lorem.word}", "", 3},
        [SENTENCE] = {"#{regexify 'A|The|Each|One'}", " #{lorem.word}", ".", 6},
    };
    tr_arena *arena = call->parser.arena;
    auto variant = &variants[call->variant];
    int64_t min = variant->default_count;
    TR_TRY(read_integer(call, 0, 1, TR_FAKER_MAX_BYTES, &min, err));
    int64_t max = call->variant == SENTENCE ? 0 : min;
    TR_TRY(read_integer(call, 1, max, TR_FAKER_MAX_BYTES, &max, err));
    if (call->variant == SENTENCE) max += min; /* Its second argument is the most words to add. */
    const tr_faker_node *first, *next, *suffix;
    TR_TRY(tr_faker_parse_expression(call->parser, variant->first, &first, err));
    TR_TRY(tr_faker_parse_expression(call->parser, variant->next, &next, err));
    TR_TRY(tr_faker_parse_expression(call->parser, variant->suffix, &suffix, err));
    node->kind = TR_FAKER_SEQUENCE;
    TR_PUSH(arena, node->children, first);
    TR_PUSH(arena, node->children,
            tr_faker_make_parent(arena, (tr_faker_node){TR_FAKER_REPEAT, .min = min - 1, .max = max - 1}, next));
    TR_PUSH(arena, node->children, suffix);
    return TR_OK;
}

/* ---- Lookup by name ---- */

static const struct {
    const char *names; /* Normalized, and separated by spaces. */
    int min_argument_count, max_argument_count;
    directive_compiler *compile;
    int variant;
} providers[] = {
    {"number.numberbetween", 2, 2, compile_number_between},
    {"number.randomdouble", 3, 3, compile_random_double},
    {"number.randomnumber", 0, 2, compile_random_number},
    {"number.digits", 1, 1, compile_repetition, DIGITS},
    {"commerce.price", 0, 2, compile_price},
    {"random.nextint", 0, 2, compile_next_integer},
    {"random.nextlong", 0, 2, compile_next_integer, 1},
    {"random.hex", 0, 1, compile_repetition, HEX_DIGITS},
    {"date.past timeanddate.past", 2, 4, compile_relative_time, IS_PAST},
    {"date.future timeanddate.future", 2, 4, compile_relative_time},
    {"time.past", 2, 4, compile_relative_time, IS_PAST | IS_TIME_OF_DAY},
    {"time.future", 2, 4, compile_relative_time, IS_TIME_OF_DAY},
    {"date.birthday timeanddate.birthday", 0, 3, compile_birthday},
    {"date.between timeanddate.between", 2, 3, compile_time_between},
    {"options.option", 1, INT32_MAX, compile_option},
    {"regexify", 1, 1, compile_regexify},
    {"numerify", 1, 1, compile_placeholders, REPLACES_DIGITS},
    {"letterify", 1, 2, compile_placeholders, REPLACES_LETTERS},
    {"bothify", 1, 2, compile_placeholders, REPLACES_DIGITS | REPLACES_LETTERS},
    {"examplify", 1, 1, compile_placeholders, FOLLOWS_EXAMPLE},
    {"lorem.characters", 0, 2, compile_repetition, CHARACTERS},
    {"lorem.words", 0, 1, compile_repetition, WORDS},
    {"lorem.sentence", 0, 2, compile_repetition, SENTENCE},
};

static const char *normalize_name(tr_arena *arena, const char *name) {
    char *normalized = tr_arena_alloc_zeroed(arena, strlen(name) + 1);
    for (char *end = normalized; *name; name++)
        if (*name != '_') *end++ = tr_ascii_lower(*name);
    return normalized;
}

static bool contains_name(const char *names, const char *name) {
    for (const char *at = names; (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && (at[strlen(name)] == ' ' || !at[strlen(name)])) return true;
    return false;
}

static tr_status compile_vocabulary_entry(tr_faker_parser parser, const tr_faker_vocabulary_entry *entry,
                                          const tr_faker_node **node, tr_error *err) {
    if (entry->regex) return tr_faker_parse_regex(parser.arena, entry->regex, node, err);
    TR_TRY(tr_faker_parse_expression(parser, entry->expression, node, err));
    if (entry->is_lowercase) *node = tr_faker_make_parent(parser.arena, (tr_faker_node){TR_FAKER_LOWERCASE}, *node);
    return TR_OK;
}

tr_status tr_faker_compile_directive(tr_faker_parser parser, const char *name, tr_names arguments,
                                     const tr_faker_node **node, tr_error *err) {
    const char *key = normalize_name(parser.arena, name);
    for (size_t i = 0; i < TR_COUNT(providers); i++) {
        if (!contains_name(providers[i].names, key)) continue;
        if (arguments.count < providers[i].min_argument_count || arguments.count > providers[i].max_argument_count)
            return tr_fail(err, TR_BAD_SQL, "'%s' has %d arguments, but takes at %s %d", name, arguments.count,
                           arguments.count < providers[i].min_argument_count ? "least" : "most",
                           arguments.count < providers[i].min_argument_count ? providers[i].min_argument_count
                                                                             : providers[i].max_argument_count);
        tr_faker_node *compiled = TR_NEW(parser.arena, tr_faker_node);
        *node = compiled;
        tr_status status = providers[i].compile(&(directive){parser, arguments, providers[i].variant}, compiled, err);
        if (status != TR_OK) tr_error_add_prefix(err, "%s", name);
        return status;
    }
    for (const tr_faker_vocabulary_entry *entry = tr_faker_vocabulary; entry->names; entry++) {
        if (!contains_name(entry->names, key)) continue;
        if (arguments.count) tr_notice(parser.notices, "the arguments of faker provider '%s' have no effect", name);
        return compile_vocabulary_entry(parser, entry, node, err);
    }
    if (!strchr(name, '.')) return tr_fail(err, TR_UNSUPPORTED, "the directive '%s' is not supported", name);
    tr_notice(parser.notices, "faker provider '%s' is not built in, so its values are synthetic words", name);
    *node = tr_faker_make_node(parser.arena,
                               (tr_faker_node){TR_FAKER_WORD, .min = (int64_t)tr_hash(tr_bytes_from_string(key))});
    return TR_OK;
}
