/* finished_job.h: decides whether a statement whose job finished in an earlier run is skipped, run again or rejected.
 */
#pragma once

#include "checkpoint/selection.h"

bool tr_overwrites_all_sinks(const tr_plan *plan);

/* Whether the job reads none of what `finished` read, and so is a new one that appends to the same sinks. */
tr_status tr_has_disjoint_input(const tr_starting_job *job, const tr_manifest *finished, bool *is_disjoint,
                                tr_error *err);

/* Whether a source recognizes a file that `saved` read, under a parent path, a child path or a removed path. */
bool tr_shares_input_file(const tr_starting_job *job, const tr_manifest *saved);

/* Whether each table that `finished` wrote has been dropped since, so that none of its output is left. */
tr_status tr_are_all_targets_dropped(const tr_starting_job *job, const tr_manifest *finished, bool *are_dropped,
                                     tr_error *err);

/* For the same query. `*change` is nullptr, or continues the sentence "the job has finished, and". */
tr_status tr_find_change_since_finish(const tr_starting_job *job, const tr_manifest *finished,
                                      tr_path checkpoint_directory, const char **change, tr_error *err);

/* Sets `*runs_again` if the query or its input has changed, and then fails unless running from the start replaces the
 * job's output. `checkpoint_directory` is nullptr if `finished` is a savepoint. */
tr_status tr_check_finished_job(const tr_starting_job *job, const tr_manifest *finished, tr_path checkpoint_directory,
                                bool *runs_again, tr_error *err);
