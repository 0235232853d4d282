#include "expr/signature.h"

#include <stdlib.h>

#define KIND(kind) (1u << TR_##kind)
#define KINDS(first, last) ((2u << TR_##last) - (1u << TR_##first))
#define ALL_KINDS KINDS(NULL, ROW)

static const tr_parameter parameter_types[] = {
    {"STRING", KINDS(CHAR, VARCHAR), KIND(NULL), TR_VARCHAR},
    {"NUMERIC", KINDS(TINYINT, DOUBLE), KIND(NULL), TR_INT},
    {"ANY", ALL_KINDS},
    {"T", ALL_KINDS, .is_generic = true},
    {"BOOLEAN", KIND(BOOLEAN), KIND(NULL), TR_BOOLEAN},
    {"TINYINT", KIND(TINYINT), KIND(NULL), TR_TINYINT},
    {"SMALLINT", KIND(SMALLINT), KIND(NULL) | KIND(TINYINT), TR_SMALLINT},
    {"INT", KIND(INT), KIND(NULL) | KINDS(TINYINT, BIGINT), TR_INT},
    {"BIGINT", KIND(BIGINT), KIND(NULL) | KINDS(TINYINT, INT), TR_BIGINT},
    {"FLOAT", KIND(FLOAT), KIND(NULL) | KINDS(TINYINT, DECIMAL), TR_FLOAT},
    {"DOUBLE", KIND(DOUBLE), KIND(NULL) | KINDS(TINYINT, FLOAT), TR_DOUBLE},
    {"BYTES", KINDS(BINARY, VARBINARY), KIND(NULL), TR_VARBINARY},
    {"DATE", KIND(DATE), KIND(NULL), TR_DATE},
    {"TIME", KIND(TIME), KIND(NULL), TR_TIME},
    {"MONTHS", KIND(INTERVAL_MONTHS), KIND(NULL), TR_INTERVAL_MONTHS},
    {"MILLIS", KIND(INTERVAL_MILLIS), KIND(NULL), TR_INTERVAL_MILLIS},
    {"DECIMAL", KIND(DECIMAL), KIND(NULL), TR_DECIMAL},
    {"TIMESTAMP", KIND(TIMESTAMP), KIND(NULL), TR_TIMESTAMP},
    {"TIMESTAMP_LTZ", KIND(TIMESTAMP_LTZ), KIND(NULL), TR_TIMESTAMP_LTZ},
    {"INTEGER", KINDS(TINYINT, BIGINT), KIND(NULL), TR_INT},
    {"UUID", KIND(UUID), KIND(NULL), TR_UUID},
    {"VARIANT", KIND(VARIANT), KIND(NULL), TR_VARIANT},
    {"BITMAP", KIND(BITMAP), KIND(NULL), TR_BITMAP},
    {"JSON", KINDS(CHAR, VARCHAR), KIND(NULL) | KINDS(TINYINT, DOUBLE) | KIND(VARIANT), TR_VARCHAR},
    {"ARRAY", KIND(ARRAY)},
    {"MAP", KIND(MAP)},
    {"MULTISET", KIND(MULTISET)},
    {"ROW", KIND(ROW)},
};

static bool is_word_char(char c) { return (c >= 'A' && c <= 'Z') || c == '_'; }

/* Steps over the word at `*text`. NULL if it is not in the vocabulary. */
static const tr_parameter *read_parameter_type(const char **text) {
    const char *word = *text;
    while (is_word_char(**text)) ++*text;
    size_t length = (size_t)(*text - word);
    for (const tr_parameter *known = parameter_types; known < parameter_types + TR_COUNT(parameter_types); known++)
        if (known->name[0] == word[0] && strncmp(known->name, word, length) == 0 && !known->name[length]) return known;
    return nullptr;
}

tr_signature tr_signature_parse(const char *text) {
    const char *arrow = strstr(text, " -> ");
    assert(arrow);
    tr_signature signature = {.result = arrow + strlen(" -> ")};
    bool optional = false;
    while (text < arrow) {
        if (!is_word_char(*text)) {
            optional |= *text == '[';
            signature.is_variadic |= *text == '.';
            text++;
            continue;
        }
        const tr_parameter *parameter = read_parameter_type(&text);
        assert(parameter && signature.count < TR_MAX_SIGNATURE_PARAMETERS);
        signature.parameters[signature.count++] = parameter;
        signature.required += !optional;
    }
    return signature;
}

const tr_type *tr_signature_get_result_type(tr_arena *arena, const tr_signature *signature) {
    const char *text = signature->result;
    const tr_parameter *named = read_parameter_type(&text);
    if (!named || named->kind == TR_NULL) return nullptr;
    if (*text != '(') return tr_type_from_kind(named->kind);
    char *end;
    int precision = (int)strtol(text + 1, &end, 10);
    if (named->kind != TR_DECIMAL) return tr_type_make_sized(arena, named->kind, precision);
    return tr_type_make_decimal(arena, precision, *end == ',' ? (int)strtol(end + 1, nullptr, 10) : 0);
}
