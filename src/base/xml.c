#include "base/xml.h"

#include <expat.h>
#include <limits.h>
#include <pthread.h>

#include "base/buffer.h"
#include "base/memory.h"

// clang-format off
#define EXPAT_CALLS(X) \
    X(ParserCreate) X(ParserFree) X(SetUserData) X(SetElementHandler) X(SetCharacterDataHandler) X(Parse) \
    X(SetExternalEntityRefHandler) X(SetNotStandaloneHandler) X(GetErrorCode) X(ErrorString)
// clang-format on

static struct {
#define MEMBER(name) TR_LIBRARY_MEMBER(XML_, name)
    EXPAT_CALLS(MEMBER)
#undef MEMBER
} expat;
static tr_error load_error;

static void load_expat(void) {
#define NAME(name) TR_LIBRARY_NAME(XML_, name)
    static const tr_library library = {"libexpat.so.1", "libexpat1", "XML parsing", EXPAT_CALLS(NAME)};
#undef NAME
    (void)tr_library_load(&library, &expat, &load_error);
}

typedef struct {
    tr_arena *arena;
    tr_xml *open, **link; /* The link is where the next element goes. */
    tr_buffer text;
    tr_bytes event_text;           /* The element name or the character data of the current event. */
    const char **event_attributes; /* Names and values in turn, and then nullptr. */
    tr_error error;
} builder;

static tr_status start_element(void *user, tr_error *err) {
    builder *self = user;
    tr_xml *element = *self->link = TR_NEW(self->arena, tr_xml);
    *element = (tr_xml){tr_arena_copy_string(self->arena, self->event_text),
                        .preceding_text = tr_arena_copy_string(self->arena, tr_buffer_get_bytes(&self->text)),
                        .parent = self->open};
    for (const char **pair = self->event_attributes; *pair; pair += 2)
        TR_PUSH(self->arena, element->attributes,
                (tr_xml_attribute){tr_arena_copy_string(self->arena, tr_bytes_from_string(pair[0])),
                                   tr_arena_copy_string(self->arena, tr_bytes_from_string(pair[1]))});
    self->open = element;
    self->link = &element->first_child;
    self->text.length = 0;
    return TR_OK;
}

static tr_status end_element(void *user, tr_error *err) {
    builder *self = user;
    self->open->text = tr_arena_copy_string(self->arena, tr_buffer_get_bytes(&self->text));
    self->link = &self->open->next;
    self->open = self->open->parent;
    self->text.length = 0;
    return TR_OK;
}

static tr_status add_text(void *user, tr_error *err) {
    builder *self = user;
    tr_buffer_add(&self->text, self->event_text);
    return TR_OK;
}

/* An allocation failure must not unwind through Expat. The events after it are ignored. */
static void handle_event(builder *self, tr_status (*handler)(void *user, tr_error *err), tr_bytes text) {
    self->event_text = text;
    if (self->error.status == TR_OK) self->error.status = tr_catch_errors(handler, self, &self->error);
}

static void on_start_tag(void *user, const char *name, const char **attributes) {
    ((builder *)user)->event_attributes = attributes;
    handle_event(user, start_element, tr_bytes_from_string(name));
}

static void on_end_tag(void *user, const char *name) { handle_event(user, end_element, (tr_bytes){}); }

static void on_text(void *user, const char *text, int length) {
    handle_event(user, add_text, (tr_bytes){text, (size_t)length});
}

static int reject_external_entity(XML_Parser, const char *, const char *, const char *, const char *) {
    return XML_STATUS_ERROR;
}
static int reject_external_dtd(void *) { return XML_STATUS_ERROR; }

static tr_status parse_document(tr_bytes text, bool is_string, tr_arena *arena, const tr_xml **root,
                                const char **reason, tr_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *root = nullptr;
    pthread_once(&once, load_expat);
    if (load_error.status != TR_OK) return (*err = load_error).status;
    *reason = "it is empty or exceeds 2 GiB";
    if (!text.length || text.length > INT_MAX) return TR_OK;
    XML_Parser parser = expat.ParserCreate(is_string ? "UTF-8" : nullptr);
    if (!parser) tr_raise_out_of_memory();
    tr_xml *first = nullptr;
    builder self = {arena, .link = &first};
    expat.SetUserData(parser, &self);
    expat.SetElementHandler(parser, on_start_tag, on_end_tag);
    expat.SetCharacterDataHandler(parser, on_text);
    if (is_string) {
        expat.SetExternalEntityRefHandler(parser, reject_external_entity);
        expat.SetNotStandaloneHandler(parser, reject_external_dtd);
    }
    if (expat.Parse(parser, text.data, (int)text.length, true) == XML_STATUS_OK) *root = first;
    *reason = expat.ErrorString(expat.GetErrorCode(parser));
    expat.ParserFree(parser);
    tr_buffer_free(&self.text);
    if (self.error.status != TR_OK) tr_unwind(&self.error);
    return TR_OK;
}

tr_status tr_xml_parse(tr_bytes text, tr_arena *arena, const tr_xml **root, tr_error *err) {
    const char *reason;
    /* S3 keeps a slow request alive with spaces. */
    return parse_document(tr_bytes_trim(text), false, arena, root, &reason, err);
}

tr_status tr_xml_parse_text(tr_bytes text, tr_arena *arena, const tr_xml **root, const char **reason, tr_error *err) {
    return parse_document(text, true, arena, root, reason, err);
}
