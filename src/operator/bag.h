/* bag.h: a multiset of retractable rows inside a map value, ordered by a sort key and then by arrival. A row is found
 * by its content in logarithmic time, however many rows have the same sort key. */
#pragma once

#include "base/arena.h"
#include "state/btree.h"

constexpr int TR_BAG_ROW_SETS = 2;
constexpr int TR_SEQUENCE_BYTES = 8;

typedef struct {
    tr_btree rows;  /* An entry's key is the row's sort key, followed by its sequence number. */
    tr_btree index; /* The hash and sequence number of each row that follows many others with its sort key. */
} tr_bag;

/* `sequence` must exceed that of every row in the bag, or be that of a row which was removed after the last addition.
 * No sort key may be a prefix of another. */
tr_btree_entry *tr_bag_add(tr_map *map, tr_bag *bag, tr_arena *scratch, tr_bytes sort_key, int64_t sequence,
                           tr_bytes row);
/* Finds the oldest row that equals `row`. The cursor has no item if there is none. */
tr_btree_cursor tr_bag_find(const tr_bag *bag, tr_arena *scratch, tr_bytes sort_key, tr_bytes row);
void tr_bag_remove(tr_map *map, tr_bag *bag, tr_btree_cursor *cursor); /* Moves the cursor to the next row. */

int64_t tr_bag_get_sequence(const tr_btree_entry *item);
