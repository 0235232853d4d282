/* btree.c: insertion and removal in a B+tree. Most keys have one row, so a single entry is its own root, and nodes
 * start small. Full nodes are split on the way down. Nodes are removed when they become empty, and are never merged. */
#include "state/btree_internal.h"

/* A miss reads a whole page, so pages are small once the store spills. A root may be twice as large as a page. */
static constexpr uint32_t PAGE_BYTES = 16 << 10;
static constexpr uint32_t SPILLED_PAGE_BYTES = 1 << 10;
static constexpr uint32_t MIN_SPLIT_ENTRIES = 4;
static constexpr uint32_t MAX_PREFETCHED_ENTRIES = 16;

TR_INLINE bool is_full(const tr_btree_node *node) {
    if (node->count >= TR_BTREE_NODE_ENTRIES) return true;
    if (node->bytes < SPILLED_PAGE_BYTES || node->count < MIN_SPLIT_ENTRIES) return false;
    const uint32_t page_bytes = tr_map_may_spill(node->map) ? SPILLED_PAGE_BYTES : PAGE_BYTES;
    return node->bytes >= (node->page ? page_bytes : 2 * page_bytes);
}

/* The owner of a root is dirty already. */
static void mark_dirty(const tr_btree_node *node) {
    if (node->page) tr_map_mark_dirty(node->map, node->page);
}

void tr_btree_cursor_mark_dirty(const tr_btree_cursor *cursor) {
    if (cursor->leaf) mark_dirty(cursor->leaf);
}

/* ---- One node ---- */

static tr_btree_node *grow_node(tr_btree *tree, tr_btree_node *full) {
    tr_btree_node *larger = tr_btree_node_create(full->map, 2 * full->count);
    const uint8_t capacity_log2 = larger->capacity_log2;
    memcpy(larger, full, sizeof *full + full->count * sizeof *full->entries);
    larger->capacity_log2 = capacity_log2;
    tr_btree_node_free(full);
    if (larger->parent) larger->parent->cached_child = larger;
    return (larger->page ? &larger->page->tree : tree)->root = larger;
}

/* Returns the node, which may have moved. */
TR_INLINE tr_btree_node *insert_at(tr_btree *tree, tr_btree_node *node, uint32_t slot, tr_btree_entry *entry) {
    if (node->count >> node->capacity_log2) node = grow_node(tree, node);
    if (slot < node->count)
        memmove(&node->entries[slot + 1], &node->entries[slot], (node->count - slot) * sizeof entry);
    node->entries[slot] = entry;
    node->count++;
    node->bytes += (uint32_t)tr_btree_entry_get_bytes(entry);
    node->cached_child = nullptr;
    if (node->page) node->page->tree.count = node->count;
    return node;
}

static void remove_at(tr_btree_node *node, uint32_t slot) {
    tr_btree_entry *entry = node->entries[slot];
    tr_btree_entry_free_deferred(node->map, entry);
    memmove(&node->entries[slot], &node->entries[slot + 1], (--node->count - slot) * sizeof entry);
    node->bytes -= (uint32_t)tr_btree_entry_get_bytes(entry);
    node->cached_child = nullptr;
    if (node->page) node->page->tree.count = node->count;
}

/* ---- Insertion ---- */

/* Creates an empty page under `branch`, and returns its node. `*link` is yet to be inserted. */
static tr_btree_node *create_child(const tr_btree_node *branch, tr_bytes separator, uint32_t min_capacity,
                                   tr_btree_entry **link) {
    const tr_page_address address = {tr_overflow_allocate_id(branch->map), branch->key_group};
    *link = tr_btree_entry_create(branch->map, 0, separator, (tr_bytes){(const char *)&address.id, sizeof address.id});
    tr_overflow_page *page = tr_overflow_create_page(branch->map, address);
    tr_btree_node *child = tr_btree_node_create(branch->map->pages, min_capacity);
    child->page = page;
    child->level = (uint8_t)(branch->level - 1);
    page->tree = (tr_btree){child, .height = 1};
    return child;
}

/* Moves the entries of the root to a page, which becomes the only child of a new root. */
static void add_level(tr_map *map, tr_btree *tree) {
    tr_btree_node *old = tree->root, *root = tr_btree_node_create(map, 1);
    root->level = tree->height;
    root->key_group = (uint16_t)tr_overflow_add_owner(map, tree - tree->field_index);
    tr_btree_entry *link;
    tr_btree_node *child = create_child(root, TR_BYTES(""), old->count, &link);
    for (uint32_t slot = 0; slot < old->count; slot++) {
        tr_btree_entry *entry = old->entries[slot];
        insert_at(tree, child, slot,
                  tr_btree_entry_create(child->map, entry->tag, tr_btree_entry_get_key(entry),
                                        tr_btree_entry_get_value(entry)));
        tr_btree_entry_free_deferred(map, entry);
    }
    tr_btree_node_free(old);
    link->tag = tree->count;
    tree->root = insert_at(tree, root, 0, link);
    tree->height++;
}

/* Splits `full` to make capacity for `sort_key`. Returns its parent, which may have moved. */
static tr_btree_node *split_node(tr_btree *tree, tr_btree_node *full, tr_bytes sort_key) {
    tr_btree_node *branch = full->parent;
    /* Rows often come in order, and then an even split would leave every page half empty. */
    const bool is_append = tr_btree_entry_precedes(full->entries[full->count - 1], sort_key, true);
    const uint32_t kept_count = is_append ? full->count - 1 : full->count / 2;
    tr_btree_entry *link;
    tr_btree_node *right = create_child(branch, tr_btree_entry_get_key(full->entries[kept_count]), full->count, &link);
    for (uint32_t slot = kept_count; slot < full->count; slot++) {
        insert_at(tree, right, right->count, full->entries[slot]);
        link->tag += full->level ? full->entries[slot]->tag : 1;
    }
    full->page->tree.count = full->count = kept_count;
    full->bytes -= right->bytes;
    full->cached_child = nullptr;
    mark_dirty(full);
    branch->entries[full->slot_in_parent]->tag -= link->tag;
    return insert_at(tree, branch, full->slot_in_parent + 1u, link);
}

/* A search would otherwise miss the cache at one entry after another. */
TR_INLINE void prefetch_sort_keys(const tr_btree_node *node) {
    for (uint32_t slot = 0; node->count <= MAX_PREFETCHED_ENTRIES && slot < node->count; slot++) {
        __builtin_prefetch(node->entries[slot]);
        __builtin_prefetch(node->entries[slot]->data + sizeof(uint64_t));
    }
}

void tr_btree_prefetch_sort_keys(const tr_btree *tree) {
    if (tree->height != TR_BTREE_SINGLE_ENTRY) prefetch_sort_keys(tree->root);
}

TR_INLINE uint32_t find_insertion_slot(const tr_btree_node *node, tr_bytes sort_key) {
    if (tr_btree_entry_precedes(node->entries[node->count - 1], sort_key, true)) return node->count - (node->level > 0);
    prefetch_sort_keys(node);
    return tr_btree_search_node(node, sort_key, true);
}

static void split_oversized_root(tr_map *map, tr_btree *tree) {
    tr_btree_node *old = tree->root;
    *tree = (tr_btree){.field_index = tree->field_index};
    for (uint32_t slot = 0; slot < old->count; slot++) {
        tr_btree_entry *entry = old->entries[slot];
        tr_btree_insert(map, tree, tr_btree_entry_get_key(entry), tr_btree_entry_get_value(entry))->tag = entry->tag;
        tr_btree_entry_free_deferred(map, entry);
    }
    tr_btree_node_free(old);
}

/* Returns the leaf for a new entry, which its ancestors already count. */
[[gnu::noinline]] static tr_btree_node *descend_for_insertion(tr_map *map, tr_btree *tree, tr_bytes sort_key) {
    if (((tr_btree_node *)tree->root)->count > TR_BTREE_NODE_ENTRIES) split_oversized_root(map, tree);
    if (is_full(tree->root)) add_level(map, tree);
    tr_btree_node *node = tree->root;
    while (node->level) {
        tr_btree_node *child = tr_btree_get_child(node, find_insertion_slot(node, sort_key));
        if (is_full(child)) {
            node = split_node(tree, child, sort_key);
            child = tr_btree_get_child(node, find_insertion_slot(node, sort_key));
        }
        node->entries[child->slot_in_parent]->tag++;
        mark_dirty(child);
        node = child;
    }
    return node;
}

tr_btree_entry *tr_btree_insert(tr_map *map, tr_btree *tree, tr_bytes sort_key, tr_bytes value) {
    if (tree->count == 0) {
        tree->root = tr_btree_entry_create(map, 0, sort_key, value);
        tree->count = 1;
        return tree->root;
    }
    if (TR_UNLIKELY(tree->count == UINT32_MAX)) tr_raise_out_of_memory();
    if (tree->height == TR_BTREE_SINGLE_ENTRY) tr_btree_create_root_node(map, tree);
    tr_btree_node *leaf = tree->root;
    if (leaf->level || is_full(leaf)) leaf = descend_for_insertion(map, tree, sort_key);
    tr_btree_entry *entry = tr_btree_entry_create(leaf->map, 0, sort_key, value);
    insert_at(tree, leaf, find_insertion_slot(leaf, sort_key), entry);
    tree->count++;
    return entry;
}

/* ---- Removal ---- */

static void remove_empty_leaf(tr_btree *tree, tr_btree_node *node) {
    for (; node->count == 0 && node->parent; node = node->parent) {
        tr_map_remove(node->map, node->page);
        remove_at(node->parent, node->slot_in_parent);
    }
    if (tree->count == 0) tr_btree_free(node->map, tree);
}

void tr_btree_remove(tr_map *map, tr_btree *tree, tr_btree_cursor *cursor) {
    if (!cursor->leaf) {
        tr_btree_entry_free_deferred(map, cursor->entry);
        tree->root = cursor->entry = nullptr;
        tree->count = 0;
        return;
    }
    if (TR_UNLIKELY(cursor->leaf->count > TR_BTREE_NODE_ENTRIES)) {
        split_oversized_root(map, tree);
        *cursor = tr_btree_seek_index(tree, cursor->slot);
    }
    tr_btree_node *leaf = cursor->leaf;
    remove_at(leaf, cursor->slot);
    tree->count--;
    for (tr_btree_node *node = leaf; node->parent; node = node->parent) {
        node->parent->entries[node->slot_in_parent]->tag--;
        mark_dirty(node);
    }
    if (leaf->count) {
        *cursor = tr_btree_make_cursor(leaf, cursor->slot);
        return;
    }
    const size_t index = tr_btree_get_index(tree, *cursor);
    remove_empty_leaf(tree, leaf);
    *cursor = tr_btree_seek_index(tree, index);
}

static void remove_descendants(tr_btree_node *branch) {
    for (uint32_t slot = 0; slot < branch->count; slot++) {
        if (branch->level > 1) remove_descendants(tr_btree_get_child(branch, slot));
        tr_overflow_discard_page(branch->map, tr_btree_get_child_address(branch, slot));
    }
}

void tr_btree_remove_pages(const tr_btree *tree) {
    if (tr_btree_has_pages(tree)) remove_descendants(tree->root);
}

void tr_btree_clear(tr_map *map, tr_btree *tree) {
    tr_btree_remove_pages(tree);
    if (tree->height != TR_BTREE_SINGLE_ENTRY) {
        tr_btree_node *root = tree->root;
        for (uint32_t slot = 0; slot < root->count; slot++) tr_btree_entry_free_deferred(map, root->entries[slot]);
        tr_btree_node_free(root);
    } else if (tree->count) {
        tr_btree_entry_free_deferred(map, tree->root);
    }
    *tree = (tr_btree){.field_index = tree->field_index};
}
