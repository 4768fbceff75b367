/* What the programs that work on files share. They make plain calls, and know nothing of Perdure. */
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "peer.h"

#define MUST(call) must(call, #call)

static inline int64_t must(int64_t outcome, const char *call)
{
    if (outcome < 0)
        fail(call, strerror(errno));
    return outcome;
}

/* Says whether it was missing. */
static inline int ensure_directory(const char *path)
{
    if (mkdir(path, 0755) == 0)
        return 1;
    if (errno != EEXIST)
        fail(path, strerror(errno));
    return 0;
}

/* Below `limit`. */
static inline uint64_t draw(uint64_t *state, uint64_t limit)
{
    return scale(mix(++*state), limit);
}
