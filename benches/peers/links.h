/*
 * Where nodes live and what links them: IN_MALLOC, IN_POOL or IN_PMDK, chosen when compiling.
 * Structures are built between open_heap and seal_heap, with no log, and then only read.
 */
#pragma once

#if defined(IN_PMDK)
#include "pmdk.h"

#define LINK(T) PMEMoid
#define NEW(T) allocate(sizeof(T))
#define IS_NULL(link) ((link).off == 0)
/* Half by half, so that both stay in registers. */
#define FOLLOW(link) pmemobj_direct((PMEMoid){(link).pool_uuid_lo, (link).off})

static PMEMobjpool *pool;

static inline void open_heap(const char *dir, size_t most_bytes)
{
    pool = create_pool(dir, "pool", most_bytes + 16 * MIB);
}

/* A program has nodes of one size. */
static inline PMEMoid allocate(size_t size)
{
    static uint64_t class;
    PMEMoid place;
    if (class == 0)
        class = headerless_class(pool, size);
    CHECK(pmemobj_xalloc(pool, &place, size, 0, class | POBJ_XALLOC_ZERO, NULL, NULL));
    return place;
}

static inline void seal_heap(void) {}

#else
#include "peer.h"

#define LINK(T) struct T *
#define IS_NULL(link) ((link) == NULL)
#define FOLLOW(link) (link)

#if defined(IN_POOL)
#include "pool_peer.h"

#define NEW(T) required(PERDURE_POOL_NEW(pool, T))

static perdure_pool *pool;

static inline void open_heap(const char *dir, size_t most_bytes)
{
    (void)most_bytes;
    pool = draft_pool(dir);
}

static inline void seal_heap(void)
{
    CHECK(perdure_pool_publish(pool, "/pool", false));
}

#elif defined(IN_MALLOC)
#define NEW(T) allocate(sizeof(T))

static inline void open_heap(const char *dir, size_t most_bytes)
{
    (void)dir, (void)most_bytes;
}

static inline void *allocate(size_t size)
{
    void *node = calloc(1, size);
    if (node == NULL)
        fail("calloc", "out of memory");
    return node;
}

static inline void seal_heap(void) {}
#endif
#endif
