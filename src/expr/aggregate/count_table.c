#include "expr/aggregate/count_table.h"

#include "base/cleanup.h"
#include "base/huge_pages.h"

static constexpr int MIN_SLOTS = 4;
static constexpr int FAST_GROWTH_SLOTS = 64;
static constexpr size_t MASK_SLOTS = 64;

static bool is_long(uint32_t tag) { return (tag & TR_COUNT_KEY_LONG) == TR_COUNT_KEY_LONG; }

/* Returns the value's offset from the end of the slots. */
static uint64_t store_long_value(tr_count_table table, tr_bytes value) {
    uint64_t offset = table.buffer->length - table.size->slots * tr_count_table_get_slot_bytes(table);
    uint32_t length = (uint32_t)value.length;
    tr_buffer_add(table.buffer, (tr_bytes){(const char *)&length, sizeof length});
    tr_buffer_add(table.buffer, value);
    return offset;
}

TR_INLINE tr_count_slot *claim_slot(tr_count_table table, uint32_t tag) {
    size_t index = tr_count_table_get_bucket(table, tag);
    while (tr_count_table_get_slot(table, index)->tag) index = (index + 1) & (table.size->slots - 1);
    table.size->used++;
    return tr_count_table_get_slot(table, index);
}

/* A bit for each occupied slot of the MASK_SLOTS from `first`, since a branch on each would be unpredictable. */
TR_INLINE uint64_t get_occupied_mask(tr_count_table table, size_t first) {
    uint64_t mask = 0;
    for (size_t i = TR_MIN(table.size->slots - first, MASK_SLOTS); i-- > 0;)
        mask = mask << 1 | (tr_count_table_get_slot(table, first + i)->tag != 0);
    return mask;
}

TR_INLINE void copy_live_slot(tr_count_table table, tr_count_table old, const tr_count_slot *slot) {
    if (!tr_count_slot_is_live(old, slot)) return;
    uint64_t word = is_long(slot->tag) ? store_long_value(table, tr_count_table_get_value(old, slot)) : slot->word;
    tr_count_slot *copy = claim_slot(table, slot->tag);
    *copy = (tr_count_slot){word, slot->tag, slot->flags};
    for (int i = 0; i < table.counter_count; i++) copy->counts[i] = slot->counts[i];
}

TR_INLINE void copy_live_slots(tr_count_table table, tr_count_table old, int counter_count) {
    table.counter_count = old.counter_count = counter_count;
    for (size_t first = 0; first < old.size->slots; first += MASK_SLOTS)
        for (uint64_t mask = get_occupied_mask(old, first); mask; mask &= mask - 1)
            copy_live_slot(table, old, tr_count_table_get_slot(old, first + (size_t)__builtin_ctzll(mask)));
}

bool tr_count_table_reserve(tr_count_table table, size_t additional_count) {
    if (tr_count_table_has_capacity(table, additional_count)) return false;
    tr_buffer old_buffer = *table.buffer;
    tr_count_table_size old_size = *table.size;
    const tr_count_table old = {&old_buffer, &old_size, table.counter_count};
    const tr_count_slot *slot;

    size_t needed = additional_count + (table.counter_count ? 0 : old_size.used), slots = MIN_SLOTS;
    for (size_t index = 0; table.counter_count && (slot = tr_count_table_next(old, &index));)
        needed += tr_count_slot_is_live(old, slot);
    while (slots < needed * 2) slots *= slots < FAST_GROWTH_SLOTS ? 4 : 2;
    const size_t slot_bytes = tr_count_table_get_slot_bytes(table);
    /* Sized exactly: a buffer that rounded up would waste up to half of a large table. */
    *table.buffer = (tr_buffer){tr_alloc_in_huge_pages(slots * slot_bytes), slots * slot_bytes, slots * slot_bytes};
    TR_DEFER(tr_buffer_free, &old_buffer);
    *table.size = (tr_count_table_size){(uint32_t)slots, 0};

    if (table.counter_count) {
        copy_live_slots(table, old, table.counter_count);
    } else {
        copy_live_slots(table, old, 0); /* With a constant slot size. */
    }
    return true;
}

tr_count_slot *tr_count_table_insert(tr_count_table table, tr_count_key key) {
    tr_count_table_reserve(table, 1);
    uint64_t word = is_long(key.tag) ? store_long_value(table, (tr_bytes){key.data, key.length}) : key.word;
    tr_count_slot *slot = claim_slot(table, key.tag);
    *slot = (tr_count_slot){word, key.tag, 0};
    return slot;
}

void tr_count_table_add_counts(tr_count_table into, tr_count_table from) {
    /* The values arrive in hash order, and would cluster at the start of a table that is too small for them. */
    tr_count_table_reserve(into, from.size->used);
    const tr_count_slot *slot;
    for (size_t index = 0; (slot = tr_count_table_next(from, &index));) {
        tr_count_slot *sum =
            tr_count_table_find_or_insert(into, tr_count_key_make(tr_count_table_get_value(from, slot)));
        for (int i = 0; i < into.counter_count; i++) sum->counts[i] += slot->counts[i];
    }
}
