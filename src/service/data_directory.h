/* data_directory.h: the directory that holds all of a server's durable state. */
#pragma once

#include "filesystem/filesystem.h"
#include "service/context.h"

/* Creates and locks the directory, and sets the paths and the token of `service`. The caller releases `lock`, also
 * after a failure. */
tr_status tr_open_data_directory(tr_service_context *service, const tr_options *settings, tr_directory_lock *lock,
                                 tr_error *err);
