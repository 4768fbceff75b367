/* What the PMDK peers share. */
#pragma once

#include <libpmemobj.h>
#include <limits.h>

#include "peer.h"

#define MIB ((size_t)1 << 20)

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (__builtin_expect((call) != 0, 0))                                                      \
            fail(#call, pmemobj_errormsg());                                                       \
    } while (0)

static inline PMEMobjpool *create_pool(const char *dir, const char *name, size_t size_bytes)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", dir, name);
    PMEMobjpool *pool = pmemobj_create(path, "bench", size_bytes, 0600);
    if (pool == NULL)
        fail(path, pmemobj_errormsg());
    enum pobj_stats_enabled statistics = POBJ_STATS_DISABLED;
    CHECK(pmemobj_ctl_set(pool, "stats.enabled", &statistics));
    return pool;
}

/* Registers a class of exactly `unit_bytes` with no header, and gives the flags that select it. */
static inline uint64_t headerless_class(PMEMobjpool *pool, size_t unit_bytes)
{
    struct pobj_alloc_class_desc class = {
        .unit_size = unit_bytes,
        .units_per_block = 4000,
        .header_type = POBJ_HEADER_NONE,
    };
    CHECK(pmemobj_ctl_set(pool, "heap.alloc_class.new.desc", &class));
    return POBJ_CLASS_ID(class.class_id);
}

/* A transaction through the function interface, which spares the macros' setjmp. */
static inline void begin(PMEMobjpool *pool)
{
    CHECK(pmemobj_tx_begin(pool, NULL, TX_PARAM_NONE));
}

static inline void commit(void)
{
    pmemobj_tx_commit();
    CHECK(pmemobj_tx_end());
}
