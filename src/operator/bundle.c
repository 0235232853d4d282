#include "operator/bundle.h"

#include "column/builder.h"
#include "expr/user_function.h"
#include "operator/registry.h"

static constexpr char TIME_KEY[] = "python.fn-execution.bundle.time";
static constexpr char SIZE_KEY[] = "python.fn-execution.bundle.size";
static constexpr int64_t DEFAULT_MAX_ROWS = 1000;

typedef struct {
    tr_operator base;
    tr_operator *inner; /* It has no state, and only the hooks `open`, `batch` and `close`. */
    int64_t max_delay_ms, max_rows;
    tr_arena *buffer_arena;
    tr_builder *columns; /* nullptr while no row is buffered. */
    tr_builder changes;
    int64_t held_watermark_ms; /* The input watermark before the first buffered row. */
} bundle;

static bool has_vectorized_call(const tr_expr *expr) {
    if (expr->kind == TR_EXPR_CALL && tr_is_user_function_name(expr->function->name) &&
        ((const tr_user_function *)expr->function)->is_vectorized)
        return true;
    for (int i = 0; i < expr->args.count; i++)
        if (has_vectorized_call(expr->args.items[i])) return true;
    return false;
}

bool tr_needs_bundling(const tr_node *node, const tr_context *context) {
    if (!tr_options_find(&context->settings, TIME_KEY)) return false;
    for (int i = 0; node->kind == TR_NODE_PROJECT && i < node->project.count; i++)
        if (has_vectorized_call(node->project.items[i])) return true;
    return node->kind == TR_NODE_FILTER && has_vectorized_call(node->filter);
}

static tr_status bundle_open(tr_operator *op, tr_error *err) {
    bundle *self = (bundle *)op;
    self->max_rows = DEFAULT_MAX_ROWS;
    TR_TRY(tr_options_get_int(&op->context->settings, TIME_KEY, 0, INT64_MAX, &self->max_delay_ms, err));
    TR_TRY(tr_options_get_int(&op->context->settings, SIZE_KEY, 1, INT64_MAX, &self->max_rows, err));
    self->buffer_arena = tr_arena_create();
    const tr_operator_ops *ops = (op->node->kind == TR_NODE_FILTER ? tr_select_filter_operator
                                                                   : tr_select_project_operator)(op->node, op->context);
    self->inner = tr_arena_alloc_zeroed(op->arena, ops->size);
    *self->inner = *op;
    self->inner->ops = ops;
    return ops->open(self->inner, err);
}

static tr_status bundle_drain(tr_operator *op, tr_error *err) {
    bundle *self = (bundle *)op;
    if (!self->columns) return TR_OK;
    int width = tr_node_get_width(tr_node_get_input(op->node, 0));
    tr_batch rows = tr_batch_make(self->buffer_arena, width, self->changes.row_count);
    for (int i = 0; i < width; i++) rows.columns[i] = tr_builder_finish(&self->columns[i]);
    if (tr_is_input_updating(op, 0)) rows.changes = (uint8_t *)self->changes.values;
    self->columns = nullptr;
    op->wake_at_ms = TR_NEVER;
    self->inner->watermark_ms = self->held_watermark_ms;
    tr_status status = self->inner->ops->batch(self->inner, 0, &rows, err);
    tr_arena_reset(self->buffer_arena);
    return status;
}

static void start_bundle(bundle *self, const tr_batch *rows) {
    tr_operator *op = &self->base;
    const tr_type *row = tr_node_get_input(op->node, 0)->row;
    self->changes = tr_builder_make(self->buffer_arena, tr_type_from_kind(TR_TINYINT), rows->row_count);
    self->columns = TR_NEW_ARRAY(self->buffer_arena, tr_builder, rows->column_count + 1); /* There may be none. */
    for (int i = 0; i < rows->column_count; i++)
        self->columns[i] = tr_builder_make(self->buffer_arena, tr_type_get_child(row, i), rows->row_count);
    self->held_watermark_ms = op->watermark_ms;
    op->wake_at_ms = tr_saturating_add(tr_get_processing_time_ms(op), self->max_delay_ms);
}

static tr_status bundle_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    bundle *self = (bundle *)op;
    if (!self->columns) start_bundle(self, rows);
    for (int i = 0; i < rows->column_count; i++) tr_builder_add_copies(&self->columns[i], &rows->columns[i]);
    for (size_t row = 0; row < rows->row_count; row++)
        TR_BUILD(&self->changes, uint8_t, (uint8_t)tr_batch_get_change(rows, row));
    return self->changes.row_count >= (size_t)self->max_rows ? bundle_drain(op, err) : TR_OK;
}

static int64_t get_output_watermark(tr_operator *op) {
    const bundle *self = (bundle *)op;
    return self->columns ? self->held_watermark_ms : op->watermark_ms;
}

static tr_status bundle_clock(tr_operator *op, int64_t now_ms, tr_error *err) { return bundle_drain(op, err); }

/* Downstream operators ignore an idle input's watermark, so buffered rows would become late. */
static tr_status bundle_input_idle(tr_operator *op, int input, bool idle, tr_error *err) {
    return bundle_drain(op, err);
}

static void bundle_close(tr_operator *op) {
    bundle *self = (bundle *)op;
    if (self->inner) self->inner->ops->close(self->inner);
    tr_arena_destroy(self->buffer_arena);
}

const tr_operator_ops tr_bundle_ops = {
    .size = sizeof(bundle),
    .open = bundle_open,
    .batch = bundle_batch,
    .get_output_watermark = get_output_watermark,
    .clock = bundle_clock,
    .drain = bundle_drain,
    .input_idle = bundle_input_idle,
    .finish = bundle_drain,
    .close = bundle_close,
};
