/* source_task.h: one worker's side of a scan (Flink's SourceOperator). It reads the splits assigned to the worker, and
 * emits their rows and watermarks. Worker thread only. */
#pragma once

#include "runtime/task/execution_graph.h"

/* Sets `task->source_task`, which must be closed even if this fails. */
tr_status tr_source_task_open(tr_task *task, tr_error *err);
void tr_source_task_end_input(tr_source_task *self); /* The task reads no more, and ends when it next runs. */
void tr_source_task_close(tr_source_task *self);     /* Any thread, after the worker has exited. Accepts nullptr. */

/* One iteration: reads at most one batch, or registers the task's wakeup conditions with its worker. */
tr_status tr_source_task_run(tr_source_task *self, bool *made_progress, tr_error *err);
void tr_source_task_report_lag(const tr_source_task *self);
/* Returns false if a pending barrier must wait for more reads. After true, the task must process the barrier. */
bool tr_source_task_prepare_barrier(tr_source_task *self);
void tr_source_task_snapshot_positions(tr_source_task *self); /* At a barrier. */
/* Appends the origin of a row of the batch that the task is evaluating or emitting. */
void tr_source_task_locate_row(const tr_source_task *self, size_t row_index, tr_buffer *location);
