#include "connector/hive/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/xml.h"
#include "connector/socket/connection.h"
#include "filesystem/filesystem.h"
#include "net/address.h"

enum { SOCKET_TIMEOUT_MS = 120'000, RECEIVE_BUFFER_BYTES = 1 << 14 };

struct tr_metastore {
    tr_options properties;
    TR_LIST(tr_net_address) addresses;
    const tr_net_address *address; /* Of the connection. */
    int descriptor, exception_id;
    tr_bytes unread; /* In `received`. */
    char received[RECEIVE_BUFFER_BYTES];
};

/* ---- Configuration ---- */

/* Since Hive 3, each property also has a name without "hive.". */
const char *tr_metastore_get_property(const tr_metastore *self, const char *key, const char *fallback) {
    if (tr_starts_with(key, "hive.metastore."))
        fallback = tr_options_get_string(&self->properties, key + strlen("hive."), fallback);
    return tr_options_get_string(&self->properties, key, fallback);
}

static const char *copy_trimmed(tr_arena *arena, tr_bytes text) {
    return tr_arena_copy_string(arena, tr_bytes_trim(text));
}

static tr_status read_site_file(tr_metastore *self, tr_arena *arena, const char *directory, const tr_options *settings,
                                tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    TR_SCOPED_BUFFER(text);
    tr_path path;
    const tr_xml *root;
    TR_TRY(tr_path_resolve(tr_arena_printf(scratch, "%s/hive-site.xml", directory), settings, scratch, &path, err));
    TR_TRY(tr_file_read_all(path, &text, err));
    TR_TRY(tr_xml_parse(tr_buffer_get_bytes(&text), scratch, &root, err));
    if (!root) return tr_fail(err, TR_BAD_DATA, "'%s' is not well-formed XML", path.text);
    for (const tr_xml *property = root->first_child; property; property = property->next)
        tr_options_set(&self->properties, arena,
                       (tr_option){copy_trimmed(scratch, tr_bytes_from_string(tr_xml_get_text(property, "name"))),
                                   copy_trimmed(scratch, tr_bytes_from_string(tr_xml_get_text(property, "value")))});
    return TR_OK;
}

static tr_status check_transport(const tr_metastore *self, tr_error *err) {
    static const char *const unsupported[][2] = {
        {"hive.metastore.sasl.enabled", "true"},
        {"hive.metastore.use.SSL", "true"},
        {"hive.metastore.client.auth.mode", "plain"},
        {"hive.metastore.thrift.framed.transport.enabled", "true"},
        {"hive.metastore.thrift.compact.protocol.enabled", "true"},
        {"hive.metastore.client.transport.mode", "http"},
    };
    for (size_t i = 0; i < TR_COUNT(unsupported); i++)
        if (strcasecmp(tr_metastore_get_property(self, unsupported[i][0], ""), unsupported[i][1]) == 0)
            return tr_fail(err, TR_UNSUPPORTED, "'%s' = '%s' in hive-site.xml is not supported", unsupported[i][0],
                           unsupported[i][1]);
    return TR_OK;
}

static tr_status parse_uris(tr_metastore *self, tr_arena *arena, const char *uris, tr_error *err) {
    static const char scheme[] = "thrift://";
    for (size_t length; *(uris += strspn(uris, ", \t\r\n/")); uris += length) {
        length = strcspn(uris, ", \t\r\n");
        const char *uri = tr_arena_copy_string(arena, (tr_bytes){uris, length});
        const char *authority = tr_starts_with(uri, scheme) ? uri + strlen(scheme) : "";
        authority = tr_arena_copy_string(arena, (tr_bytes){authority, strcspn(authority, "/")});
        tr_net_address address;
        /* The URI is not quoted, since a malformed one may hold a password. */
        if (!strchr(authority, ':') || strchr(authority, '@') || !tr_net_address_parse(authority, &address))
            return tr_fail(err, TR_BAD_SQL, "metastore URI %d does not have the form thrift://HOST:PORT",
                           self->addresses.count + 1);
        TR_PUSH(arena, self->addresses, address);
    }
    if (self->addresses.count) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the Hive metastore has no URI"),
                        "set '" TR_HIVE_CONF_DIR_OPTION "' to a directory whose hive-site.xml has "
                        "hive.metastore.uris, or for an Iceberg catalog, set 'uri'");
}

static void disconnect(void *metastore) { tr_close_descriptor(&((tr_metastore *)metastore)->descriptor); }

tr_status tr_metastore_create(tr_arena *arena, const char *uris, const char *conf_directory, const tr_options *settings,
                              tr_metastore **metastore, tr_error *err) {
    tr_metastore *self = *metastore = TR_NEW(arena, tr_metastore);
    self->descriptor = -1;
    tr_arena_on_destroy(arena, disconnect, self);
    if (!conf_directory && !uris) conf_directory = getenv("HIVE_CONF_DIR");
    if (conf_directory) TR_TRY(read_site_file(self, arena, conf_directory, settings, err));
    TR_TRY(check_transport(self, err));
    if (!uris) uris = tr_metastore_get_property(self, "hive.metastore.uris", nullptr);
    return parse_uris(self, arena, uris ? uris : tr_metastore_get_property(self, "metastore.thrift.uris", ""), err);
}

/* ---- The connection ---- */

static tr_status ensure_connected(tr_metastore *self, tr_error *err) {
    /* Between calls, a socket is readable only if the server has closed it. */
    if (self->descriptor >= 0 && poll(&(struct pollfd){self->descriptor, POLLIN}, 1, 0) == 0) return TR_OK;
    disconnect(self);
    self->unread.length = 0;
    tr_status status = TR_IO;
    for (int i = 0; status != TR_OK && i < self->addresses.count; i++) {
        int descriptor;
        self->address = &self->addresses.items[i];
        status = tr_tcp_connect(self->address->host, self->address->port, &descriptor, err);
        if (status == TR_OK) self->descriptor = descriptor;
    }
    return status;
}

/* After a send or a recv has failed. */
static tr_status wait_for_socket(const tr_metastore *self, short events, tr_error *err) {
    if (errno != EAGAIN && errno != EINTR) return tr_fail(err, TR_IO, "the connection failed: %s", strerror(errno));
    if (poll(&(struct pollfd){self->descriptor, events}, 1, SOCKET_TIMEOUT_MS) != 0) return TR_OK;
    return tr_fail(err, TR_IO, "there was no response within %d s", SOCKET_TIMEOUT_MS / 1000);
}

static tr_status send_bytes(const tr_metastore *self, tr_bytes bytes, tr_error *err) {
    while (bytes.length) {
        ssize_t count = send(self->descriptor, bytes.data, bytes.length, MSG_NOSIGNAL);
        if (count < 0)
            TR_TRY(wait_for_socket(self, POLLOUT, err));
        else
            bytes = (tr_bytes){bytes.data + count, bytes.length - (size_t)count};
    }
    return TR_OK;
}

static tr_status receive_bytes(void *metastore, char *out, size_t length, tr_error *err) {
    tr_metastore *self = metastore;
    while (length) {
        if (!self->unread.length) {
            ssize_t count = recv(self->descriptor, self->received, sizeof self->received, 0);
            if (count == 0) return tr_fail(err, TR_IO, "the server closed the connection");
            if (count < 0) TR_TRY(wait_for_socket(self, POLLIN, err));
            self->unread = (tr_bytes){self->received, (size_t)TR_MAX(count, 0)};
        }
        size_t copied = TR_MIN(length, self->unread.length);
        out = tr_bytes_put(out, (tr_bytes){self->unread.data, copied});
        self->unread = (tr_bytes){self->unread.data + copied, self->unread.length - copied};
        length -= copied;
    }
    return TR_OK;
}

static tr_status exchange_messages(tr_metastore *self, tr_arena *arena, const char *method,
                                   const tr_hive_value *arguments, tr_hive_value **response, tr_error *err) {
    TR_SCOPED_BUFFER(request);
    TR_ON_UNWIND(disconnect, self);
    bool is_exception;
    tr_hive_write_call(&request, method, arguments);
    TR_TRY(send_bytes(self, tr_buffer_get_bytes(&request), err));
    TR_TRY(tr_hive_read_message(receive_bytes, self, arena, response, &is_exception, err));
    return is_exception ? tr_fail(err, TR_IO, "%s", tr_hive_get_string(*response, 1)) : TR_OK;
}

tr_status tr_metastore_call(tr_metastore *self, tr_arena *arena, const char *method, const tr_hive_value *arguments,
                            int expected_exception, tr_hive_value **result, tr_error *err) {
    self->exception_id = 0;
    tr_status status = ensure_connected(self, err);
    if (status != TR_OK) {
        tr_error_add_prefix(err, "Hive metastore");
        return status;
    }
    tr_hive_value *response = nullptr;
    status = exchange_messages(self, arena, method, arguments, &response, err);
    if (status != TR_OK) disconnect(self);
    if (status == TR_OK && response->children.count) self->exception_id = response->children.items[0]->field_id;
    if (self->exception_id && self->exception_id != expected_exception)
        status = tr_fail(err, TR_IO, "%s", tr_hive_get_string(response->children.items[0], 1));
    if (result) *result = tr_hive_get_field(response, 0);
    if (status != TR_OK)
        tr_error_add_prefix(err, "%s failed in the Hive metastore at %s:%d", method, self->address->host,
                            self->address->port);
    return status;
}

int tr_metastore_get_exception(const tr_metastore *self) { return self->exception_id; }
