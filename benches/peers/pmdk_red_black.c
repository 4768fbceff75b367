/*
 * The records in a red-black tree on PMDK, with no lock.
 *
 * As in PRbMap, a node holds its links, colour, key and value in one allocation. An insert logs
 * only the fields that it changes, and nothing of the new node.
 */
#include <stdbool.h>

#include "pmdk.h"
#include "records.h"

enum { MOST_LEVELS = 128 };

struct node {
    PMEMoid children[2];
    struct key key;
    uint32_t is_red;
    struct value value;
};

static PMEMobjpool *pool;
static PMEMoid *root;
static uint64_t spare_count, node_class;

static inline struct node *node_at(const PMEMoid *link)
{
    return pmemobj_direct(*link);
}

static inline bool is_red(const PMEMoid *link)
{
    return link->off != 0 && node_at(link)->is_red;
}

/* The load is not timed, and so not logged. */
static inline void declare(const void *field, size_t size, bool is_logged)
{
    if (is_logged)
        CHECK(pmemobj_tx_add_range_direct(field, size));
}

static inline void set_link(PMEMoid *link, PMEMoid target, bool is_logged)
{
    declare(link, sizeof *link, is_logged);
    *link = target;
}

static inline void paint(const PMEMoid *link, bool red, bool is_logged)
{
    struct node *node = node_at(link);
    declare(&node->is_red, sizeof node->is_red, is_logged);
    node->is_red = red;
}

/* Puts the child on `side` in the place of the node that `link` leads to. */
static inline void lift(PMEMoid *link, int side, bool is_logged)
{
    PMEMoid parent = *link, *down = &node_at(link)->children[side], child = *down;
    PMEMoid *inner = &node_at(down)->children[!side];
    set_link(down, *inner, is_logged);
    set_link(inner, parent, is_logged);
    set_link(link, child, is_logged);
}

/* `path` holds the links from the root's to that of a red node, which is at `level`. */
static inline void rebalance(PMEMoid **path, size_t level, bool is_logged)
{
    for (; level >= 2 && is_red(path[level - 1]); level -= 2) {
        PMEMoid *parent = path[level - 1], *top = path[level - 2];
        int side = parent == &node_at(top)->children[1];
        PMEMoid *uncle = &node_at(top)->children[!side];
        if (!is_red(uncle)) {
            if (path[level] != &node_at(parent)->children[side])
                lift(parent, !side, is_logged);
            paint(top, true, is_logged);
            paint(parent, false, is_logged);
            lift(top, side, is_logged);
            return;
        }
        paint(parent, false, is_logged);
        paint(uncle, false, is_logged);
        if (level > 2)
            paint(top, true, is_logged);
    }
}

static inline void insert(uint64_t number, uint64_t version, bool is_logged)
{
    struct key key = key_of(number);
    PMEMoid *path[MOST_LEVELS], place;
    size_t level = 0;
    for (path[0] = root; path[level]->off != 0; level++) {
        struct node *node = node_at(path[level]);
        int order = compare_keys(&key, &node->key);
        if (order == 0)
            fail("pmdk_red_black", "it only takes new keys");
        path[level + 1] = &node->children[order > 0];
    }
    if (is_logged)
        place = pmemobj_tx_xalloc(sizeof(struct node), 0, node_class);
    else
        CHECK(pmemobj_xalloc(pool, &place, sizeof(struct node), 0, node_class, NULL, NULL));
    CHECK(OID_IS_NULL(place));
    *node_at(&place) =
        (struct node){.key = key, .value = value_of(number, version), .is_red = level != 0};
    set_link(path[level], place, is_logged);
    rebalance(path, level, is_logged);
}

static void load(void)
{
    size_t nodes_bytes = (record_count + spare_count) * (sizeof(struct node) + 16);
    pool = create_pool(directory, "pool", nodes_bytes + 16 * MIB);
    node_class = headerless_class(pool, sizeof(struct node));
    root = pmemobj_direct(pmemobj_root(pool, sizeof *root));
    CHECK(root == NULL);
    for (uint64_t number = 0; number < record_count; number++)
        insert(number, 0, false);
}

/* Adds up a subtree and gives its black height, checking the colours on the way. */
static size_t visit(const PMEMoid *link, uint64_t *sum)
{
    const struct node *node = node_at(link);
    if (node == NULL)
        return 0;
    *sum += entry_digest(&node->key, &node->value);
    size_t height = visit(&node->children[0], sum);
    if (height != visit(&node->children[1], sum) ||
        (node->is_red && (is_red(&node->children[0]) || is_red(&node->children[1]))))
        fail("pmdk_red_black", "the tree is out of balance");
    return height + !node->is_red;
}

static uint64_t scan(void)
{
    uint64_t sum = 0;
    visit(root, &sum);
    return sum;
}

/* The link lives in two scalars, so that it stays in registers. */
static inline const struct value *find(const struct key *key)
{
    uint64_t pool_id = root->pool_uuid_lo, offset = root->off;
    while (offset != 0) {
        const struct node *node = pmemobj_direct((PMEMoid){pool_id, offset});
        int order = compare_keys(key, &node->key);
        if (order == 0)
            return &node->value;
        pool_id = node->children[order > 0].pool_uuid_lo;
        offset = node->children[order > 0].off;
    }
    fail("pmdk_red_black", "a record is missing");
}

static uint64_t read_together(const struct step *steps, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        struct key key = key_of(steps[i].number);
        sum += digest(find(&key));
    }
    return sum;
}

static uint64_t transact(struct step step)
{
    if (step.action == GET)
        return read_together(&step, 1);
    if (step.action != PUT)
        fail("pmdk_red_black", "it only gets and puts");
    begin(pool);
    insert(step.number, step.version, true);
    commit();
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "pmdk_red_black DIR RECORDS MOST_NEW_RECORDS");
    spare_count = parse_count(argv[3]);
    serve_records(argv[1], argv[2]);
}
