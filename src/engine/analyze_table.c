#include "engine/analyze_table.h"

#include "engine/job_runner.h"
#include "engine/planner.h"
#include "optimizer/traversal.h"
#include "sql/statistics.h"

/* It is also each worker's writer. Only one worker receives the row. */
typedef struct {
    tr_sink base;
    tr_arena *arena;
    tr_batch row;
} row_collector;

static tr_status open_writer(tr_sink *sink, int worker, tr_writer **writer, tr_error *err) {
    *writer = (tr_writer *)sink;
    return TR_OK;
}

static tr_status collect_row(tr_writer *writer, const tr_batch *rows, tr_error *err) {
    row_collector *self = (row_collector *)writer;
    if (rows->row_count) self->row = tr_batch_copy(self->arena, rows, nullptr);
    return TR_OK;
}

static void close_writer(tr_writer *writer) {}

static tr_status check_bounded(tr_arena *arena, const tr_statement *statement, tr_error *err) {
    tr_nodes scans = {};
    tr_collect_scans(arena, statement->plan.sinks.items[0], &scans);
    for (int i = 0; i < scans.count; i++)
        if (!scans.items[i]->scan.traits.bounded)
            return tr_fail_at(err, TR_BAD_SQL, statement->pos, "table '%s' is unbounded, so it cannot be analyzed",
                              scans.items[i]->scan.table->name);
    return TR_OK;
}

tr_status tr_run_analyze_table(tr_session *session, tr_arena *arena, tr_statement *statement, tr_error *err) {
    static const tr_sink_ops ops = {.open = open_writer, .write = collect_row, .close = close_writer};
    row_collector collector = {{&ops}, tr_arena_create_child(arena)};
    TR_TRY(check_bounded(arena, statement, err));
    TR_TRY(tr_plan_statement(arena, statement, err));
    tr_job_request request = {&statement->plan, &statement->context, &collector.base, &session->control};
    TR_TRY(tr_session_run_job(session, &request, err));
    if (collector.row.row_count != 1)
        return tr_fail_at(err, TR_CANCELLED, statement->pos, "ANALYZE TABLE was stopped before the end of its input");
    return tr_sql_store_statistics(session->sql, statement->analysis, &collector.row, err);
}
