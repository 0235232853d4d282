#include "catalog/routine.h"

#include "base/suggest.h"

tr_catalog_routine *tr_catalog_routine_clone(tr_arena *arena, const tr_catalog_routine *routine) {
    tr_pos_pin(arena, routine->body);
    tr_catalog_routine *copy = tr_arena_copy(arena, routine, sizeof *routine);
    copy->key.namespace = tr_namespace_copy(arena, routine->key.namespace);
    copy->key.name = tr_arena_copy_string(arena, tr_bytes_from_string(routine->key.name));
    return copy;
}

const char *tr_routine_get_kind_name(tr_catalog_entry_kind kind) {
    return kind == TR_MODEL_ENTRY ? "model" : "function";
}

tr_status tr_make_routine_key(tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace base, tr_identifiers path,
                              tr_catalog_key *key, tr_error *err) {
    if (!base.catalog && path.count > 1)
        return tr_with_hint(
            err, tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(path), "a SYSTEM function belongs to no database"),
            "use an unqualified name, or remove SYSTEM");
    char *name = tr_arena_copy_string(arena, tr_bytes_from_string(tr_path_get_last(path)));
    for (char *c = name; *c && kind == TR_FUNCTION_ENTRY; c++) *c = tr_ascii_lower(*c);
    *key = (tr_catalog_key){kind, .name = name};
    return tr_qualify_table_path(base, path, &key->namespace, err);
}

static const tr_catalog_routine *find_in_namespace(const tr_catalog_transaction *self, tr_catalog_entry_kind kind,
                                                   tr_namespace base, tr_identifiers path) {
    tr_catalog_key key;
    tr_error invalid_path;
    if (tr_make_routine_key(self->arena, kind, base, path, &key, &invalid_path) != TR_OK) return nullptr;
    const tr_catalog_routine *temporary = tr_transaction_get_routine(self, key, true);
    return temporary ? temporary : tr_transaction_get_routine(self, key, false);
}

const tr_catalog_routine *tr_transaction_find_routine(const tr_catalog_transaction *self, tr_catalog_entry_kind kind,
                                                      tr_namespace base, tr_identifiers path) {
    const tr_catalog_routine *system =
        path.count == 1 ? find_in_namespace(self, kind, (tr_namespace){}, path) : nullptr;
    return system ? system : find_in_namespace(self, kind, base, path);
}

tr_status tr_list_routine_names(const tr_catalog_transaction *self, tr_catalog_entry_kind kind, tr_namespace database,
                                tr_names *names, tr_error *err) {
    tr_catalog_keys keys;
    TR_TRY(tr_transaction_list_keys(self, kind, (tr_namespace){}, &keys, err));
    for (int i = 0; i < keys.count; i++)
        if (tr_namespace_contains(keys.items[i].namespace, database)) TR_PUSH(self->arena, *names, keys.items[i].name);
    return TR_OK;
}

tr_status tr_resolve_routine(const tr_catalog_transaction *self, tr_catalog_entry_kind kind, tr_namespace base,
                             tr_identifiers path, const tr_catalog_routine **routine, tr_error *err) {
    *routine = tr_transaction_find_routine(self, kind, base, path);
    if (*routine) return TR_OK;
    const tr_pos pos = tr_path_get_pos(path);
    tr_suggestion suggestion = {.input = tr_path_get_last(path)};
    tr_namespace database;
    tr_names names = {};
    TR_TRY(tr_check_function_not_failed(self, suggestion.input, pos, err));
    TR_TRY(tr_qualify_table_path(base, path, &database, err));
    TR_TRY(tr_list_routine_names(self, kind, database, &names, err));
    for (int i = 0; i < names.count; i++) tr_suggestion_add_candidate(&suggestion, names.items[i]);
    tr_error_set(err, TR_BAD_SQL, pos, "there is no %s '%s'", tr_routine_get_kind_name(kind),
                 tr_path_format(self->arena, path));
    if (!tr_suggestion_set_hint(&suggestion, err))
        tr_error_set_hint(err, "SHOW %s lists those that exist", kind == TR_MODEL_ENTRY ? "MODELS" : "USER FUNCTIONS");
    return TR_BAD_SQL;
}
