/* slot_deployment.h: the deployment of a run that is one slot of a cluster. */
#pragma once

#include "runtime/slot/slot.h"
#include "runtime/task/execution_graph.h"

/* Allocated in the graph's arena. */
tr_deployment *tr_slot_deployment_create(tr_cluster_slot *slot, const tr_execution_graph *graph,
                                         int64_t checkpoint_interval_ms);
