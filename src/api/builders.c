/* builders.c: the calls by which a program writes values. Each allocation runs in tr_catch_errors, because a failure
 * must not unwind through the program's frames. */
#include "api/values.h"
#include "base/memory.h"
#include "column/encoded.h"
#include "column/number_text.h"
#include "column/slot.h"
#include "expr/text/encoded_text.h"

enum { NANOS_PER_SECOND = 1000000000 };

typedef struct {
    tr_builder *builder;
    tr_bytes bytes;
} append_request;

static tailrace_status run_guarded(tr_status (*work)(void *argument, tr_error *err), append_request request) {
    tr_error err;
    return tr_catch_errors(work, &request, &err) == TR_OK ? TAILRACE_OK : TAILRACE_FAILED;
}

static tr_status grow_builder(void *argument, tr_error *err) {
    tr_builder *builder = ((append_request *)argument)->builder, grown = *builder;
    tr_builder_grow(&grown);
    *builder = grown;
    return TR_OK;
}

/* Where the next value goes, or NULL. `commit_slot` counts it once it is there. */
static void *reserve_slot(tr_builder *builder) {
    if (!builder || (builder->row_count == builder->capacity &&
                     run_guarded(grow_builder, (append_request){builder}) != TAILRACE_OK))
        return nullptr;
    return builder->values + builder->row_count * builder->width;
}

static tailrace_status commit_slot(tr_builder *builder, bool stored) {
    if (!stored) return TAILRACE_FAILED;
    builder->row_count++;
    return TAILRACE_OK;
}

const tailrace_type *tailrace_builder_type(const tailrace_builder *builder) {
    return builder ? tr_to_public_type(((const tr_builder *)builder)->type) : nullptr;
}

tailrace_builder *tailrace_builder_child(tailrace_builder *builder, size_t child) {
    if (child >= tailrace_type_children(tailrace_builder_type(builder))) return nullptr;
    return tr_to_public_builder(&((tr_builder *)builder)->children[child]);
}

static tr_status add_null(void *argument, tr_error *err) {
    tr_builder_add_null(((append_request *)argument)->builder);
    return TR_OK;
}

tailrace_status tailrace_add_null(tailrace_builder *builder) {
    tr_builder *impl = (tr_builder *)builder;
    if (!impl || !impl->type->nullable || !tr_builder_is_complete(impl)) return TAILRACE_FAILED;
    return run_guarded(add_null, (append_request){impl});
}

tailrace_status tailrace_add_integer(tailrace_builder *builder, int64_t value) {
    tr_builder *impl = (tr_builder *)builder;
    void *slot = reserve_slot(impl);
    return commit_slot(impl, slot && tr_slot_put_integer(impl->type, slot, value));
}

tailrace_status tailrace_add_double(tailrace_builder *builder, double value) {
    tr_builder *impl = (tr_builder *)builder;
    void *slot = reserve_slot(impl);
    return commit_slot(impl, slot && tr_slot_put_double(impl->type, slot, value));
}

tailrace_status tailrace_add_timestamp(tailrace_builder *builder, int64_t seconds, int32_t nanoseconds) {
    tr_builder *impl = (tr_builder *)builder;
    void *slot = reserve_slot(impl);
    return commit_slot(
        impl, slot && tr_is_timestamp(impl->type) &&
                  tr_slot_put_nanoseconds(impl->type, slot, (tr_int128)seconds * NANOS_PER_SECOND + nanoseconds));
}

static tr_status add_bytes(void *argument, tr_error *err) {
    const append_request *request = argument;
    tr_bytes copy = tr_arena_copy_bytes(request->builder->arena, request->bytes);
    const tr_type *type = request->builder->type;
    if (tr_is_encoded(type) && !tr_encoded_import(request->builder->arena, type->kind, copy, &copy)) return TR_BAD_DATA;
    TR_BUILD(request->builder, tr_bytes, copy);
    return TR_OK;
}

static tr_status add_json(void *argument, tr_error *err) {
    const append_request *request = argument;
    tr_bytes variant;
    if (!tr_encoded_parse_text(request->builder->arena, TR_VARIANT, request->bytes, &variant)) return TR_BAD_DATA;
    TR_BUILD(request->builder, tr_bytes, variant);
    return TR_OK;
}

tailrace_status tailrace_add_json(tailrace_builder *builder, const char *json, size_t length) {
    tr_builder *impl = (tr_builder *)builder;
    if (!reserve_slot(impl) || impl->type->kind != TR_VARIANT || length > INT32_MAX) return TAILRACE_FAILED;
    return run_guarded(add_json, (append_request){impl, {json, length}});
}

tailrace_status tailrace_add_bytes(tailrace_builder *builder, const char *bytes, size_t length) {
    tr_builder *impl = (tr_builder *)builder;
    void *slot = reserve_slot(impl);
    if (!slot || length > INT32_MAX) return TAILRACE_FAILED;
    const tr_type *type = impl->type;
    if (tr_type_get_layout(type) == TR_LAYOUT_BYTES)
        return run_guarded(add_bytes, (append_request){impl, {bytes, length}});
    tr_decimal number = {.scale = type->scale};
    return commit_slot(impl, type->kind == TR_DECIMAL &&
                                 tr_parse_decimal((tr_bytes){bytes, length}, type->precision, type->scale,
                                                  &number.unscaled) == TR_NUMBER_OK &&
                                 tr_slot_put_decimal(type, slot, number));
}

tailrace_status tailrace_add_nested(tailrace_builder *builder) {
    tr_builder *impl = (tr_builder *)builder;
    if (!reserve_slot(impl) || !tr_is_nested(impl->type)) return TAILRACE_FAILED;
    bool is_row = impl->type->kind == TR_ROW;
    size_t rows = is_row ? impl->row_count + 1 : impl->children[0].row_count;
    for (int i = 0; i < impl->type->fields.count; i++)
        if (impl->children[i].row_count != rows || rows > INT32_MAX) return TAILRACE_FAILED;
    if (is_row) return commit_slot(impl, true);
    tr_builder_end_list(impl);
    return TAILRACE_OK;
}
