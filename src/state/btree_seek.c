/* btree_seek.c: lookups and cursors in a B+tree. They load the pages that they pass through. */
#include "state/btree_internal.h"

/* A page does not store its level, so a decoded branch first looks like a leaf. */
static bool verify_child(const tr_btree_node *child, uint8_t level, int64_t expected_count) {
    uint64_t entry_count = child->count;
    if (level != child->level && (child->level || !tr_btree_branch_verify(child, &entry_count))) return false;
    if (level && level == child->level) return true;
    return child->count <= TR_BTREE_NODE_ENTRIES && entry_count == (uint64_t)expected_count;
}

tr_btree_node *tr_btree_load_child(tr_btree_node *branch, uint32_t slot) {
    tr_overflow_page *page = tr_overflow_find_page(branch->map, tr_btree_get_child_address(branch, slot));
    tr_map *pages = branch->map->pages;
    if (!page->tree.count || page->tree.height > 1) tr_overflow_raise_corrupt(branch->map);
    if (page->tree.height == TR_BTREE_SINGLE_ENTRY) tr_btree_create_root_node(pages, &page->tree);
    tr_btree_node *child = page->tree.root;
    const uint8_t level = (uint8_t)(branch->level - 1);
    if (!verify_child(child, level, branch->entries[slot]->tag)) tr_overflow_raise_corrupt(branch->map);
    child->parent = branch;
    child->page = page;
    child->level = level;
    child->key_group = branch->key_group;
    child->slot_in_parent = (uint8_t)slot;
    branch->cached_release_count = pages->release_count;
    return branch->cached_child = child;
}

TR_INLINE tr_btree_cursor get_first_under(tr_btree_node *node) {
    while (node->level) node = tr_btree_get_child(node, 0);
    return (tr_btree_cursor){node->entries[0], node, 0};
}

TR_INLINE tr_btree_cursor get_last_under(tr_btree_node *node) {
    while (node->level) node = tr_btree_get_child(node, node->count - 1);
    return (tr_btree_cursor){node->entries[node->count - 1], node, node->count - 1};
}

[[gnu::noinline]] static tr_btree_cursor seek_next_leaf(const tr_btree_node *node) {
    for (; node->parent; node = node->parent)
        if (node->slot_in_parent + 1u < node->parent->count)
            return get_first_under(tr_btree_get_child(node->parent, node->slot_in_parent + 1u));
    return (tr_btree_cursor){0};
}

static tr_btree_cursor seek_previous_leaf(const tr_btree_node *node) {
    for (; node && node->parent; node = node->parent)
        if (node->slot_in_parent > 0)
            return get_last_under(tr_btree_get_child(node->parent, node->slot_in_parent - 1u));
    return (tr_btree_cursor){0};
}

tr_btree_cursor tr_btree_make_cursor(tr_btree_node *leaf, uint32_t slot) {
    return slot < leaf->count ? (tr_btree_cursor){leaf->entries[slot], leaf, slot} : seek_next_leaf(leaf);
}

void tr_btree_cursor_next(tr_btree_cursor *cursor) {
    if (cursor->leaf && cursor->slot + 1 < cursor->leaf->count) {
        cursor->entry = cursor->leaf->entries[++cursor->slot];
    } else {
        *cursor = cursor->leaf ? seek_next_leaf(cursor->leaf) : (tr_btree_cursor){0};
    }
}

void tr_btree_cursor_previous(tr_btree_cursor *cursor) {
    if (cursor->slot > 0) {
        cursor->entry = cursor->leaf->entries[--cursor->slot];
    } else {
        *cursor = seek_previous_leaf(cursor->leaf);
    }
}

tr_btree_leaf_start tr_btree_find_first_leaf(const tr_btree *tree) {
    const tr_btree_cursor first = get_first_under(tree->root);
    return (tr_btree_leaf_start){first.entry, first.leaf};
}

tr_btree_cursor tr_btree_seek_last(const tr_btree *tree) {
    return tree->height == TR_BTREE_SINGLE_ENTRY ? (tr_btree_cursor){tree->root} : get_last_under(tree->root);
}

/* Here and in tr_btree_get_index, a branch is scanned from its nearer end. */
tr_btree_cursor tr_btree_seek_index(const tr_btree *tree, size_t index) {
    if (index >= tree->count) return (tr_btree_cursor){0};
    if (tree->height == TR_BTREE_SINGLE_ENTRY) return (tr_btree_cursor){tree->root};
    tr_btree_node *node = tree->root;
    for (size_t entry_count = tree->count; node->level;) {
        uint32_t slot = 0;
        if (index < entry_count / 2) {
            for (; index >= (size_t)node->entries[slot]->tag; slot++) index -= (size_t)node->entries[slot]->tag;
        } else {
            for (slot = node->count; index < entry_count;) entry_count -= (size_t)node->entries[--slot]->tag;
            index -= entry_count;
        }
        entry_count = (size_t)node->entries[slot]->tag;
        node = tr_btree_get_child(node, slot);
    }
    return (tr_btree_cursor){node->entries[index], node, (uint32_t)index};
}

size_t tr_btree_get_index(const tr_btree *tree, tr_btree_cursor cursor) {
    if (!cursor.entry) return tree->count;
    int64_t index = cursor.slot;
    for (const tr_btree_node *node = cursor.leaf; node && node->parent; node = node->parent) {
        const tr_btree_node *branch = node->parent;
        if (node->slot_in_parent <= branch->count / 2) {
            for (uint32_t slot = 0; slot < node->slot_in_parent; slot++) index += branch->entries[slot]->tag;
        } else {
            index += branch->parent ? branch->parent->entries[branch->slot_in_parent]->tag : tree->count;
            for (uint32_t slot = node->slot_in_parent; slot < branch->count; slot++)
                index -= branch->entries[slot]->tag;
        }
    }
    return (size_t)index;
}

TR_INLINE tr_btree_cursor seek_key(const tr_btree *tree, tr_bytes sort_key, bool skip_equal) {
    if (tree->height == TR_BTREE_SINGLE_ENTRY) {
        const bool is_found = tree->root && !tr_btree_entry_precedes(tree->root, sort_key, skip_equal);
        return (tr_btree_cursor){is_found ? tree->root : nullptr};
    }
    for (tr_btree_node *node = tree->root;;) {
        const uint32_t slot = tr_btree_search_node(node, sort_key, skip_equal);
        if (!node->level) return tr_btree_make_cursor(node, slot);
        node = tr_btree_get_child(node, slot);
    }
}

tr_btree_cursor tr_btree_seek(const tr_btree *tree, tr_bytes sort_key) { return seek_key(tree, sort_key, false); }
tr_btree_cursor tr_btree_seek_after(const tr_btree *tree, tr_bytes sort_key) { return seek_key(tree, sort_key, true); }

void tr_btree_release_pages(const tr_btree *tree, tr_btree_cursor *cursor) {
    if (!tr_btree_has_pages(tree)) return;
    const size_t index = tr_btree_get_index(tree, *cursor);
    tr_overflow_release_pages(((tr_btree_node *)tree->root)->map);
    *cursor = tr_btree_seek_index(tree, index);
}

/* A stand-in for the tree of a cursor that is in a page. */
static tr_btree get_cursor_tree(const tr_btree_cursor *cursor) {
    tr_btree_node *root = cursor->leaf;
    while (root->parent) root = root->parent;
    tr_btree tree = {root, .height = (uint8_t)(root->level + 1)};
    for (uint32_t slot = 0; slot < root->count; slot++) tree.count += (uint32_t)root->entries[slot]->tag;
    return tree;
}

void tr_btree_release_cursors(tr_btree_cursor *const *cursors, size_t count, tr_arena *scratch) {
    tr_btree *trees = TR_NEW_ARRAY(scratch, tr_btree, count);
    size_t *indexes = TR_RAW_ARRAY(scratch, size_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!cursors[i]->leaf || !cursors[i]->leaf->page) continue;
        trees[i] = get_cursor_tree(cursors[i]);
        indexes[i] = tr_btree_get_index(&trees[i], *cursors[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (trees[i].root) tr_overflow_release_pages(((tr_btree_node *)trees[i].root)->map);
    for (size_t i = 0; i < count; i++)
        if (trees[i].root) *cursors[i] = tr_btree_seek_index(&trees[i], indexes[i]);
}
