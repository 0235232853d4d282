/* manifest_read.c: parses and validates a manifest, which may be corrupt. */
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json_tree.h"
#include "checkpoint/manifest.h"
#include "column/json_text.h"
#include "connector/spool.h"
#include "filesystem/filesystem.h"
#include "plan/json.h"

enum { MAX_VALUE_BYTES = 1 << 30 };

static const char *copy_string(tr_arena *arena, const char *text) {
    return tr_arena_copy_string(arena, tr_bytes_from_string(text));
}
static uint64_t parse_hex(const char *text) { return strtoull(text, nullptr, 16); }

static bool read_type(tr_arena *arena, const json_t *json, const tr_type **type) {
    tr_error ignored;
    return json_is_null(json) || (tr_type_from_json(arena, json, type, &ignored) == TR_OK && (*type)->kind == TR_ROW);
}

static bool read_state(tr_arena *arena, json_t *json, tr_state_info *state) {
    const char *id, *name;
    json_int_t value_bytes;
    int transient;
    json_t *key_type, *row_types[2];
    tr_state_descriptor *descriptor = &state->descriptor;
    if (tr_json_tree_unpack(json, "{s:s, s:s, s:I, s:i, s:i, s:b, s:o, s:[o, o]}", TR_MANIFEST_KEY_ID, &id,
                            TR_MANIFEST_KEY_NAME, &name, TR_MANIFEST_KEY_VALUE_BYTES, &value_bytes,
                            TR_MANIFEST_KEY_BTREE_COUNT, &descriptor->btree_count, TR_MANIFEST_KEY_BUFFER_COUNT,
                            &descriptor->buffer_count, TR_MANIFEST_KEY_TRANSIENT, &transient, TR_MANIFEST_KEY_KEY_TYPE,
                            &key_type, TR_MANIFEST_KEY_ROW_TYPES, &row_types[0], &row_types[1]) != 0)
        return false;
    state->id = parse_hex(id);
    descriptor->name = copy_string(arena, name);
    descriptor->value_bytes = (size_t)value_bytes;
    descriptor->transient = transient;
    return descriptor->btree_count >= 0 && descriptor->buffer_count >= 0 &&
           descriptor->value_bytes <= MAX_VALUE_BYTES && read_type(arena, key_type, &descriptor->key_type) &&
           read_type(arena, row_types[0], &descriptor->row_types[0]) &&
           read_type(arena, row_types[1], &descriptor->row_types[1]);
}

static bool read_scalar(tr_arena *arena, json_t *json, tr_scalar_snapshot *scalar) {
    json_t *values;
    if (tr_json_tree_unpack(json, "{s:s, s:o}", TR_MANIFEST_KEY_NAME, &scalar->name, TR_MANIFEST_KEY_VALUES, &values) !=
        0)
        return false;
    scalar->name = copy_string(arena, scalar->name);
    for (size_t i = 0; i < json_array_size(values); i++)
        TR_PUSH(arena, scalar->values, json_integer_value(json_array_get(values, i)));
    return true;
}

static bool read_split(tr_arena *arena, json_t *json, tr_split_snapshot *split) {
    const char *name, *position;
    json_int_t watermark_ms;
    int done;
    tr_bytes decoded_name;
    if (tr_json_tree_unpack(json, "{s:s, s:s, s:I, s:b}", TR_MANIFEST_KEY_NAME, &name, TR_MANIFEST_KEY_POSITION,
                            &position, TR_MANIFEST_KEY_WATERMARK_MS, &watermark_ms, TR_MANIFEST_KEY_DONE, &done) != 0 ||
        !tr_base64_read(arena, tr_bytes_from_string(name), &decoded_name))
        return false;
    *split = (tr_split_snapshot){tr_arena_copy_string(arena, decoded_name), .watermark_ms = watermark_ms, .done = done};
    return tr_base64_read(arena, tr_bytes_from_string(position), &split->position);
}

/* Fills `list` from the JSON `array`, or returns false from the calling function. */
#define READ_LIST(arena, array, list, read_item)                                                                       \
    do {                                                                                                               \
        if (!json_is_array(array)) return false;                                                                       \
        (list).count = (int)json_array_size(array);                                                                    \
        (list).items = tr_arena_alloc_zeroed(arena, sizeof *(list).items * (size_t)(list).count);                      \
        for (int at_ = 0; at_ < (list).count; at_++)                                                                   \
            if (!read_item(arena, json_array_get(array, (size_t)at_), &(list).items[at_])) return false;               \
    } while (0)

static bool read_spool_file(tr_arena *arena, json_t *json, const char **name) {
    *name = json_is_string(json) ? copy_string(arena, json_string_value(json)) : "";
    return tr_parse_spool_file_name(*name, &(tr_spool_file_id){});
}

static bool read_node(tr_arena *arena, json_t *json, tr_node_snapshot *node) {
    const char *identity, *label, *pending;
    json_int_t watermark_ms;
    int id, finished;
    json_t *states, *scalars, *splits;
    if (tr_json_tree_unpack(json, "{s:i, s:s, s:s, s:I, s:b, s:o, s:o, s:o, s:s}", TR_MANIFEST_KEY_ID, &id,
                            TR_MANIFEST_KEY_IDENTITY, &identity, TR_MANIFEST_KEY_LABEL, &label,
                            TR_MANIFEST_KEY_WATERMARK_MS, &watermark_ms, TR_MANIFEST_KEY_FINISHED, &finished,
                            TR_MANIFEST_KEY_STATES, &states, TR_MANIFEST_KEY_SCALARS, &scalars, TR_MANIFEST_KEY_SPLITS,
                            &splits, TR_MANIFEST_KEY_PENDING, &pending) != 0)
        return false;
    *node = (tr_node_snapshot){copy_string(arena, identity), copy_string(arena, label), watermark_ms, finished, id};
    READ_LIST(arena, states, node->states, read_state);
    READ_LIST(arena, scalars, node->scalars, read_scalar);
    READ_LIST(arena, splits, node->splits, read_split);
    json_t *spool_files = json_object_get(json, TR_MANIFEST_KEY_SPOOL_FILES);
    if (spool_files) READ_LIST(arena, spool_files, node->spool_files, read_spool_file);
    const char *target_id = json_string_value(json_object_get(json, TR_MANIFEST_KEY_TARGET_ID));
    if (target_id) node->target_id = copy_string(arena, target_id);
    return tr_base64_read(arena, tr_bytes_from_string(pending), &node->pending);
}

static bool read_section_index(tr_arena *arena, const json_t *json, uint32_t *index) {
    *index = (uint32_t)json_integer_value(json);
    return json_is_integer(json) && json_integer_value(json) == *index;
}

/* A run of version 1 has only a number and a size. */
static bool read_run(tr_arena *arena, json_t *json, tr_run_reference *run) {
    json_int_t number, bytes;
    int first_group = 0, end_group = TR_KEY_GROUPS;
    json_t *excluded = nullptr;
    if (json_array_size(json) == 2
            ? tr_json_tree_unpack(json, "[I, I]", &number, &bytes) != 0
            : tr_json_tree_unpack(json, "[I, I, i, i, o]", &number, &bytes, &first_group, &end_group, &excluded) != 0)
        return false;
    *run = (tr_run_reference){
        (uint64_t)number, (uint64_t)bytes, {(uint32_t)first_group, (uint32_t)end_group}, .is_version_1 = !excluded};
    if (excluded) READ_LIST(arena, excluded, run->excluded_sections, read_section_index);
    for (int i = 1; i < run->excluded_sections.count; i++)
        if (run->excluded_sections.items[i] <= run->excluded_sections.items[i - 1]) return false;
    return first_group >= 0 && first_group < end_group && end_group <= TR_KEY_GROUPS;
}

static bool read_hash(tr_arena *arena, const json_t *json, uint64_t *query) {
    if (json_is_string(json)) *query = parse_hex(json_string_value(json));
    return json_is_string(json);
}

static bool read_text(tr_arena *arena, const json_t *json, const char **text) {
    tr_bytes decoded;
    if (!json_is_string(json) || !tr_base64_read(arena, tr_bytes_from_string(json_string_value(json)), &decoded))
        return false;
    *text = tr_arena_copy_string(arena, decoded);
    return true;
}

static bool read_endpoint(tr_arena *arena, json_t *json, tr_endpoint *endpoint) {
    const char *kind, *range;
    json_t *table, *keys;
    if (tr_json_tree_unpack(json, "{s:i, s:o, s:s, s:o, s:s}", TR_MANIFEST_KEY_NODE_ID, &endpoint->node_id,
                            TR_MANIFEST_KEY_TABLE, &table, TR_MANIFEST_KEY_KIND, &kind, TR_MANIFEST_KEY_KEYS, &keys,
                            TR_MANIFEST_KEY_RANGE, &range) != 0)
        return false;
    for (tr_location_kind i = 0; i < TR_LOCATION_KIND_COUNT; i++)
        if (strcmp(kind, tr_location_kind_names[i]) == 0) endpoint->location.kind = i;
    endpoint->location.range = parse_hex(range);
    READ_LIST(arena, keys, endpoint->location.keys, read_text);
    return read_text(arena, table, &endpoint->table);
}

static bool read_descriptor(tr_arena *arena, json_t *json, tr_job_descriptor *job) {
    const char *text, *group_filters, *replaced_query = "0";
    json_t *name, *sources, *sinks, *upcoming, *concurrent;
    if (tr_json_tree_unpack(json, "{s:o, s:s, s:s, s:o, s:o, s:o, s:o, s?s}", TR_MANIFEST_KEY_NAME, &name,
                            TR_MANIFEST_KEY_TEXT_HASH, &text, TR_MANIFEST_KEY_GROUP_FILTERS, &group_filters,
                            TR_MANIFEST_KEY_SOURCES, &sources, TR_MANIFEST_KEY_SINKS, &sinks,
                            TR_MANIFEST_KEY_UPCOMING_TEXTS, &upcoming, TR_MANIFEST_KEY_CONCURRENT_QUERIES, &concurrent,
                            TR_MANIFEST_KEY_REPLACED_QUERY, &replaced_query) != 0)
        return false;
    *job = (tr_job_descriptor){.is_recorded = true,
                               .text_hash = parse_hex(text),
                               .group_filters_hash = parse_hex(group_filters),
                               .replaced_query = parse_hex(replaced_query)};
    READ_LIST(arena, sources, job->sources, read_endpoint);
    READ_LIST(arena, sinks, job->sinks, read_endpoint);
    READ_LIST(arena, upcoming, job->upcoming_text_hashes, read_hash);
    READ_LIST(arena, concurrent, job->concurrent_queries, read_hash);
    return read_text(arena, name, &job->name);
}

/* The first release recorded no descriptor, but the identities of its scans and sinks hold their tables' names. */
static void derive_descriptor(tr_arena *arena, tr_manifest *manifest) {
    tr_job_descriptor *job = &manifest->descriptor;
    *job = (tr_job_descriptor){.name = ""};
    for (int i = 0; i < manifest->nodes.count; i++) {
        const tr_node_snapshot *node = &manifest->nodes.items[i];
        bool is_source = tr_starts_with(node->identity, TR_V1_SCAN_IDENTITY_PREFIX) &&
                         tr_starts_with(node->label, TR_V1_SCAN_LABEL_PREFIX);
        bool is_table = tr_starts_with(node->label, TR_V1_SINK_LABEL_PREFIX);
        if (!is_source && !tr_starts_with(node->identity, TR_V1_SINK_IDENTITY_PREFIX)) continue;
        const char *table = is_source  ? node->label + strlen(TR_V1_SCAN_LABEL_PREFIX)
                            : is_table ? node->label + strlen(TR_V1_SINK_LABEL_PREFIX)
                                       : "";
        /* The identity of a scan that only answers lookups is a hash. */
        if (tr_starts_with(strchr(node->identity, ':') + 1, table))
            TR_PUSH(arena, *(is_source ? &job->sources : &job->sinks), (tr_endpoint){node->id, table});
    }
}

static bool read_manifest(tr_arena *arena, json_t *json, tr_manifest *manifest) {
    json_int_t number, written_ms;
    const char *job, *origin, *query, *zone;
    int batch_mode, finished;
    json_t *earlier, *runs, *nodes, *plan;
    if (tr_json_tree_unpack(json, "{s:I, s:I, s:s, s:s, s:s, s:o, s:b, s:b, s:s, s:o, s:o, s:o}",
                            TR_MANIFEST_KEY_NUMBER, &number, TR_MANIFEST_KEY_WRITTEN_MS, &written_ms,
                            TR_MANIFEST_KEY_JOB_ID, &job, TR_MANIFEST_KEY_ORIGIN, &origin, TR_MANIFEST_KEY_QUERY,
                            &query, TR_MANIFEST_KEY_EARLIER_QUERIES, &earlier, TR_MANIFEST_KEY_BATCH_MODE, &batch_mode,
                            TR_MANIFEST_KEY_FINISHED, &finished, TR_MANIFEST_KEY_ZONE, &zone, TR_MANIFEST_KEY_RUNS,
                            &runs, TR_MANIFEST_KEY_NODES, &nodes, TR_MANIFEST_KEY_PLAN, &plan) != 0)
        return false;
    *manifest = (tr_manifest){{},
                              (uint64_t)number,
                              written_ms,
                              parse_hex(job),
                              parse_hex(origin),
                              parse_hex(query),
                              .batch_mode = batch_mode,
                              .finished = finished,
                              .zone = copy_string(arena, zone)};
    READ_LIST(arena, earlier, manifest->earlier_queries, read_hash);
    READ_LIST(arena, runs, manifest->runs, read_run);
    READ_LIST(arena, nodes, manifest->nodes, read_node);
    json_t *descriptor = json_object_get(json, TR_MANIFEST_KEY_DESCRIPTOR);
    if (descriptor && !read_descriptor(arena, descriptor, &manifest->descriptor)) return false;
    if (!descriptor) derive_descriptor(arena, manifest);
    manifest->is_initial = json_is_true(json_object_get(json, TR_MANIFEST_KEY_INITIAL));
    manifest->plan = json_incref(plan);
    return true;
}

tr_status tr_manifest_parse(tr_arena *arena, tr_path path, tr_bytes content, tr_manifest *manifest, tr_error *err) {
    *manifest = (tr_manifest){0};
    const char *line_end = content.length ? memchr(content.data, '\n', content.length) : nullptr;
    const char *line =
        line_end ? tr_arena_copy_string(arena, (tr_bytes){content.data, (size_t)(line_end - content.data)}) : "";
    if (!line_end || !tr_starts_with(line, TR_MANIFEST_MAGIC))
        return tr_fail_corrupt(path.text, "it has no manifest header", err);
    char *after_version;
    long version = strtol(line + strlen(TR_MANIFEST_MAGIC), &after_version, 10);
    if (version > TR_CHECKPOINT_VERSION)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "'%s' has format version %ld, and this release reads up to %d",
                                    path.text, version, TR_CHECKPOINT_VERSION),
                            "use the release that wrote it, or a later one");
    tr_bytes body = {line_end + 1, content.length - (size_t)(line_end + 1 - content.data)};
    if (version < 1 || parse_hex(after_version) != tr_hash(body))
        return tr_fail_corrupt(path.text, "its checksum is wrong", err);

    json_t *json = tr_json_tree_parse(body, JSON_ALLOW_NUL, nullptr);
    TR_DEFER(json_decref, json);
    TR_ON_UNWIND(tr_manifest_release, manifest);
    bool is_valid = json && read_manifest(arena, json, manifest);
    manifest->directory = tr_path_with_text(path, tr_get_parent_directory(arena, path.text));
    return is_valid ? TR_OK : tr_fail_corrupt(path.text, "its content is malformed", err);
}

tr_status tr_manifest_read(tr_arena *arena, tr_path path, tr_manifest *manifest, tr_error *err) {
    TR_SCOPED_BUFFER(content);
    *manifest = (tr_manifest){0};
    tr_status status = tr_file_read_all(path, &content, err);
    if (status == TR_OK) status = tr_manifest_parse(arena, path, tr_buffer_get_bytes(&content), manifest, err);
    return status;
}

void tr_manifest_release(tr_manifest *manifest) {
    json_decref(manifest->plan);
    manifest->plan = nullptr;
}
