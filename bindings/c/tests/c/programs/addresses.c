/* Declared ranges, and addresses that last. */

#include "nodes.h"

/* Declares many ranges, some twice and some overlapping the library's own, and writes them last. */
void late_writes(perdure_store *store) {
    make(store, "/list", 0);
    for (int round = 1; round <= 4; round++) {
        bool commits = round % 2;
        perdure_tx *tx = begin(store, round == 3 ? PERDURE_DEFERRED : PERDURE_WRITE);
        Node *nodes[500] = {PERDURE_EDIT(tx, Node, PERDURE_OPEN(tx, Node, "/list"))};
        for (int at = 1; at < 500; at++) {
            const Node *next = PERDURE_FOLLOW(tx, Node, &nodes[at - 1]->next);
            CHECK(!next == (round == 1));
            if (next && at % 7 == 0) {
                const Node *after = PERDURE_FOLLOW(tx, Node, &next->next);
                OK(PERDURE_FREE(tx, Node, next));
                OK(perdure_point(tx, &(next = PERDURE_NEW(tx, Node, nodes[0]))->next, after));
            }
            CHECK(!next || perdure_edit(tx, (const char *)&next->pairs + 3, 6));
            nodes[at] = next ? PERDURE_EDIT(tx, Node, next) : PERDURE_NEW(tx, Node, nodes[0]);
            OK(perdure_point(tx, &nodes[at - 1]->next, nodes[at]));
            OK(perdure_string_set(tx, &nodes[at]->name, LONG_TEXT, PERDURE_TERMINATED));
        }
        perdure_tx *past = begin(store, PERDURE_SNAPSHOT);
        for (int at = 0; at < 500; at++)
            nodes[at]->value = nodes[at]->pairs[0].right = (uint32_t)round;
        commits ? OK(perdure_commit(tx)) : perdure_abort(tx);

        perdure_tx *views[2] = {past, begin(store, PERDURE_READ)};
        int expected[2] = {round == 1 ? 0 : round == 4 ? 3 : 1, round < 3 ? 1 : 3};
        for (int view = 0; view < 2; view++) {
            int count = 0;
            tx = views[view];
            for (const Node *node = PERDURE_OPEN(tx, Node, "/list"); node;
                 node = PERDURE_FOLLOW(tx, Node, &node->next), count++)
                CHECK((int)node->value == expected[view] && node->pairs[0].right == node->value);
            CHECK(count == (expected[view] ? 500 : 1));
            OK(perdure_commit(tx));
        }
    }
}

/* An address from a read lasts through the first write, growth, and more objects than are kept. */
void addresses_last(perdure_store *store) {
    enum { OBJECTS = 2000 };
    make(store, "/first", 7);
    CHECK(value_of(store, "/first") == 7);
    perdure_options *options = options_for(arguments);
    OK(perdure_options_set(options, PERDURE_OPTION_MAPPINGS, 16));
    perdure_store *cramped = open_with(arguments, options);
    CHECK(value_of(cramped, "/first") == 7);
    perdure_tx *tx = begin(cramped, PERDURE_WRITE);
    const Node *first = PERDURE_OPEN(tx, Node, "/first"), *last = first;
    for (int at = 0; at < 4; at++)
        CHECK(perdure_alloc(tx, first, PERDURE_TYPE(uint8_t), MIB) && first->value == 7);
    for (int at = 0; at < OBJECTS; at++) {
        Node *node = PERDURE_CREATE(tx, Node, NULL);
        OK(perdure_point(tx, &last->next, node));
        last = node;
    }
    CHECK(perdure_alloc(tx, last, PERDURE_TYPE(uint8_t), 4 * MIB));
    PERDURE_EDIT(tx, Node, first)->value = 8;
    OK(perdure_commit(tx));

    static const Node *nodes[OBJECTS + 1];
    tx = begin(cramped, PERDURE_WRITE);
    nodes[0] = PERDURE_OPEN(tx, Node, "/first");
    for (int at = 1; at <= OBJECTS; at++)
        CHECK(nodes[at] = PERDURE_FOLLOW(tx, Node, &nodes[at - 1]->next));
    for (int at = 0; at <= OBJECTS; at += 100)
        PERDURE_EDIT(tx, Node, nodes[at])->value++;
    CHECK(nodes[0]->value == 9 && nodes[1]->value == 0 && nodes[OBJECTS]->value == 1);
    OK(perdure_release(tx));
    NONE(PERDURE_EDIT(tx, Node, nodes[1]), PERDURE_INVALID, "not an address");
    OK(perdure_commit(tx));
    CHECK(value_of(store, "/first") == 9);
    perdure_store_close(cramped);
}

/* A new object grows in one go, to the size that the last argument gives in MiB. */
void big_object(perdure_store *store) {
    Growth growth = {"/big", (size_t)atoi(arguments[4]), 0};
    OK(perdure_run(store, PERDURE_WRITE, grow, &growth));
    CHECK(growth.runs == 1 && value_of(store, "/big") == growth.mibs);
}

static int make_many(perdure_tx *tx, void *runs) {
    ++*(int *)runs;
    for (int at = 0; at < 40; at++) {
        const Node *node = PERDURE_CREATE(tx, Node, NULL);
        if (!node || !perdure_alloc(tx, node, PERDURE_TYPE(char), MIB / 4))
            return perdure_status();
    }
    return 0;
}

void limited_addresses(perdure_store *unlimited) {
    make(unlimited, "/old", 0);
    perdure_store_close(unlimited);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){128 * MIB, 128 * MIB}) == 0);
    perdure_store *store = open_store(arguments);
    for (int at = 0; at < 2; at++) {
        Growth growth = {at ? "/new" : "/old", 12, 0};
        OK(perdure_run(store, PERDURE_WRITE, grow, &growth));
        CHECK(growth.runs > 1 && growth.runs < 5 && value_of(store, growth.name) == 12);
    }
    int runs = 0;
    OK(perdure_run(store, PERDURE_WRITE, make_many, &runs));
    CHECK(runs > 1 && runs < 5);
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    for (int at = 0; at < 1000; at++)
        CHECK(PERDURE_CREATE(tx, Node, NULL));
    perdure_abort(tx);
    for (int attempt = 0; attempt < 2; attempt++) {
        tx = begin(store, PERDURE_WRITE);
        CHECK(!perdure_alloc(tx, PERDURE_OPEN(tx, Node, "/old"), PERDURE_TYPE(char), 200 * MIB));
        FAILS(perdure_commit(tx), attempt ? PERDURE_TOO_LARGE : PERDURE_CONFLICT,
              attempt ? "ulimit -v" : "again");
    }
    CHECK(value_of(store, "/old") == 12);
    perdure_store_close(store);
    exit(0);
}

void undeclared_writes(perdure_store *store) {
    make(store, "/node", 1);
    perdure_options *options = options_for(arguments);
    OK(perdure_options_set(options, PERDURE_OPTION_DEBUG, !getenv("PERDURE_DEBUG")));
    perdure_store *debugged = open_with(arguments, options);
    for (int way = 0; way < 4; way++) {
        perdure_tx *tx = begin(debugged, PERDURE_WRITE);
        Node *node = (Node *)PERDURE_OPEN(tx, Node, "/node");
        if (way != 0)
            *(uint64_t *)perdure_edit(tx, &node->value, 8) = 99;
        node->pairs[2].right = 5;
        if (way == 2)
            CHECK(PERDURE_EDIT(tx, Node, node)); /* Too late. */
        if (way == 3)
            perdure_abort(tx);
        else
            FAILS(perdure_commit(tx), PERDURE_INVALID, "field `pairs[2].right` of a `Node`");
        set_value(store, PERDURE_WRITE, "/node", value_of(store, "/node") + 1);
        tx = begin(debugged, PERDURE_READ);
        const Node *now = PERDURE_OPEN(tx, Node, "/node");
        CHECK((int)now->value == 2 + way && now->pairs[2].right == 0);
        OK(perdure_commit(tx));
    }
    perdure_tx *tx = begin(debugged, PERDURE_WRITE);
    uint64_t *grown = perdure_alloc(tx, PERDURE_OPEN(tx, Node, "/node"), PERDURE_TYPE(uint64_t), 100000);
    grown[100008] = 7;
    FAILS(perdure_commit(tx), PERDURE_INVALID, "in no value");
    perdure_store_close(debugged);
}
