#include "sql/compiled_plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/json_tree.h"
#include "base/secret_redaction.h"
#include "filesystem/filesystem.h"
#include "plan/json.h"

enum { VERSION = 2, HEXADECIMAL = 16 };

static tr_bytes serialize_json(tr_arena *arena, const json_t *json, size_t flags) {
    TR_SCOPED_BUFFER(text);
    tr_json_tree_write(&text, json, flags);
    return tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&text));
}

static tr_status unpack_plan(tr_compiled_plan *compiled, json_t *json, tr_arena *arena, tr_error *err) {
    const char *statement, *fingerprint;
    size_t length;
    json_t *plan;
    json_int_t version = json_integer_value(json_object_get(json, "tailrace_plan"));
    if (json_object_get(json, "flinkVersion"))
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "the plan '%s' was compiled by Flink", compiled->path.text),
                            "compile its statement again here, to another file");
    if (version > VERSION)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "the plan '%s' has version %lld, and this release reads %d",
                                    compiled->path.text, version, VERSION),
                            "run it with the release that compiled it, or a later one");
    if (version < 1 ||
        tr_json_tree_unpack(json, "{s:s%, s:s, s:o}", "statement", &statement, &length, "fingerprint", &fingerprint,
                            "plan", &plan) != 0 ||
        !json_is_object(plan))
        return tr_with_hint(
            err, tr_fail(err, TR_BAD_DATA, "'%s' is not a compiled plan, or is corrupt", compiled->path.text),
            "specify a file that COMPILE PLAN has written");
    compiled->parses_json_to_text = version == 1;
    compiled->statement = tr_arena_copy_bytes(arena, (tr_bytes){statement, length});
    compiled->fingerprint = strtoull(fingerprint, nullptr, HEXADECIMAL);
    compiled->plan = serialize_json(arena, plan, JSON_COMPACT);
    return TR_OK;
}

tr_status tr_compiled_plan_read(tr_compiled_plan *compiled, tr_arena *arena, tr_error *err) {
    TR_SCOPED_BUFFER(content);
    TR_TRY(tr_file_read_all(compiled->path, &content, err));
    json_t *json = tr_json_tree_parse(tr_buffer_get_bytes(&content), JSON_ALLOW_NUL, nullptr);
    TR_DEFER(json_decref, json);
    return unpack_plan(compiled, json, arena, err);
}

static tr_status reject_secrets(tr_bytes statement, tr_arena *arena, tr_error *err) {
    bool *hidden = tr_arena_alloc_zeroed(arena, statement.length);
    tr_find_secrets(statement, 0, statement.length, hidden);
    if (!memchr(hidden, true, statement.length)) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the statement holds a secret, which its plan would store"),
                        "move that option from the hint to the table's definition");
}

static tr_status write_file(const tr_compiled_plan *compiled, tr_arena *arena, const tr_plan *plan, tr_error *err) {
    TR_TRY(reject_secrets(compiled->statement, arena, err));
    const char *fingerprint = tr_arena_printf(arena, "%016" PRIx64, compiled->fingerprint);
    json_t *json = json_pack("{s:i, s:s, s:s%, s:s, s:o}", "tailrace_plan", VERSION, "release", TAILRACE_VERSION,
                             "statement", compiled->statement.data, compiled->statement.length, "fingerprint",
                             fingerprint, "plan", tr_plan_to_json(plan));
    if (!json) return tr_fail(err, TR_BAD_SQL, "the statement cannot be stored: its text is not UTF-8");
    TR_DEFER(json_decref, json);
    return tr_file_replace(compiled->path, serialize_json(arena, json, JSON_INDENT(2)), err);
}

tr_status tr_compiled_plan_apply(const tr_compiled_plan *compiled, tr_arena *arena, tr_plan *plan, tr_error *err) {
    if (!compiled->path.text) return TR_OK;
    if (!compiled->plan.length) return write_file(compiled, arena, plan, err);
    json_t *json = tr_json_tree_parse(compiled->plan, JSON_ALLOW_NUL, nullptr);
    TR_DEFER(json_decref, json);
    tr_plan stored;
    tr_status status = tr_plan_from_json(arena, json, plan, &stored, err);
    if (status == TR_OK)
        *plan = stored;
    else
        tr_error_add_prefix(err, "cannot use the plan '%s'", compiled->path.text);
    return status;
}
