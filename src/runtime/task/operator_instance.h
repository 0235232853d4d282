/* operator_instance.h: calls an operator's hooks, and propagates each event to the instances and exchanges that consume
 * its output. Worker thread only. */
#pragma once

#include "runtime/task/execution_graph.h"

typedef tr_status tr_row_rejecter(tr_operator_output *output, const tr_batch *rows, size_t row, tr_error *err);

/* Also restores the operator's scalar state. Call tr_instance_close even if this fails. */
tr_status tr_instance_open(tr_operator_instance *instance, const tr_operator_ops *ops, tr_row_rejecter *reject_row,
                           tr_error *err);
tr_status tr_instance_start(tr_operator_instance *instance, tr_error *err); /* After keyed state is restored. */
void tr_instance_close(tr_operator_instance *instance); /* Any thread, after the worker has exited. */

tr_status tr_instance_process_batch(tr_operator_instance *instance, int input, const tr_batch *rows, tr_error *err);
tr_status tr_instance_process_watermark(tr_operator_instance *instance, int64_t watermark_ms, tr_error *err);
tr_status tr_instance_process_barrier(tr_operator_instance *instance, const tr_barrier *barrier, tr_error *err);
tr_status tr_instance_fire_timer(tr_operator_instance *instance, int64_t clock_ms, tr_error *err);
tr_status tr_instance_process_right_watermark(tr_operator_instance *instance, int64_t watermark_ms, tr_error *err);
tr_status tr_instance_flush(tr_operator_instance *instance, tr_error *err);
tr_status tr_instance_set_idle(tr_operator_instance *instance, bool idle, tr_error *err);
tr_status tr_instance_finish(tr_operator_instance *instance, tr_error *err); /* All of its inputs have ended. */

/* These two only call the operator. */
tr_status tr_instance_set_input_idle(tr_operator_instance *instance, int input, bool idle, tr_error *err);
tr_status tr_instance_end_input(tr_operator_instance *instance, int input, tr_error *err);
