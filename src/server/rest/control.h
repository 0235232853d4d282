/* control.h: the requests and responses of the routes that stop a job or write a savepoint, which a job's own server
 * and `tailrace serve` share. */
#pragma once

#include "runtime/job_handle/savepoint_requests.h"
#include "server/http/request.h"

tr_status tr_check_cancel_request(const tr_request *request, tr_error *err);
/* Reads the body of /jobs/ID/stop, or else of /jobs/ID/savepoints. */
tr_status tr_read_savepoint_request(tr_request *request, bool is_stop_route, tr_savepoint_request *savepoint,
                                    tr_error *err);
/* `savepoint` is nullptr if the job has none with the ID `request_id`. */
void tr_respond_savepoint_status(tr_request *request, const char *request_id, const tr_savepoint_request *savepoint);
