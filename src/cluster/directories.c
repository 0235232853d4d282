#include "cluster/directories.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "filesystem/filesystem.h"
#include "runtime/slot/group_commit.h"

const char *tr_get_cluster_directory_name(tr_arena *arena, const tr_cluster_address *address, uint64_t job_id) {
    return tr_arena_printf(arena, "cluster-%s-%016" PRIx64, address->name, job_id);
}

tr_path tr_get_cluster_directory(tr_arena *arena, tr_path checkpoint_directory, const tr_cluster_address *address,
                                 uint64_t job_id) {
    return tr_path_join(arena, checkpoint_directory, tr_get_cluster_directory_name(arena, address, job_id));
}

tr_path tr_get_slot_directory(tr_arena *arena, tr_path cluster_directory, int slot) {
    return tr_path_join(arena, cluster_directory, tr_arena_printf(arena, "slot-%d", slot));
}

tr_path tr_get_cluster_marker_path(tr_arena *arena, tr_path cluster_directory) {
    return tr_path_join(arena, cluster_directory, "job");
}

static tr_status remove_all(tr_arena *arena, tr_path cluster_directory, int slots, tr_error *err) {
    for (int slot = 0; slot < slots; slot++) {
        tr_path directory = tr_get_slot_directory(arena, cluster_directory, slot);
        tr_names names = {0};
        if (tr_directory_list(directory, arena, &names, err) != TR_OK) continue; /* It never ran. */
        for (int i = 0; i < names.count; i++)
            TR_TRY(tr_file_remove(tr_path_join(arena, directory, names.items[i]), err));
        TR_TRY(tr_file_remove(directory, err));
    }
    tr_path staging_directory = tr_path_join(arena, cluster_directory, TR_STAGING_DIRECTORY);
    if (tr_directory_list(staging_directory, arena, &(tr_names){}, err) == TR_OK)
        TR_TRY(tr_directory_remove_tree(staging_directory, err));
    TR_TRY(tr_file_remove(tr_get_cluster_marker_path(arena, cluster_directory), err));
    return tr_file_remove(cluster_directory, err);
}

tr_status tr_remove_cluster_directory(tr_path cluster_directory, int slots, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    return remove_all(arena, cluster_directory, slots, err);
}
