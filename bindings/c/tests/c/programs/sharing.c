/* Threads, processes, deaths, and stores with no transaction. */

#include "nodes.h"

enum { TRANSFERS = 60 };

/* Reads before it writes, in either order, so that conflicts are common. */
static int transfer(perdure_tx *tx, void *turn) {
    bool forward = *(int *)turn % 2;
    const Node *from = PERDURE_OPEN(tx, Node, forward ? "/a" : "/b");
    const Node *to = PERDURE_OPEN(tx, Node, forward ? "/b" : "/a");
    if (!from || !to)
        return perdure_status();
    CHECK(from->value + to->value == 2000);
    Node *taken = PERDURE_EDIT(tx, Node, from), *given = PERDURE_EDIT(tx, Node, to);
    if (!taken || !given)
        return perdure_status();
    taken->value--, given->value++, given->pairs[0].left++;
    return 0;
}

static void *transfers(void *store) {
    for (int turn = 0; turn < TRANSFERS; turn++)
        OK(perdure_run(store, turn % 3 ? PERDURE_DEFERRED : PERDURE_WRITE, transfer, &turn));
    return NULL;
}

void contend(perdure_store *store) {
    make(store, "/a", 1000), make(store, "/b", 1000);
    pid_t child = fork();
    pthread_t threads[3];
    for (int at = 0; at < 3; at++)
        CHECK(pthread_create(&threads[at], NULL, transfers, store) == 0);
    for (int at = 0; at < 3; at++)
        pthread_join(threads[at], NULL);
    if (child == 0)
        _Exit(0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    perdure_tx *tx = begin(store, PERDURE_READ);
    const Node *a = PERDURE_OPEN(tx, Node, "/a"), *b = PERDURE_OPEN(tx, Node, "/b");
    CHECK(a->value == 1000 && a->pairs[0].left + b->pairs[0].left == 6 * TRANSFERS);
    OK(perdure_commit(tx));
}

typedef struct { perdure_store *store; pthread_barrier_t both; int runs; } Meeting;

static int meet(perdure_tx *tx, void *context) {
    Meeting *meeting = context;
    const Node *node = PERDURE_OPEN(tx, Node, "/node");
    if (__atomic_add_fetch(&meeting->runs, 1, __ATOMIC_SEQ_CST) <= 2)
        pthread_barrier_wait(&meeting->both);
    Node *edited = PERDURE_EDIT(tx, Node, node);
    if (edited)
        edited->value++;
    return 0; /* Even a body that ignores the conflict runs again. */
}

static void *attend(void *meeting) {
    OK(perdure_run(((Meeting *)meeting)->store, PERDURE_WRITE, meet, meeting));
    return NULL;
}

void conflict(perdure_store *store) {
    make(store, "/node", 0);
    Meeting meeting = {.store = store};
    pthread_t other;
    pthread_barrier_init(&meeting.both, NULL, 2);
    CHECK(pthread_create(&other, NULL, attend, &meeting) == 0);
    attend(&meeting);
    pthread_join(other, NULL);
    CHECK(meeting.runs >= 3 && value_of(store, "/node") == 2);
}

void die_in_transaction(perdure_store *store) {
    make(store, "/node", 1);
    set_value(store, PERDURE_WRITE, "/node", 424242);
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    CHECK(perdure_create_for(tx, "/brief", PERDURE_TYPE(Pair), PERDURE_PROCESS, NULL));
    OK(perdure_commit(tx));
    tx = begin(store, PERDURE_WRITE);
    Node *node = PERDURE_EDIT(tx, Node, PERDURE_OPEN(tx, Node, "/node"));
    node->value = 666666;
    OK(perdure_string_set(tx, &node->name, LONG_TEXT, PERDURE_TERMINATED));
    OK(perdure_point(tx, &node->next, PERDURE_NEW(tx, Node, node)));
    raise(SIGKILL);
}

void direct(perdure_store *store) {
    make(store, "/node", 1), make(store, "/other", 0);
    set_value(store, PERDURE_DEFERRED, "/node", 2);
    perdure_id id, other;
    perdure_tx *tx = begin(store, PERDURE_READ), *past = begin(store, PERDURE_SNAPSHOT);
    OK(perdure_lookup(tx, "/node", &id));
    OK(perdure_lookup(tx, "/other", &other));
    OK(perdure_commit(tx));
    for (int dies = 0; dies < 2; dies++) {
        CHECK(tx = perdure_begin_direct(store, &id, 1));
        NONE(perdure_root(tx, other, PERDURE_TYPE(Node)), PERDURE_INVALID, "not given");
        NONE(PERDURE_CREATE(tx, Node, "/new"), PERDURE_INVALID, "needs a transaction");
        FAILS(perdure_lookup(tx, "/other", NULL), PERDURE_INVALID, "needs a transaction");
        FAILS(perdure_kv_size(tx, other, NULL), PERDURE_INVALID, "needs a transaction");
        set_value(store, PERDURE_WRITE, "/other", 1); /* What was refused is not locked. */
        Node *node = (Node *)perdure_root(tx, id, PERDURE_TYPE(Node));
        for (int step = 0; step < 20; step++) {
            node->pairs[1].left++; /* Flushed only at the end. */
            node->value++;
            OK(perdure_flush(tx, &node->value, 8));
            CHECK(perdure_alloc(tx, node, PERDURE_TYPE(char), 1000));
            OK(perdure_fence(tx));
        }
        OK(perdure_flush(tx, &node->pairs[1].left, 4));
        if (dies) {
            OK(perdure_fence(tx));
            OK(perdure_string_set(tx, &node->name, LONG_TEXT, PERDURE_TERMINATED));
            raise(SIGKILL);
        }
        node->pairs[2].left = 9; /* Never flushed. */
        OK(perdure_commit(tx));
        CHECK(PERDURE_OPEN(past, Node, "/node")->value == 2 && value_of(store, "/node") == 22);
        perdure_abort(past);
    }
}

void after_direct(perdure_store *store) {
    perdure_tx *tx = begin(store, PERDURE_READ);
    const Node *node = PERDURE_OPEN(tx, Node, "/node");
    CHECK(node->value == 42 && node->pairs[1].left == 40 && is(perdure_string_get(tx, &node->name), ""));
    CHECK(node->pairs[2].left == (perdure_store_medium(store) == PERDURE_DISK ? 0 : 9));
    OK(perdure_commit(tx));
}
