/* The type that most cases use. */

#include "test.h"
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Pair { uint32_t left, right; } Pair;
typedef struct Node {
    uint64_t value;
    Pair pairs[3];
    perdure_string name;
    perdure_box more;
    perdure_ptr next;
} Node;

PERDURE_STRUCT(Pair,
    PERDURE_FIELD(Pair, left, PERDURE_TYPE(uint32_t)),
    PERDURE_FIELD(Pair, right, PERDURE_TYPE(uint32_t)));
PERDURE_STRUCT(Node,
    PERDURE_FIELD(Node, value, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Node, pairs, perdure_array_of(PERDURE_TYPE(Pair), 3)),
    PERDURE_FIELD(Node, name, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Node, more, perdure_box_of(PERDURE_TYPE(Node))),
    PERDURE_FIELD(Node, next, perdure_ptr_to(PERDURE_TYPE(Node))));

#define LONG_TEXT "a text too long to lie in the string itself"
#define MIB ((size_t)1 << 20)

extern char **arguments;

static inline perdure_id id_of(perdure_tx *tx, const void *address) {
    perdure_handle handle;
    OK(perdure_handle_of(tx, address, &handle));
    return handle.object;
}

static inline void make(perdure_store *store, const char *name, uint64_t value) {
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    Node *node = PERDURE_CREATE(tx, Node, name);
    CHECK(node);
    node->value = value;
    OK(perdure_commit(tx));
}

static inline uint64_t value_of(perdure_store *store, const char *name) {
    perdure_tx *tx = begin(store, PERDURE_READ);
    uint64_t value = PERDURE_OPEN(tx, Node, name)->value;
    OK(perdure_commit(tx));
    return value;
}

static inline void set_value(perdure_store *store, int kind, const char *name, uint64_t value) {
    perdure_tx *tx = begin(store, kind);
    PERDURE_EDIT(tx, Node, PERDURE_OPEN(tx, Node, name))->value = value;
    OK(perdure_commit(tx));
}

typedef struct { const char *name; size_t mibs; int runs; } Growth;

static inline int grow(perdure_tx *tx, void *context) {
    Growth *growth = context;
    growth->runs++;
    const Node *root = PERDURE_OPEN(tx, Node, growth->name);
    if (!root)
        root = PERDURE_CREATE(tx, Node, growth->name);
    Node *edited = PERDURE_EDIT(tx, Node, root);
    for (size_t at = 0; at < growth->mibs; at++) {
        char *block = perdure_alloc(tx, root, PERDURE_TYPE(char), MIB);
        if (!block)
            return perdure_status();
        block[MIB - 1] = 1;
        edited->value++;
    }
    return 0;
}
