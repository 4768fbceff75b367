/* Makes calls that no shell does, and prints what each gave. Linux is the judge. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, show(#call, (long)(call)))
#define IN_CHILD(body) ({ pid_t child = fork(); if (child == 0) { body; _exit(0); } child; })
enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE };
static char big[200000], small[64];
static volatile int handled, code, sender;
static void *volatile address;
static sigjmp_buf escape;

static long show(const char *call, long result) {
    printf("%s = %ld (%d)\n", call, result, result < 0 ? errno : 0);
    return result;
}

static int status_of(pid_t child, int options) {
    int status = -1;
    while (waitpid(child, &status, options) < 0 && errno == EINTR) {}
    return status & ~0x80;
}

static void note(int signal, siginfo_t *information, void *context) {
    (void)context;
    handled = signal, code = information->si_code, sender = information->si_pid, address = information->si_addr;
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE)
        siglongjmp(escape, signal);
}

static void handle(int signal, int flags) {
    sigaction(signal, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static int poke(volatile char *at) {
    int signal = sigsetjmp(escape, 1);
    if (signal == 0)
        *at = 1;
    return signal;
}

static int events(int descriptor) {
    struct pollfd wanted = {descriptor, POLLIN | POLLOUT, 0};
    poll(&wanted, 1, 0);
    return wanted.revents;
}

static void files(void) {
    struct stat status;
    struct flock lock = {.l_type = F_WRLCK, .l_start = 5, .l_len = 10};
    int file = open("file", O_RDWR | O_CREAT | O_EXCL, 0600), copy = fcntl(file, F_DUPFD_CLOEXEC, 100);
    char *volatile nowhere = (char *)8;
    SHOW(open("file", O_CREAT | O_EXCL, 0600));
    SHOW(open("file/x", O_RDONLY));
    SHOW(write(file, big, sizeof big));
    SHOW(lseek(copy, 0, SEEK_CUR));
    SHOW(fcntl(copy, F_GETFD));
    SHOW(pread(file, big, sizeof big, 1000));
    SHOW(pread(file, nowhere, 1, 0));
    SHOW(write(file, nowhere, 1));
    SHOW(open(nowhere, O_RDONLY));
    SHOW(pwritev(file, ((struct iovec[]){{"ab", 2}, {"", 0}, {"cde", 3}}), 3, 1));
    SHOW(preadv(file, ((struct iovec[]){{small, 3}, {big, 100000}}), 2, 0));
    SHOW(small[2] == 'b' && big[2] == 'e');
    SHOW(ftruncate(file, 10));
    SHOW(fcntl(file, F_SETFL, O_APPEND));
    SHOW(write(copy, "x", 1));
    SHOW(fstat(file, &status) ?: status.st_size);
    SHOW(fcntl(file, F_SETLK, &lock));
    status_of(IN_CHILD(SHOW(fcntl(file, F_SETLK, &lock)); fcntl(file, F_GETLK, &lock); SHOW(lock.l_pid == getppid())), 0);
    pid_t waiter = IN_CHILD(SHOW(fcntl(file, F_SETLKW, &lock)));
    usleep(20000), close(copy), status_of(waiter, 0);
    SHOW(flock(file, LOCK_EX));
    SHOW(flock(open("file", O_RDONLY), LOCK_SH | LOCK_NB));
    SHOW(unlink("file"));
    SHOW(fstat(file, &status) ?: status.st_nlink);
    SHOW(pread(file, small, 64, 0));
    SHOW(close(copy));
    SHOW(ioctl(file, TIOCGWINSZ, small));
    SHOW(syscall(999));
    mkdir("many", 0700);
    int directory = open("many", O_RDONLY | O_DIRECTORY), count = 0;
    for (int number = 0; number < 1500; number++)
        sprintf(small, "a-rather-long-name-%d", number), mkdirat(directory, small, 0700);
    for (DIR *listing = fdopendir(dup(directory)); readdir(listing);)
        count++;
    SHOW(count);
    SHOW(lseek(directory, 0, SEEK_SET) ?: read(directory, small, 1));
    SHOW(rmdir("many"));
}

static void memory(void) {
    handle(SIGSEGV, 0), handle(SIGBUS, 0);
    char *private = mmap(NULL, 4 * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *shared = mmap(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    private[0] = 5, private[3 * PAGE] = 6;
    SHOW(status_of(IN_CHILD(*shared = private[0]; private[0] = 9), 0));
    SHOW(private[0] * 10 + shared[0]);
    SHOW(mprotect(private + PAGE, PAGE, PROT_READ));
    SHOW(poke(private + PAGE + 3) * 10 + code);
    SHOW(address == private + PAGE + 3);
    SHOW(munmap(private + 2 * PAGE, PAGE));
    SHOW(poke(private + 2 * PAGE) * 10 + code);
    SHOW(mprotect(private, 4 * PAGE, RW));
    SHOW(madvise(private + 3 * PAGE, PAGE, MADV_DONTNEED) ?: private[3 * PAGE]);
    SHOW(mremap(private, PAGE, 1000 * PAGE, 0));
    char *moved = mremap(private, PAGE, 1000 * PAGE, MREMAP_MAYMOVE);
    SHOW(moved[0] + moved[999 * PAGE] + poke(private));
    SHOW(((char *)mmap(moved, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))[0]);
    SHOW(mmap(NULL, 0, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    int file = open("mapped", O_RDWR | O_CREAT, 0600);
    SHOW(pwrite(file, "text", 4, PAGE));
    char *own = mmap(NULL, PAGE, RW, MAP_PRIVATE, file, PAGE), *both = mmap(NULL, 2 * PAGE, RW, MAP_SHARED, file, 0);
    own[0] = 'n', both[PAGE + 1] = 'a';
    SHOW(msync(both, 2 * PAGE, MS_SYNC));
    SHOW(pread(file, small, 4, PAGE) == 4 && memcmp(small, "taxt", 4) == 0);
    SHOW(pwrite(file, "c", 1, PAGE + 2) && close(file) == 0 && both[PAGE + 2] == 'c' && own[1] == 'e');
    file = open("mapped", O_RDONLY);
    SHOW(mmap(NULL, PAGE, RW, MAP_SHARED, file, 0));
    SHOW(mprotect(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0), PAGE, RW));
    signal(SIGSEGV, SIG_DFL);
    SHOW(status_of(IN_CHILD(*(volatile char *)(private + 2 * PAGE) = 1), 0));
}

static void *wait_for_signal(void *set) {
    int signal;
    sigwait(set, &signal);
    return (void *)(long)signal;
}

static void signals(void) {
    sigset_t set, none;
    int ends[2];
    sigemptyset(&none), sigemptyset(&set), sigaddset(&set, SIGUSR1), handle(SIGUSR1, 0);
    sigprocmask(SIG_BLOCK, &set, NULL), handled = 0, kill(getpid(), SIGUSR1);
    SHOW(handled);
    SHOW(sigsuspend(&none));
    SHOW(handled == SIGUSR1 && sender == getpid() && code == SI_USER);
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}));
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_signal, &set), pthread_kill(thread, SIGUSR1), pthread_join(thread, &result);
    SHOW(result);
    SHOW(pipe(ends));
    struct itimerval often = {{0, 20000}, {0, 20000}};
    handle(SIGALRM, 0), setitimer(ITIMER_REAL, &often, NULL);
    SHOW(read(ends[0], small, 1));
    SHOW(nanosleep(&(struct timespec){100, 0}, NULL));
    handle(SIGALRM, SA_RESTART);
    pid_t child = IN_CHILD(_exit(write(ends[1], "late", 4)));
    status_of(child, 0), child = IN_CHILD(usleep(300000); _exit(write(ends[1], "later", 5)));
    SHOW(read(ends[0], small, 9));
    SHOW(read(ends[0], small, 9));
    volatile double sum = 0;
    for (handled = 0; !handled;)
        sum = (sum + 1.5) * 2 - sum - 3;
    SHOW(sum == 0 && setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    SHOW(status_of(child, 0));
    sigaltstack(&(stack_t){.ss_sp = big, .ss_size = sizeof big}, NULL), handle(SIGFPE, SA_ONSTACK);
    static volatile int zero;
    SHOW(sigsetjmp(escape, 1) ?: 7 / zero);
    child = IN_CHILD(for (;;) {});
    SHOW(kill(child, SIGSTOP) ?: status_of(child, WUNTRACED));
    SHOW(kill(child, SIGCONT) ?: status_of(child, WCONTINUED));
    SHOW(waitpid(child, NULL, WNOHANG));
    SHOW(kill(child, SIGTERM) ?: status_of(child, 0));
    SHOW(kill(child, 0));
    SHOW(wait(NULL));
    signal(SIGCHLD, SIG_IGN), IN_CHILD();
    SHOW(wait(NULL));
    signal(SIGCHLD, SIG_DFL);
}

static void *spin(void *nothing) {
    for (;;)
        free(malloc(1 << 20));
    return nothing;
}

static void processes(void) {
    pid_t child;
    pthread_t thread;
    char *words[] = {"again", "three", NULL};
    SHOW(posix_spawn(&child, "absent", NULL, NULL, words, NULL));
    SHOW(posix_spawn(&child, "/proc/self/exe", NULL, NULL, words, NULL) ?: status_of(child, 0));
    SHOW(status_of(IN_CHILD(pthread_create(&thread, NULL, spin, NULL); usleep(5000); execv("/proc/self/exe", words)), 0));
    SHOW(status_of(IN_CHILD(pthread_create(&thread, NULL, spin, NULL); _exit(status_of(IN_CHILD(_exit(4)), 0) >> 8)), 0));
    SHOW(close(creat("empty", 0600)) ?: execv("empty", words));
    SHOW(chmod("empty", 0700) ?: execv("empty", words));
    SHOW(status_of(IN_CHILD(_exit(setsid() == getpid() && getpgrp() == getpid() && setsid() < 0)), 0));
    siginfo_t information;
    SHOW(waitid(P_PID, IN_CHILD(_exit(9)), &information, WEXITED) ?: information.si_code * 100 + information.si_status);
}

static void streams(void) {
    int ends[2], waiting;
    fd_set set;
    signal(SIGPIPE, SIG_IGN);
    SHOW(pipe2(ends, O_NONBLOCK));
    SHOW(read(ends[0], small, 1));
    SHOW(events(ends[0]) * 100 + events(ends[1]));
    SHOW(write(ends[1], big, sizeof big));
    SHOW(write(ends[1], big, 1));
    SHOW(ioctl(ends[0], FIONREAD, &waiting) ?: waiting);
    FD_ZERO(&set);
    FD_SET(ends[1], &set);
    SHOW(select(ends[1] + 1, NULL, &set, NULL, &(struct timeval){0, 5000}));
    SHOW(lseek(ends[0], 0, SEEK_SET));
    SHOW(close(ends[1]) ?: events(ends[0]));
    SHOW(read(ends[0], big, sizeof big));
    SHOW(read(ends[0], big, sizeof big));
    SHOW(events(ends[1]));
    SHOW(mkfifo("fifo", 0600) ?: open("fifo", O_WRONLY | O_NONBLOCK));

    SHOW(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    SHOW(send(ends[0], "one", 3, 0) + send(ends[0], "three", 5, 0));
    SHOW(recv(ends[1], small, 2, 0) * 10 + recv(ends[1], small, 9, 0));
    SHOW(recv(ends[1], small, 9, MSG_DONTWAIT));
    struct sockaddr_un name = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    SHOW(connect(client, (struct sockaddr *)&name, sizeof name));
    SHOW(bind(listener, (struct sockaddr *)&name, sizeof name));
    SHOW(bind(client, (struct sockaddr *)&name, sizeof name));
    SHOW(connect(client, (struct sockaddr *)&name, sizeof name));
    SHOW(listen(listener, 1));
    pid_t child = IN_CHILD(int peer = accept(listener, NULL, NULL); _exit(send(peer, "ok", recv(peer, big, sizeof big, MSG_WAITALL) / 75000, 0)));
    SHOW(connect(client, (struct sockaddr *)&name, sizeof name));
    SHOW(send(client, big, 150000, 0));
    SHOW(shutdown(client, SHUT_WR));
    SHOW(status_of(child, 0));
    SHOW(events(client));
    SHOW(recv(client, small, 9, 0) * 10 + recv(client, small, 9, 0));
    SHOW(send(client, "x", 1, MSG_NOSIGNAL));
    SHOW(send(1, "x", 1, 0));
}

int main(int count, char **words) {
    if (count == 2)
        return strlen(words[1]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    files(), memory(), signals(), processes(), streams();
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before), usleep(30000), clock_gettime(CLOCK_MONOTONIC, &after);
    SHOW((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 30000000);
    SHOW(time(NULL) > 1700000000);
    puts("done");
}
