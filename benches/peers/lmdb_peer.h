/* What the LMDB peers share. */
#pragma once

#include <lmdb.h>

#include "peer.h"

#define CHECK(call)                                                                                \
    do {                                                                                           \
        int code = (call);                                                                         \
        if (code != 0)                                                                             \
            fail(#call, mdb_strerror(code));                                                       \
    } while (0)
