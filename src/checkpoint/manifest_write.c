/* manifest_write.c: a manifest as JSON. Hashes are in hexadecimal; bytes, and names that come from a file system, are
 * in base 64, since they need not be UTF-8. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json_tree.h"
#include "base/memory.h"
#include "checkpoint/manifest.h"
#include "column/json_text.h"
#include "connector/spool.h"
#include "filesystem/filesystem.h"
#include "plan/json.h"

/* The encoders do not unwind. One that runs out of memory returns nullptr, which makes the enclosing json_pack or
 * append_item fail too, and release its other arguments. */

static void append_item(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) == 0) return;
    json_decref(*array);
    *array = nullptr;
}

typedef struct {
    const void *input;
    json_t *json;
} encoding;

static json_t *try_encode(tr_status (*encode)(void *argument, tr_error *err), const void *input) {
    encoding call = {input};
    return tr_catch_errors(encode, &call, &(tr_error){}) == TR_OK ? call.json : nullptr;
}

static tr_status convert_bytes(void *argument, tr_error *err) {
    encoding *call = argument;
    call->json = tr_bytes_to_base64_json(*(const tr_bytes *)call->input);
    return TR_OK;
}

static tr_status convert_type(void *argument, tr_error *err) {
    encoding *call = argument;
    call->json = tr_type_to_json(call->input);
    return TR_OK;
}

static json_t *encode_hex(uint64_t value) { return json_sprintf("%016" PRIx64, value); }

static json_t *encode_base64(tr_bytes bytes) { return try_encode(convert_bytes, &bytes); }

static json_t *encode_type(const tr_type *type) { return type ? try_encode(convert_type, type) : json_null(); }

static json_t *encode_state(const tr_state_info *state) {
    const tr_state_descriptor *descriptor = &state->descriptor;
    return json_pack(
        "{s:o, s:s, s:I, s:i, s:i, s:b, s:o, s:[o, o]}", TR_MANIFEST_KEY_ID, encode_hex(state->id),
        TR_MANIFEST_KEY_NAME, descriptor->name, TR_MANIFEST_KEY_VALUE_BYTES, (json_int_t)descriptor->value_bytes,
        TR_MANIFEST_KEY_BTREE_COUNT, descriptor->btree_count, TR_MANIFEST_KEY_BUFFER_COUNT, descriptor->buffer_count,
        TR_MANIFEST_KEY_TRANSIENT, descriptor->transient, TR_MANIFEST_KEY_KEY_TYPE, encode_type(descriptor->key_type),
        TR_MANIFEST_KEY_ROW_TYPES, encode_type(descriptor->row_types[0]), encode_type(descriptor->row_types[1]));
}

static json_t *encode_scalar(const tr_scalar_snapshot *scalar) {
    json_t *values = json_array();
    for (int i = 0; i < scalar->values.count; i++) append_item(&values, json_integer(scalar->values.items[i]));
    return json_pack("{s:s, s:o}", TR_MANIFEST_KEY_NAME, scalar->name, TR_MANIFEST_KEY_VALUES, values);
}

static json_t *encode_split(const tr_split_snapshot *split) {
    return json_pack("{s:o, s:o, s:I, s:b}", TR_MANIFEST_KEY_NAME, encode_base64(tr_bytes_from_string(split->name)),
                     TR_MANIFEST_KEY_POSITION, encode_base64(split->position), TR_MANIFEST_KEY_WATERMARK_MS,
                     (json_int_t)split->watermark_ms, TR_MANIFEST_KEY_DONE, split->done);
}

static json_t *encode_node(const tr_node_snapshot *node) {
    json_t *states = json_array(), *scalars = json_array(), *splits = json_array();
    for (int i = 0; i < node->states.count; i++) append_item(&states, encode_state(&node->states.items[i]));
    for (int i = 0; i < node->scalars.count; i++) append_item(&scalars, encode_scalar(&node->scalars.items[i]));
    for (int i = 0; i < node->splits.count; i++) append_item(&splits, encode_split(&node->splits.items[i]));
    json_t *spool_files = json_array();
    for (int i = 0; i < node->spool_files.count; i++)
        append_item(&spool_files, json_string(node->spool_files.items[i]));
    json_t *label = json_string(node->label);
    return json_pack("{s:i, s:s, s:o, s:I, s:b, s:o, s:o, s:o, s:o, s:o, s:s*}", TR_MANIFEST_KEY_ID, node->id,
                     TR_MANIFEST_KEY_IDENTITY, node->identity, TR_MANIFEST_KEY_LABEL,
                     label ? label : json_string(node->identity), TR_MANIFEST_KEY_WATERMARK_MS,
                     (json_int_t)node->watermark_ms, TR_MANIFEST_KEY_FINISHED, node->finished, TR_MANIFEST_KEY_STATES,
                     states, TR_MANIFEST_KEY_SCALARS, scalars, TR_MANIFEST_KEY_SPLITS, splits, TR_MANIFEST_KEY_PENDING,
                     encode_base64(node->pending), TR_MANIFEST_KEY_SPOOL_FILES, spool_files, TR_MANIFEST_KEY_TARGET_ID,
                     node->target_id);
}

static json_t *encode_hashes(tr_hashes hashes) {
    json_t *array = json_array();
    for (int i = 0; i < hashes.count; i++) append_item(&array, encode_hex(hashes.items[i]));
    return array;
}

static json_t *encode_endpoints(tr_endpoints endpoints) {
    json_t *array = json_array();
    for (int i = 0; i < endpoints.count; i++) {
        const tr_endpoint *endpoint = &endpoints.items[i];
        json_t *keys = json_array();
        for (int j = 0; j < endpoint->location.keys.count; j++)
            append_item(&keys, encode_base64(tr_bytes_from_string(endpoint->location.keys.items[j])));
        append_item(&array,
                    json_pack("{s:i, s:o, s:s, s:o, s:o}", TR_MANIFEST_KEY_NODE_ID, endpoint->node_id,
                              TR_MANIFEST_KEY_TABLE, encode_base64(tr_bytes_from_string(endpoint->table)),
                              TR_MANIFEST_KEY_KIND, tr_location_kind_names[endpoint->location.kind],
                              TR_MANIFEST_KEY_KEYS, keys, TR_MANIFEST_KEY_RANGE, encode_hex(endpoint->location.range)));
    }
    return array;
}

/* NULL for one that was not recorded, so that a copy of such a manifest has none either. */
static json_t *encode_descriptor(const tr_job_descriptor *job) {
    if (!job->is_recorded) return nullptr;
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", TR_MANIFEST_KEY_NAME,
        encode_base64(tr_bytes_from_string(job->name)), TR_MANIFEST_KEY_TEXT_HASH, encode_hex(job->text_hash),
        TR_MANIFEST_KEY_GROUP_FILTERS, encode_hex(job->group_filters_hash), TR_MANIFEST_KEY_SOURCES,
        encode_endpoints(job->sources), TR_MANIFEST_KEY_SINKS, encode_endpoints(job->sinks),
        TR_MANIFEST_KEY_UPCOMING_TEXTS, encode_hashes(job->upcoming_text_hashes), TR_MANIFEST_KEY_CONCURRENT_QUERIES,
        encode_hashes(job->concurrent_queries), TR_MANIFEST_KEY_REPLACED_QUERY, encode_hex(job->replaced_query));
}

static json_t *encode_run(const tr_run_reference *run) {
    if (run->is_version_1) return json_pack("[I, I]", (json_int_t)run->number, (json_int_t)run->bytes);
    json_t *excluded = json_array();
    for (int i = 0; i < run->excluded_sections.count; i++)
        append_item(&excluded, json_integer(run->excluded_sections.items[i]));
    return json_pack("[I, I, i, i, o]", (json_int_t)run->number, (json_int_t)run->bytes, (int)run->key_groups.first,
                     (int)run->key_groups.end, excluded);
}

static json_t *encode_manifest(const tr_manifest *manifest) {
    json_t *earlier = encode_hashes(manifest->earlier_queries), *runs = json_array(), *nodes = json_array();
    for (int i = 0; i < manifest->runs.count; i++) append_item(&runs, encode_run(&manifest->runs.items[i]));
    for (int i = 0; i < manifest->nodes.count; i++) append_item(&nodes, encode_node(&manifest->nodes.items[i]));
    json_t *descriptor = encode_descriptor(&manifest->descriptor);
    json_t *json =
        json_pack("{s:I, s:I, s:o, s:o, s:o, s:o, s:b, s:b, s:s, s:o, s:o, s:O, s:o*, s:b}", TR_MANIFEST_KEY_NUMBER,
                  (json_int_t)manifest->number, TR_MANIFEST_KEY_WRITTEN_MS, (json_int_t)manifest->written_ms,
                  TR_MANIFEST_KEY_JOB_ID, encode_hex(manifest->job_id), TR_MANIFEST_KEY_ORIGIN,
                  encode_hex(manifest->origin), TR_MANIFEST_KEY_QUERY, encode_hex(manifest->query),
                  TR_MANIFEST_KEY_EARLIER_QUERIES, earlier, TR_MANIFEST_KEY_BATCH_MODE, manifest->batch_mode,
                  TR_MANIFEST_KEY_FINISHED, manifest->finished, TR_MANIFEST_KEY_ZONE, manifest->zone,
                  TR_MANIFEST_KEY_RUNS, runs, TR_MANIFEST_KEY_NODES, nodes, TR_MANIFEST_KEY_PLAN, manifest->plan,
                  TR_MANIFEST_KEY_DESCRIPTOR, descriptor, TR_MANIFEST_KEY_INITIAL, manifest->is_initial);
    if (descriptor || !manifest->descriptor.is_recorded) return json;
    json_decref(json);
    return nullptr;
}

tr_status tr_manifest_write(const tr_manifest *manifest, tr_path directory, tr_fence fence, tr_error *err) {
    json_t *json = encode_manifest(manifest);
    TR_DEFER(json_decref, json);
    TR_SCOPED_BUFFER(body);
    tr_json_tree_write(&body, json, JSON_COMPACT);
    TR_SCOPED_ARENA(arena);
    const char *content = tr_arena_printf(arena, "%s%d %016" PRIx64 "\n%s", TR_MANIFEST_MAGIC, TR_CHECKPOINT_VERSION,
                                          tr_hash(tr_buffer_get_bytes(&body)), tr_buffer_get_string(&body));
    tr_path path = tr_format_manifest_path(arena, directory, manifest->number);
    return fence.verify ? tr_file_replace_conditionally(path, tr_bytes_from_string(content), fence, err)
                        : tr_file_replace_private(path, tr_bytes_from_string(content), manifest->nodes.count > 0, err);
}

uint64_t tr_manifest_get_id(const tr_manifest *manifest) {
    const uint64_t parts[] = {manifest->job_id, manifest->number};
    return tr_hash((tr_bytes){(const char *)parts, sizeof parts}) | 1;
}

bool tr_manifest_has_pending_output(const tr_manifest *manifest) {
    for (int i = 0; i < manifest->nodes.count; i++)
        if (manifest->nodes.items[i].pending.length) return true;
    return false;
}

void tr_manifest_list_spool_files(tr_arena *arena, const tr_manifest *manifest, tr_names *names) {
    for (int i = 0; i < manifest->nodes.count; i++)
        for (int j = 0; j < manifest->nodes.items[i].spool_files.count; j++)
            TR_PUSH(arena, *names, manifest->nodes.items[i].spool_files.items[j]);
}

tr_status tr_manifest_clear_pending_output(tr_manifest *manifest, tr_fence fence, tr_error *err) {
    if (!tr_manifest_has_pending_output(manifest)) return TR_OK;
    TR_SCOPED_ARENA(arena);
    tr_spool spool = {manifest->directory};
    tr_manifest_list_spool_files(arena, manifest, &spool.files);
    for (int i = 0; i < manifest->nodes.count; i++) tr_node_snapshot_clear_pending_output(&manifest->nodes.items[i]);
    TR_TRY(tr_manifest_write(manifest, manifest->directory, fence, err));
    return tr_spool_remove(spool, err);
}
