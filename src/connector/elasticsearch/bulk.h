/* bulk.h: buffers actions, and sends them with the bulk API. One thread at a time. */
#pragma once

#include "connector/elasticsearch/options.h"
#include "connector/sink.h"
#include "net/http.h"

typedef struct {
    tr_bytes index;
    tr_bytes id;       /* Empty to let the server generate one. Otherwise `document` is merged into the stored one. */
    tr_bytes document; /* One line of JSON. Unused for a delete. */
    bool is_delete;
    tr_bytes clearing_document; /* Unless it is empty, it is merged into the stored document first, if there is one. */
} tr_bulk_action;

/* Initialize the first five fields, and zero the others. */
typedef struct {
    const tr_elasticsearch_config *config;
    const char *table_description; /* "table 'orders'" */
    tr_sink_context *sink_context;
    tr_notices *notices;
    int host_index;
    tr_buffer body;
    tr_buffer entries; /* A descriptor of each action in `body`. */
    tr_http_response response;
} tr_bulk_writer;

/* Flushes if the buffer reaches a limit. */
tr_status tr_bulk_add(tr_bulk_writer *self, const tr_bulk_action *action, tr_error *err);
/* Blocks until each buffered action has been acknowledged or reported as rejected. */
tr_status tr_bulk_flush(tr_bulk_writer *self, tr_error *err);
/* Reports an action that can never succeed, for the reason in `err`. Returns TR_OK if the job continues without it. */
tr_status tr_bulk_reject(const tr_bulk_writer *self, tr_bytes record, tr_error *err);
void tr_bulk_writer_free(tr_bulk_writer *self);
