/* vector_search.c: the table of VECTOR_SEARCH. A lookup of a vector returns the rows of the searched table with the
 * highest cosine similarity. The search is exact, over a snapshot of that table in memory. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "connector/model/lookup_table.h"
#include "connector/model/options.h"
#include "connector/model/table_snapshot.h"
#include "connector/registry.h"

/* By default a snapshot is replaced once it is this many times as old as it took to read. */
static constexpr int64_t REFRESH_COST_RATIO = 10;
static constexpr int LANE_COUNT = 4;

typedef struct {
    double score;
    uint32_t row;
} match;

typedef struct {
    tr_async_lookup async;
    tr_arena *arena, *snapshot_arena, *response_arena;
    tr_lookup_spec spec;
    const tr_context *context;
    int64_t column, top_k;
    tr_vector_search_config config; /* The interval is -1 for the default. */
    tr_latch latch;
    int64_t refresh_at_ms;
    tr_vector rows;
    tr_selection indexed_rows; /* Those whose vector is not NULL. */
    size_t dimension;
    double *unit_vectors; /* For each of `indexed_rows`. */
} vector_search;

static tr_status check_searched_table(const tr_table *table, const tr_context *context, tr_arena *arena,
                                      tr_vector_search_config *config, tr_error *err) {
    const tr_table *searched = table->searched_table;
    if (!searched) return tr_reject_scan(table, err);
    tr_table_traits traits;
    TR_TRY(tr_connector_check_source(searched, context, arena, &traits, err));
    if (!traits.bounded || traits.is_read_once || traits.changes != TR_INSERTS_ONLY)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED,
                                    "VECTOR_SEARCH cannot search table '%s': it is unbounded, a pipe or a changelog",
                                    searched->name),
                            "keep the vectors in files, a database or an Iceberg table");
    config->refresh_interval_ms = traits.supports_lookup ? -1 : INT64_MAX;
    return tr_parse_call_config(table, tr_vector_search_options, config, err);
}

static tr_status check_search(const tr_table *table, const tr_context *context, tr_arena *arena,
                              tr_table_traits *traits, tr_error *err) {
    traits->supports_lookup = true;
    return check_searched_table(table, context, arena, &(tr_vector_search_config){}, err);
}

/* Independent sums, which the compiler vectorizes. */
static double compute_dot_product(const double *a, const double *b, size_t dimension) {
    double sums[LANE_COUNT] = {};
    size_t i = 0;
    for (; i + LANE_COUNT <= dimension; i += LANE_COUNT)
        for (int lane = 0; lane < LANE_COUNT; lane++) sums[lane] += a[i + lane] * b[i + lane];
    for (; i < dimension; i++) sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* A zero vector stays zero, so its similarity with any other is 0. */
static tr_status normalize_vector(const vector_search *self, const tr_vector *vectors, size_t row, double *unit,
                                  tr_error *err) {
    const tr_span span = tr_get_span(vectors, row);
    const tr_vector *elements = vectors->children;
    const char *name = self->spec.table->name;
    if (span.length != self->dimension)
        return tr_fail(err, TR_BAD_DATA, "%s: cannot compare a vector of %u elements with one of %zu", name,
                       span.length, self->dimension);
    for (size_t i = 0, index = span.offset; i < span.length; i++, index++)
        unit[i] = tr_is_null(elements, index)        ? (double)NAN
                  : elements->type->kind == TR_FLOAT ? (double)TR_VALUES(elements, float)[index]
                                                     : TR_VALUES(elements, double)[index];
    const double norm = sqrt(compute_dot_product(unit, unit, span.length));
    if (!isfinite(norm))
        return tr_fail(err, TR_BAD_DATA, "%s: a vector has an element that is NULL or not finite", name);
    for (size_t i = 0; i < span.length && norm > 0; i++) unit[i] /= norm;
    return TR_OK;
}

static tr_status load_snapshot(vector_search *self, tr_error *err) {
    tr_arena *arena = self->snapshot_arena;
    const int64_t start_ms = tr_get_monotonic_ms();
    tr_arena_reset(arena);
    TR_TRY(
        tr_read_table_snapshot(self->spec.table->searched_table, self->context, &self->latch, arena, &self->rows, err));
    const tr_vector *vectors = &self->rows.children[self->column];
    tr_selection *indexed = &self->indexed_rows;
    *indexed = (tr_selection){TR_RAW_ARRAY(arena, uint32_t, vectors->row_count)};
    for (uint32_t row = 0; row < vectors->row_count; row++)
        if (!tr_is_null(vectors, row)) indexed->rows[indexed->count++] = row;
    self->dimension = indexed->count ? tr_get_span(vectors, indexed->rows[0]).length : 0;
    /* Every element has a slot, even if the lengths turn out to differ. */
    self->unit_vectors = TR_RAW_ARRAY(arena, double, vectors->children->row_count);
    for (size_t i = 0; i < indexed->count; i++)
        TR_TRY(normalize_vector(self, vectors, indexed->rows[i], self->unit_vectors + i * self->dimension, err));
    const int64_t end_ms = tr_get_monotonic_ms(), interval_ms = self->config.refresh_interval_ms;
    self->refresh_at_ms =
        tr_saturating_add(end_ms, interval_ms >= 0 ? interval_ms : (end_ms - start_ms) * REFRESH_COST_RATIO);
    return TR_OK;
}

static int compare_matches(const void *left, const void *right) {
    const match *a = left, *b = right;
    return a->score != b->score ? TR_COMPARE(b->score, a->score) : TR_COMPARE(a->row, b->row);
}

/* Leaves the best `count` matches, in order, at the start of `matches`, which has room for twice as many. */
static void find_matches(const vector_search *self, const double *query, size_t count, match *matches) {
    double threshold = -INFINITY;
    size_t length = 0;
    for (size_t i = 0; i < self->indexed_rows.count; i++) {
        const double score = compute_dot_product(query, self->unit_vectors + i * self->dimension, self->dimension);
        if (score <= threshold) continue;
        matches[length++] = (match){score, self->indexed_rows.rows[i]};
        if (length < 2 * count) continue;
        qsort(matches, length, sizeof *matches, compare_matches);
        length = count;
        threshold = matches[count - 1].score;
    }
    qsort(matches, length, sizeof *matches, compare_matches);
}

static void build_response(vector_search *self, tr_selection key_indexes, tr_selection found, double *scores) {
    tr_arena *arena = self->response_arena;
    const tr_type *type = tr_type_get_child(self->spec.table->row, 1);
    const int score_index = type->fields.count - 1;
    tr_batch rows = tr_batch_make(arena, 2, found.count);
    rows.columns[0] = tr_vector_gather(arena, self->async.request.keys.columns, key_indexes);
    tr_vector *results = &rows.columns[1];
    *results = tr_vector_make(arena, type, found.count);
    for (int i = 0; i < score_index; i++)
        results->children[i] = tr_vector_gather(arena, &self->rows.children[i], found);
    results->children[score_index].values = scores;
    self->async.response =
        (tr_lookup_response){tr_batch_project(arena, &rows, self->spec.projected_columns), key_indexes.rows};
}

static tr_status serve_request(void *argument, tr_error *err) {
    vector_search *self = argument;
    tr_arena *arena = self->response_arena;
    if (tr_get_monotonic_ms() >= self->refresh_at_ms) TR_TRY(load_snapshot(self, err));
    const size_t key_count = self->async.request.keys.row_count,
                 count = TR_MIN((size_t)self->top_k, self->indexed_rows.count);
    if (key_count == 0 || count == 0) return TR_OK;
    tr_arena_reset(arena);
    const size_t total = key_count * count;
    tr_selection key_indexes = {TR_RAW_ARRAY(arena, uint32_t, total), total};
    tr_selection found = {TR_RAW_ARRAY(arena, uint32_t, total), total};
    double *scores = TR_RAW_ARRAY(arena, double, total), *query = TR_RAW_ARRAY(arena, double, self->dimension);
    match *matches = TR_RAW_ARRAY(arena, match, 2 * count);
    for (uint32_t key = 0; key < key_count; key++) {
        if (self->latch.stop_requested) return tr_fail(err, TR_CANCELLED, "the job has ended");
        TR_TRY(normalize_vector(self, self->async.request.keys.columns, key, query, err));
        find_matches(self, query, count, matches);
        for (size_t i = 0, index = key * count; i < count; i++, index++) {
            key_indexes.rows[index] = key;
            found.rows[index] = matches[i].row;
            scores[index] = matches[i].score;
        }
    }
    build_response(self, key_indexes, found, scores);
    return TR_OK;
}

static void destroy_lookup(tr_lookup *base) {
    vector_search *self = (vector_search *)base;
    tr_latch_request_stop(&self->latch);
    (void)tr_async_task_wait(&self->async.task, nullptr);
    tr_latch_close(&self->latch);
    tr_arena_destroy(self->arena);
}

static tr_status create_lookup(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                               tr_lookup **lookup, tr_error *err) {
    static const tr_lookup_ops ops = {tr_async_lookup_submit_request, tr_async_lookup_has_response,
                                      tr_async_lookup_take_response, destroy_lookup};
    vector_search *self = TR_NEW(arena, vector_search);
    *self = (vector_search){{{&ops, .max_keys = context->batch_rows}, serve_request, {spec->on_response, spec->user}},
                            arena,
                            tr_arena_create_child(arena),
                            tr_arena_create_child(arena),
                            *spec,
                            context};
    *lookup = &self->async.base;
    TR_TRY(check_searched_table(spec->table, context, arena, &self->config, err));
    TR_TRY(tr_options_get_int(&spec->table->options, "column-index", 0, INT32_MAX, &self->column, err));
    TR_TRY(tr_options_get_int(&spec->table->options, "top-k", 1, INT32_MAX, &self->top_k, err));
    return tr_latch_open(&self->latch, err);
}

const tr_connector tr_vector_search_connector = {TR_VECTOR_SEARCH_CONNECTOR, check_search, tr_create_lookup_source,
                                                 .create_lookup = create_lookup};
