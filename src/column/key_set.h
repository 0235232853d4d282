/* key_set.h: an approximate set of the values of a join key, which is an integer layout of up to 64 bits or text. It
 * has false positives, and no false negatives. */
#pragma once

#include "column/vector.h"

typedef struct tr_key_set {
    uint64_t *bitmap; /* nullptr until a column is added. */
    int64_t min, max; /* For text, of its hashes. */
} tr_key_set;

#define TR_EMPTY_KEY_SET ((tr_key_set){.min = INT64_MAX, .max = INT64_MIN})

/* Returns the word that represents each value in a set. */
const int64_t *tr_key_set_encode(tr_arena *arena, const tr_vector *column);
/* Adds the values that are not NULL. `words` is the result of tr_key_set_encode. */
void tr_key_set_add(tr_key_set *set, const tr_vector *column, const int64_t *words);
void tr_key_set_free(tr_key_set *set);

/* Clears the byte in `matches` of each row that is NULL or certainly not in the set. */
void tr_key_set_test(const tr_key_set *set, tr_arena *scratch, const tr_vector *column, uint8_t *matches);
/* Whether the set may have a value from the first row of `min` to the first row of `max`. */
bool tr_key_set_may_overlap(const tr_key_set *set, const tr_vector *min, const tr_vector *max);
