/* The C side of the peer protocol, which src/peer.rs describes. */
#pragma once

#include <inttypes.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct round {
    uint64_t elapsed_ns;
    uint64_t result;
};

static inline _Noreturn void fail(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static inline uint64_t parse_count(const char *text)
{
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    if (count == 0 || *end != '\0')
        fail(text, "not a positive number");
    return count;
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline void serve(struct round (*run_round)(void))
{
    puts("ready");
    fflush(stdout);
    while (getchar() == '\n') {
        struct round round = run_round();
        printf("%" PRIu64 " %" PRIu64 "\n", round.elapsed_ns, round.result);
        fflush(stdout);
    }
}
