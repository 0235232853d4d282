#include "net/http.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    STALL_TIMEOUT_MS = 30000,
    MAX_BODY_BYTES = 64 << 20,
    MAX_HEADER_BYTES = 1 << 20,
    RECEIVE_BYTES = 256 << 10,
    MAX_IDLE_HANDLES = 32,
};

// clang-format off
#define CURL_CALLS(X) \
    X(global_init) X(easy_init) X(easy_reset) X(easy_cleanup) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
    X(easy_strerror) X(slist_append) X(slist_free_all)
// clang-format on

static struct {
#define MEMBER(name) TR_LIBRARY_MEMBER(curl_, name)
    CURL_CALLS(MEMBER)
#undef MEMBER
} curl;
static tr_error load_error;

/* A handle keeps its connections open. */
static struct {
    pthread_mutex_t lock;
    CURL *handles[MAX_IDLE_HANDLES];
    int count;
    pid_t process;
} idle = {PTHREAD_MUTEX_INITIALIZER};

static void load_curl(void) {
#define NAME(name) TR_LIBRARY_NAME(curl_, name)
    static const tr_library library = {"libcurl.so.4", "libcurl4", "an HTTP request", CURL_CALLS(NAME)};
#undef NAME
    if (tr_library_load(&library, &curl, &load_error) == TR_OK && curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        tr_error_set(&load_error, TR_IO, (tr_pos){0}, "cannot initialize libcurl");
}

static CURL *acquire_handle(void) {
    pthread_mutex_lock(&idle.lock);
    if (idle.process != getpid()) idle.count = 0; /* After a fork, the connections are the parent's. */
    idle.process = getpid();
    CURL *handle = idle.count ? idle.handles[--idle.count] : nullptr;
    pthread_mutex_unlock(&idle.lock);
    return handle ? handle : curl.easy_init();
}

static void release_handle(CURL *handle) {
    curl.easy_reset(handle);
    pthread_mutex_lock(&idle.lock);
    bool is_kept = idle.count < MAX_IDLE_HANDLES;
    if (is_kept) idle.handles[idle.count++] = handle;
    pthread_mutex_unlock(&idle.lock);
    if (!is_kept) curl.easy_cleanup(handle);
}

/* ---- What libcurl calls. None may unwind through it. ---- */

typedef struct {
    tr_buffer *buffer;
    size_t max_bytes;
    bool overflowed;
} receiver;

static size_t receive_bytes(char *data, size_t size, size_t count, void *user) {
    receiver *self = user;
    tr_buffer *buffer = self->buffer;
    size_t length = size * count;
    self->overflowed = length > self->max_bytes - buffer->length;
    return !self->overflowed && tr_buffer_try_add(buffer, (tr_bytes){data, length}) ? length : 0;
}

typedef struct {
    int64_t timeout_ms, last_progress_ns;
    const atomic_bool *is_cancelled;
    curl_off_t transferred_bytes;
} stall_detector;

/* libcurl's own limit is on an average speed, which notices a silent server many seconds late. */
static int has_stalled(void *user, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent) {
    stall_detector *detector = user;
    if (detector->is_cancelled && *detector->is_cancelled) return true;
    int64_t now_ns = tr_get_monotonic_ns();
    if (received + sent != detector->transferred_bytes) detector->last_progress_ns = now_ns;
    detector->transferred_bytes = received + sent;
    return (now_ns - detector->last_progress_ns) / 1000000 > detector->timeout_ms;
}

/* ---- One exchange ---- */

typedef struct {
    CURL *handle;
    struct curl_slist *headers;
    receiver header_receiver, body_receiver;
    stall_detector stall;
    char error_text[CURL_ERROR_SIZE];
} transfer;

static bool add_header(transfer *self, const char *header) {
    struct curl_slist *longer = curl.slist_append(self->headers, header);
    if (longer) self->headers = longer;
    return longer != nullptr;
}

static void set_method(const transfer *self, const tr_http_request *request) {
    const char *method = request->method ? request->method : "GET";
    if (request->body.length || strcmp(method, "PUT") == 0 || strcmp(method, "POST") == 0) {
        curl.easy_setopt(self->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl.easy_setopt(self->handle, CURLOPT_POSTFIELDS, request->body.length ? request->body.data : "");
    }
    if (strcmp(method, "HEAD") == 0) curl.easy_setopt(self->handle, CURLOPT_NOBODY, 1L);
    curl.easy_setopt(self->handle, CURLOPT_CUSTOMREQUEST, method);
}

static CURLcode perform_transfer(transfer *self, const tr_http_request *request) {
    CURL *handle = self->handle;
    bool has_type = false;
    for (int i = 0; i < request->headers.count; i++) {
        if (!add_header(self, request->headers.items[i])) return CURLE_OUT_OF_MEMORY;
        has_type |= strncasecmp(request->headers.items[i], "content-type:", strlen("content-type:")) == 0;
    }
    /* Unless told not to, libcurl calls a body a form. */
    if (!has_type && !add_header(self, "Content-Type:")) return CURLE_OUT_OF_MEMORY;
    set_method(self, request);
    curl.easy_setopt(handle, CURLOPT_URL, request->url);
    curl.easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, self->headers);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "tailrace");
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)(request->connect_timeout_ms ? request->connect_timeout_ms : CONNECT_TIMEOUT_MS));
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, has_stalled);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, &self->stall);
    curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_bytes);
    curl.easy_setopt(handle, CURLOPT_HEADERDATA, &self->header_receiver);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_bytes);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, &self->body_receiver);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, self->error_text);
    if (request->bypasses_proxy) curl.easy_setopt(handle, CURLOPT_NOPROXY, "*");
    if (request->user_info) curl.easy_setopt(handle, CURLOPT_USERPWD, request->user_info);
    if (request->certificate_file) curl.easy_setopt(handle, CURLOPT_SSLCERT, request->certificate_file);
    if (request->key_file) curl.easy_setopt(handle, CURLOPT_SSLKEY, request->key_file);
    if (request->skips_verification) {
        curl.easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl.easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (request->ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, request->ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, nullptr);
    }
    return curl.easy_perform(handle);
}

static bool is_network_error(CURLcode code) {
    static const CURLcode codes[] = {
        CURLE_COULDNT_RESOLVE_PROXY,
        CURLE_COULDNT_RESOLVE_HOST,
        CURLE_COULDNT_CONNECT,
        CURLE_PARTIAL_FILE,
        CURLE_OPERATION_TIMEDOUT,
        CURLE_ABORTED_BY_CALLBACK,
        CURLE_SSL_CONNECT_ERROR,
        CURLE_GOT_NOTHING,
        CURLE_SEND_ERROR,
        CURLE_RECV_ERROR,
        CURLE_HTTP2,
        CURLE_HTTP2_STREAM,
    };
    for (size_t i = 0; i < TR_COUNT(codes); i++)
        if (codes[i] == code) return true;
    return false;
}

static tr_status report_transfer_error(const transfer *self, CURLcode code, tr_error *err) {
    if (self->header_receiver.overflowed) return tr_fail(err, TR_IO, "the response headers exceed 1 MiB");
    if (self->body_receiver.overflowed)
        return tr_fail(err, TR_IO, "the response body exceeds %zu bytes", self->body_receiver.max_bytes);
    if (code == CURLE_OUT_OF_MEMORY || code == CURLE_WRITE_ERROR) tr_raise_out_of_memory();
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return tr_fail(err, TR_IO, "the transfer made no progress for %g s", (double)self->stall.timeout_ms / 1000);
    return tr_fail(err, TR_IO, "%s", *self->error_text ? self->error_text : curl.easy_strerror(code));
}

static tr_status validate_request(const tr_http_request *request, tr_error *err) {
    if (strncasecmp(request->url, "http://", strlen("http://")) != 0 &&
        strncasecmp(request->url, "https://", strlen("https://")) != 0)
        return tr_fail(err, TR_BAD_SQL, "the URL starts with neither http:// nor https://");
    for (int i = 0; i < request->headers.count; i++) {
        const char *header = request->headers.items[i];
        if (strpbrk(header, "\r\n"))
            return tr_fail(err, TR_BAD_SQL, "the header '%.*s' has a line break", (int)strcspn(header, ":\r\n"),
                           header);
    }
    return TR_OK;
}

tr_status tr_http_send(const tr_http_request *request, tr_http_response *response, tr_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    response->status = 0;
    response->is_retryable = false;
    response->headers.length = response->body.length = 0;
    TR_TRY(validate_request(request, err));
    pthread_once(&once, load_curl);
    if (load_error.status != TR_OK) return (*err = load_error).status;

    transfer self = {
        .handle = acquire_handle(),
        .header_receiver = {&response->headers, MAX_HEADER_BYTES},
        .body_receiver = {&response->body, request->max_body_bytes ? request->max_body_bytes : MAX_BODY_BYTES},
        .stall = {request->stall_timeout_ms ? request->stall_timeout_ms : STALL_TIMEOUT_MS, tr_get_monotonic_ns(),
                  request->is_cancelled},
    };
    if (!self.handle) tr_raise_out_of_memory();
    CURLcode code = perform_transfer(&self, request);
    long status = 0;
    if (code == CURLE_OK) curl.easy_getinfo(self.handle, CURLINFO_RESPONSE_CODE, &status);
    release_handle(self.handle);
    curl.slist_free_all(self.headers);
    response->status = (int)status;
    response->is_retryable = is_network_error(code);
    if (code == CURLE_OK) return TR_OK;
    return response->is_retryable ? report_transfer_error(&self, code, err)
                                  : tr_mark_permanent(err, report_transfer_error(&self, code, err));
}
