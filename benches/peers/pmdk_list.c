/* Walks a list of PMEMoid links whose values are 0, 1, 2 and so on. The result is their sum. */
#include "pmdk.h"

struct node {
    PMEMoid next;
    uint64_t value;
};

static uint64_t node_count, walks_per_round;
static PMEMoid head;

/* Lists are built from the tail, so each call links one node in front of the last. */
static void push_front(PMEMoid place, uint64_t value)
{
    *(struct node *)pmemobj_direct(place) = (struct node){.next = head, .value = value};
    head = place;
}

/* One array in each pool, with consecutive nodes in different pools if there are two. */
static void build_packed(const char *dir, uint64_t pool_count)
{
    size_t array_bytes = (node_count / pool_count + 1) * sizeof(struct node);
    PMEMoid arrays[2];
    for (uint64_t i = 0; i < pool_count; i++) {
        PMEMobjpool *pool = create_pool(dir, i ? "odd" : "even", array_bytes + 16 * MIB);
        CHECK(pmemobj_alloc(pool, &arrays[i], array_bytes, 0, NULL, NULL));
    }
    for (uint64_t i = node_count; i-- > 0;) {
        PMEMoid place = arrays[i % pool_count];
        place.off += i / pool_count * sizeof(struct node);
        push_front(place, i);
    }
}

static void build_allocated(const char *dir, int is_headerless)
{
    size_t node_room_bytes = is_headerless ? 32 : 144;
    PMEMobjpool *pool = create_pool(dir, "pool", node_count * node_room_bytes + 16 * MIB);
    uint64_t flags = is_headerless ? headerless_class(pool, sizeof(struct node)) : 0;
    PMEMoid *places = calloc(node_count, sizeof *places);
    if (places == NULL)
        fail("calloc", "out of memory");
    /* Allocated in the order of the walk, which suits the prefetcher best. */
    for (uint64_t i = 0; i < node_count; i++)
        CHECK(pmemobj_xalloc(pool, &places[i], sizeof(struct node), 0, flags, NULL, NULL));
    for (uint64_t i = node_count; i-- > 0;)
        push_front(places[i], i);
    free(places);
}

/* The link lives in two scalars, so that it stays in registers; build.rs has a flag for that. */
__attribute__((noinline)) static uint64_t walk(uint64_t pool_id, uint64_t offset)
{
    uint64_t sum = 0;
    while (__builtin_expect(offset != 0, 1)) {
        const struct node *node = pmemobj_direct((PMEMoid){pool_id, offset});
        sum += node->value;
        pool_id = node->next.pool_uuid_lo;
        offset = node->next.off;
    }
    return sum;
}

static struct round run_round(void)
{
    uint64_t sum = 0, start_ns = now_ns();
    for (uint64_t i = 0; i < walks_per_round; i++)
        sum += walk(head.pool_uuid_lo, head.off);
    return (struct round){now_ns() - start_ns, sum};
}

int main(int argc, char **argv)
{
    if (argc != 5)
        fail("usage", "pmdk_list DIR packed|crossing|allocated|headerless NODES WALKS");
    const char *dir = argv[1], *layout = argv[2];
    node_count = parse_count(argv[3]);
    walks_per_round = parse_count(argv[4]);
    if (strcmp(layout, "packed") == 0)
        build_packed(dir, 1);
    else if (strcmp(layout, "crossing") == 0)
        build_packed(dir, 2);
    else if (strcmp(layout, "allocated") == 0)
        build_allocated(dir, 0);
    else if (strcmp(layout, "headerless") == 0)
        build_allocated(dir, 1);
    else
        fail(layout, "unknown layout");
    serve(run_round);
}
