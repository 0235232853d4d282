/* openai.h: a client of OpenAI's API for chat completions and embeddings. */
#pragma once

#include <stdatomic.h>

#include "base/json_arena.h"
#include "connector/model/options.h"

/* Immutable once opened, so threads may share it. */
typedef struct {
    const tr_table *table;
    tr_model_config config;
    bool is_embedding;
    const json_t *parameters; /* The members of every request's body. */
} tr_openai_client;

/* The result for one input. */
typedef struct {
    json_t *outputs; /* An array of strings, or of one array of numbers. nullptr after an error that is ignored. */
    /* Of that error. */
    const char *error_message;
    int http_status; /* 0 if there was no response. */
    tr_bytes http_headers;
} tr_prediction;

/* Validates the options of `table`. It contacts no server. */
tr_status tr_openai_open(const tr_table *table, const tr_context *context, tr_arena *arena, tr_openai_client *client,
                         tr_error *err);

/* The most inputs for one call of tr_openai_predict. */
static inline size_t tr_openai_get_max_inputs(const tr_openai_client *client) { return client->is_embedding ? 64 : 1; }

/* Blocks, and applies the model's error strategy. Fills one of `predictions` for each input, in `arena`. */
tr_status tr_openai_predict(const tr_openai_client *client, const tr_bytes *inputs, size_t count,
                            const atomic_bool *is_cancelled, tr_arena *arena, tr_prediction *predictions,
                            tr_error *err);
