/* Code that knows nothing of Perdure. */

struct node {
    long value;
    struct node *next;
};

long sum_list(const struct node *node);

long sum_list(const struct node *node) {
    long sum = 0;
    for (; node; node = node->next) sum += node->value;
    return sum;
}
