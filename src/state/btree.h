/* btree.h: a sorted multimap inside a map's value, as a counted B+tree. Entries are ordered by sort key, then by
 * insertion, so with empty sort keys it is a list. Lookup, insertion and removal take logarithmic time. Only the root
 * is inside the value; the other nodes are overflow pages, which are loaded, evicted and checkpointed one by one. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

typedef struct tr_map tr_map;

typedef struct {
    int64_t tag; /* For the operator's use, such as a match count. Initially 0. */
    uint32_t key_length, value_length;
    char data[]; /* The sort key, then the value, which may be changed in place. */
} tr_btree_entry;

/* Must not be copied or moved. */
typedef struct {
    void *root;
    uint32_t count;
    uint8_t height;
    uint8_t field_index; /* Among the trees of its value. */
} tr_btree;

/* A position in a tree. An insertion or removal invalidates every cursor except the one that was passed to it. */
typedef struct {
    tr_btree_entry *entry; /* nullptr when past either end; such a cursor cannot move. */
    struct tr_btree_node *leaf;
    uint32_t slot;
} tr_btree_cursor;

static inline tr_bytes tr_btree_entry_get_key(const tr_btree_entry *entry) {
    return (tr_bytes){entry->data, entry->key_length};
}
static inline tr_bytes tr_btree_entry_get_value(const tr_btree_entry *entry) {
    return (tr_bytes){entry->data + entry->key_length, entry->value_length};
}

static inline bool tr_btree_has_pages(const tr_btree *tree) { return tree->height > 1; }

/* `map` owns the value that contains `tree`, which must be dirty. An insertion or removal may copy other entries:
 * earlier pointers to them stay readable, but are no longer part of the tree. Insertion copies its arguments. */
tr_btree_entry *tr_btree_insert(tr_map *map, tr_btree *tree, tr_bytes sort_key, tr_bytes value);
void tr_btree_remove(tr_map *map, tr_btree *tree, tr_btree_cursor *cursor); /* Advances the cursor. */
void tr_btree_clear(tr_map *map, tr_btree *tree);
/* Allows changes to the tag or value of the cursor's entry, in a dirty value. A new entry needs no such call. */
void tr_btree_cursor_mark_dirty(const tr_btree_cursor *cursor);
/* For a long scan of one tree: invalidates all other cursors and all pointers to entries of trees in the same map, so
 * that their pages can be evicted. Pointers to the map's values stay valid. */
void tr_btree_release_pages(const tr_btree *tree, tr_btree_cursor *cursor);
/* The same for cursors in any trees, none of them past the end. */
void tr_btree_release_cursors(tr_btree_cursor *const *cursors, size_t count, tr_arena *scratch);

/* Unlike a cursor, this is returned in registers. Copying a cursor that a callee has just stored stalls the processor.
 */
typedef struct {
    tr_btree_entry *entry;
    struct tr_btree_node *leaf;
} tr_btree_leaf_start;

tr_btree_leaf_start tr_btree_find_first_leaf(const tr_btree *tree); /* `height` must not be 0. */

static inline tr_btree_cursor tr_btree_seek_first(const tr_btree *tree) {
    const tr_btree_leaf_start start = tree->height ? tr_btree_find_first_leaf(tree) : (tr_btree_leaf_start){tree->root};
    return (tr_btree_cursor){start.entry, start.leaf};
}
tr_btree_cursor tr_btree_seek_last(const tr_btree *tree);
tr_btree_cursor tr_btree_seek_index(const tr_btree *tree, size_t index);
tr_btree_cursor tr_btree_seek(const tr_btree *tree, tr_bytes sort_key);       /* First entry >= `sort_key`. */
tr_btree_cursor tr_btree_seek_after(const tr_btree *tree, tr_bytes sort_key); /* First entry > `sort_key`. */
size_t tr_btree_get_index(const tr_btree *tree, tr_btree_cursor cursor);      /* `count` for a cursor past the end. */
void tr_btree_prefetch_sort_keys(const tr_btree *tree); /* Those in the root node, if it is small. */
void tr_btree_cursor_next(tr_btree_cursor *cursor);
void tr_btree_cursor_previous(tr_btree_cursor *cursor);
