/* refresh.h: how a job takes over the Iceberg table of a materialized table. A new job computes the rows from the
 * start, on a staging branch from which it has removed the old ones. Publishing moves the main branch there, so a
 * reader sees all of the old result or all of the new. Two table properties name the sinks that own the branches. */
#pragma once

#include "column/zone.h"
#include "connector/iceberg/table/handle.h"
#include "plan/plan.h"

#define TR_ICEBERG_STAGING_BRANCH "tailrace-staging"
/* In the summary of each snapshot that was committed to the staging branch. */
#define TR_ICEBERG_STAGED_KEY "tailrace.staged"

typedef struct {
    tr_iceberg_handle *handle;
    const char *sink_id;
    const tr_sink_spec *spec; /* Only its static partition is replaced, if it has one. */
    const tr_zone *zone;
} tr_iceberg_refresh;

/* The branch that the sink owns, or nullptr if it has not begun or a later one has replaced it. */
const char *tr_iceberg_find_refresh_branch(const tr_iceberg_metadata *metadata, const char *sink_id);
/* Makes the sink the owner of `*branch`, unless it owns one. The first continuous job of a table needs no staging. */
tr_status tr_iceberg_begin_refresh(const tr_iceberg_refresh *self, const char **branch, tr_error *err);
tr_status tr_iceberg_publish_refresh(const tr_iceberg_refresh *self, tr_error *err);
