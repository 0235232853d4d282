#include "format/protobuf/schema.h"

#include "base/cleanup.h"
#include "expr/text/utf8.h"

const char *const tr_protobuf_kind_names[] = {
    "",      "double",  "float", "int64",  "uint64", "int32",    "fixed64",  "fixed32", "bool",   "string",
    "group", "message", "bytes", "uint32", "enum",   "sfixed32", "sfixed64", "sint32",  "sint64",
};

tr_protobuf_file *tr_protobuf_add_file(tr_protobuf_schema *schema, const char *name, tr_bytes source) {
    tr_protobuf_file *file = TR_NEW(schema->arena, tr_protobuf_file);
    file->name = tr_arena_copy_string(schema->arena, tr_bytes_from_string(name));
    file->package = "";
    file->source = (tr_bytes){tr_arena_copy_string(schema->arena, source), source.length};
    TR_PUSH(schema->arena, schema->files, file);
    return file;
}

tr_protobuf_type *tr_protobuf_add_type(tr_protobuf_schema *schema, tr_protobuf_file *file, tr_protobuf_type *parent,
                                       const char *name, bool is_enum) {
    tr_protobuf_types *siblings = parent ? &parent->messages : &file->messages;
    tr_protobuf_type *type = TR_NEW(schema->arena, tr_protobuf_type);
    *type = (tr_protobuf_type){name, file, parent, is_enum, .index = siblings->count};
    if (!is_enum) TR_PUSH(schema->arena, *siblings, type);
    TR_PUSH(schema->arena, schema->types, type);
    return type;
}

const tr_protobuf_file *tr_protobuf_find_file(const tr_protobuf_schema *schema, const char *name) {
    for (int i = 0; i < schema->files.count; i++)
        if (strcmp(schema->files.items[i]->name, name) == 0) return schema->files.items[i];
    return nullptr;
}

const tr_protobuf_enum_value *tr_protobuf_find_enum_value(const tr_protobuf_type *type, tr_bytes name) {
    for (int i = 0; i < type->values.count; i++)
        if (tr_bytes_equal(type->values.items[i].name, name)) return &type->values.items[i];
    return nullptr;
}

int tr_protobuf_get_feature(const tr_protobuf_file *file, tr_protobuf_features own, tr_protobuf_feature feature) {
    if (own.values[feature]) return own.values[feature];
    if (file->features.values[feature]) return file->features.values[feature];
    const bool is_proto2 = file->syntax == TR_SYNTAX_PROTO2;
    switch (feature) {
    case TR_FEATURE_PRESENCE: return file->syntax == TR_SYNTAX_PROTO3 ? TR_PRESENCE_IMPLICIT : TR_PRESENCE_EXPLICIT;
    case TR_FEATURE_ENUM_TYPE: return is_proto2 ? TR_ENUM_CLOSED : TR_ENUM_OPEN;
    case TR_FEATURE_REPEATED_ENCODING: return is_proto2 ? TR_REPEATED_EXPANDED : TR_REPEATED_PACKED;
    default: return TR_MESSAGE_LENGTH_PREFIXED;
    }
}

/* ---- Names ---- */

const char *tr_protobuf_get_full_name(tr_arena *arena, const tr_protobuf_type *type) {
    const char *scope = type->parent ? tr_protobuf_get_full_name(arena, type->parent) : type->file->package;
    return tr_arena_printf(arena, "%s%s%s", scope, *scope ? "." : "", type->name);
}

/* Removes `suffix`, and the separator before it, from the end of the dotted `name`. */
static bool strip_suffix(tr_bytes *name, const char *suffix) {
    const size_t length = strlen(suffix);
    if (length > name->length) return false;
    const size_t start = name->length - length;
    if (memcmp(name->data + start, suffix, length) != 0 || (start && name->data[start - 1] != '.')) return false;
    name->length = start ? start - 1 : 0;
    return true;
}

static bool strip_type_name(tr_bytes *name, const tr_protobuf_type *type) {
    while (type && strip_suffix(name, type->name)) type = type->parent;
    return !type;
}

static const tr_protobuf_type *find_type(const tr_protobuf_schema *schema, const char *full_name) {
    const tr_bytes name = tr_bytes_from_string(full_name);
    for (int i = 0; i < schema->types.count; i++) {
        const tr_protobuf_type *type = schema->types.items[i];
        tr_bytes package = name;
        if (strip_type_name(&package, type) && tr_bytes_equal(package, tr_bytes_from_string(type->file->package)))
            return type;
    }
    return nullptr;
}

const tr_protobuf_type *tr_protobuf_resolve_type(const tr_protobuf_schema *schema, const tr_protobuf_type *message,
                                                 const char *name) {
    if (*name == '.') return find_type(schema, name + 1);
    TR_SCOPED_ARENA(scratch);
    const char *scope = tr_protobuf_get_full_name(scratch, message);
    const tr_arena_mark mark = tr_arena_save(scratch);
    for (const char *end = scope + strlen(scope); end; end = memrchr(scope, '.', (size_t)(end - scope))) {
        const tr_protobuf_type *type =
            find_type(schema, tr_arena_printf(scratch, "%.*s.%s", (int)(end - scope), scope, name));
        if (type) return type;
        tr_arena_rewind(scratch, mark);
    }
    return find_type(schema, name);
}

/* protoc's default outer class: "shop/order_events.proto" gives "OrderEvents". */
static const char *make_outer_class_name(tr_arena *arena, const char *file_name) {
    const char *slash = strrchr(file_name, '/');
    tr_bytes base = tr_bytes_from_string(slash ? slash + 1 : file_name);
    (void)strip_suffix(&base, "proto");
    char *name = tr_arena_alloc_zeroed(arena, base.length + 1), *end = name;
    bool starts_word = true;
    for (size_t i = 0; i < base.length; i++) {
        const char c = base.data[i], lower = tr_ascii_lower(c);
        const bool is_letter = tr_is_letter(c);
        if (is_letter || tr_is_digit(c)) *end++ = (char)(is_letter && starts_word ? lower - 'a' + 'A' : c);
        starts_word = !is_letter;
    }
    return name;
}

static bool has_java_name(tr_arena *arena, const tr_protobuf_type *type, tr_bytes name) {
    if (!strip_type_name(&name, type)) return false;
    const tr_protobuf_file *file = type->file;
    const tr_bytes package = tr_bytes_from_string(file->java_package ? file->java_package : file->package);
    /* From edition 2024 on, a message is a top-level class by default. */
    if (tr_bytes_equal(name, package)) return file->java_multiple_files || file->syntax == TR_SYNTAX_EDITIONS;
    if (file->java_outer_classname)
        return strip_suffix(&name, file->java_outer_classname) && tr_bytes_equal(name, package);
    /* protoc appends "OuterClass" if a type has the same name, and "Proto" from edition 2024 on. */
    static const char *const suffixes[] = {"", "OuterClass", "Proto"};
    const char *outer_class = make_outer_class_name(arena, file->name);
    for (size_t i = 0; i < TR_COUNT(suffixes); i++)
        if (strip_suffix(&name, tr_arena_printf(arena, "%s%s", outer_class, suffixes[i])))
            return tr_bytes_equal(name, package);
    return false;
}

const tr_protobuf_type *tr_protobuf_find_message(const tr_protobuf_schema *schema, const char *name) {
    TR_SCOPED_ARENA(scratch);
    char *dotted_name = tr_arena_copy_string(scratch, tr_bytes_from_string(name));
    for (char *at = dotted_name; (at = strchr(at, '$'));) *at = '.';
    for (int i = 0; i < schema->types.count; i++) {
        const tr_protobuf_type *type = schema->types.items[i];
        if (!type->is_enum && has_java_name(scratch, type, tr_bytes_from_string(dotted_name))) return type;
    }
    const tr_protobuf_type *type = find_type(schema, dotted_name);
    return type && !type->is_enum ? type : nullptr;
}
