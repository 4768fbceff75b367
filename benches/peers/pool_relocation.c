/*
 * A pool holds a list of the values 0, 1, 2 and so on. A round opens the pool and walks the list,
 * and the result is their sum. With `moved`, the pool's last addresses are taken beforehand, so that
 * opening it rewrites every pointer.
 */
#include <sys/mman.h>

#include "pool_peer.h"

typedef struct Node {
    struct Node *next;
    uint64_t value;
} Node;
PERDURE_STRUCT(Node, PERDURE_FIELD(Node, next, perdure_address_of(PERDURE_TYPE(Node))),
               PERDURE_FIELD(Node, value, PERDURE_TYPE(uint64_t)));

enum { MOST_PIECES = 1024 };

static perdure_store *store;
static perdure_pool *pool;
static bool moves;

static struct round run_round(void)
{
    void *starts[MOST_PIECES];
    size_t sizes[MOST_PIECES], taken = 0;
    while (moves && perdure_pool_piece(pool, taken, &starts[taken], &sizes[taken], NULL))
        if (++taken == MOST_PIECES)
            fail("pool_relocation", "too many pieces");
    const Node *old_root = required(PERDURE_POOL_ROOT(pool, Node));
    perdure_pool_close(pool);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    for (size_t i = 0; i < taken; i++)
        if (mmap(starts[i], sizes[i], PROT_NONE, flags, -1, 0) != starts[i])
            fail("pool_relocation", "cannot take the pool's addresses");

    uint64_t sum = 0, start_ns = now_ns();
    pool = required(perdure_pool_open(store, "/pool", PERDURE_POOL_RELOCATE_NOW));
    const Node *root = required(PERDURE_POOL_ROOT(pool, Node));
    for (const Node *node = root; node != NULL; node = node->next)
        sum += node->value;
    struct round round = {now_ns() - start_ns, sum};

    if ((root != old_root) != moves)
        fail("pool_relocation", moves ? "the pool stayed" : "the pool moved");
    for (size_t i = 0; i < taken; i++)
        munmap(starts[i], sizes[i]);
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "pool_relocation DIR NODES moved|unmoved");
    uint64_t node_count = parse_count(argv[2]);
    moves = strcmp(argv[3], "moved") == 0;
    store = required(perdure_store_open(argv[1], NULL));
    pool = required(perdure_pool_draft(store));
    Node *last = required(PERDURE_POOL_ROOT(pool, Node));
    for (uint64_t value = 1; value < node_count; value++) {
        last->next = required(PERDURE_POOL_NEW(pool, Node));
        last = last->next;
        last->value = value;
    }
    CHECK(perdure_pool_publish(pool, "/pool", false));
    serve(run_round);
}
