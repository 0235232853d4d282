/* type.c: the syntax of types. */
#include "sql/parser/parser.h"

enum { MAX_TYPE_DEPTH = 100, MAX_FRACTION_DIGITS = 9, STORED_TIME_DIGITS = 3, MAX_PADDED_LENGTH = 64 << 20 };

typedef struct {
    const char *name;
    tr_type_kind kind;
    int default_size; /* Where a size may follow in brackets; otherwise -1. */
} type_name;

static const type_name type_names[] = {
    {"STRING", TR_VARCHAR, -1},
    {"INT", TR_INT, -1},
    {"INTEGER", TR_INT, -1},
    {"BIGINT", TR_BIGINT, -1},
    {"SMALLINT", TR_SMALLINT, -1},
    {"TINYINT", TR_TINYINT, -1},
    {"BOOLEAN", TR_BOOLEAN, -1},
    {"DOUBLE PRECISION", TR_DOUBLE, -1},
    {"DOUBLE", TR_DOUBLE, -1},
    {"FLOAT", TR_FLOAT, -1},
    {"REAL", TR_FLOAT, -1},
    {"DECIMAL", TR_DECIMAL, 10},
    {"DEC", TR_DECIMAL, 10},
    {"NUMERIC", TR_DECIMAL, 10},
    {"VARCHAR", TR_VARCHAR, TR_ANY_LENGTH},
    {"CHAR VARYING", TR_VARCHAR, TR_ANY_LENGTH},
    {"CHARACTER VARYING", TR_VARCHAR, TR_ANY_LENGTH},
    {"CHAR", TR_CHAR, 1},
    {"CHARACTER", TR_CHAR, 1},
    {"BYTES", TR_VARBINARY, -1},
    {"VARBINARY", TR_VARBINARY, TR_ANY_LENGTH},
    {"BINARY VARYING", TR_VARBINARY, TR_ANY_LENGTH},
    {"BINARY", TR_BINARY, 1},
    {"DATE", TR_DATE, -1},
    {"TIME", TR_TIME, 0},
    {"TIMESTAMP", TR_TIMESTAMP, 6},
    {"TIMESTAMP_LTZ", TR_TIMESTAMP_LTZ, 6},
    {"UUID", TR_UUID, -1},
    {"VARIANT", TR_VARIANT, -1},
    {"BITMAP", TR_BITMAP, -1},
};

static const struct {
    const char *name, *instead;
} other_dialect_types[] = {
    {"TEXT", "STRING"},
    {"DATETIME", "TIMESTAMP(3)"},
    {"LONG", "BIGINT"},
    {"BOOL", "BOOLEAN"},
    {"STRUCT", "ROW<name type, ...>"},
    {"TIMESTAMPTZ", "TIMESTAMP_LTZ(3)"},
    {"JSON", "STRING or VARIANT"},
    {"BLOB", "BYTES"},
    {"BYTEA", "BYTES"},
    {"NUMBER", "DECIMAL(p, s)"},
};

static const tr_type *read_decimal(tr_parser *p, int precision) {
    int scale = 0;
    if (tr_accept(p, "(")) {
        precision = (int)tr_read_count(p, "the precision of a DECIMAL", 1, TR_MAX_DIGITS);
        if (tr_accept(p, ",")) scale = (int)tr_read_count(p, "the scale of this DECIMAL", 0, precision);
        tr_expect(p, ")");
    }
    return tr_type_make_decimal(p->arena, precision, scale);
}

static const tr_type *read_time_type(tr_parser *p, tr_type_kind kind, int precision) {
    if (tr_accept(p, "(")) {
        precision = (int)tr_read_count(p, "the precision", 0, MAX_FRACTION_DIGITS);
        tr_expect(p, ")");
    }
    int first = p->position;
    if (tr_accept(p, "WITH TIME ZONE"))
        tr_parser_fail(p, TR_UNSUPPORTED, tr_get_span_since(p, first), "use TIMESTAMP_LTZ, which holds an instant",
                       "types WITH TIME ZONE are not supported");
    if (kind == TR_TIMESTAMP && tr_accept(p, "WITH LOCAL")) {
        tr_expect(p, "TIME ZONE");
        kind = TR_TIMESTAMP_LTZ;
    } else if (kind != TR_TIMESTAMP_LTZ) {
        tr_accept(p, "WITHOUT TIME ZONE");
    }
    if (kind == TR_TIME && !p->is_type_string) precision = TR_MIN(precision, STORED_TIME_DIGITS);
    return tr_type_make_sized(p->arena, kind, precision);
}

static const tr_type *read_sized(tr_parser *p, const type_name *name) {
    if (name->default_size < 0) return tr_type_from_kind(name->kind);
    if (name->kind == TR_DECIMAL) return read_decimal(p, name->default_size);
    if (name->kind >= TR_TIME) return read_time_type(p, name->kind, name->default_size);
    int length = p->is_type_string ? 1 : name->default_size;
    if (tr_accept(p, "(")) {
        bool is_padded = !p->is_type_string && (name->kind == TR_CHAR || name->kind == TR_BINARY);
        length = (int)tr_read_count(p, "the length", p->is_type_string ? 0 : 1,
                                    is_padded ? MAX_PADDED_LENGTH : TR_ANY_LENGTH);
        tr_expect(p, ")");
    }
    return tr_type_make_sized(p->arena, name->kind, length);
}

static const char *read_field_name(tr_parser *p, tr_fields previous_fields) {
    if (p->is_type_string && tr_peek(p, 0)->kind == TR_TOKEN_QUOTED)
        return tr_arena_copy_string(p->arena, tr_advance(p)->value);
    tr_identifier name = tr_read_any_name(p, "a field's name");
    for (int i = 0; i < previous_fields.count && !p->is_type_string; i++)
        if (strcmp(previous_fields.items[i].name, name.text) == 0)
            tr_parser_fail(p, TR_BAD_SQL, name.pos, nullptr, "this ROW has two fields named '%s'", name.text);
    return name.text;
}

static tr_fields read_fields(tr_parser *p) {
    tr_fields fields = {0};
    do {
        const char *name = read_field_name(p, fields);
        TR_PUSH(p->arena, fields, (tr_field){name, tr_read_type(p)});
        if (tr_accept(p, "COMMENT") || tr_peek(p, 0)->kind == TR_TOKEN_STRING) tr_read_string(p, "a comment");
    } while (tr_accept(p, ","));
    return fields;
}

static const tr_type *read_row(tr_parser *p) {
    if (tr_accept(p, "<>")) return tr_type_make_row(p->arena, (tr_fields){});
    const char *close = tr_expect_one(p, TR_PHRASES("<", "(")) == 0 ? ">" : ")";
    const tr_fields fields = read_fields(p);
    tr_expect(p, close);
    return tr_type_make_row(p->arena, fields);
}

static const tr_type *read_structured(tr_parser *p) {
    tr_expect(p, "<");
    const char *class_name = tr_read_string(p, "the name of a class").text;
    const tr_fields fields = tr_accept(p, ",") ? read_fields(p) : (tr_fields){};
    tr_expect(p, ">");
    return tr_type_make_structured(p->arena, class_name, fields);
}

static const tr_type *read_collection(tr_parser *p, tr_type_kind kind) {
    tr_expect(p, "<");
    const tr_type *type = tr_read_type(p);
    if (kind == TR_MAP) {
        tr_expect(p, ",");
        type = tr_type_make_map(p->arena, type, tr_read_type(p));
    } else {
        type = kind == TR_ARRAY ? tr_type_make_array(p->arena, type) : tr_type_make_multiset(p->arena, type);
    }
    tr_expect(p, ">");
    return type;
}

static void reject_unknown_type(tr_parser *p) {
    const tr_token *token = tr_peek(p, 0);
    if (tr_is_ahead(p, 0, "RAW"))
        tr_parser_fail(p, TR_UNSUPPORTED, token->pos, "use BYTES, a ROW or a VARIANT", "the type %s is not supported",
                       token->word);
    for (size_t i = 0; i < TR_COUNT(other_dialect_types); i++)
        if (tr_is_ahead(p, 0, other_dialect_types[i].name))
            tr_parser_fail(p, TR_BAD_SQL, token->pos,
                           tr_arena_printf(p->scratch, "use %s", other_dialect_types[i].instead),
                           "there is no type '%.*s'", TR_BYTES_ARGS(token->value));
    tr_report_expected(p, "a type");
}

/* A statement discards an interval's fields and precisions. A type string keeps them as the qualifier. */
static const tr_type *read_interval(tr_parser *p) {
    int first = p->position;
    const tr_type *type = tr_read_interval_type(p);
    if (!p->is_type_string || p->status != TR_OK) return type;
    tr_type *qualified = TR_NEW(p->arena, tr_type);
    *qualified = *type;
    qualified->qualifier = "";
    for (int i = first; i < p->position; i++) {
        const tr_token *token = &p->tokens.items[i];
        const char *separator = i > first && token->kind == TR_TOKEN_WORD ? " " : "";
        tr_bytes text = token->kind == TR_TOKEN_NUMBER ? token->value : tr_bytes_from_string(token->word);
        qualified->qualifier =
            tr_arena_printf(p->arena, "%s%s%.*s", qualified->qualifier, separator, TR_BYTES_ARGS(text));
    }
    return qualified;
}

static const tr_type *read_base_type(tr_parser *p) {
    for (size_t i = 0; i < TR_COUNT(type_names); i++)
        if (tr_accept(p, type_names[i].name)) return read_sized(p, &type_names[i]);
    if (tr_accept(p, "ROW")) return read_row(p);
    if (tr_accept(p, "STRUCTURED")) return read_structured(p);
    if (tr_accept(p, "ARRAY")) return read_collection(p, TR_ARRAY);
    if (tr_accept(p, "MAP")) return read_collection(p, TR_MAP);
    if (tr_accept(p, "MULTISET")) return read_collection(p, TR_MULTISET);
    if (tr_accept(p, "INTERVAL")) return read_interval(p);
    if (p->is_type_string && tr_accept(p, "NULL")) return tr_type_from_kind(TR_NULL);
    reject_unknown_type(p);
    return tr_type_from_kind(TR_INT);
}

static int get_type_depth(const tr_type *type) {
    int max_depth = 0;
    for (int i = 0; i < type->fields.count; i++) {
        int depth = get_type_depth(tr_type_get_child(type, i));
        max_depth = TR_MAX(max_depth, depth);
    }
    return max_depth + 1;
}

const tr_type *tr_read_type(tr_parser *p) {
    tr_enter_rule(p);
    const tr_type *type = read_base_type(p);
    for (;;) {
        if (get_type_depth(type) > MAX_TYPE_DEPTH)
            tr_parser_fail(p, TR_BAD_SQL, tr_peek(p, -1)->pos, nullptr, "this type is nested over %d deep",
                           MAX_TYPE_DEPTH);
        if (tr_accept(p, "NOT NULL"))
            type = tr_type_with_nullability(p->arena, type, false);
        else if (!tr_is_ahead(p, 0, "NULL ON")) /* As in RETURNING INT NULL ON ERROR. */
            tr_accept(p, "NULL");
        if (tr_accept(p, "ARRAY"))
            type = tr_type_make_array(p->arena, type);
        else if (tr_accept(p, "MULTISET"))
            type = tr_type_make_multiset(p->arena, type);
        else
            break;
    }
    tr_leave_rule(p);
    return type;
}
