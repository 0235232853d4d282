/* pending.h: the actions that a checkpoint stores until its commit. Part of the checkpoint format.
 *
 * A writer's pending output is a version and its last block. Its earlier blocks are in the spool. */
#pragma once

#include "connector/elasticsearch/bulk.h"

typedef struct {
    tr_spool_writer *spool;
    tr_buffer block;
} tr_pending_actions;

tr_status tr_pending_actions_add(tr_pending_actions *self, const tr_bulk_action *action, tr_error *err);
/* Since the last barrier. */
static inline size_t tr_pending_actions_get_size_bytes(const tr_pending_actions *self) {
    return self->spool->size_bytes + self->block.length;
}
void tr_pending_actions_prepare(tr_pending_actions *self, tr_buffer *pending);
/* Sends the actions of each writer in their order, and waits for them. */
tr_status tr_send_pending_actions(const tr_commit_request *request, tr_bulk_writer *bulk, tr_error *err);
