/* What the programs on Perdure's native-pointer pools share. */
#pragma once

#include <perdure.h>

#include "peer.h"

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (__builtin_expect((call) != PERDURE_OK, 0))                                             \
            fail(#call, perdure_message());                                                        \
    } while (0)

static inline void *required(void *made)
{
    if (made == NULL)
        fail("Perdure", perdure_message());
    return made;
}

static inline perdure_pool *draft_pool(const char *dir)
{
    return required(perdure_pool_draft(required(perdure_store_open(dir, NULL))));
}
