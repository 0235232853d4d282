#include "filesystem/local/attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The portable wheel is built with the headers of Linux 4.18, which lack these. */
#ifndef CIFS_SUPER_MAGIC
#define CIFS_SUPER_MAGIC 0xFF534D42
#define SMB2_SUPER_MAGIC 0xFE534D42
#define CEPH_SUPER_MAGIC 0x00c36400
#define FUSE_SUPER_MAGIC 0x65735546
#endif

/* Wraps around for a time after the year 2262, which is then still usable as a version. */
static uint64_t convert_to_ns(struct statx_timestamp time) {
    return (uint64_t)time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool tr_file_get_attributes(const char *path, bool follows_link, tr_file_attributes *attributes) {
    struct statx info;
    if (statx(AT_FDCWD, path, follows_link ? 0 : AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &info) != 0)
        return false;
    uint64_t device = makedev(info.stx_dev_major, info.stx_dev_minor);
    uint64_t created_ns = info.stx_mask & STATX_BTIME ? convert_to_ns(info.stx_btime) : 0;
    uint64_t modified_ns = convert_to_ns(info.stx_mtime);
    *attributes = (tr_file_attributes){
        /* A device number may change with a reboot, so it serves only where there is no creation time. */
        .id = tr_hash_pair(info.stx_ino, created_ns ? created_ns : device) | 1,
        .version = tr_hash_pair(info.stx_size, tr_hash_pair(modified_ns, convert_to_ns(info.stx_ctime))),
        .size_bytes = (int64_t)info.stx_size,
        .modified_ns = (int64_t)modified_ns,
        .device = device,
        .mode = info.stx_mode,
    };
    return true;
}

/* There, a lease depends on the server's delegations, and says nothing of writers. */
static bool is_on_network_file_system(int fd) {
    struct statfs info;
    if (fstatfs(fd, &info) != 0) return true;
    uint32_t type = (uint32_t)info.f_type;
    return type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC ||
           type == CEPH_SUPER_MAGIC || type == FUSE_SUPER_MAGIC || type == V9FS_MAGIC;
}

/* The kernel refuses a read lease with EAGAIN while the file is open for writing: see fcntl(2). A writer that opens
 * the file before the lease is released causes a signal, so SIGIO is replaced by one that is ignored by default. */
tr_writer_state tr_file_detect_writer(const char *path) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return TR_WRITER_UNKNOWN;
    tr_writer_state state = TR_WRITER_UNKNOWN;
    if (!is_on_network_file_system(fd) && fcntl(fd, F_SETSIG, SIGURG) == 0) {
        if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
            fcntl(fd, F_SETLEASE, F_UNLCK);
            state = TR_WRITER_NONE;
        } else if (errno == EAGAIN) {
            state = TR_WRITER_OPEN;
        }
    }
    close(fd);
    return state;
}
