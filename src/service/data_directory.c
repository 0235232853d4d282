#include "service/data_directory.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "column/json_text.h"
#include "server/http/address.h"

enum { TOKEN_BYTES = 16 };

static tr_status generate_token(tr_path path, tr_error *err) {
    char random_bytes[TOKEN_BYTES];
    if (getrandom(random_bytes, sizeof random_bytes, 0) != sizeof random_bytes)
        return tr_fail_errno(err, "cannot generate the server's token");
    TR_SCOPED_BUFFER(text);
    tr_hex_write(&text, (tr_bytes){random_bytes, sizeof random_bytes}, false);
    tr_buffer_add_string(&text, "\n");
    return tr_file_replace_private(path, tr_buffer_get_bytes(&text), true, err);
}

static tr_status read_token(tr_service_context *service, tr_path path, tr_error *err) {
    tr_file_info file;
    TR_TRY(tr_file_stat(path, &file, err));
    if (file.kind == TR_FILE_MISSING) TR_TRY(generate_token(path, err));
    TR_SCOPED_BUFFER(content);
    TR_TRY(tr_file_read_all(path, &content, err));
    tr_option setting = {"tailrace.web.token",
                         tr_arena_copy_string(service->arena, tr_bytes_trim(tr_buffer_get_bytes(&content)))};
    if (tr_get_web_token(&(tr_options){&setting, 1}, &service->token, err) == TR_OK && service->token) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "'%s' must hold one word of ASCII characters", path.text),
                        "delete the file, and the server generates a new token");
}

/* Whoever can write there can replace the token or a job's script, and so act as the server's user. */
static tr_status check_ownership(const char *directory, tr_error *err) {
    struct stat status;
    if (stat(directory, &status) != 0) return tr_fail_errno(err, "cannot open '%s'", directory);
    if (!(status.st_mode & S_IWOTH) && (status.st_uid == geteuid() || status.st_uid == 0)) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "another user can write to the data directory '%s'", directory),
                        "name a new subdirectory of it, or correct it with chown and chmod o-w");
}

tr_status tr_open_data_directory(tr_service_context *service, const tr_options *settings, tr_directory_lock *lock,
                                 tr_error *err) {
    tr_arena *arena = service->arena;
    const char *location = tr_options_get_string(settings, "tailrace.serve.data-directory", "");
    if (!*location)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the server needs a directory for its catalog and its jobs"),
                            "add --data-directory DIR; it is created if it does not exist");
    TR_TRY(tr_get_local_path(location, &location, err));
    TR_TRY(tr_directory_create_private(tr_make_local_path(location), err));
    service->data_directory = realpath(location, TR_RAW_ARRAY(arena, char, PATH_MAX));
    if (!service->data_directory) return tr_fail_errno(err, "cannot open '%s'", location);
    TR_TRY(check_ownership(service->data_directory, err));

    tr_path directory = tr_make_local_path(service->data_directory);
    /* The catalog locks the data directory itself for each change. */
    tr_path lock_directory = tr_path_join(arena, directory, "lock");
    TR_TRY(tr_directory_create_private(lock_directory, err));
    TR_TRY(tr_directory_lock_acquire(lock_directory, false, lock, err));
    if (!tr_directory_lock_is_held(lock))
        return tr_with_hint(err, tr_fail(err, TR_IO, "another server is using '%s'", directory.text),
                            "stop that server, or name another data directory");
    service->catalog_path = tr_path_join(arena, directory, "catalog.json").text;
    service->warehouse_directory = tr_path_join(arena, directory, "warehouse").text;
    TR_TRY(tr_get_web_token(settings, &service->token, err));
    return service->token ? TR_OK : read_token(service, tr_path_join(arena, directory, "token"), err);
}
