// Makes seeded random calls under a directory, and prints each with its outcome.
// Usage: random DIR SEED STEPS. No path leads above DIR, since `..` only ever follows a name.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { FIRST_FD = 3, FDS = 8, BYTES = 20000 };
static const char *root;
static unsigned long long state;
static char data[BYTES], got[BYTES];

static long below(long limit) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % limit;
}
#define ONE_OF(...) ({ long all[] = {__VA_ARGS__}; all[below(sizeof all / sizeof *all)]; })
#define RARELY(flag) (below(8) ? 0 : (flag))

static void invent(char *path, int is_target) {
    static const char *names[] = {"a", "b", "c", "d"};
    *path = 0;
    if (below(3) == 0) sprintf(path, "%s/", root);
    for (long left = ONE_OF(1, 1, 1, 1, 2, 2, 3); left; left--) {
        strcat(path, names[below(4)]);
        long twist = is_target ? -1 : below(60);
        if (twist < 3 && twist >= 0) strcat(path, twist == 0 ? "/.." : twist == 1 ? "/." : "/");
        if (twist == 3) sprintf(strchr(path, 0), "%0255d", 0);
        if (left > 1) strcat(path, "/");
    }
    if (!is_target && below(200) == 0) *path = 0;
}

static long report(const char *call, long result) {
    printf("%s = %ld %s\n", call, result, result < 0 ? strerrorname_np(errno) : "");
    return result;
}
#define CALL(call) report(#call, call)

static void show_bytes(const char *bytes, long length) {
    unsigned sum = 0;
    for (long at = 0; at < length; at++) sum = sum * 31 + bytes[at];
    printf("bytes %x\n", sum);
}

static void show(const struct stat *it) {
    // A time in the past is one that was set, and not changed since.
    struct timespec set = it->st_mtime < 1000000 ? it->st_mtim : (struct timespec){0};
    printf("mode %o links %ld owner %d:%d size %ld time %ld.%ld\n", it->st_mode, it->st_nlink,
           it->st_uid, it->st_gid, S_ISDIR(it->st_mode) ? 0 : it->st_size, set.tv_sec, set.tv_nsec);
}

static int is_regular(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

// Whether one may link to another user's file is a setting of the host's.
static int may_link(int at, const char *path, int flags) {
    struct stat status;
    if (geteuid() == 0 || fstatat(at, path, &status, flags)) return 1;
    return status.st_uid == geteuid();
}

static void keep(long fd) {
    if (fd >= FIRST_FD + FDS) close(fd), close(FIRST_FD + below(FDS));
}

static void use_names(int at, const char *path, int other_at, const char *other, int mode) {
    int nofollow = ONE_OF(0, AT_SYMLINK_NOFOLLOW), wanted = below(8), user = ONE_OF(-1, 0, 1, 2);
    int flags = ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR);
    flags |= ONE_OF(0, O_CREAT, O_CREAT, O_DIRECTORY * !flags);
    static const int extras[] = {O_EXCL, O_TRUNC, O_APPEND, O_NOFOLLOW, O_CLOEXEC};
    for (int index = 0; index < 5; index++) flags |= RARELY(extras[index]);
    const char *key = below(2) ? "user.one" : "user.two";
    long length = ONE_OF(0, 3, 100);
    struct timespec times[2] = {{below(1000), 0}, {below(1000), 0}};
    times[1].tv_nsec = ONE_OF(5, 5, UTIME_NOW, UTIME_OMIT, -1);
    struct stat status;
    struct statx more;
    struct dirent **entries;
    char target[4096];
    // Which of two faults a rename reports is not settled: a last slash beside a cycle differs
    // between kernels, and a name that is too long comes first here.
    int has_slash = (*path && strchr(path, 0)[-1] == '/') || (*other && strchr(other, 0)[-1] == '/');
    int may_rename = strlen(path) < 256 && strlen(other) < 256;
    may_rename &= !has_slash || (strlen(path) <= 2 && strlen(other) <= 2 && at == other_at);
    invent(target, 1);
    printf("flags %o nofollow %d wanted %d user %d target %s\n", flags, nofollow, wanted, user, target);
    switch (below(34)) {
    case 0 ... 3: keep(CALL(openat(at, path, flags, mode))); break;
    case 4 ... 6: keep(CALL(open(path, flags, mode))); break;
    case 7: keep(CALL(open(path, below(2) ? O_TMPFILE | O_RDWR : O_PATH | flags, mode))); break;
    case 8 ... 9: CALL(mkdirat(at, path, mode | 0100)); break;
    case 10: CALL(symlinkat(target, at, path)); break;
    case 11:
        if (may_link(at, path, nofollow))
            CALL(linkat(at, path, other_at, other, nofollow ? 0 : AT_SYMLINK_FOLLOW));
        break;
    case 12: CALL(unlinkat(at, path, nofollow ? AT_REMOVEDIR : 0)); break;
    case 13 ... 14: CALL(remove(path)); break;
    case 15: if (may_rename) CALL(rename(path, other)); break;
    case 16: if (may_rename) CALL(syscall(SYS_renameat2, at, path, other_at, other, wanted % 3)); break;
    case 17: if (!CALL(fstatat(at, path, &status, nofollow | RARELY(AT_EMPTY_PATH)))) show(&status); break;
    case 18:
        if (!CALL(statx(at, path, nofollow, STATX_BASIC_STATS, &more)))
            printf("%o %d %d\n", more.stx_mode, more.stx_nlink, more.stx_uid);
        break;
    case 19: CALL(faccessat(at, path, wanted, nofollow | ONE_OF(0, AT_EACCESS))); break;
    case 20: CALL(fchmodat(at, path, mode, nofollow)); break;
    case 21: CALL(fchownat(at, path, user, ONE_OF(-1, 0, 1, 2), nofollow)); break;
    case 22: CALL(utimensat(at, path, wanted ? times : NULL, nofollow)); break;
    case 23: CALL(truncate(path, below(BYTES) - 100)); break;
    case 24: length = CALL(readlinkat(at, path, got, 100)), printf("%.*s\n", length < 0 ? 0 : (int)length, got); break;
    case 25:
        // glibc's checks other directories' modes than the kernel would.
        if (geteuid() && (*path != '/' || strchr(path + strlen(root), '.'))) break;
        if (!CALL(realpath(path, got) ? 0 : -1)) puts(got);
        break;
    case 26: CALL(chdir(below(2) ? path : root)); break;
    case 27: if (!CALL(getcwd(got, BYTES) ? 0 : -1)) puts(got); break;
    case 28:
        for (long count = CALL(scandirat(at, path, &entries, NULL, alphasort)); count > 0; count--)
            printf("%s %d\n", entries[count - 1]->d_name, entries[count - 1]->d_type);
        break;
    case 29: CALL(setxattr(path, key, data + wanted, length, wanted % 3)); break;
    case 30: show_bytes(got, CALL(lgetxattr(path, key, got, length)) * !!length); break;
    case 31: below(2) ? CALL(removexattr(path, key)) : CALL(listxattr(path, got, length)); break;
    case 32: CALL(mknodat(at, path, S_IFREG | mode, 0)); break;
    case 33: {
        static const char *modes[] = {"r", "w", "a", "r+", "w+", "a+", "wx"};
        FILE *stream = fopen(path, modes[wanted % 7]);
        if (CALL(stream ? fileno(stream) : -1) < 0) break;
        if (is_regular(fileno(stream))) {
            CALL(ftell(stream)), show_bytes(got, CALL(fread(got, 1, below(BYTES), stream)));
            CALL(fseek(stream, below(5000), SEEK_SET)), CALL(fwrite(data, 1, below(BYTES), stream));
            CALL(ftell(stream));
        }
        CALL(fclose(stream));
    }
    }
}

static void use_mapping(int fd, long length) {
    int protection = PROT_READ | ONE_OF(0, PROT_WRITE), sharing = ONE_OF(MAP_SHARED, MAP_PRIVATE);
    long offset = ONE_OF(0, 0, 4096, 1);
    char *bytes = mmap(NULL, length, protection, sharing, fd, offset);
    if (report("mmap", bytes == MAP_FAILED ? -1 : 0) < 0) return;
    struct stat status;
    fstat(fd, &status);
    long inside = status.st_size - offset < length ? status.st_size - offset : length;
    show_bytes(bytes, inside);
    if (inside > 0 && protection & PROT_WRITE) memcpy(bytes, data, below(inside));
    CALL(msync(bytes, length, MS_SYNC)), CALL(munmap(bytes, length));
    // File systems differ in when a mapping changes the times.
    futimens(fd, NULL);
}

static void use_descriptors(int fd, int other, const char *path, int mode) {
    long length = below(ONE_OF(1, 100, BYTES)), offset = below(BYTES) - 100, position = offset + 100;
    struct iovec in[] = {{got, length / 2}, {got + length / 2, length / 3}};
    struct iovec out[] = {{data + 9, length / 2}, {data, length / 3}};
    struct flock lock = {.l_type = ONE_OF(F_RDLCK, F_WRLCK, F_UNLCK), .l_start = offset};
    lock.l_len = ONE_OF(0, length, -length);
    struct stat status;
    int number;
    printf("length %ld offset %ld\n", length, offset);
    switch (below(28)) {
    case 0: CALL(close(fd)); break;
    case 1: keep(CALL(dup(fd))); break;
    case 2: CALL(dup3(fd, other, RARELY(O_CLOEXEC))); break;
    case 3: show_bytes(got, CALL(read(fd, got, length))); break;
    case 4: show_bytes(got, CALL(pread(fd, got, length, offset))); break;
    case 5: show_bytes(got, CALL(readv(fd, in, 2))); break;
    case 6 ... 7: CALL(write(fd, data + below(BYTES - length), length)); break;
    case 8: CALL(pwrite(fd, data, length, offset)); break;
    case 9: CALL(writev(fd, out, 2)); break;
    // A directory's offsets are its file system's own affair.
    case 10: if (is_regular(fd)) CALL(lseek(fd, offset - 2000, below(3))); break;
    case 11: CALL(ftruncate(fd, offset)); break;
    case 12: CALL(fallocate(fd, ONE_OF(0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE), offset, length)); break;
    case 13: if (!CALL(fstat(fd, &status))) show(&status); break;
    case 14: CALL(fchmod(fd, mode)); break;
    case 15: CALL(fcntl(fd, F_GETFL)), CALL(fcntl(fd, F_GETFD)); break;
    case 16: CALL(fcntl(fd, F_SETFL, ONE_OF(0, O_APPEND, O_NONBLOCK))), CALL(fcntl(fd, F_SETFD, below(2))); break;
    case 17: CALL(flock(fd, LOCK_NB | ONE_OF(LOCK_SH, LOCK_EX, LOCK_UN))); break;
    case 18: CALL(fcntl(fd, ONE_OF(F_SETLK, F_OFD_SETLK), &lock)); break;
    case 19: if (!CALL(fcntl(fd, F_GETLK, &lock))) printf("%d\n", lock.l_type == F_UNLCK); break;
    case 20: use_mapping(fd, length); break;
    case 21: CALL(copy_file_range(fd, NULL, other, &position, length, 0)); break;
    case 22: {
        struct stat target;
        // Linux would copy overlapping bytes in pieces of its own choosing.
        if (is_regular(fd) && !fstat(fd, &status) && !fstat(other, &target) && status.st_ino != target.st_ino)
            CALL(sendfile(other, fd, &position, length + 1));
        break;
    }
    case 23: CALL(fchdir(fd)); break;
    case 24: CALL(fsync(fd)); break;
    case 25: if (!CALL(ioctl(fd, FIONREAD, &number))) printf("%d\n", number); break;
    case 26:
        sprintf(got, "/proc/self/fd/%d", fd);
        if (is_regular(fd) && may_link(fd, "", AT_EMPTY_PATH))
            CALL(linkat(AT_FDCWD, got, AT_FDCWD, path, AT_SYMLINK_FOLLOW));
        break;
    case 27: CALL(fsetxattr(fd, "user.one", data, length % 50, 0)); break;
    }
}

int main(int count, char **arguments) {
    if (count != 4 || chmod(root = arguments[1], 0777) || chdir(root)) return 2;
    state = atoll(arguments[2]);
    for (int at = 0; at < BYTES; at++) data[at] = below(256);
    closefrom(FIRST_FD);
    for (long step = 0; step < atol(arguments[3]); step++) {
        char path[4096], other[4096];
        invent(path, 0), invent(other, 0);
        int fd = FIRST_FD + below(FDS), other_fd = FIRST_FD + below(FDS);
        // What others may do in a sticky directory that they can write is a setting of the host's.
        int mode = ONE_OF(0777, 0777, 0777, 0755, 0666, 0600, 01755, 02777, 06755, below(01000));
        printf("-- %ld as %d: %d '%s' %d '%s' %o\n", step, geteuid(), fd, path, other_fd, other, mode);
        long kind = below(100);
        if (kind < 55) {
            int at = below(3) ? AT_FDCWD : fd;
            use_names(at, path, below(3) ? AT_FDCWD : other_fd, other, mode);
        } else if (kind < 98) {
            use_descriptors(fd, other_fd, path, mode);
        } else if (kind < 99) {
            // Linux decides on a new file's set-group-ID bit before the umask takes the group's x.
            CALL(umask(ONE_OF(0, 0, 022, 067)));
        } else if (seteuid(0) == 0) {
            CALL(chmod(root, 0777)), CALL(setegid(below(3))), CALL(seteuid(ONE_OF(0, 1, 2)));
        }
    }
    puts("finished");
}
