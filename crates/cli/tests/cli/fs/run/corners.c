// Usage: corners DIR. Rare turns of ordinary programs, which hold on any Linux file system.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? 0 : (printf("line %d: %m\n", __LINE__), exit(1), 0))
enum { PAGE = 4096 };

static int status_of(pid_t child) {
    int status;
    MUST(waitpid(child, &status, 0) == child);
    return status;
}

static void locks_outlast_a_fork(void) {
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open("locked", O_RDWR | O_CREAT, 0644);
    MUST(fcntl(fd, F_SETLK, &lock) == 0);
    for (int count = 0; count < 20; count++) MUST(open("other", O_RDWR | O_CREAT, 0644) > 0);
    pid_t child = fork();
    if (!child) _exit(fcntl(fd, F_SETLK, &lock) == 0);
    MUST(status_of(child) == 0);
}

static void protection_that_came_later_counts(void) {
    int fd = open("mapped", O_RDWR | O_CREAT, 0644);
    MUST(ftruncate(fd, 3 * PAGE) == 0);
    char *shared = mmap(NULL, 1L << 30, PROT_READ, MAP_SHARED, fd, 0);
    MUST(mprotect(shared, 1L << 30, PROT_READ | PROT_WRITE) == 0);
    pid_t child = fork();
    if (!child) signal(SIGBUS, _exit), shared[1 << 29] = 1, _exit(0);
    MUST(WEXITSTATUS(status_of(child)) == SIGBUS);

    // The second page is in the way, so the first must move.
    char *own = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
    MUST(munmap(own + PAGE, PAGE) == 0 && mprotect(own, PAGE, PROT_READ | PROT_WRITE) == 0);
    MUST(mmap(own + PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == own + PAGE);
    *own = 7;
    own = mremap(own, PAGE, 3 * PAGE, MREMAP_MAYMOVE);
    own[2 * PAGE] = 8;
    MUST(*own == 7 && *shared == 0);
}

static void a_script_runs_where_it_is_spawned(const char *directory) {
    int fd = open("script", O_WRONLY | O_CREAT, 0755);
    MUST(dprintf(fd, "#!/bin/sh\necho $0 ran\n") > 0 && close(fd) == 0 && chdir("/") == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, directory);
    pid_t child;
    MUST(posix_spawn(&child, "./script", &actions, NULL, (char *[]){"script", NULL}, environ) == 0);
    MUST(status_of(child) == 0 && chdir(directory) == 0);
}

static volatile sig_atomic_t handled;

static void use_a_file(int number) {
    int fd = open("other", O_RDWR), copy = dup(fd);
    if (number != SIGALRM || close(fd) || close(copy)) _exit(2);
    handled++;
}

static void handlers_interrupt_malloc_and_fork(void) {
    struct itimerval often = {{0, 1000}, {0, 1000}};
    MUST(signal(SIGALRM, use_a_file) != SIG_ERR && setitimer(ITIMER_REAL, &often, NULL) == 0);
    for (long round = 0; handled < 200; round++) {
        static void *volatile blocks[64];
        free(blocks[round % 64]), blocks[round % 64] = malloc(round % 3000);
        pid_t child = round % 20000 ? -1 : fork();
        if (!child) _exit(0);
        MUST(child < 0 || status_of(child) == 0);
    }
    MUST(signal(SIGALRM, SIG_IGN) != SIG_ERR);
}

int main(int count, char **arguments) {
    setbuf(stdout, NULL);
    MUST(count >= 2 && chdir(arguments[1]) == 0);
    locks_outlast_a_fork();
    protection_that_came_later_counts();
    a_script_runs_where_it_is_spawned(arguments[1]);
    handlers_interrupt_malloc_and_fork();
    puts("finished");
}
