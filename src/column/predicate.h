/* predicate.h: a condition on the columns of a row, in a form that a source or a file format can translate. */
#pragma once

#include "column/vector.h"

typedef enum {
    TR_PREDICATE_OPAQUE, /* Any condition that has no other form here. */
    TR_PREDICATE_AND,
    TR_PREDICATE_OR,
    TR_PREDICATE_IS_NULL,
    TR_PREDICATE_IS_NOT_NULL,
    /* These compare the column with `constants`, and are not true for NULL. Only the first two may have several. */
    TR_PREDICATE_IN,
    TR_PREDICATE_NOT_IN,
    TR_PREDICATE_LESS,
    TR_PREDICATE_LESS_EQUAL,
    TR_PREDICATE_GREATER,
    TR_PREDICATE_GREATER_EQUAL,
    TR_PREDICATE_IN_KEY_SET, /* Only in a source's `runtime_filter`. Not true for NULL. */
} tr_predicate_kind;

/* A condition without negations, so replacing any part of it with TRUE can only admit more rows. */
typedef struct tr_predicate {
    tr_predicate_kind kind;
    TR_LIST(struct tr_predicate) operands; /* Of AND and OR. */
    int column;                            /* Of the table's row. Never FLOAT or DOUBLE in a comparison. */
    TR_LIST(tr_vector) constants;          /* One row each, not NULL, and possibly of a wider type than the column. */
    const struct tr_key_set *key_set;      /* Of values of the column's type. */
} tr_predicate;
