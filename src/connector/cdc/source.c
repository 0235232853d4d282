/* source.c: the postgres-cdc and mysql-cdc connectors. A scan is one split, whose reader takes rows from the queue of
 * the capture that it shares with the job's other scans of the same server. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "connector/cdc/capture.h"
#include "connector/cdc/dialect.h"
#include "connector/cdc/position.h"
#include "connector/registry.h"

/* Checkpoints store these. */
static const char SPLIT_NAME[] = "changes";
#define LOCATION_KEY_FORMAT "changes of database %016" PRIx64 ", table %s.%s"

typedef struct {
    tr_source base;
    tr_enumerator enumerator;
    tr_source_context *source_context;
    tr_cdc_scan scan;
    tr_cdc_capture *capture;
    bool is_attached;
} cdc_source;

static cdc_source *get_source(tr_enumerator *enumerator) {
    return (cdc_source *)((char *)enumerator - offsetof(cdc_source, enumerator));
}

/* ---- The enumerator ---- */

static tr_status restore_split(tr_enumerator *enumerator, const tr_split *split, bool is_finished, tr_error *err) {
    return tr_cdc_restore_position(&get_source(enumerator)->scan, split->position, err);
}

static void join_capture(cdc_source *source, tr_cdc_capture *capture) {
    tr_cdc_capture_add_scan(capture, &source->scan);
    source->capture = capture;
}

/* The first scan to be discovered brings in all others that can share its log. */
static tr_status create_capture(cdc_source *source, tr_error *err) {
    tr_source_context *context = source->source_context;
    join_capture(source, tr_cdc_capture_create(&source->scan, context));
    tr_source *other;
    for (int i = 0; (other = context->get_job_source(context, i)); i++) {
        cdc_source *sibling = (cdc_source *)other;
        if (other->ops == source->base.ops && !sibling->capture && !sibling->source_context->is_finished &&
            tr_cdc_capture_accepts_scan(source->capture, &sibling->scan))
            join_capture(sibling, source->capture);
    }
    return tr_cdc_capture_prepare(source->capture, err);
}

static tr_status discover_splits(tr_enumerator *enumerator, tr_arena *arena, tr_splits *splits, tr_error *err) {
    cdc_source *source = get_source(enumerator);
    if (!source->capture) TR_TRY(create_capture(source, err));
    TR_SCOPED_BUFFER(position);
    tr_cdc_queue_save_position(tr_cdc_capture_get_queue(source->capture), source->scan.index, &position);
    TR_PUSH(arena, *splits,
            (tr_split){SPLIT_NAME, -1, tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&position)), .id = 1});
    return TR_OK;
}

static void on_checkpoint_complete(tr_enumerator *enumerator, tr_splits splits, bool is_last) {
    const cdc_source *source = get_source(enumerator);
    if (source->capture && splits.count) tr_cdc_capture_confirm(source->capture, splits.items[0].position);
}

/* ---- The reader, which is the source itself ---- */

static void attach(cdc_source *source) {
    if (!source->is_attached) tr_cdc_capture_attach(source->capture);
    source->is_attached = true;
}

static tr_status open_reader(tr_source *base, const tr_split *split, tr_bytes position, tr_reader **reader,
                             tr_error *err) {
    attach((cdc_source *)base);
    *reader = (tr_reader *)base;
    return TR_OK;
}

static tr_status read_rows(tr_reader *reader, tr_read_result *result, tr_error *err) {
    const cdc_source *source = (cdc_source *)reader;
    return tr_cdc_queue_read(tr_cdc_capture_get_queue(source->capture), source->scan.index,
                             source->scan.context->batch_rows, result, err);
}

static void save_position(tr_reader *reader, tr_buffer *position) {
    const cdc_source *source = (cdc_source *)reader;
    tr_cdc_queue_save_position(tr_cdc_capture_get_queue(source->capture), source->scan.index, position);
}

static void close_reader(tr_reader *reader) {}

static bool prepare_barrier(tr_source *base) {
    const cdc_source *source = (cdc_source *)base;
    return !source->capture ||
           tr_cdc_queue_prepare_barrier(tr_cdc_capture_get_queue(source->capture), source->scan.index);
}

static void abandon(tr_source *base) {
    cdc_source *source = (cdc_source *)base;
    if (!source->capture) return;
    tr_cdc_queue_abandon(tr_cdc_capture_get_queue(source->capture), source->scan.index);
    attach(source);
}

static void destroy_source(tr_source *base) {
    cdc_source *source = (cdc_source *)base;
    if (source->capture) tr_cdc_capture_release(source->capture);
    tr_arena_destroy(source->scan.arena);
}

/* ---- The connectors ---- */

static const tr_cdc_dialect *get_dialect(const tr_options *options) {
    const char *name = tr_options_get_string(options, "connector", "");
    return strcmp(name, tr_postgres_dialect.name) == 0 ? &tr_postgres_dialect : &tr_mysql_dialect;
}

static tr_status check_source(const tr_table *table, const tr_context *context, tr_arena *arena,
                              tr_table_traits *traits, tr_error *err) {
    tr_cdc_scan *scan = TR_NEW(arena, tr_cdc_scan);
    TR_TRY(tr_cdc_scan_configure(scan, get_dialect(&table->options), table, context, arena, err));
    traits->bounded = scan->config.startup_mode == TR_CDC_START_SNAPSHOT_ONLY;
    traits->changes = traits->bounded || scan->config.is_append_only ? TR_INSERTS_ONLY : TR_ALL_CHANGES;
    traits->has_complete_changes = scan->dialect->has_complete_changes;
    /* A retraction that is completed from the stored row would have the `row_kind` of that row. */
    for (int i = 0; i < table->row->fields.count; i++)
        traits->has_complete_changes |= scan->metadata[i] == TR_CDC_ROW_KIND;
    return TR_OK;
}

static tr_status create_source(const tr_scan_spec *spec, const tr_context *context, tr_source_context *source_context,
                               tr_arena *arena, tr_source **out, tr_error *err) {
    static const tr_source_ops ops = {open_reader,       read_rows,      save_position,
                                      close_reader,      destroy_source, .prepare_barrier = prepare_barrier,
                                      .abandon = abandon};
    static const tr_enumerator_ops enumerator_ops = {discover_splits, restore_split,
                                                     .on_checkpoint_complete = on_checkpoint_complete};
    cdc_source *source = TR_NEW(arena, cdc_source);
    *source = (cdc_source){
        {&ops, &source->enumerator, .is_replayable = true, .is_ordered = true, .saves_start_position = true},
        {&enumerator_ops},
        source_context};
    TR_TRY(tr_cdc_scan_configure(&source->scan, get_dialect(&spec->table->options), spec->table, context, arena, err));
    source->scan.spec = spec;
    if (source_context->is_cluster)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, spec->table->pos, "a cluster cannot read %s table '%s'",
                                       source->scan.dialect->name, spec->table->name),
                            "copy it to an upsert-kafka table with a job in one process, and read that in the cluster");
    *out = &source->base;
    return TR_OK;
}

static tr_status release_source(const tr_table *table, const tr_context *context, tr_arena *arena, tr_error *err) {
    tr_cdc_scan *scan = TR_NEW(arena, tr_cdc_scan);
    TR_TRY(tr_cdc_scan_configure(scan, get_dialect(&table->options), table, context, arena, err));
    tr_cdc_session session = {arena, scan->dialect, .first_scan = scan};
    TR_TRY(tr_latch_open(&session.latch, err));
    TR_DEFER(tr_latch_close, &session.latch);
    session.control = tr_jdbc_client_create(&scan->connection);
    TR_DEFER(tr_jdbc_client_destroy, session.control);
    return scan->dialect->release(&session, err);
}

static void locate(const tr_options *options, const char *base_directory, tr_arena *arena, tr_location *location) {
    location->kind = TR_LOCATION_DATABASE;
    const char *database = tr_options_get_string(options, "database-name", "");
    TR_PUSH(arena, location->keys,
            tr_arena_printf(arena, LOCATION_KEY_FORMAT, tr_hash(tr_bytes_from_string(database)),
                            tr_options_get_string(options, "schema-name", "public"),
                            tr_options_get_string(options, "table-name", "")));
}

const tr_connector tr_postgres_cdc_connector = {"postgres-cdc", check_source, create_source, .locate = locate,
                                                .release_source = release_source};
const tr_connector tr_mysql_cdc_connector = {"mysql-cdc", check_source, create_source, .locate = locate};
