// Usage: scenes DIR SCENE. Each scene holds on any Linux file system, and prints the same there.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define MUST(condition) ((condition) ? 0 : (printf("line %d: %m\n", __LINE__), exit(1), 0))
#define IN_CHILD(...) ({ pid_t child = fork(); if (!child) { __VA_ARGS__; _exit(0); } child; })
enum { THREADS = 4, ROUNDS = 2000, PAGE = 4096 };

static void reap(pid_t child) {
    int status;
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

static int create(const char *path) { return open(path, O_RDWR | O_CREAT, 0644); }
static void put(int fd, const char *text) { MUST(write(fd, text, strlen(text)) == (long)strlen(text)); }

static long size_of(const char *path) {
    struct stat status;
    return stat(path, &status) ? -1 : status.st_size;
}

static void show(const char *path) {
    char text[4096];
    int fd = open(path, O_RDONLY);
    printf("%s: %.*s\n", path, (int)read(fd, text, sizeof text), text);
    MUST(close(fd) == 0);
}

static void inheritance(void) {
    int fd = create("file"), closing = open("file", O_RDONLY | O_CLOEXEC);
    MUST(fd == 3 && closing == 4);
    put(fd, "parent ");
    reap(IN_CHILD(put(fd, "fork "); close(fd)));
    pid_t child = vfork();
    if (!child) dup2(fd, 1), close(fd), execlp("printf", "printf", "%s", "v", "f", "o", "r", "k", " ", NULL), _exit(1);
    reap(child);
    reap(IN_CHILD(execle("/bin/sh", "sh", "-c", "printf $A >&3; ! test -e /dev/fd/4", NULL, (char *[]){"A=exec", NULL})));
    MUST(clearenv() == 0 && system("printf ' system' >&3") == 0);
    MUST(pclose(popen("printf ' popen' >&3", "r")) == 0);
    printf("offset %ld\n", lseek(fd, 0, SEEK_CUR)), show("file");

    // The child keeps a file that has no name, after its parent has closed it.
    int gate[2], unnamed = create("unnamed");
    char byte;
    put(unnamed, "x");
    MUST(pipe(gate) == 0 && unlink("unnamed") == 0);
    child = IN_CHILD(MUST(read(gate[0], &byte, 1) == 1 && pread(unnamed, &byte, 1, 0) == 1 && byte == 'x'));
    close(unnamed), put(gate[1], "."), reap(child);

    int pair[2];
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof fd)]; } control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    int *passed = (int *)CMSG_DATA(&control.header);
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    child = IN_CHILD(*passed = create("sent"); put(*passed, "there "); MUST(sendmsg(pair[0], &message, 0) == 1));
    reap(child);
    MUST(recvmsg(pair[1], &message, 0) == 1);
    put(*passed, "here"), show("sent");

    MUST(close_range(3, ~0U, 0) == 0 && write(fd, "x", 1) == -1 && errno == EBADF);
    MUST(create("file") == 3 && close(3) == 0 && open("/dev/null", O_RDONLY) == 3);
}

static void spawning(void) {
    posix_spawn_file_actions_t actions;
    pid_t child;
    MUST(mkdir("below", 0755) == 0 && symlink("/bin/sh", "below/shell") == 0);
    int kept = open("kept", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, kept, 2);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    posix_spawn_file_actions_addchdir_np(&actions, "below");
    posix_spawn_file_actions_addopen(&actions, 1, "out", O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, 5, "/dev/null", O_RDONLY, 0);
    char *words[] = {"sh", "-c", "pwd; ls . /dev/fd; echo error >&2", NULL};
    MUST(posix_spawn(&child, "./shell", &actions, NULL, words, (char *[]){NULL}) == 0);
    reap(child), show("below/out"), show("kept");
    posix_spawn_file_actions_addopen(&actions, 0, "missing", O_RDONLY, 0);
    MUST(posix_spawnp(&child, "sh", &actions, NULL, words, environ) == ENOENT);
    MUST(posix_spawn(&child, "./kept", NULL, NULL, words, environ) == EACCES);
}

static void streams(void) {
    int number, console = dup(1);
    FILE *file = fopen("text", "w+");
    MUST(fprintf(file, "%d lines\n", 12) == 9 && fflush(file) == 0 && size_of("text") == 9);
    MUST(freopen(NULL, "r", file) && fscanf(file, "%d", &number) == 1 && number == 12);
    MUST(fputc('x', file) == EOF && !freopen("missing", "r", file) && errno == ENOENT);
    MUST(!fdopen(open("text", O_RDONLY), "w") && errno == EINVAL);
    file = fdopen(create("text"), "a");
    MUST(fwprintf(file, L"wide %d\n", 3) == 7 && fclose(file) == 0);
    MUST(freopen("text", "r", stdin) && fileno(stdin) == 0 && getchar() == '1');
    MUST(freopen("/dev/null", "r", stdin) && getchar() == EOF);

    MUST(freopen("out", "w", stdout) && fileno(stdout) == 1 && puts("reopened") > 0 && !fflush(stdout));
    MUST(dup2(create("other"), 1) == 1 && puts("duplicated") > 0 && !fflush(stdout));
    MUST(dup2(console, 1) == 1 && close(2) == 0 && create("errors") == 2);
    errno = EPERM, perror("perror");
    MUST(dprintf(2, "%s %d %d %d %d %d %.1f", "dprintf", 1, 2, 3, 4, 5, 6.5) == 21);
    show("text"), show("out"), show("other"), show("errors");
    reap(IN_CHILD(fputs("flushed at exit", fopen("late", "w")); exit(0))), show("late");

    char name[] = "madeXXXXXX.c", directory[] = "madeXXXXXX";
    put(mkstemps(name, 2), "abc");
    MUST(size_of(name) == 3 && !strstr(name, "XXXXXX") && rmdir(mkdtemp(directory)) == 0);
}

static int visits;
static int visit(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    visits += (kind + 1) * 1000 + place->level * 100 + place->base + strlen(path);
    return 0;
}

static int discard(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return visit(path, status, kind, place) || (kind != FTW_DP && unlink(path + place->base));
}

static void listings(void) {
    char name[32];
    MUST(mkdir("top", 0755) == 0 && mkdir("top/in", 0755) == 0 && symlink("no", "top/link") == 0);
    for (int index = 0; index < 1000; index++) sprintf(name, "top/in/%d", index), close(create(name));
    DIR *directory = opendir("top/in");
    for (int index = 0; index < 700; index++) MUST(readdir(directory));
    long place = telldir(directory), count = 0;
    strcpy(name, readdir(directory)->d_name), seekdir(directory, place);
    MUST(strcmp(name, readdir(directory)->d_name) == 0);
    for (rewinddir(directory), errno = 0; readdir(directory);) count++;
    MUST(errno == 0 && count == 1002 && closedir(directory) == 0);

    glob_t found;
    MUST(glob("t*/*/9?9", 0, NULL, &found) == 0 && found.gl_pathc == 10), puts(found.gl_pathv[9]);
    MUST(nftw("top/", visit, 8, 0) == 0), printf("%d\n", visits);
    MUST(nftw("top", discard, 8, FTW_PHYS | FTW_DEPTH | FTW_CHDIR) == 0), printf("%d\n", visits);
    MUST(rmdir("top/in") == 0 && rmdir("top") == 0);
}

static void mappings(void) {
    int fd = create("file");
    MUST(ftruncate(fd, 4 * PAGE) == 0);
    char *shared = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *own = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    strcpy(own, "private");
    reap(IN_CHILD(strcpy(shared, "child"); munmap(shared, 4 * PAGE)));
    MUST(ftruncate(fd, 64 * PAGE) == 0 && pwrite(fd, "far", 3, 60 * PAGE) == 3);
    own = mremap(own, PAGE, 64 * PAGE, MREMAP_MAYMOVE);
    printf("%s %s %s\n", shared, own, own + 60 * PAGE), show("file");

    // What a child still has mapped keeps its blocks when the file is gone, and others want them.
    int gate[2];
    strcpy(shared + 3 * PAGE, "last");
    MUST(munmap(own, 64 * PAGE) == 0 && munmap(shared + PAGE, PAGE) == 0 && munmap(shared, PAGE) == 0);
    MUST(close(fd) == 0 && unlink("file") == 0 && pipe(gate) == 0);
    pid_t child = IN_CHILD(MUST(read(gate[0], &(char){0}, 1) == 1); puts(shared + 3 * PAGE));
    MUST(msync(shared + 2 * PAGE, 2 * PAGE, MS_SYNC) == 0 && munmap(shared + 2 * PAGE, 2 * PAGE) == 0);
    fd = create("filler");
    for (int index = 0; index < 1000; index++) MUST(pwrite(fd, "overwritten", 11, index * PAGE) == 11);
    put(gate[1], "."), reap(child);

    shared = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open("filler", O_RDONLY), 0);
    MUST(mprotect(shared, PAGE, PROT_WRITE) == -1 && errno == EACCES);
}

static int journal;
static volatile sig_atomic_t handled;

static void handle(int number) {
    (void)number;
    int before = errno, fd = open("from handler", O_WRONLY | O_CREAT, 0644);
    handled += fd >= 0 && write(journal, "h", 1) == 1 && !close(fd) && !unlink("from handler") ? 1 : -1000000;
    errno = before;
}

static void signals(void) {
    struct sigaction action = {.sa_handler = handle}, old;
    journal = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0644);
    MUST(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGALRM, NULL, &old) == 0);
    MUST(old.sa_handler == handle && !(old.sa_flags & SA_SIGINFO));
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    long written = 0;
    for (; handled >= 0 && handled < 1000; written++) put(journal, "m");

    // A wait for a lock ends with a signal, and otherwise with the lock.
    int held = create("lock"), other = create("lock");
    MUST(flock(held, LOCK_EX) == 0 && flock(other, LOCK_EX) == -1 && errno == EINTR);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    MUST(signal(SIGALRM, SIG_IGN) == handle && handled > 0 && size_of("journal") == written + handled);
    MUST(lockf(held, F_LOCK, 0) == 0);
    reap(IN_CHILD(MUST(lockf(held, F_TLOCK, 0) == -1)));
    pid_t child = IN_CHILD(MUST(lockf(held, F_LOCK, 0) == 0));
    close(other), reap(child);
}

static void *work(void *argument) {
    char name[32], other[32], text[32];
    sprintf(name, "file %ld", (long)argument), sprintf(other, "moved %ld", (long)argument);
    for (int round = 0; round < ROUNDS; round++) {
        int fd = create(name), host = open("/dev/zero", O_RDONLY);
        put(fd, name), put(journal, "12345");
        if (round % 8 == 0) {
            int copy = dup(fd);
            MUST(close(fd) == 0), fd = copy;
        }
        char *bytes = round % 16 ? NULL : mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
        if (round % 200 == 0) reap(IN_CHILD(MUST(pread(fd, text, 6, 0) == 6 && !memcmp(text, name, 6))));
        MUST(pread(fd, text, sizeof text, 0) == 6 && !memcmp(text, name, 6));
        MUST(read(host, text, 1) == 1 && !*text && !close(host) && !close(fd));
        MUST(rename(name, other) == 0 && unlink(other) == 0);
        MUST(!bytes || (!strcmp(bytes, name) && !munmap(bytes, PAGE)));
    }
    return NULL;
}

static void *wait_for_input(void *fd) { return (void *)read(*(int *)fd, &(char){0}, 1); }

static void threads(void) {
    pthread_t all[THREADS];
    journal = create("journal");
    for (long index = 0; index < THREADS; index++) pthread_create(&all[index], NULL, work, (void *)index);
    for (int index = 0; index < THREADS; index++) pthread_join(all[index], NULL);
    MUST(size_of("journal") == THREADS * ROUNDS * 5);
    int ends[2];
    void *result;
    MUST(pipe(ends) == 0 && pthread_create(all, NULL, wait_for_input, ends) == 0);
    MUST(pthread_cancel(*all) == 0 && pthread_join(*all, &result) == 0 && result == PTHREAD_CANCELED);
}

int main(int count, char **arguments) {
#define SCENE(name) if (!strcmp(arguments[2], #name)) name(), puts("finished");
    setbuf(stdout, NULL), closefrom(3);
    MUST(count == 3 && chdir(arguments[1]) == 0);
    SCENE(inheritance) SCENE(spawning) SCENE(streams) SCENE(listings)
    SCENE(mappings) SCENE(signals) SCENE(threads)
}
