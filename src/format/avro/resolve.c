/* resolve.c: resolves a writer's schema against the projected columns. */
#include "format/avro/read.h"
#include "format/text_input.h"

enum { MAX_STEPS = 1 << 18 }; /* Unions of named records multiply. */

typedef struct {
    tr_arena *arena;
    tr_names notices;
    int steps;
    tr_error *err;
} resolver;

/* What a value is to become. */
typedef struct {
    const tr_type *type;
    const tr_avro_schema *reader; /* May be NULL. */
    const char *name;
} target;

static tr_status resolve_type(resolver *r, const tr_avro_schema *writer, target to, tr_avro_read_step *step);

/* As in Flink, an int or a long without a logical type may be days or milliseconds. */
static tr_avro_action get_integer_action(const tr_avro_schema *writer, const tr_type *type) {
    bool is_plain = !writer->logical_type;
    if (type->kind == TR_BIGINT) return TR_AVRO_READ_LONG;
    if (type->kind == TR_INT) return TR_AVRO_READ_INT;
    if (tr_is_numeric(type)) return TR_AVRO_READ_INTEGER;
    /* Debezium sends MySQL's BOOLEAN, which is a TINYINT(1), as an int. */
    if (type->kind == TR_BOOLEAN && is_plain && writer->kind == TR_AVRO_INT) return TR_AVRO_READ_INTEGER;
    if (type->kind == TR_DATE && (writer->logical_kind == TR_AVRO_DATE || (is_plain && writer->kind == TR_AVRO_INT)))
        return TR_AVRO_READ_INTEGER;
    if (type->kind == TR_TIME && (writer->logical_kind == TR_AVRO_TIME || is_plain)) return TR_AVRO_READ_TICKS;
    if (tr_is_timestamp(type) &&
        (writer->logical_kind >= TR_AVRO_INSTANT || (is_plain && writer->kind == TR_AVRO_LONG)))
        return type->precision == 3 && (is_plain || writer->scale == 3) ? TR_AVRO_READ_MILLIS : TR_AVRO_READ_TICKS;
    return TR_AVRO_READ_MISMATCH;
}

static tr_avro_action get_bytes_action(const tr_avro_schema *writer, const tr_type *type) {
    if (tr_is_binary(type)) return TR_AVRO_READ_BYTES;
    if (type->kind == TR_UUID) return TR_AVRO_READ_UUID;
    if (writer->logical_kind == TR_AVRO_DECIMAL)
        return tr_is_numeric(type) && writer->scale <= TR_MAX_DIGITS ? TR_AVRO_READ_DECIMAL : TR_AVRO_READ_MISMATCH;
    if (writer->logical_kind == TR_AVRO_BIG_DECIMAL)
        return tr_is_numeric(type) ? TR_AVRO_READ_BIG_DECIMAL : TR_AVRO_READ_MISMATCH;
    if (writer->logical_kind == TR_AVRO_UUID && tr_is_string(type)) return TR_AVRO_READ_UUID;
    if ((writer->logical_kind == TR_AVRO_DATE && type->kind == TR_DATE) ||
        (writer->logical_kind == TR_AVRO_TIME && type->kind == TR_TIME) ||
        (writer->logical_kind >= TR_AVRO_INSTANT && tr_is_timestamp(type)))
        return TR_AVRO_READ_ISO_TEXT;
    if (type->kind == TR_DECIMAL && writer->kind != TR_AVRO_STRING && !writer->logical_type)
        return TR_AVRO_READ_DECIMAL;
    return tr_is_string(type) ? TR_AVRO_READ_TEXT : TR_AVRO_READ_MISMATCH;
}

static tr_avro_action get_action(const tr_avro_schema *writer, const tr_type *type) {
    bool is_map = tr_type_get_layout(type) == TR_LAYOUT_LIST && type->kind != TR_ARRAY;
    switch (writer->kind) {
    case TR_AVRO_NULL: return TR_AVRO_READ_NULL;
    case TR_AVRO_BOOLEAN: return type->kind == TR_BOOLEAN ? TR_AVRO_READ_BOOLEAN : TR_AVRO_READ_MISMATCH;
    case TR_AVRO_INT:
    case TR_AVRO_LONG: return get_integer_action(writer, type);
    case TR_AVRO_FLOAT: return tr_is_floating(type) ? TR_AVRO_READ_FLOAT : TR_AVRO_READ_MISMATCH;
    case TR_AVRO_DOUBLE: return type->kind == TR_DOUBLE ? TR_AVRO_READ_DOUBLE : TR_AVRO_READ_MISMATCH;
    case TR_AVRO_BYTES:
    case TR_AVRO_STRING:
    case TR_AVRO_FIXED: return get_bytes_action(writer, type);
    case TR_AVRO_ENUM: return tr_is_string(type) ? TR_AVRO_READ_SYMBOL : TR_AVRO_READ_MISMATCH;
    case TR_AVRO_ARRAY: return type->kind == TR_ARRAY ? TR_AVRO_READ_ITEMS : TR_AVRO_READ_MISMATCH;
    case TR_AVRO_MAP:
        return is_map && tr_is_string(tr_type_get_child(type, 0)) ? TR_AVRO_READ_ITEMS : TR_AVRO_READ_MISMATCH;
    case TR_AVRO_RECORD:
        if (writer->logical_kind == TR_AVRO_BIG_DECIMAL && tr_is_numeric(type)) return TR_AVRO_READ_BIG_DECIMAL;
        return type->kind == TR_ROW ? TR_AVRO_READ_RECORD : TR_AVRO_READ_MISMATCH;
    default: return TR_AVRO_READ_UNION;
    }
}

/* The reader's schema, or its branch, that is of the writer's kind. NULL if there is none. */
static const tr_avro_schema *find_reader_branch(const tr_avro_schema *reader, const tr_avro_schema *writer) {
    for (int i = 0; reader && reader->kind == TR_AVRO_UNION && i < reader->children.count; i++)
        if (reader->children.items[i].schema->kind == writer->kind) return reader->children.items[i].schema;
    return reader && reader->kind == writer->kind ? reader : nullptr;
}

static int find_field(const tr_avro_schema *record, const char *name) {
    for (int i = 0; record && i < record->children.count; i++)
        if (strcmp(record->children.items[i].name, name) == 0) return i;
    return -1;
}

/* The index of the writer's field that has the column's name, or an alias of `reader_field`. -1 if there is none. */
static int find_stored_field(const tr_avro_schema *writer, const char *name, const tr_avro_child *reader_field) {
    int index = find_field(writer, name);
    for (int i = 0; index < 0 && reader_field && i < reader_field->aliases.count; i++)
        index = find_field(writer, reader_field->aliases.items[i]);
    return index;
}

static const tr_avro_child *get_field(const tr_avro_schema *record, const char *name) {
    int index = find_field(record, name);
    return index >= 0 ? &record->children.items[index] : nullptr;
}

static tr_status reject_type(const resolver *r, const tr_avro_schema *writer, target to) {
    if (!*to.name)
        return tr_fail(r->err, TR_BAD_DATA, "the Avro schema must be a record, but is %s",
                       tr_avro_schema_get_name(writer));
    bool is_unusable = writer->logical_type && writer->logical_kind == TR_AVRO_PLAIN;
    return tr_with_hint(r->err,
                        tr_fail(r->err, TR_BAD_DATA, "column '%s': cannot read Avro's %s as %s%s", to.name,
                                tr_avro_schema_get_name(writer), tr_type_get_name(r->arena, to.type),
                                is_unusable ? ": that logical type is unknown, or its attributes are invalid" : ""),
                        "declare the type that the data has, and cast it in a computed column");
}

static tr_status resolve_union(resolver *r, const tr_avro_schema *writer, target to, tr_avro_read_step *step) {
    const tr_avro_schema *rejected = nullptr;
    bool has_match = false;
    for (int i = 0; i < writer->children.count; i++) {
        const tr_avro_schema *branch = writer->children.items[i].schema;
        tr_avro_read_step branch_step;
        tr_status status = resolve_type(r, branch, to, &branch_step);
        if (status == TR_UNSUPPORTED) return status;
        if (status != TR_OK)
            branch_step = (tr_avro_read_step){TR_AVRO_READ_MISMATCH, .schema = rejected = branch, .name = to.name};
        has_match |= status == TR_OK && branch->kind != TR_AVRO_NULL;
        TR_PUSH(r->arena, step->steps, branch_step);
    }
    return rejected && !has_match ? TR_BAD_DATA : TR_OK;
}

static tr_status resolve_absent(resolver *r, const tr_avro_schema *writer, const tr_avro_child *declared_field,
                                const char *name, target to, tr_avro_read_step *step) {
    for (int i = 0; i < writer->children.count; i++)
        if (tr_bytes_equal_fold(tr_bytes_from_string(writer->children.items[i].name), name))
            TR_PUSH(r->arena, r->notices,
                    tr_arena_printf(r->arena, "column '%s' does not read the field '%s', whose letter case differs",
                                    to.name, writer->children.items[i].name));
    if (declared_field && declared_field->default_value.data) {
        char *padded = tr_arena_alloc_zeroed(r->arena, declared_field->default_value.length + TR_INPUT_PADDING);
        tr_bytes_put(padded, declared_field->default_value);
        tr_avro_read_step default_step;
        TR_TRY(resolve_type(r, declared_field->schema, to, &default_step));
        *step = (tr_avro_read_step){TR_AVRO_READ_CONSTANT, .constant = {padded, declared_field->default_value.length}};
        TR_PUSH(r->arena, step->steps, default_step);
        return TR_OK;
    }
    *step = (tr_avro_read_step){TR_AVRO_READ_NULL, .name = to.name};
    if (to.type->nullable) return TR_OK;
    return tr_with_hint(
        r->err, tr_fail(r->err, TR_BAD_DATA, "column '%s' is NOT NULL, but the Avro data has no such field", to.name),
        "declare the column as nullable");
}

static tr_status resolve_record(resolver *r, const tr_avro_schema *writer, target to, tr_avro_read_step *step) {
    for (int i = 0; i < writer->children.count; i++)
        TR_PUSH(r->arena, step->steps,
                (tr_avro_read_step){TR_AVRO_READ_SKIP, .schema = writer->children.items[i].schema});
    r->steps += writer->children.count;
    for (int column = 0; column < to.type->fields.count; column++) {
        tr_field field = to.type->fields.items[column];
        const tr_avro_child *declared_field = get_field(to.reader, field.name);
        int stored = find_stored_field(writer, field.name, declared_field);
        target inner = {field.type, declared_field ? declared_field->schema : nullptr,
                        *to.name ? tr_arena_printf(r->arena, "%s.%s", to.name, field.name) : field.name};
        if (stored >= 0 && step->steps.items[stored].action != TR_AVRO_READ_SKIP)
            return tr_fail(r->err, TR_BAD_DATA, "column '%s' and another are both read from one field", inner.name);
        tr_avro_read_step field_step;
        if (stored >= 0)
            TR_TRY(resolve_type(r, writer->children.items[stored].schema, inner, &field_step));
        else
            TR_TRY(resolve_absent(r, writer, declared_field, field.name, inner, &field_step));
        field_step.column = column;
        if (stored >= 0)
            step->steps.items[stored] = field_step;
        else
            TR_PUSH(r->arena, step->steps, field_step);
    }
    return TR_OK;
}

static tr_bytes *resolve_symbols(resolver *r, const tr_avro_schema *writer, const tr_avro_schema *reader) {
    tr_bytes *symbols = TR_NEW_ARRAY(r->arena, tr_bytes, writer->symbols.count);
    r->steps += writer->symbols.count;
    for (int i = 0; i < writer->symbols.count; i++) {
        const char *symbol = writer->symbols.items[i];
        if (reader && tr_names_find(reader->symbols, symbol) < 0) symbol = reader->default_symbol;
        if (symbol) symbols[i] = tr_bytes_from_string(symbol);
    }
    return symbols;
}

static tr_status resolve_type(resolver *r, const tr_avro_schema *writer, target to, tr_avro_read_step *step) {
    if (++r->steps > MAX_STEPS) return tr_fail(r->err, TR_UNSUPPORTED, "the Avro schema is too large to resolve");
    *step = (tr_avro_read_step){get_action(writer, to.type), .schema = writer, .name = to.name, .scale = writer->scale};
    if (step->action == TR_AVRO_READ_UNION) return resolve_union(r, writer, to, step);
    to.reader = find_reader_branch(to.reader, writer);
    if (writer->logical_kind == TR_AVRO_PLAIN) step->scale = step->action == TR_AVRO_READ_DECIMAL ? to.type->scale : 3;
    if (step->action == TR_AVRO_READ_SYMBOL) step->symbols = resolve_symbols(r, writer, to.reader);
    if (step->action == TR_AVRO_READ_RECORD) return resolve_record(r, writer, to, step);
    if (step->action != TR_AVRO_READ_ITEMS)
        return step->action == TR_AVRO_READ_MISMATCH ? reject_type(r, writer, to) : TR_OK;
    target inner = {tr_type_get_child(to.type, writer->kind == TR_AVRO_MAP),
                    to.reader ? to.reader->children.items[0].schema : nullptr, to.name};
    tr_avro_read_step item;
    TR_TRY(resolve_type(r, writer->children.items[0].schema, inner, &item));
    TR_PUSH(r->arena, step->steps, item);
    return TR_OK;
}

tr_status tr_avro_resolve(tr_arena *arena, const tr_avro_schema *writer, const tr_avro_schema *reader,
                          const tr_type *row, tr_avro_read_plan *out, tr_error *err) {
    resolver r = {arena, .err = err};
    out->row = tr_type_with_nullability(arena, row, false);
    TR_TRY(resolve_type(&r, writer, (target){out->row, reader, ""}, &out->root));
    out->notices = r.notices;
    return TR_OK;
}

/* `*mismatch` is set to a record that has none of the columns. */
static bool has_any_column(const tr_avro_schema *writer, const tr_avro_schema *reader, const tr_type *row,
                           const char *envelope_field, const tr_avro_schema **mismatch) {
    for (int i = 0; writer->kind == TR_AVRO_UNION && i < writer->children.count; i++)
        if (has_any_column(writer->children.items[i].schema, reader, row, envelope_field, mismatch)) return true;
    if (writer->kind != TR_AVRO_RECORD) return false;
    reader = find_reader_branch(reader, writer);
    if (envelope_field) {
        const tr_avro_child *stored = get_field(writer, envelope_field), *declared = get_field(reader, envelope_field);
        return stored && has_any_column(stored->schema, declared ? declared->schema : nullptr, row, nullptr, mismatch);
    }
    for (int i = 0; i < row->fields.count; i++) {
        const char *name = row->fields.items[i].name;
        if (find_stored_field(writer, name, get_field(reader, name)) >= 0) return true;
    }
    *mismatch = writer;
    return false;
}

tr_status tr_avro_check_any_column_matches(tr_arena *arena, const tr_avro_schema *writer, const tr_avro_schema *reader,
                                           const tr_type *row, const char *envelope_field, tr_error *err) {
    constexpr int MAX_LISTED_FIELDS = 8;
    const tr_avro_schema *mismatch = nullptr;
    if (!row->fields.count || has_any_column(writer, reader, row, envelope_field, &mismatch) || !mismatch) return TR_OK;
    const char *names = "";
    for (int i = 0; i < TR_MIN(mismatch->children.count, MAX_LISTED_FIELDS); i++)
        names = tr_arena_printf(arena, "%s%s'%s'", names, i ? ", " : "",
                                tr_make_excerpt(arena, tr_bytes_from_string(mismatch->children.items[i].name)));
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA,
                                "the Avro record has none of the table's columns: its fields are (%s%s)", names,
                                mismatch->children.count > MAX_LISTED_FIELDS ? ", ..." : ""),
                        "name the columns as the fields are named, in the same letter case");
}
