/* json_path.h: paths into a JSON document, in the JsonPath dialect: $.a['b c'][0], [*], [1:3], ..a, [?(@.n > 1)]. */
#pragma once

#include "base/error.h"
#include "expr/text/json_tree.h"

typedef struct tr_path_filter tr_path_filter;

typedef enum {
    TR_PATH_MEMBERS,
    TR_PATH_INDEXES,
    TR_PATH_SLICE,
    TR_PATH_WILDCARD,
    TR_PATH_DESCENDANTS, /* The node and all its descendants. Another step always follows. */
    TR_PATH_FILTER,
    /* Functions, which end a path. */
    TR_PATH_LENGTH,
    TR_PATH_SUM,
    TR_PATH_AVERAGE,
    TR_PATH_MIN,
    TR_PATH_MAX,
} tr_path_step_kind;

typedef struct {
    tr_path_step_kind kind;
    TR_LIST(tr_bytes) names;
    tr_ints indexes; /* A slice has its start and its end. Negative ones count from the array's end. */
    const tr_path_filter *filter;
} tr_path_step;

typedef TR_LIST(tr_path_step) tr_path_steps;

typedef struct {
    const tr_json_node *literal; /* If nullptr, a path from the document's root or from the current node. */
    bool from_root;
    tr_path_steps steps;
} tr_path_operand;

typedef enum {
    TR_FILTER_ANY,
    TR_FILTER_ALL,
    TR_FILTER_NONE,
    TR_FILTER_EXISTS,
    TR_FILTER_EQUAL,
    TR_FILTER_NOT_EQUAL,
    TR_FILTER_LESS_OR_EQUAL,
    TR_FILTER_GREATER_OR_EQUAL,
    TR_FILTER_LESS,
    TR_FILTER_GREATER,
    TR_FILTER_IN,
    TR_FILTER_NOT_IN,
} tr_path_filter_kind;

struct tr_path_filter {
    tr_path_filter_kind kind;
    TR_LIST(const tr_path_filter *) terms; /* Of ANY, ALL and NONE. */
    tr_path_operand left, right;
};

typedef struct {
    bool lax;
    bool malformed; /* Not an error by itself: the ON ERROR clause decides the result. */
    tr_path_steps steps;
} tr_json_path;

/* Fails only for the operators and functions that are not supported. The path points into `source`. */
tr_status tr_json_path_compile(tr_arena *arena, tr_bytes source, tr_json_path *path, tr_error *err);

/* Whether the path can match several values, so that its result is an array of the matches. */
bool tr_json_path_returns_matches(const tr_json_path *path);

/* Sets `*found` to nullptr if the path matches nothing. A path that can match several values returns an array. Fails if
 * the evaluation exceeds the limit on visited nodes. */
tr_status tr_json_path_find(tr_arena *arena, const tr_json_path *path, const tr_json_node *root,
                            const tr_json_node **found, tr_error *err);
