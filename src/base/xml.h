/* xml.h: parses small XML documents into trees. */
#pragma once

#include "base/arena.h"
#include "base/library.h"
#include "libraries.h"

typedef struct {
    const char *name, *value;
} tr_xml_attribute;
typedef TR_LIST(tr_xml_attribute) tr_xml_attributes;

typedef struct tr_xml {
    const char *name;
    const char *text;           /* What follows its last child, or all of its text if it has none. */
    const char *preceding_text; /* The parent's text between the previous tag and this element. */
    tr_xml_attributes attributes;
    struct tr_xml *parent, *first_child, *next;
} tr_xml;

/* `*root` is nullptr if the text is not well formed. */
#if TAILRACE_HAS_EXPAT
tr_status tr_xml_parse(tr_bytes text, tr_arena *arena, const tr_xml **root, tr_error *err);
/* The same for a UTF-8 string, whatever encoding it declares. A reference to an external entity or DTD is an error. If
 * `*root` is nullptr, `*reason` has the cause. */
tr_status tr_xml_parse_text(tr_bytes text, tr_arena *arena, const tr_xml **root, const char **reason, tr_error *err);
#else
static inline tr_status tr_xml_parse(tr_bytes text, tr_arena *arena, const tr_xml **root, tr_error *err) {
    *root = nullptr;
    return tr_library_report_unavailable("XML parsing", "libexpat1-dev", err);
}
static inline tr_status tr_xml_parse_text(tr_bytes text, tr_arena *arena, const tr_xml **root, const char **reason,
                                          tr_error *err) {
    *reason = nullptr;
    return tr_xml_parse(text, arena, root, err);
}
#endif

/* Returns nullptr if there is no such child, or no `element`. */
static inline const tr_xml *tr_xml_find_child(const tr_xml *element, const char *name) {
    const tr_xml *child = element ? element->first_child : nullptr;
    while (child && strcmp(child->name, name) != 0) child = child->next;
    return child;
}

/* The text of the first child of that name; empty if there is none, or no `element`. */
static inline const char *tr_xml_get_text(const tr_xml *element, const char *name) {
    const tr_xml *child = tr_xml_find_child(element, name);
    return child ? child->text : "";
}
