/* Forks and executes itself, and prints how many pages that lost, the processes and a free descriptor. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sysinfo run(int count) {
    for (int round = 0; round < count; round++) {
        int ends[2], status;
        char *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), byte;
        if (pipe(ends))
            exit(1);
        if (fork() == 0) {
            *shared = 1;
            dup2(ends[1], 1);
            execl("/proc/self/exe", "child", (char *)NULL);
            _exit(1);
        }
        if (read(ends[0], &byte, 1) != 1 || wait(&status) < 0 || status != 0 || !*shared)
            exit(1);
        close(ends[0]), close(ends[1]), munmap(shared, 4096);
    }
    struct sysinfo found;
    usleep(200000);
    sysinfo(&found);
    return found;
}

int main(int count, char **words) {
    if (count == 1)
        return write(1, "x", 1) != 1;
    struct sysinfo before = run(30), after = run(atoi(words[1]));
    printf("%ld %d %d\n", (long)(before.freeram - after.freeram), after.procs, dup(0));
}
