/* Walks a list of the values 0, 1, 2 and so on, allocated one by one. The result is their sum. */
#include "links.h"

typedef struct Node {
    LINK(Node) next;
    uint64_t value;
} Node;

#ifdef IN_POOL
PERDURE_STRUCT(Node, PERDURE_FIELD(Node, next, perdure_address_of(PERDURE_TYPE(Node))),
               PERDURE_FIELD(Node, value, PERDURE_TYPE(uint64_t)));
#endif

static LINK(Node) head;

static struct round run_round(void)
{
    uint64_t sum = 0, start_ns = now_ns();
    for (const Node *node = FOLLOW(head); node != NULL; node = FOLLOW(node->next))
        sum += node->value;
    return (struct round){now_ns() - start_ns, sum};
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage", "linked_list DIR NODES");
    uint64_t node_count = parse_count(argv[2]);
    open_heap(argv[1], node_count * 2 * sizeof(Node));
    LINK(Node) *link = &head;
    for (uint64_t value = 0; value < node_count; value++) {
        *link = NEW(Node);
        Node *node = FOLLOW(*link);
        node->value = value;
        link = &node->next;
    }
    seal_heap();
    serve(run_round);
}
