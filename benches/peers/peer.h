/* The C side of the peer protocol, which src/peer.rs describes. */
#pragma once

#include <endian.h>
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

__attribute__((noreturn)) static inline void fail(const char *what, const char *why)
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

/* SplitMix64: it scatters, and no two numbers give the same. */
static inline uint64_t mix(uint64_t number)
{
    number += 0x9e3779b97f4a7c15;
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
    number = (number ^ number >> 27) * 0x94d049bb133111eb;
    return number ^ number >> 31;
}

/* Brings a scattered word below `limit`. */
static inline uint64_t scale(uint64_t word, uint64_t limit)
{
    return (uint64_t)((__uint128_t)word * limit >> 64);
}

static inline void greet(void)
{
    puts("ready");
    fflush(stdout);
}

static inline void report(struct round round)
{
    printf("%" PRIu64 " %" PRIu64 "\n", round.elapsed_ns, round.result);
    fflush(stdout);
}

static inline void serve(struct round (*run_round)(void))
{
    greet();
    while (getchar() == '\n')
        report(run_round());
}
