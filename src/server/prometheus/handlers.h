/* handlers.h: the routes that export metrics under Flink's names. */
#pragma once

#include "server/context/web_context.h"
#include "server/http/request.h"

tr_route_handler tr_serve_metrics, tr_serve_job_metrics;
