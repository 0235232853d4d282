/* handlers.h: the routes that follow Flink's REST API. */
#pragma once

#include "server/context/web_context.h"
#include "server/http/request.h"

/* jobs.c */
tr_route_handler tr_serve_config, tr_serve_overview, tr_serve_task_managers, tr_serve_job_ids, tr_serve_job_list,
    tr_serve_job, tr_serve_job_status, tr_serve_job_config, tr_serve_execution_result, tr_serve_plan,
    tr_serve_exceptions;
/* checkpoints.c */
tr_route_handler tr_serve_checkpoints, tr_serve_checkpoint_config;
/* control.c */
tr_route_handler tr_serve_cancel, tr_serve_savepoint, tr_serve_stop, tr_serve_savepoint_status, tr_serve_trigger,
    tr_serve_trigger_status;
