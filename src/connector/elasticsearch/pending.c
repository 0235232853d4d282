#include "connector/elasticsearch/pending.h"

#include "base/varint.h"

static constexpr uint64_t FORMAT_VERSION = 1;

tr_status tr_pending_actions_add(tr_pending_actions *self, const tr_bulk_action *action, tr_error *err) {
    tr_varint_write(&self->block, action->is_delete);
    tr_varint_write_bytes(&self->block, action->index);
    tr_varint_write_bytes(&self->block, action->id);
    tr_varint_write_bytes(&self->block, action->document);
    tr_varint_write_bytes(&self->block, action->clearing_document);
    if (self->block.length <= TR_MAX_INLINE_PENDING_BYTES) return TR_OK;
    TR_TRY(tr_spool_writer_append(self->spool, tr_buffer_get_bytes(&self->block), err));
    self->block.length = 0;
    return TR_OK;
}

void tr_pending_actions_prepare(tr_pending_actions *self, tr_buffer *pending) {
    if (!tr_pending_actions_get_size_bytes(self)) return;
    tr_varint_write(pending, FORMAT_VERSION);
    tr_varint_write_bytes(pending, tr_buffer_get_bytes(&self->block));
    self->block.length = 0;
}

static tr_status fail_invalid_pending(const tr_bulk_writer *bulk, tr_error *err) {
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA,
                                "the checkpoint's pending output for %s is corrupt or from a later version",
                                bulk->table_description),
                        "resume with the release and the connector that made the checkpoint");
}

static tr_status send_block(void *bulk, tr_bytes block, tr_error *err) {
    while (block.length) {
        tr_bulk_action action;
        uint64_t is_delete;
        if (!tr_varint_read(&block, &is_delete) || !tr_varint_read_bytes(&block, &action.index) ||
            !tr_varint_read_bytes(&block, &action.id) || !tr_varint_read_bytes(&block, &action.document) ||
            !tr_varint_read_bytes(&block, &action.clearing_document))
            return fail_invalid_pending(bulk, err);
        action.is_delete = is_delete;
        TR_TRY(tr_bulk_add(bulk, &action, err));
    }
    return TR_OK;
}

tr_status tr_send_pending_actions(const tr_commit_request *request, tr_bulk_writer *bulk, tr_error *err) {
    TR_TRY(tr_spool_visit_blocks(request->spool, send_block, bulk, err));
    for (tr_bytes pending = request->pending, block; pending.length;) {
        uint64_t version;
        if (!tr_varint_read(&pending, &version) || version != FORMAT_VERSION || !tr_varint_read_bytes(&pending, &block))
            return fail_invalid_pending(bulk, err);
        TR_TRY(send_block(bulk, block, err));
    }
    return tr_bulk_flush(bulk, err);
}
