/* routes.h: the routes of a process that runs jobs. `request->user` is its tr_web. */
#pragma once

#include "server/http/request.h"

void tr_route_request(tr_request *request);
bool tr_path_is_public(const char *path); /* See tr_request.is_public. */
