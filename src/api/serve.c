/* serve.c: the call that runs the server. */
#include "api/session.h"
#include "service/service.h"

typedef struct {
    tr_session *session;
    const char *executable;
} serve_request;

static tr_status run_service(void *argument, tr_error *err) {
    const serve_request *request = argument;
    tr_status status = tr_run_service(request->session, request->executable, err);
    request->session->control.stop_requested = false;
    return status;
}

tailrace_status tailrace_serve(tailrace_session *session, const char *executable) {
    return tr_api_call(session, run_service, &(serve_request){&session->engine, executable});
}
