#include "service/postgres/template.h"

#include <stdlib.h>
#include <strings.h>

#include "base/cleanup.h"
#include "column/number_text.h"
#include "service/postgres/literal.h"
#include "service/postgres/tokens.h"
#include "sql/parser/parser.h"
#include "sql/parser/quote.h"

typedef struct {
    tr_arena *arena;
    tr_parser parser; /* Only its tokens and its position are used. */
    bool has_parameters;
    const tr_zone *zone;
    int *operand_starts; /* For a token that ends an operand, the index of its first token. */
    tr_pg_template *template;
    tr_error *err;
} translator;

static const tr_token *get_token(const translator *self, int index) { return &self->parser.tokens.items[index]; }

static bool is_token_one_of(const translator *self, int index, const char *const *words) {
    for (; index >= 0 && *words; words++)
        if (strcmp(get_token(self, index)->word, *words) == 0) return true;
    return false;
}

/* Replaces the tokens from `first` up to the parser's position. */
static void add_edit(translator *self, int first, tr_pg_edit edit) {
    const tr_pos start = get_token(self, first)->pos,
                 end = get_token(self, TR_MAX(self->parser.position - 1, first))->pos;
    edit.offset = start.offset - get_token(self, 0)->pos.offset;
    edit.length = end.offset + end.length - start.offset;
    TR_PUSH(self->arena, self->template->edits, edit);
}

static void add_text_edit(translator *self, int first, tr_buffer *text) {
    add_edit(self, first, (tr_pg_edit){.text = tr_arena_copy_string(self->arena, tr_buffer_get_bytes(text))});
}

static void replace_token(translator *self, int index, const char *text) {
    const tr_pos pos = get_token(self, index)->pos;
    TR_PUSH(self->arena, self->template->edits,
            (tr_pg_edit){pos.offset - get_token(self, 0)->pos.offset, pos.length, text});
}

/* ---- Casts ---- */

static const tr_pg_base_type *find_base_type(const char *name) {
    static const char *const aliases[][2] = {{"int", "int4"},     {"tinyint", "int2"},  {"decimal", "numeric"},
                                             {"float", "float8"}, {"double", "float8"}, {"string", "text"},
                                             {"bytes", "bytea"}};
    for (size_t i = 0; i < TR_COUNT(aliases); i++)
        if (strcasecmp(name, aliases[i][0]) == 0) name = aliases[i][1];
    for (size_t i = 0; i < tr_pg_base_type_count; i++)
        if (strcasecmp(name, tr_pg_base_types[i].name) == 0 || strcasecmp(name, tr_pg_base_types[i].sql_name) == 0)
            return &tr_pg_base_types[i];
    return nullptr;
}

typedef struct {
    tr_pg_type type;
    tr_bytes modifier; /* With its parentheses. */
} cast_target;

/* After `::`. */
static tr_status read_cast_target(translator *self, cast_target *target) {
    tr_parser *parser = &self->parser;
    const tr_token *first = tr_advance(parser);
    const char *name = first->word;
    if (tr_accept(parser, "PRECISION")) name = "float8";
    if (tr_accept(parser, "VARYING")) name = "varchar";
    *target = (cast_target){};
    const int modifier_index = parser->position;
    if (tr_accept(parser, "(")) {
        while (tr_peek(parser, 0)->kind == TR_TOKEN_NUMBER || tr_is_ahead(parser, 0, ",")) tr_advance(parser);
        if (!tr_accept(parser, ")")) name = "";
        const tr_pos pos = tr_get_span_since(parser, modifier_index);
        target->modifier = (tr_bytes){pos.script->text.data + pos.offset, pos.length};
    }
    if (tr_accept(parser, "WITH TIME ZONE")) name = strcmp(name, "TIMESTAMP") == 0 ? "timestamptz" : "";
    tr_accept(parser, "WITHOUT TIME ZONE");
    target->type = (tr_pg_type){find_base_type(name), tr_accept(parser, "[ ]"), -1};
    if (target->type.base) return TR_OK;
    return tr_with_hint(self->err,
                        tr_fail_at(self->err, TR_UNSUPPORTED, first->pos, "a cast with :: to '%.*s' is not supported",
                                   TR_BYTES_ARGS(first->value)),
                        "write CAST(value AS type), with a type of Flink SQL");
}

static void write_cast_type(tr_buffer *out, cast_target target) {
    const tr_pg_base_type *base = target.type.base;
    if (target.modifier.length == 0) {
        tr_pg_write_sql_type(out, target.type);
        return;
    }
    const tr_type_kind kind = base->oid == TR_PG_BPCHAR || base->oid == TR_PG_CHAR ? TR_CHAR : base->kind;
    tr_buffer_printf(out, "%s%s%.*s%s", target.type.is_array ? "ARRAY<" : "",
                     kind == TR_TIMESTAMP_LTZ ? "TIMESTAMP_LTZ" : tr_type_kind_get_name(kind),
                     TR_BYTES_ARGS(target.modifier), target.type.is_array ? ">" : "");
}

/* Encloses the operand that ends with the token at `last` in a CAST, whose end replaces the tokens after that one. */
static void add_cast(translator *self, int last, cast_target target) {
    const int first = self->operand_starts[last];
    const uint32_t offset = get_token(self, first)->pos.offset - get_token(self, 0)->pos.offset;
    TR_PUSH(self->arena, self->template->edits, (tr_pg_edit){offset, 0, " CAST("});
    TR_SCOPED_BUFFER(text);
    tr_buffer_add_string(&text, " AS ");
    write_cast_type(&text, target);
    tr_buffer_add_char(&text, ')');
    add_text_edit(self, last + 1, &text);
    self->operand_starts[self->parser.position - 1] = first;
}

/* ---- Constants ---- */

static tr_status read_parameter_index(translator *self, const tr_token *token, int *index) {
    const char *digits = token->word + 1;
    *index = -1;
    if (!self->has_parameters || token->word[0] != '$' || !*digits || digits[strspn(digits, "0123456789")])
        return TR_OK;
    int64_t number;
    if (tr_parse_int64(tr_bytes_from_string(digits), &number) != TR_NUMBER_OK || number < 1 ||
        number > TR_PG_MAX_PARAMETERS)
        return tr_fail_at(self->err, TR_BAD_SQL, token->pos, "the number of a parameter must be from 1 to %d",
                          TR_PG_MAX_PARAMETERS);
    *index = (int)number - 1;
    self->template->parameter_count = TR_MAX(self->template->parameter_count, (int)number);
    return TR_OK;
}

/* Whether the tokens from `first` up to the parser's position are alone in parentheses. */
static bool is_parenthesized(const translator *self, int first) {
    return is_token_one_of(self, first - 1, TR_PHRASES("(")) && tr_is_ahead(&self->parser, 0, ")");
}

static tr_pg_parameter_role get_role(const translator *self, int first) {
    const int keyword = first - 1 - is_parenthesized(self, first);
    if (is_token_one_of(self, keyword, TR_PHRASES("OFFSET"))) return TR_PG_ROLE_OFFSET;
    if (is_token_one_of(self, keyword, TR_PHRASES("LIMIT")) ||
        (is_token_one_of(self, keyword, TR_PHRASES("FIRST", "NEXT")) &&
         is_token_one_of(self, keyword - 1, TR_PHRASES("FETCH"))))
        return TR_PG_ROLE_LIMIT;
    const bool is_list = is_token_one_of(self, first - 2, TR_PHRASES("ANY", "SOME", "ALL")) &&
                         is_token_one_of(self, first - 3, TR_PHRASES("=", "<>", "!=", "<", "<=", ">", ">=")) &&
                         is_parenthesized(self, first);
    return is_list ? TR_PG_ROLE_LIST : TR_PG_ROLE_VALUE;
}

static tr_status write_value(tr_buffer *out, tr_pg_parameter_role role, tr_pg_parameter value, const tr_zone *zone,
                             tr_error *err) {
    if (tr_pg_is_row_count(role))
        return tr_pg_write_row_count(out, value.text, role == TR_PG_ROLE_LIMIT ? INT64_MAX : 0, err);
    tr_buffer_add_char(out, ' '); /* The preceding token may be a word. */
    if (role == TR_PG_ROLE_LIST && value.type.is_array)
        return tr_pg_write_literal_list(out, value.type, value.text, zone, err);
    return tr_pg_write_literal(out, value.type, value.text, zone, err);
}

/* IN is one predicate, whereas ANY and ALL become a chain with a comparison for each element. */
static void rewrite_as_membership(translator *self, int operator_index) {
    const bool is_all = is_token_one_of(self, operator_index + 1, TR_PHRASES("ALL"));
    if (!is_token_one_of(self, operator_index, is_all ? TR_PHRASES("<>", "!=") : TR_PHRASES("="))) return;
    replace_token(self, operator_index, is_all ? " NOT" : "");
    replace_token(self, operator_index + 1, " IN ");
}

/* A parameter, or a string before `::`, which is parsed as a parameter of that type would be. */
static tr_status translate_constant(translator *self, int first, int parameter_index) {
    cast_target target = {};
    if (tr_accept(&self->parser, "::")) TR_TRY(read_cast_target(self, &target));
    const tr_pg_parameter_role role = get_role(self, first);
    if (tr_pg_is_row_count(role) && is_parenthesized(self, first)) {
        replace_token(self, first - 1, " ");
        replace_token(self, self->parser.position, " ");
    }
    if (role == TR_PG_ROLE_LIST) rewrite_as_membership(self, first - 3);
    const int end = self->parser.position;
    const bool needs_cast = target.modifier.length > 0 && role == TR_PG_ROLE_VALUE;
    if (needs_cast) self->parser.position = first + 1;
    if (parameter_index >= 0) {
        add_edit(self, first, (tr_pg_edit){.parameter_index = parameter_index, .role = role, .cast_type = target.type});
    } else {
        const tr_token *token = get_token(self, first);
        const tr_pg_parameter value = {target.type, tr_arena_copy_string(self->parser.scratch, token->value)};
        TR_SCOPED_BUFFER(text);
        if (write_value(&text, role, value, self->zone, self->err) != TR_OK) {
            tr_error_locate(self->err, token->pos);
            return self->err->status;
        }
        add_text_edit(self, first, &text);
    }
    self->parser.position = end;
    self->operand_starts[end - 1] = first;
    if (needs_cast) add_cast(self, first, target);
    return TR_OK;
}

/* ---- Statements ---- */

static bool is_callable(const translator *self, int index) {
    return index >= 0 && get_token(self, index)->kind != TR_TOKEN_SYMBOL &&
           !is_token_one_of(self, index,
                            TR_PHRASES("SELECT", "DISTINCT", "ALL", "FROM", "WHERE", "AND", "OR", "NOT", "ON", "BY",
                                       "HAVING", "QUALIFY", "CASE", "WHEN", "THEN", "ELSE", "BETWEEN", "LIKE", "TO",
                                       "FOR", "IN", "VALUES", "ESCAPE"));
}

/* `open_indexes` holds the brackets that are open. */
static void record_operand_start(translator *self, int index, tr_ints *open_indexes) {
    int *start = &self->operand_starts[index];
    *start = index;
    if (is_token_one_of(self, index, TR_PHRASES("(", "[", "CASE"))) {
        TR_PUSH(self->parser.scratch, *open_indexes, index);
    } else if (is_token_one_of(self, index, TR_PHRASES(")", "]", "END")) && open_indexes->count > 0) {
        const int open = *start = open_indexes->items[--open_indexes->count];
        const char closer = get_token(self, index)->word[0];
        if (closer == ']' ? open > 0 : closer == ')' && is_callable(self, open - 1))
            *start = self->operand_starts[open - 1];
    } else if (index >= 2 && is_token_one_of(self, index - 1, TR_PHRASES("."))) {
        *start = self->operand_starts[index - 2];
    }
    const bool is_typed_literal = get_token(self, index)->kind == TR_TOKEN_STRING &&
                                  is_token_one_of(self, index - 1, TR_PHRASES("DATE", "TIME", "TIMESTAMP", "UUID"));
    if (is_typed_literal || (index > 0 && is_token_one_of(self, index, TR_PHRASES("OVER", "FILTER"))))
        *start = self->operand_starts[index - 1];
}

static tr_status translate_token(translator *self, tr_ints *open_indexes) {
    const int index = self->parser.position;
    const tr_token *token = tr_advance(&self->parser);
    int parameter_index;
    record_operand_start(self, index, open_indexes);
    TR_TRY(read_parameter_index(self, token, &parameter_index));
    const bool is_bare_string = token->kind == TR_TOKEN_STRING && self->operand_starts[index] == index;
    if (parameter_index >= 0 || (is_bare_string && tr_is_ahead(&self->parser, 0, "::")))
        return translate_constant(self, index, parameter_index);
    if (index > 0 && strcmp(token->word, "::") == 0) {
        cast_target target;
        TR_TRY(read_cast_target(self, &target));
        add_cast(self, index - 1, target);
    } else if (token->kind == TR_TOKEN_QUOTED && token->pos.script->text.data[token->pos.offset] == '"') {
        TR_SCOPED_BUFFER(text);
        /* Two adjacent backticks would stand for one. */
        if (index > 0 && get_token(self, index - 1)->kind == TR_TOKEN_QUOTED) tr_buffer_add_char(&text, ' ');
        tr_write_name(&text, tr_arena_copy_string(self->parser.scratch, token->value));
        if (tr_peek(&self->parser, 0)->kind == TR_TOKEN_QUOTED) tr_buffer_add_char(&text, ' ');
        add_text_edit(self, index, &text);
    }
    return TR_OK;
}

/* The start of a CAST, which is empty, precedes the edit of its operand. */
static int compare_edits(const void *left, const void *right) {
    const tr_pg_edit *a = left, *b = right;
    return a->offset != b->offset ? TR_COMPARE(a->offset, b->offset) : TR_COMPARE(a->length, b->length);
}

tr_status tr_pg_template_parse(tr_arena *arena, tr_tokens tokens, bool has_parameters, const tr_zone *zone,
                               tr_pg_template *template, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    *template = (tr_pg_template){tr_arena_copy_bytes(arena, tr_pg_get_token_text(tokens))};
    translator self = {arena,
                       {scratch, scratch, tr_pg_terminate_tokens(scratch, tokens), .err = err},
                       has_parameters,
                       zone,
                       TR_NEW_ARRAY(scratch, int, tokens.count + 1),
                       template,
                       err};
    tr_ints open_indexes = {};
    while (self.parser.position < tokens.count) TR_TRY(translate_token(&self, &open_indexes));
    if (template->edits.count > 1)
        qsort(template->edits.items, (size_t)template->edits.count, sizeof(tr_pg_edit), compare_edits);
    return TR_OK;
}

static tr_status render_parameter(tr_buffer *out, const tr_pg_edit *edit, tr_pg_parameter value, const tr_zone *zone,
                                  tr_error *err) {
    if (!value.type.base && !tr_pg_is_row_count(edit->role)) {
        tr_buffer_printf(out, " $%d ", edit->parameter_index + 1);
        return TR_OK;
    }
    /* Parsing the text as the cast's type converts the value, except between times, where the zone may matter. */
    const tr_pg_base_type *target = edit->cast_type.base;
    const bool converts_time =
        edit->role == TR_PG_ROLE_VALUE && target && target != value.type.base && value.type.base->category == 'D';
    if (target && !converts_time) value.type = edit->cast_type;
    if (edit->role == TR_PG_ROLE_VALUE) value.type = tr_pg_narrow_type(value.type, value.column_kind);
    if (converts_time) tr_buffer_add_string(out, " CAST(");
    if (write_value(out, edit->role, value, zone, err) != TR_OK) {
        tr_error_add_prefix(err, "parameter $%d", edit->parameter_index + 1);
        return err->status;
    }
    if (!converts_time) return TR_OK;
    tr_buffer_add_string(out, " AS ");
    tr_pg_write_sql_type(out, edit->cast_type);
    tr_buffer_add_char(out, ')');
    return TR_OK;
}

tr_status tr_pg_template_render(tr_arena *arena, const tr_pg_template *template, tr_pg_parameters parameters,
                                const tr_zone *zone, tr_pg_rendering *rendering, tr_error *err) {
    constexpr size_t max_bytes = 64 << 20; /* A parameter may be used many times. */
    TR_SCOPED_BUFFER(sql);
    *rendering = (tr_pg_rendering){};
    size_t copied_length = 0;
    for (int i = 0; i < template->edits.count; i++) {
        const tr_pg_edit *edit = &template->edits.items[i];
        tr_buffer_add(&sql, (tr_bytes){template->source.data + copied_length, edit->offset - copied_length});
        copied_length = edit->offset + edit->length;
        TR_PUSH(arena, rendering->edit_offsets, (int)sql.length);
        if (edit->text)
            tr_buffer_add_string(&sql, edit->text);
        else
            TR_TRY(render_parameter(&sql, edit, parameters.items[edit->parameter_index], zone, err));
        if (sql.length > max_bytes)
            return tr_fail(err, TR_BAD_DATA, "the statement is over %zu MiB with its parameters", max_bytes >> 20);
        TR_PUSH(arena, rendering->edit_offsets, (int)sql.length);
    }
    tr_buffer_add(&sql, (tr_bytes){template->source.data + copied_length, template->source.length - copied_length});
    rendering->sql = tr_arena_copy_string(arena, tr_buffer_get_bytes(&sql));
    return TR_OK;
}

size_t tr_pg_template_get_source_offset(const tr_pg_template *template, const tr_pg_rendering *rendering,
                                        size_t offset) {
    for (int i = template->edits.count - 1; i >= 0; i--) {
        const tr_pg_edit *edit = &template->edits.items[i];
        const int *range = &rendering->edit_offsets.items[2 * (size_t)i];
        if (offset >= (size_t)range[1]) return edit->offset + edit->length + offset - (size_t)range[1];
        if (offset >= (size_t)range[0]) return edit->offset;
    }
    return offset;
}
