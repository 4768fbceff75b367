/*
 * Searches a B-tree of order 8, with keys and values of 8 bytes, that was filled in scattered
 * order. Every key sought is there. The result is the sum of the values found.
 */
#include "links.h"

enum { ORDER = 8, MOST_KEYS = ORDER - 1, MIDDLE = MOST_KEYS / 2 };

typedef struct Node {
    uint64_t count;
    uint64_t keys[MOST_KEYS];
    LINK(Node) children[ORDER];
    uint64_t values[MOST_KEYS];
} Node;

#ifdef IN_POOL
#define WORDS perdure_array_of(PERDURE_TYPE(uint64_t), MOST_KEYS)
#define LINKS perdure_array_of(perdure_address_of(PERDURE_TYPE(Node)), ORDER)
PERDURE_STRUCT(Node, PERDURE_FIELD(Node, count, PERDURE_TYPE(uint64_t)),
               PERDURE_FIELD(Node, keys, WORDS), PERDURE_FIELD(Node, children, LINKS),
               PERDURE_FIELD(Node, values, WORDS));
#endif

static LINK(Node) root;
static uint64_t key_count, searches_per_round, turn;

static inline size_t position(const Node *node, uint64_t key)
{
    size_t at = 0;
    while (at < node->count && node->keys[at] < key)
        at++;
    return at;
}

/* Puts a key at `at`, with a child to its right. */
static void wedge(Node *node, size_t at, uint64_t key, uint64_t value, LINK(Node) right)
{
    for (size_t i = node->count++; i > at; i--) {
        node->keys[i] = node->keys[i - 1];
        node->values[i] = node->values[i - 1];
        node->children[i + 1] = node->children[i];
    }
    node->keys[at] = key;
    node->values[at] = value;
    node->children[at + 1] = right;
}

/* Halves the full child at `at`. */
static void split(Node *parent, size_t at)
{
    LINK(Node) made = NEW(Node);
    Node *left = FOLLOW(parent->children[at]), *right = FOLLOW(made);
    left->count = right->count = MIDDLE;
    memcpy(right->keys, left->keys + MIDDLE + 1, MIDDLE * sizeof *left->keys);
    memcpy(right->values, left->values + MIDDLE + 1, MIDDLE * sizeof *left->values);
    memcpy(right->children, left->children + MIDDLE + 1, (MIDDLE + 1) * sizeof *left->children);
    wedge(parent, at, left->keys[MIDDLE], left->values[MIDDLE], made);
}

static void insert(uint64_t key, uint64_t value)
{
    Node *node = FOLLOW(root);
    if (node->count == MOST_KEYS) {
        LINK(Node) old_root = root;
        root = NEW(Node);
        node = FOLLOW(root);
        node->children[0] = old_root;
        split(node, 0);
    }
    while (!IS_NULL(node->children[0])) {
        size_t at = position(node, key);
        Node *child = FOLLOW(node->children[at]);
        if (child->count == MOST_KEYS)
            split(node, at);
        else
            node = child;
    }
    wedge(node, position(node, key), key, value, node->children[0]);
}

static inline uint64_t search(uint64_t key)
{
    for (const Node *node = FOLLOW(root); node != NULL;) {
        size_t at = position(node, key);
        if (at < node->count && node->keys[at] == key)
            return node->values[at];
        node = FOLLOW(node->children[at]);
    }
    fail("b_tree", "a key is missing");
}

static struct round run_round(void)
{
    uint64_t sum = 0, first = turn, start_ns = now_ns();
    turn += searches_per_round;
    for (uint64_t i = first; i < turn; i++)
        sum += search(mix(scale(mix(i), key_count)));
    return (struct round){now_ns() - start_ns, sum};
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "b_tree DIR KEYS SEARCHES");
    key_count = parse_count(argv[2]);
    searches_per_round = parse_count(argv[3]);
    open_heap(argv[1], key_count / MIDDLE * sizeof(Node));
    root = NEW(Node);
    for (uint64_t number = 0; number < key_count; number++)
        insert(mix(number), number);
    seal_heap();
    serve(run_round);
}
