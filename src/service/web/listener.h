/* listener.h: the port of `--web` under `tailrace serve`: the server's page, and the routes of all of its jobs. */
#pragma once

#include "service/listener.h"

tr_listener_start_function tr_web_start_listener;
