/*
 * The home node of examples/c/aggregate.c on PMDK.
 *
 * Each sensor node changes a copy of one pool's file. Copies share the pool's identity, so only one
 * can be open at a time: the home node opens each where it lies, allocates its contents again in
 * its own pool, and closes it. Then it merges them all in one transaction.
 */
#include <fcntl.h>
#include <unistd.h>

#include "pmdk.h"

struct reading {
    uint64_t node;
    int64_t value;
    PMEMoid next;
};

struct variable {
    uint64_t id, count;
    int64_t total;
    PMEMoid readings, next;
};

static uint64_t node_count, variable_count;

static PMEMobjpool *open_pool(const char *name)
{
    PMEMobjpool *pool = pmemobj_open(name, "bench");
    if (pool == NULL)
        fail(name, pmemobj_errormsg());
    return pool;
}

/* The root: the pool's own list of variables, and at the home node one more for each copy. */
static PMEMoid *lists_of(PMEMobjpool *pool, size_t count)
{
    PMEMoid *lists = pmemobj_direct(pmemobj_root(pool, count * sizeof *lists));
    CHECK(lists == NULL);
    return lists;
}

/* In a transaction. `link` is declared already, or is new. */
static void *allocate(PMEMoid *link, const void *contents, size_t size, uint64_t class)
{
    *link = pmemobj_tx_xalloc(size, 0, class);
    CHECK(OID_IS_NULL(*link));
    return memcpy(pmemobj_direct(*link), contents, size);
}

static void make_seed(const char *name, size_t list_count)
{
    size_t room_bytes = list_count * variable_count * 256;
    PMEMobjpool *pool = create_pool(".", name, PMEMOBJ_MIN_POOL + room_bytes);
    PMEMoid *link = lists_of(pool, list_count);
    begin(pool);
    CHECK(pmemobj_tx_add_range_direct(link, sizeof *link));
    for (struct variable variable = {0}; variable.id < variable_count; variable.id++)
        link = &((struct variable *)allocate(link, &variable, sizeof variable, 0))->next;
    commit();
    pmemobj_close(pool);
}

/* It leaves holes for pages of zeros, which are most of a small pool. */
static void copy_file(const char *from, const char *to)
{
    static const char zeros[4096];
    char page[sizeof zeros];
    int source = open(from, O_RDONLY), target = open(to, O_WRONLY | O_CREAT | O_EXCL, 0600);
    off_t offset = 0;
    for (ssize_t size; (size = read(source, page, sizeof page)) > 0; offset += size)
        if (memcmp(page, zeros, size) != 0 && pwrite(target, page, size, offset) != size)
            fail(to, "cannot write it");
    if (ftruncate(target, offset) != 0 || close(source) != 0 || close(target) != 0)
        fail(to, "cannot make it");
}

static const char *node_name(uint64_t node)
{
    static char name[32];
    snprintf(name, sizeof name, "node%" PRIu64, node);
    return name;
}

static void sense(uint64_t node)
{
    copy_file("seed", node_name(node));
    PMEMobjpool *pool = open_pool(node_name(node));
    struct variable *variable = pmemobj_direct(*lists_of(pool, 1));
    begin(pool);
    for (; variable != NULL; variable = pmemobj_direct(variable->next)) {
        struct reading reading = {node, (int64_t)(node + variable->id), variable->readings};
        CHECK(pmemobj_tx_add_range_direct(&variable->readings, sizeof variable->readings));
        allocate(&variable->readings, &reading, sizeof reading, 0);
    }
    commit();
    pmemobj_close(pool);
}

/* Each allocation is a copy whose links still lead into the node's pool, until their turn comes. */
static void import(PMEMobjpool *home, PMEMoid *link, uint64_t node, const uint64_t classes[2])
{
    PMEMobjpool *pool = open_pool(node_name(node));
    begin(home);
    CHECK(pmemobj_tx_add_range_direct(link, sizeof *link));
    for (*link = *lists_of(pool, 1); !OID_IS_NULL(*link);) {
        struct variable *variable =
            allocate(link, pmemobj_direct(*link), sizeof *variable, classes[0]);
        for (link = &variable->readings; !OID_IS_NULL(*link);) {
            struct reading *reading =
                allocate(link, pmemobj_direct(*link), sizeof *reading, classes[1]);
            link = &reading->next;
        }
        link = &variable->next;
    }
    commit();
    pmemobj_close(pool);
}

static void merge(struct variable *ours, const struct variable *theirs)
{
    for (; ours && theirs; ours = pmemobj_direct(ours->next), theirs = pmemobj_direct(theirs->next)) {
        CHECK(pmemobj_tx_add_range_direct(ours, sizeof *ours));
        const struct reading *reading = pmemobj_direct(theirs->readings);
        for (; reading != NULL; reading = pmemobj_direct(reading->next)) {
            ours->count += 1;
            ours->total += reading->value;
        }
    }
}

/* The result is the number of readings plus their total. */
static struct round run_round(void)
{
    make_seed("home", 1 + node_count);
    uint64_t result = 0, start_ns = now_ns();
    PMEMobjpool *home = open_pool("home");
    PMEMoid *lists = lists_of(home, 1 + node_count);
    uint64_t classes[2] = {headerless_class(home, sizeof(struct variable)),
                           headerless_class(home, sizeof(struct reading))};
    for (uint64_t node = 0; node < node_count; node++)
        import(home, &lists[1 + node], node, classes);
    begin(home);
    for (uint64_t node = 0; node < node_count; node++)
        merge(pmemobj_direct(lists[0]), pmemobj_direct(lists[1 + node]));
    commit();
    for (struct variable *it = pmemobj_direct(lists[0]); it != NULL; it = pmemobj_direct(it->next))
        result += it->count + (uint64_t)it->total;
    struct round round = {now_ns() - start_ns, result};
    pmemobj_close(home);
    unlink("home");
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 4 || chdir(argv[1]) != 0)
        fail("usage", "pmdk_aggregate DIR NODES VARIABLES");
    node_count = parse_count(argv[2]);
    variable_count = parse_count(argv[3]);
    make_seed("seed", 1);
    for (uint64_t node = 0; node < node_count; node++)
        sense(node);
    serve(run_round);
}
