#include "expr/extension_registry.h"

#include <strings.h>

static int find_index(const tr_extension_registry *extensions, tr_extension_kind kind, const char *name) {
    for (int i = extensions ? extensions->entries.count - 1 : -1; i >= 0; i--)
        if (extensions->entries.items[i].kind == kind && strcasecmp(extensions->entries.items[i].name, name) == 0)
            return i;
    return -1;
}

const void *tr_extensions_find(const tr_extension_registry *extensions, tr_extension_kind kind, const char *name) {
    int at = find_index(extensions, kind, name);
    return at < 0 ? nullptr : extensions->entries.items[at].object;
}

void tr_extensions_put(tr_extension_registry *extensions, tr_arena *arena, tr_extension entry) {
    int at = find_index(extensions, entry.kind, entry.name);
    if (at >= 0) extensions->entries.items[at] = extensions->entries.items[--extensions->entries.count];
    if (!entry.object) return;
    entry.name = tr_arena_copy_string(arena, tr_bytes_from_string(entry.name));
    TR_PUSH(arena, extensions->entries, entry);
}

tr_extension_registry *tr_extensions_copy(const tr_extension_registry *extensions, tr_arena *arena) {
    tr_extension_registry *copy = TR_NEW(arena, tr_extension_registry);
    for (int i = 0; i < extensions->entries.count; i++) TR_PUSH(arena, copy->entries, extensions->entries.items[i]);
    for (int i = 0; i < extensions->jars.count; i++) TR_PUSH(arena, copy->jars, extensions->jars.items[i]);
    copy->is_core_unloaded = extensions->is_core_unloaded;
    return copy;
}
