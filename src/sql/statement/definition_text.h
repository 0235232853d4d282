/* definition_text.h: formats a definition as a CREATE statement, for SHOW CREATE and the catalog file. */
#pragma once

#include "catalog/catalog.h"
#include "sql/parser/routine.h"

typedef enum { TR_HIDE_SECRETS, TR_KEEP_SECRETS } tr_secret_policy;

void tr_write_definition(tr_buffer *out, tr_catalog_entry entry, tr_secret_policy secret_policy);
/* The query as it was written. An OPTIONS hint in it may hold a secret. */
void tr_write_query(tr_buffer *out, tr_bytes query, tr_secret_policy secret_policy);
void tr_write_model_body(tr_buffer *out, const tr_model_body *body, tr_secret_policy secret_policy);
/* Writes AS ... or METADATA ..., and nothing for a physical column. */
void tr_write_column_extras(tr_buffer *out, const tr_catalog_column *column);
