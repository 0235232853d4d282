#include "base/secret_redaction.h"

bool tr_is_secret_key(tr_bytes key) {
    static const char *const keywords[] = {
        "password",     "secret",  "token",      "jaas.config",        "credential",    "api-key",
        "apikey",       "api.key", "access-key", "access.key",         "account.key",   "user-info",
        "keystore.key", "key.pem", "user.info",  "oauthbearer.config", "encryption.key"};
    /* These select a source of credentials, or count the tokens of a model. */
    static const char *const harmless_suffixes[] = {"credentials.provider", "credentials-source", "credentials.source",
                                                    "max-tokens"};
    for (size_t i = 0; i < TR_COUNT(harmless_suffixes); i++) {
        size_t length = strlen(harmless_suffixes[i]);
        if (key.length >= length &&
            tr_bytes_equal_fold((tr_bytes){key.data + key.length - length, length}, harmless_suffixes[i]))
            return false;
    }
    for (size_t i = 0; i < TR_COUNT(keywords); i++) {
        size_t length = strlen(keywords[i]);
        for (size_t at = 0; at + length <= key.length; at++)
            if (tr_bytes_equal_fold((tr_bytes){key.data + at, length}, keywords[i])) return true;
    }
    return false;
}

static void mark_hidden(size_t from, size_t to, size_t first, size_t count, bool *hidden) {
    for (size_t i = TR_MAX(from, first); i < TR_MIN(to, first + count); i++) hidden[i - first] = true;
}

/* The first of `stops` from `at` on, or `end`. */
static size_t find_any(tr_bytes text, size_t at, size_t end, const char *stops) {
    while (at < end && !(text.data[at] && strchr(stops, text.data[at]))) at++;
    return at;
}

/* Oracle's URLs have the form jdbc:oracle:thin:user/password@host. */
static void find_in_oracle_url(tr_bytes text, size_t start, size_t end, size_t first, size_t count, bool *hidden) {
    if (!memmem(text.data + start, end - start, "jdbc:oracle:", strlen("jdbc:oracle:"))) return;
    size_t slash = find_any(text, start, end, "/@");
    const char *last_at = memrchr(text.data + slash, '@', end - slash);
    if (last_at && text.data[slash] == '/') mark_hidden(slash + 1, (size_t)(last_at - text.data), first, count, hidden);
}

/* People leave an @, a slash or a semicolon in a password unescaped, so it is taken to reach as far as it could. */
static void find_in_url(tr_bytes text, size_t start, size_t end, size_t first, size_t count, bool *hidden) {
    if (start >= end) return;
    const char *scheme_end = memmem(text.data + start, end - start, "://", 3);
    if (!scheme_end && !memmem(text.data + start, end - start, "jdbc:", 5)) return;
    find_in_oracle_url(text, start, end, first, count, hidden);
    size_t authority = scheme_end ? (size_t)(scheme_end - text.data) + 3 : end;
    size_t colon = find_any(text, authority, end, ":/?"), parameters = find_any(text, authority, end, "?");
    const char *last_at = memrchr(text.data + colon, '@', find_any(text, parameters, end, "=") - colon);
    if (last_at && text.data[colon] == ':') mark_hidden(colon + 1, (size_t)(last_at - text.data), first, count, hidden);
    for (size_t at = start; (at = find_any(text, at, end, "?&;") + 1) < end;) {
        size_t equals = find_any(text, at, end, "=?&;");
        tr_bytes name = {text.data + at, equals - at};
        if (equals == end || text.data[equals] != '=' || !(tr_is_secret_key(name) || tr_bytes_equal_fold(name, "pwd")))
            continue;
        size_t value_end = find_any(text, equals, end, "&");
        if (find_any(text, value_end, end, "=") == end) value_end = end; /* No parameter follows that ampersand. */
        mark_hidden(equals + 1, value_end, first, count, hidden);
    }
}

void tr_find_url_secrets(tr_bytes value, size_t first, size_t count, bool *hidden) {
    find_in_url(value, 0, value.length, first, count, hidden);
}

void tr_write_redacted(tr_buffer *out, tr_bytes text, const bool *hidden) {
    for (size_t i = 0; i < text.length; i++) {
        if (!hidden[i])
            tr_buffer_add_char(out, text.data[i]);
        else if (i == 0 || !hidden[i - 1])
            tr_buffer_add_string(out, TR_REDACTED_SECRET);
    }
}

size_t tr_skip_past(tr_bytes sql, size_t offset, const char *terminator) {
    const char *found = memmem(sql.data + offset, sql.length - offset, terminator, strlen(terminator));
    return found ? (size_t)(found - sql.data) + strlen(terminator) : sql.length;
}

/* Where the string that opens at `at` has its closing quote; the script's end if it has none. */
static size_t find_closing_quote(tr_bytes sql, size_t at) {
    for (at++; at < sql.length; at++) {
        if (sql.data[at] != '\'') continue;
        if (at + 1 == sql.length || sql.data[at + 1] != '\'') break;
        at++;
    }
    return at;
}

/* The script may be malformed, which is why it is being shown; so any string that follows a secret's key before the
 * next comma counts as its value. */
void tr_find_secrets(tr_bytes sql, size_t first, size_t count, bool *hidden) {
    bool after_key = false, after_secret_key = false;
    for (size_t at = 0; at < TR_MIN(sql.length, first + count);) {
        char c = sql.data[at], next = at + 1 < sql.length ? sql.data[at + 1] : '\0';
        if (c == '-' && next == '-') {
            at = tr_skip_past(sql, at, "\n");
        } else if (c == '/' && next == '*' && (at + 2 == sql.length || sql.data[at + 2] != '+')) {
            at = tr_skip_past(sql, at + 2, "*/");
        } else if (c == '`') {
            at = tr_skip_past(sql, at + 1, "`");
        } else if (c == '\'') {
            size_t end = find_closing_quote(sql, at);
            if (after_secret_key) mark_hidden(at + 1, end, first, count, hidden);
            if (after_key) find_in_url(sql, at + 1, end, first, count, hidden);
            after_key = true;
            after_secret_key = !after_secret_key && tr_is_secret_key((tr_bytes){sql.data + at, end - at});
            at = end + 1;
        } else {
            if (c == ',' || c == ')' || c == ';') after_key = after_secret_key = false;
            at++;
        }
    }
}
