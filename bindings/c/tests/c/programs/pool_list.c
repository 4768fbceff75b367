/* A list in a pool, and its copies. */

#define _DEFAULT_SOURCE
#include "test.h"
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct node { int64_t value; struct node *next; } Node;
PERDURE_STRUCT(Node,
    PERDURE_FIELD(Node, value, PERDURE_TYPE(int64_t)),
    PERDURE_FIELD(Node, next, perdure_address_of(PERDURE_TYPE(Node))));

/* `marks` are a pointer just past an array, one with a tag, and two that are no addresses. */
typedef struct List { Node *first, *others, *marks[4]; } List;
PERDURE_STRUCT(List,
    PERDURE_FIELD(List, first, perdure_address_of(PERDURE_TYPE(Node))),
    PERDURE_FIELD(List, others, perdure_address_of(PERDURE_TYPE(Node))),
    PERDURE_FIELD(List, marks, perdure_array_of(perdure_address_of(PERDURE_TYPE(Node)), 4)));

long sum_list(const struct node *node);

enum { NODES = 300000 };
#define SUM ((long)NODES * (NODES + 1) / 2)

static List *open_list(perdure_store *store, const char *name, int flags, perdure_pool **pool) {
    CHECK((*pool = perdure_pool_open(store, name, flags)));
    List *list = PERDURE_POOL_ROOT(*pool, List);
    CHECK(list);
    return list;
}

static int waiting(perdure_pool *pool) {
    int count = 0;
    bool is_waiting;
    for (size_t at = 0; perdure_pool_piece(pool, at, NULL, NULL, &is_waiting); at++) count += is_waiting;
    return count;
}

static void check_list(const List *list) {
    CHECK(sum_list(list->first) == SUM);
    CHECK(list->marks[0] == list->first + 1 && (char *)list->marks[1] == (char *)list->first + 1);
    CHECK((intptr_t)list->marks[2] == 1 && (intptr_t)list->marks[3] == -1);
}

static void push(perdure_pool *pool, Node **first, int64_t value) {
    Node *node = PERDURE_POOL_NEW(pool, Node);
    CHECK(node);
    *node = (Node){value, *first};
    *first = node;
}

static void make(perdure_store *store) {
    perdure_pool *pool;
    List *list = open_list(store, "/list", PERDURE_POOL_CREATE, &pool);
    OK(perdure_pool_begin(pool));
    OK(PERDURE_POOL_EDIT(pool, *list));
    for (int value = 1; value <= NODES; value++) push(pool, &list->first, value);
    uintptr_t marks[] = {(uintptr_t)(list->first + 1), (uintptr_t)list->first + 1, 1, UINTPTR_MAX};
    memcpy(list->marks, marks, sizeof marks);
    OK(perdure_pool_commit(pool));
    CHECK(perdure_pool_piece(pool, 2, NULL, NULL, NULL));
    printf("%p\n", (void *)list);
    perdure_pool_close(pool);
}

static void verify(perdure_store *store) {
    perdure_pool *pool;
    List *list = open_list(store, "/list", 0, &pool);
    check_list(list);
    printf("%p\n", (void *)list);
    perdure_pool_close(pool);
}

static void copies(perdure_store *store) {
    perdure_pool *pools[3];
    List *original = open_list(store, "/list", 0, &pools[0]);
    List *lazy = open_list(store, "/copy", 0, &pools[1]);
    List *eager = open_list(store, "/unpacked", PERDURE_POOL_RELOCATE_NOW, &pools[2]);
    CHECK(waiting(pools[0]) == 0 && waiting(pools[1]) == 2 && waiting(pools[2]) == 0);
    CHECK(lazy->first->value == NODES && waiting(pools[1]) == 1);
    check_list(original), check_list(lazy), check_list(eager);
    CHECK(waiting(pools[1]) == 0);

    OK(perdure_pool_begin(pools[0]));
    for (Node *node = lazy->first; node; node = node->next) {
        if (node->value % 1000 != 0) continue;
        OK(PERDURE_POOL_EDIT(pools[0], node->value));
        node->value += 1;
    }
    OK(perdure_pool_commit(pools[0]));
    CHECK(sum_list(lazy->first) == SUM + NODES / 1000);
    check_list(original), check_list(eager);

    /* A copy keeps its new addresses. */
    perdure_pool_close(pools[1]);
    CHECK(open_list(store, "/copy", 0, &pools[1]) == lazy && waiting(pools[1]) == 0);
    CHECK(sum_list(lazy->first) == SUM + NODES / 1000);
    for (int at = 0; at < 3; at++) perdure_pool_close(pools[at]);
}

/* Closes a pool, and takes its addresses. */
static void displace(perdure_pool *pool) {
    void *starts[8];
    size_t sizes[8], count = 0;
    while (count < 8 && perdure_pool_piece(pool, count, &starts[count], &sizes[count], NULL)) count++;
    perdure_pool_close(pool);
    while (count--) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        CHECK(mmap(starts[count], sizes[count], PROT_NONE, flags, -1, 0) == starts[count]);
    }
}

/* Leaves some pieces two moves behind, and some none. */
static void relocate_until_killed(perdure_store *store) {
    for (int round = 0; round < 5000; round++) {
        perdure_pool *pool;
        List *list = open_list(store, "/list", round % 3 ? 0 : PERDURE_POOL_RELOCATE_NOW, &pool);
        CHECK(round % 3 != 1 || list->first->value == NODES);
        displace(pool);
        if (round == 0) puts("moving"), fflush(stdout);
    }
}

static void die_in_a_transaction(perdure_store *store) {
    perdure_pool *pool;
    List *list = open_list(store, "/list", 0, &pool);
    OK(perdure_pool_begin(pool));
    OK(PERDURE_POOL_EDIT(pool, list->first->value));
    list->first->value = 777777;
    OK(PERDURE_POOL_EDIT(pool, list->first));
    push(pool, &list->first, 888888);
    _Exit(0);
}

/* The store's modes allow no writing, and with no capability even root keeps to them. */
static void read_with_no_rights(char **argv) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    CHECK(syscall(SYS_capset, &header, none) == 0);
    perdure_store *store = open_store(argv);
    NONE(perdure_pool_open(store, "/list", 0), PERDURE_DENIED, "may only read");
    perdure_pool *pool;
    check_list(open_list(store, "/list", PERDURE_POOL_READ_ONLY, &pool));
    displace(pool);
    List *list = open_list(store, "/list", PERDURE_POOL_READ_ONLY, &pool);
    CHECK(waiting(pool) == 2);
    check_list(list);
    perdure_pool_close(pool);
    perdure_store_close(store);
}

static void links(perdure_store *store) {
    perdure_pool *pool, *other, *copy;
    List *list = open_list(store, "/linking", PERDURE_POOL_CREATE, &pool);
    List *target = open_list(store, "/linked", PERDURE_POOL_CREATE, &other);
    OK(perdure_pool_link(pool, other));
    OK(perdure_pool_link(other, pool));
    /* The target grows after it is linked, and one transaction changes both. */
    OK(perdure_pool_begin(pool));
    OK(PERDURE_POOL_EDIT(pool, *list));
    OK(PERDURE_POOL_EDIT(pool, *target));
    for (int value = 1; value <= NODES; value++) push(other, &target->first, value);
    push(pool, &list->first, 5);
    list->others = target->first, target->others = list->first;
    OK(perdure_pool_commit(pool));
    perdure_pool_close(pool);
    CHECK(sum_list(target->others) == 5);

    /* The target moves by way of its own name, and its old addresses stay taken. */
    displace(other);
    open_list(store, "/linked", PERDURE_POOL_RELOCATE_NOW, &other);
    perdure_pool_close(other);
    list = open_list(store, "/linking", 0, &pool);
    CHECK(sum_list(list->others) == SUM);

    OK(perdure_copy(store, "/linking", "/shallow", false, false));
    CHECK(open_list(store, "/shallow", 0, &copy)->others == list->others);
    perdure_pool_close(copy);
    OK(perdure_copy(store, "/linking", "/deep", true, false));
    List *deep = open_list(store, "/deep", 0, &copy);
    CHECK(deep->others != list->others && sum_list(deep->others) == SUM);
    perdure_pool_close(copy);
    perdure_pool_close(pool);
}

static void follow_link(perdure_store *store) {
    perdure_pool *pool;
    CHECK(sum_list(open_list(store, "/linking", PERDURE_POOL_READ_ONLY, &pool)->others) == SUM);
    perdure_pool_close(pool);
}

static void point_outside(perdure_store *store) {
    static Node outside;
    perdure_pool *pool;
    List *list = open_list(store, "/list", PERDURE_POOL_CREATE, &pool);
    OK(perdure_pool_begin(pool));
    OK(PERDURE_POOL_EDIT(pool, list->first));
    list->first = &outside;
    OK(perdure_pool_commit(pool));
    perdure_pool_close(pool);
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    if (strcmp(argv[3], "read_with_no_rights") == 0) return read_with_no_rights(argv), 0;
    perdure_options *options = options_for(argv);
    /* Relocation is not held to this. */
    if (strcmp(argv[3], "copies") == 0) OK(perdure_options_set(options, PERDURE_OPTION_TRANSACTION_BYTES, 1500000));
    perdure_store *store = open_with(argv, options);
    CASE(make) CASE(verify) CASE(copies) CASE(relocate_until_killed) CASE(die_in_a_transaction)
    CASE(links) CASE(follow_link) CASE(point_outside)
    return 2;
}
