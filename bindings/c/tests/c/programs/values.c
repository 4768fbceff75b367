/* Pointers, names, options and misuse. */

#include "nodes.h"

static int resolve(perdure_tx *tx, const char *name, perdure_id *object, void *context) {
    NONE(PERDURE_CREATE(tx, Node, NULL), PERDURE_INVALID, "only reads");
    return perdure_lookup(tx, strcmp(name, "best") ? name : context, object);
}

void pointers(perdure_store *plain) {
    make(plain, "/a", 1), make(plain, "/b", 2), make(plain, "/c", 3);
    perdure_options *options = options_for(arguments);
    OK(perdure_options_add_resolver(options, "mine", resolve, "/c"));
    perdure_store *store = open_with(arguments, options);
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    const Node *a = PERDURE_OPEN(tx, Node, "/a"), *b = PERDURE_OPEN(tx, Node, "/b");
    OK(perdure_point(tx, &a->next, b));
    CHECK(PERDURE_FOLLOW(tx, Node, &a->next) == b);
    OK(perdure_retarget(tx, id_of(tx, a), id_of(tx, b), id_of(tx, PERDURE_OPEN(tx, Node, "/c"))));
    CHECK(PERDURE_FOLLOW(tx, Node, &a->next)->value == 3);
    OK(perdure_point_late(tx, &a->next, "/later", NULL));
    NONE(perdure_try_follow(tx, &a->next, PERDURE_TYPE(Node), 1), PERDURE_NOT_FOUND, "/later");
    CHECK(PERDURE_CREATE(tx, Pair, "/later"));
    NONE(perdure_try_follow(tx, &a->next, PERDURE_TYPE(Node), 1), PERDURE_TYPE_MISMATCH, "Pair");
    OK(perdure_bind(tx, "/later", id_of(tx, b), true));
    CHECK(PERDURE_FOLLOW(tx, Node, &a->next) == b);
    OK(perdure_point_late(tx, &b->next, "best", "mine"));
    CHECK(PERDURE_FOLLOW(tx, Node, &b->next)->value == 3);
    OK(perdure_point_read_only(tx, &a->next, b));
    Node *boxed = perdure_box_new(tx, &a->more, PERDURE_TYPE(Node));
    OK(perdure_string_set(tx, &boxed->name, LONG_TEXT, PERDURE_TERMINATED));
    perdure_slice own = perdure_string_get(tx, &boxed->name);
    OK(perdure_string_set(tx, &boxed->name, own.data + 2, own.size - 2));
    perdure_handle handle;
    OK(perdure_handle_of(tx, boxed, &handle));
    OK(perdure_commit(tx));

    tx = begin(store, PERDURE_WRITE);
    a = PERDURE_OPEN(tx, Node, "/a");
    CHECK(perdure_box_get(tx, &a->more, PERDURE_TYPE(Node)) == PERDURE_AT(tx, Node, handle));
    CHECK(is(perdure_string_get(tx, &PERDURE_AT(tx, Node, handle)->name), &LONG_TEXT[2]));
    CHECK(perdure_clear(tx, &a->more, perdure_box_of(PERDURE_TYPE(Node))));
    CHECK(!perdure_box_get(tx, &a->more, PERDURE_TYPE(Node)));
    b = PERDURE_FOLLOW(tx, Node, &a->next);
    NONE(PERDURE_EDIT(tx, Node, b), PERDURE_DENIED, "read-only");
    OK(perdure_delete(tx, id_of(tx, b)));
    NONE(PERDURE_EDIT(tx, Node, b), PERDURE_INVALID, "deleted");
    CHECK(!PERDURE_FOLLOW(tx, Node, &a->next));
    FAILS(perdure_commit(tx), PERDURE_NOT_FOUND, "deleted");

    /* Bits that lead outside the object, into its header, or between words. */
    for (uint64_t *bits = (uint64_t[]){(uint64_t)1 << 30, 4096 - 8, 16, 1025, 0}; *bits; bits++) {
        tx = begin(store, PERDURE_WRITE);
        Node *node = PERDURE_CREATE(tx, Node, NULL);
        memcpy(&node->next, bits, 8);
        NONE(PERDURE_FOLLOW(tx, Node, &node->next), PERDURE_DAMAGED, "offset");
        perdure_abort(tx);
    }
    perdure_store_close(store);
}

static int join_names(const char *name, perdure_id object, bool is_directory, void *context) {
    (void)object;
    strcat(strcat(context, name), is_directory ? "/ " : " ");
    return strcmp(name, "/d/stop") == 0 ? 42 : 0;
}

void names(perdure_store *store) {
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    Node *owner = PERDURE_CREATE(tx, Node, "/d/e/owner");
    CHECK(perdure_create_for(tx, "/d/tied", PERDURE_TYPE(Pair), PERDURE_TIED, owner));
    CHECK(perdure_create_for(tx, "/d/brief", PERDURE_TYPE(Pair), PERDURE_PROCESS, NULL));
    NONE(PERDURE_CREATE(tx, Node, "/d/tied"), PERDURE_EXISTS, "/d/tied");
    perdure_id id = id_of(tx, owner);
    perdure_hold *hold = perdure_hold_object(tx, id);
    CHECK(hold);
    OK(perdure_commit(tx));

    char listed[100] = "", name[36];
    tx = begin(store, PERDURE_WRITE);
    OK(perdure_lock(tx, id));
    perdure_id_name(id, name);
    CHECK(PERDURE_OPEN(tx, Node, name) == perdure_root(tx, id, PERDURE_TYPE(Node)));
    OK(perdure_rename(tx, "/d/e/owner", "/d/stop", false));
    CHECK(perdure_list(tx, "/d", join_names, listed) == 42);
    CHECK(strcmp(listed, "/d/brief /d/e/ /d/stop ") == 0);
    OK(perdure_delete(tx, id));
    OK(perdure_remove(tx, "/d/e", false));
    FAILS(perdure_lookup(tx, "/d/tied", NULL), PERDURE_NOT_FOUND, "/d/tied");
    FAILS(perdure_remove(tx, "/d", false), PERDURE_INVALID, "not empty");
    OK(perdure_remove(tx, "/d", true));
    OK(perdure_commit(tx));
    perdure_hold_free(hold);
}

typedef struct Gapped { uint64_t first, hidden, last; } Gapped, Short, Wrong;
typedef struct Native { struct Native *next; } Native;
PERDURE_STRUCT(Gapped, PERDURE_FIELD(Gapped, first, PERDURE_TYPE(uint64_t)),
               PERDURE_FIELD(Gapped, last, PERDURE_TYPE(uint64_t)));
PERDURE_STRUCT(Short, PERDURE_FIELD(Short, first, PERDURE_TYPE(uint64_t)));
PERDURE_STRUCT(Wrong, PERDURE_FIELD(Wrong, first, PERDURE_TYPE(uint32_t)));
PERDURE_STRUCT(Native, PERDURE_FIELD(Native, next, perdure_address_of(PERDURE_TYPE(Native))));

static int end_it(perdure_tx *tx, void *status) {
    if (status)
        return *(int *)status;
    FAILS(perdure_commit(tx), PERDURE_INVALID, "callback");
    return 0;
}

void misuse(perdure_store *store) {
    make(store, "/node", 1);
    Node outside = {0};
    NONE(perdure_store_open(NULL, NULL), PERDURE_INVALID, "`path` is NULL");
    NONE(perdure_begin(NULL, PERDURE_READ), PERDURE_INVALID, "`store` is NULL");
    NONE(perdure_begin(store, 0), PERDURE_INVALID, "kind 0");
    FAILS(perdure_commit(NULL), PERDURE_INVALID, "`tx` is NULL");
    NONE(PERDURE_FOLLOW(NULL, Node, &outside.next), PERDURE_INVALID, "`tx` is NULL");
    FAILS(perdure_run(store, PERDURE_WRITE, NULL, NULL), PERDURE_INVALID, "`body`");
    FAILS(perdure_run(store, PERDURE_WRITE, end_it, NULL), PERDURE_INVALID, "callback");
    CHECK(perdure_run(store, PERDURE_WRITE, end_it, &(int){7}) == 7);
    perdure_abort(NULL), perdure_store_close(NULL), perdure_options_free(NULL);

    perdure_tx *tx = begin(store, PERDURE_WRITE);
    const Node *node = PERDURE_OPEN(tx, Node, "/node");
    NONE(PERDURE_OPEN(tx, Pair, "/node"), PERDURE_TYPE_MISMATCH, "/node");
    NONE(PERDURE_OPEN(tx, Node, "/\xff"), PERDURE_INVALID, "UTF-8");
    NONE(perdure_open(tx, "/node", perdure_vec_of(NULL)), PERDURE_INVALID, "`type` is NULL");
    NONE(PERDURE_NEW(tx, Gapped, node), PERDURE_INVALID, "`last` is at offset 16");
    NONE(PERDURE_NEW(tx, Short, node), PERDURE_INVALID, "end at 8 of 24");
    NONE(PERDURE_NEW(tx, Wrong, node), PERDURE_INVALID, "`first` has 8 bytes");
    NONE(PERDURE_NEW(tx, Native, node), PERDURE_INVALID, "only a pool");
    CHECK(perdure_type_size(PERDURE_TYPE(Native)) == 8);
    CHECK(!perdure_type_size(perdure_array_of(PERDURE_TYPE(Node), 0)));
    CHECK(!perdure_type_size(perdure_array_of(PERDURE_TYPE(Node), SIZE_MAX)));
    CHECK(!perdure_type_size(perdure_map_of(PERDURE_TYPE(double), PERDURE_TYPE(bool))));
    NONE(PERDURE_EDIT(tx, Node, &outside), PERDURE_INVALID, "not an address");
    NONE(perdure_edit(tx, node, SIZE_MAX), PERDURE_INVALID, "outside");
    NONE(perdure_edit(tx, NULL, 1), PERDURE_INVALID, "NULL");
    NONE(perdure_alloc(tx, node, PERDURE_TYPE(Node), 0), PERDURE_INVALID, "`count`");
    FAILS(perdure_point(tx, &node->next, &outside), PERDURE_INVALID, "`target`");
    FAILS(perdure_string_set(tx, &node->name, "\xff", 1), PERDURE_INVALID, "UTF-8");
    FAILS(perdure_string_set(tx, &node->name, NULL, 1), PERDURE_INVALID, "NULL");
    FAILS(PERDURE_FREE(tx, Node, node), PERDURE_INVALID, "root");
    FAILS(perdure_fence(tx), PERDURE_INVALID, "perdure_begin_direct");
    Node *array = perdure_alloc(tx, node, PERDURE_TYPE(Node), 5);
    OK(perdure_string_set(tx, &array[4].name, LONG_TEXT, PERDURE_TERMINATED));
    FAILS(perdure_free(tx, array, PERDURE_TYPE(Node), 2), PERDURE_STALE, "no such allocation");
    OK(perdure_free(tx, array, PERDURE_TYPE(Node), 5));
    FAILS(perdure_free(tx, array, PERDURE_TYPE(Node), 5), PERDURE_STALE, "freed");
    OK(perdure_commit(tx));

    for (int kind = PERDURE_READ; kind <= PERDURE_SNAPSHOT; kind += PERDURE_SNAPSHOT - PERDURE_READ) {
        tx = begin(store, kind);
        NONE(PERDURE_EDIT(tx, Node, PERDURE_OPEN(tx, Node, "/node")), PERDURE_INVALID, "only reads");
        OK(perdure_commit(tx));
    }
}

void options(perdure_store *store) {
    make(store, "/node", 1);
    perdure_options *chosen = options_for(arguments);
    FAILS(perdure_options_set(chosen, 99, 1), PERDURE_INVALID, "option 99");
    FAILS(perdure_options_set(chosen, PERDURE_OPTION_MEDIUM, 0), PERDURE_INVALID, "medium 0");
    OK(perdure_options_set(chosen, PERDURE_OPTION_CREATE, 0));
    char absent[4096];
    snprintf(absent, sizeof absent, "%s-absent", arguments[1]);
    NONE(perdure_store_open(absent, chosen), PERDURE_NOT_FOUND, "no store");
    OK(perdure_options_set(chosen, PERDURE_OPTION_TIMEOUT_MS, 20));
    OK(perdure_options_set(chosen, PERDURE_OPTION_SNAPSHOT_BYTES, 0));
    OK(perdure_options_set(chosen, PERDURE_OPTION_SYNC_INTERVAL_MS, UINT64_MAX));
    OK(perdure_options_set(chosen, PERDURE_OPTION_TRANSACTION_BYTES, MIB));
    perdure_store *strict = perdure_store_open(arguments[1], chosen);
    perdure_tx *holder = begin(store, PERDURE_WRITE), *tx = begin(strict, PERDURE_READ);
    CHECK(PERDURE_EDIT(holder, Node, PERDURE_OPEN(holder, Node, "/node")));
    NONE(PERDURE_OPEN(tx, Node, "/node"), PERDURE_TIMEOUT, "/node");
    perdure_abort(holder), perdure_abort(tx);
    tx = begin(strict, PERDURE_SNAPSHOT);
    set_value(strict, PERDURE_DEFERRED, "/node", 2);
    OK(perdure_store_sync(strict));
    NONE(PERDURE_OPEN(tx, Node, "/node"), PERDURE_EXPIRED, "expired");
    perdure_abort(tx);
    CHECK(perdure_run(strict, PERDURE_WRITE, grow, &(Growth){"/node", 2, 0}) ==
          (perdure_store_medium(strict) == PERDURE_DISK ? PERDURE_TOO_LARGE : PERDURE_OK));
    perdure_store_close(strict);
    OK(perdure_options_set(chosen, PERDURE_OPTION_READ_ONLY, 1));
    strict = open_with(arguments, chosen);
    NONE(perdure_begin(strict, PERDURE_WRITE), PERDURE_DENIED, "read-only");
    perdure_store_close(strict);
}

void numbers(perdure_store *store) {
    typedef float Ratio;
    CHECK(PERDURE_TYPE(int) == PERDURE_TYPE(int32_t) && PERDURE_TYPE(unsigned) == PERDURE_TYPE(uint32_t));
    CHECK(PERDURE_TYPE(long) == PERDURE_TYPE(int64_t) && PERDURE_TYPE(size_t) == PERDURE_TYPE(uint64_t));
    CHECK(PERDURE_TYPE(unsigned long long) == PERDURE_TYPE(uint64_t));
    CHECK(PERDURE_TYPE(signed char) == PERDURE_TYPE(int8_t) && PERDURE_TYPE(short int) == PERDURE_TYPE(int16_t));
    CHECK(PERDURE_NUMBER(Ratio) == PERDURE_TYPE(float) && PERDURE_NUMBER(double) == PERDURE_TYPE(double));
    CHECK(PERDURE_TYPE(ssize_t) == PERDURE_TYPE(int64_t) && !PERDURE_TYPE(long double));
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    CHECK(PERDURE_CREATE(tx, unsigned long, "/count") && PERDURE_OPEN(tx, uint64_t, "/count"));
    NONE(PERDURE_OPEN(tx, int, "/count"), PERDURE_TYPE_MISMATCH, "perdure_migrate");
    OK(perdure_commit(tx));
}
