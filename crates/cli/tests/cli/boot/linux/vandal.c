/* Maps an object of our kernel's by editing its own view, and writes to it. `own` makes one first. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These are in os/abi. */
enum { CREATE = 0, WRITE = 10, DENIED = 3, READ_WRITE = 3 };
static const uint64_t CALLS = 0x50455244ul << 32, VIEW = 0x70000000, SLOT = 30000, OFFSET = 8192;
static uint64_t id[2];

static uint64_t call(uint64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e) {
    register uint64_t fourth __asm__("r10") = d, fifth __asm__("r8") = e;
    number += CALLS;
    __asm__ volatile("syscall" : "+a"(number), "+d"(c) : "D"(a), "S"(b), "r"(fourth), "r"(fifth) : "rcx", "r11", "memory");
    return number;
}

static void faulted(int signal) {
    (void)signal;
    int is_refused = call(WRITE, id[0], id[1], OFFSET, (uint64_t) "nonsense", 8) == DENIED;
    puts(is_refused ? "faulted, and the kernel refused" : "faulted, and the kernel did not refuse");
    exit(0);
}

int main(int count, char **words) {
    uint64_t description[18] = {[8] = 2 * OFFSET};
    if (count != 2)
        return 2;
    if (strcmp(words[1], "own") == 0 && call(CREATE, (uint64_t)description, 0, 0, 0, 0) == 0)
        memcpy(id, description, sizeof id);
    else if (sscanf(words[1], "%16lx%16lx", &id[0], &id[1]) != 2)
        return 2;
    uint64_t entry[8] = {READ_WRITE, SLOT << 30, 1 << 30, id[0], id[1]};
    memcpy((void *)(VIEW + SLOT * sizeof entry), entry, sizeof entry);
    signal(SIGSEGV, faulted);
    __asm__ volatile("" ::: "memory");
    *(volatile uint64_t *)((SLOT << 30) + OFFSET) = 1;
    puts("written");
}
