/* setting_table.h: the keys that SET accepts, their types, and the treatment of Flink's other keys. */
#pragma once

#include "config/options.h"

/* The values of table.column-expansion-strategy. */
#define TR_HIDE_DEFAULT_METADATA "EXCLUDE_DEFAULT_VIRTUAL_METADATA_COLUMNS"
#define TR_HIDE_ALIASED_METADATA "EXCLUDE_ALIASED_VIRTUAL_METADATA_COLUMNS"

constexpr int TR_MAX_WORKERS_SETTING = 1024; /* The number of key groups. */

typedef enum {
    TR_SETTING_STRING,
    TR_SETTING_BOOLEAN,
    TR_SETTING_INTEGER,  /* From `min` to `max`. */
    TR_SETTING_FRACTION, /* From 0 to 1. */
    TR_SETTING_DURATION,
    TR_SETTING_SIZE,
    TR_SETTING_CHOICE, /* One of `choices`, which are separated by '|'. */
    TR_SETTING_TIME_ZONE,
    TR_SETTING_ADDRESS,
} tr_setting_type;

typedef struct {
    const char *key; /* A final asterisk matches any suffix. */
    tr_setting_type type;
    const char *default_text,
        *description; /* In Markdown, for the manual. The code that reads a setting has its default. */
    const char *choices;
    int64_t min, max;
} tr_setting_spec;

/* The settings of one table in the manual. */
typedef struct {
    const char *name;
    const tr_setting_spec *specs;
    size_t count;
} tr_setting_group;

extern const tr_setting_group tr_setting_groups[]; /* Ends with a zeroed one. */

const tr_setting_spec *tr_find_setting(const char *key); /* nullptr if the setting has no effect. */
tr_names tr_list_setting_keys(tr_arena *arena);          /* Those that have an effect. */
const char *tr_get_renamed_setting_key(const char *key); /* nullptr unless `key` is deprecated in Flink. */
bool tr_is_flink_setting(const char *key);               /* Whether it has one of Flink's prefixes. */

/* For a key without a spec: fails if it is probably a misspelling, or starts with "tailrace.". */
tr_status tr_check_setting_spelling(const char *key, tr_pos pos, tr_error *err);
/* For a setting without a spec: also fails if ignoring it would change results. Sets `*is_ignored` unless the value
 * describes what Tailrace always does. */
tr_status tr_check_unknown_setting(const tr_option *setting, bool *is_ignored, tr_error *err);
