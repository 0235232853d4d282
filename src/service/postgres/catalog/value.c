#include "service/postgres/catalog/value.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "service/postgres/catalog/lexer.h"
#include "service/postgres/catalog/object_names.h"
#include "service/postgres/types.h"

static const struct {
    char code;
    tr_pg_oid parameter_oid;
    const char *names; /* Messages use the first. */
    int64_t min, max;
} types[] = {
    [PG_UNKNOWN] = {'u', TR_PG_TEXT, "unknown"},
    [PG_BOOL] = {'b', TR_PG_BOOL, "boolean bool"},
    [PG_INT2] = {'s', TR_PG_INT2, "smallint int2", INT16_MIN, INT16_MAX},
    [PG_INT4] = {'i', TR_PG_INT4, "integer int int4 cardinal_number", INT32_MIN, INT32_MAX},
    [PG_INT8] = {'l', TR_PG_INT8, "bigint int8", INT64_MIN, INT64_MAX},
    [PG_FLOAT] = {'f', TR_PG_FLOAT8, "real float float4 float8 double", INT64_MIN, INT64_MAX},
    [PG_OID] = {'o', TR_PG_OID, "oid", INT32_MIN, UINT32_MAX},
    [PG_REGCLASS] = {'c', TR_PG_TEXT, "regclass", 0, UINT32_MAX},
    [PG_REGTYPE] = {'y', TR_PG_TEXT, "regtype", 0, UINT32_MAX},
    [PG_REGNAMESPACE] = {'n', TR_PG_TEXT, "regnamespace", 0, UINT32_MAX},
    [PG_REGPROC] = {'p', TR_PG_TEXT, "regproc regprocedure", 0, UINT32_MAX},
    [PG_CHAR] = {'h', TR_PG_TEXT, "\"char\""},
    [PG_TEXT] = {'t', TR_PG_TEXT, "text name char character varchar bpchar sql_identifier character_data yes_or_no"},
    [PG_RECORD] = {'r', TR_PG_TEXT, "record"},
};

pg_type tr_pgc_get_type_by_code(char code) {
    if (code == 'v') return PG_INT2 | PG_ARRAY | PG_VECTOR;
    if (code == 'w') return PG_OID | PG_ARRAY | PG_VECTOR;
    pg_type type = 0;
    while (types[type].code != tr_ascii_lower(code)) type++;
    return types[type].code == code ? type : type | PG_ARRAY;
}

pg_type tr_pgc_find_type(const char *name) {
    for (pg_type type = PG_BOOL; type < PG_RECORD; type++)
        if (tr_pgc_contains_word(types[type].names, name)) return type;
    return PG_UNKNOWN;
}

const char *tr_pgc_get_type_name(pg_context *context, pg_type type) {
    const char *names = types[pg_get_scalar_type(type)].names;
    return tr_arena_printf(context->arena, "%.*s%s", (int)strcspn(names, " "), names, type & PG_ARRAY ? "[]" : "");
}

uint32_t tr_pgc_get_type_oid(pg_type type) {
    const uint32_t oid = types[pg_get_scalar_type(type)].parameter_oid;
    return type & PG_ARRAY ? tr_pg_type_from_oid(oid).base->array_oid : oid;
}

pg_value tr_pgc_copy_buffer(pg_context *context, const tr_buffer *text) {
    return pg_make_text(tr_pgc_copy_text(context, tr_buffer_get_bytes(text)));
}

int tr_pgc_compare(pg_context *context, pg_value a, pg_value b) {
    tr_pgc_count_step(context);
    if (pg_is_null(a) || pg_is_null(b)) return pg_is_null(a) - pg_is_null(b);
    if (a.kind == PG_TEXT_VALUE) return strcmp(a.text, b.text);
    if (a.kind != PG_ARRAY_VALUE) return TR_COMPARE(a.integer, b.integer);
    for (int i = 0; i < a.count && i < b.count; i++) {
        const int order = tr_pgc_compare(context, a.items[i], b.items[i]);
        if (order) return order;
    }
    return TR_COMPARE(a.count, b.count);
}

/* ---- Casts ---- */

bool tr_pgc_can_cast(pg_type from, pg_type to) {
    if (from == to) return true;
    if (pg_get_scalar_type(from) == PG_RECORD || pg_get_scalar_type(to) == PG_RECORD) return false;
    return pg_is_string(from) || to == PG_TEXT || (from & PG_ARRAY) == (to & PG_ARRAY);
}

[[noreturn]] static void raise_invalid_text(pg_context *context, const char *text, pg_type type, tr_pos pos) {
    tr_pgc_raise(TR_BAD_DATA, pos, "'%.200s' is not a valid value of type %s", text,
                 tr_pgc_get_type_name(context, type));
}

static pg_value parse_array(pg_context *context, const char *text, pg_type type, tr_pos pos) {
    pg_values items = {};
    TR_SCOPED_BUFFER(item);
    const char *at = text + strspn(text, " ");
    if (*at++ != '{') raise_invalid_text(context, text, type, pos);
    for (at += strspn(at, " "); *at != '}'; at += strspn(at, " ")) {
        if (items.count && *at++ != ',') raise_invalid_text(context, text, type, pos);
        at += strspn(at, " ");
        const bool is_quoted = *at == '"';
        item.length = 0;
        for (at += is_quoted; *at && !strchr(is_quoted ? "\"" : ",{}", *at); at++) {
            if (*at == '\\' && at[1]) at++;
            tr_buffer_add_char(&item, *at);
        }
        const tr_bytes content = is_quoted ? tr_buffer_get_bytes(&item) : tr_bytes_trim(tr_buffer_get_bytes(&item));
        if (!*at || (!is_quoted && !content.length)) raise_invalid_text(context, text, type, pos);
        at += is_quoted;
        const bool is_null = !is_quoted && tr_bytes_equal_fold(content, "null");
        const pg_value element = pg_make_text(is_null ? nullptr : tr_pgc_copy_text(context, content));
        PG_PUSH(context, items, tr_pgc_cast(context, element, PG_TEXT, pg_get_scalar_type(type), pos));
    }
    if (at[1 + strspn(at + 1, " ")]) raise_invalid_text(context, text, type, pos);
    return pg_make_array(items);
}

static pg_value parse_value(pg_context *context, const char *text, pg_type type, tr_pos pos) {
    if (type & PG_ARRAY) return parse_array(context, text, type, pos);
    if (pg_is_string(type)) return pg_make_text(text);
    if (type == PG_BOOL) {
        const char *word = tr_pgc_fold_case(context, tr_bytes_trim(tr_bytes_from_string(text)));
        if (tr_pgc_contains_word("t true y yes on 1", word)) return pg_make_bool(true);
        if (tr_pgc_contains_word("f false n no off 0", word)) return pg_make_bool(false);
        raise_invalid_text(context, text, type, pos);
    }
    char *end;
    errno = 0;
    const int64_t number = strtoll(text, &end, 10);
    if (end != text && !*end && !errno) return tr_pgc_cast(context, pg_make_integer(number), PG_INT8, type, pos);
    if (type < PG_REGCLASS) raise_invalid_text(context, text, type, pos);
    const pg_value oid = tr_pgc_find_object_oid(context, type, text);
    if (!pg_is_null(oid)) return oid;
    const char *const kind_names[] = {"table", "type", "schema", "function"};
    tr_pgc_raise(TR_BAD_SQL, pos, "there is no %s \"%.200s\"", kind_names[type - PG_REGCLASS], text);
}

static pg_value format_array(pg_context *context, pg_value array, pg_type type, tr_pos pos) {
    TR_SCOPED_BUFFER(text);
    for (int i = 0; i < array.count; i++) {
        if (i) tr_pgc_append_text(&text, array.is_vector ? " " : ",");
        const pg_value item = tr_pgc_cast(context, array.items[i], pg_get_scalar_type(type), PG_TEXT, pos);
        if (pg_is_null(item)) {
            tr_pgc_append_text(&text, "NULL");
        } else if (*item.text && !strpbrk(item.text, "{},\"\\ \t\r\n") &&
                   !tr_bytes_equal_fold(tr_bytes_from_string(item.text), "null")) {
            tr_pgc_append_text(&text, item.text);
        } else {
            tr_buffer_add_char(&text, '"');
            for (const char *at = item.text; *at; at++) {
                if (*at == '"' || *at == '\\') tr_buffer_add_char(&text, '\\');
                tr_buffer_add_char(&text, *at);
            }
            tr_pgc_append_text(&text, "\"");
        }
    }
    if (array.is_vector) return tr_pgc_copy_buffer(context, &text);
    tr_pgc_count_bytes(context, text.length);
    return pg_make_text(tr_arena_printf(context->arena, "{%s}", tr_buffer_get_string(&text)));
}

static pg_value format_value(pg_context *context, pg_value value, pg_type type, tr_pos pos) {
    if (type & PG_ARRAY) return format_array(context, value, type, pos);
    if (type == PG_BOOL) return pg_make_text(value.integer ? "true" : "false");
    const pg_value name = type >= PG_REGCLASS ? tr_pgc_find_object_name(context, type, value.integer) : PG_NULL;
    if (!pg_is_null(name)) return name;
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)value.integer);
    return pg_make_text(tr_pgc_copy_text(context, tr_bytes_from_string(digits)));
}

pg_value tr_pgc_cast(pg_context *context, pg_value value, pg_type from, pg_type to, tr_pos pos) {
    if (pg_is_null(value) || from == to) return value;
    if (pg_is_string(from)) return parse_value(context, value.text, to, pos);
    if (pg_is_string(to)) return format_value(context, value, from, pos);
    if (to & PG_ARRAY) {
        pg_value *items = PG_NEW_ARRAY(context, pg_value, value.count);
        for (int i = 0; i < value.count; i++)
            items[i] = tr_pgc_cast(context, value.items[i], pg_get_scalar_type(from), pg_get_scalar_type(to), pos);
        value.items = items;
        return value;
    }
    if (to == PG_BOOL) return pg_make_bool(value.integer);
    if (value.integer < types[to].min || value.integer > types[to].max)
        tr_pgc_raise(TR_BAD_DATA, pos, "%lld is out of range for type %s", (long long)value.integer,
                     tr_pgc_get_type_name(context, to));
    return pg_make_integer(value.integer);
}
