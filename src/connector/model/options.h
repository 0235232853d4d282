/* options.h: the options of a model, and the CONFIG argument of ML_PREDICT and VECTOR_SEARCH. */
#pragma once

#include "connector/table_options.h"

extern const tr_option_spec tr_model_options[], tr_chat_options[], tr_embedding_options[];
/* The table of such a function has each entry of CONFIG as an option with the prefix "config.". */
extern const tr_option_spec tr_model_call_options[], tr_vector_search_options[];

typedef struct {
    const char *endpoint, *api_key, *model_name;
    int error_strategy, fallback_strategy;
    int64_t retry_count;
    const char *system_prompt;
    int64_t max_concurrency, timeout_ms;
} tr_model_config;

typedef struct {
    int64_t refresh_interval_ms;
} tr_vector_search_config;

enum { TR_MODEL_FAILOVER, TR_MODEL_IGNORE, TR_MODEL_RETRY }; /* The values of the two strategies. */

/* Parses the CONFIG entries of `table` that are in `specs`. Rejects any other, unless it is in tr_model_call_options.
 */
tr_status tr_parse_call_config(const tr_table *table, const tr_option_spec *specs, void *config, tr_error *err);
