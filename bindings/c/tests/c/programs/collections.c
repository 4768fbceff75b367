/* Vectors, maps, key-value stores and documents. */

#include "nodes.h"

#define TEXT(text) text, PERDURE_TERMINATED
#define SLICE(text) ((perdure_slice){text, sizeof text - 1})

static const void *reopen(perdure_store *store, perdure_tx **tx, int kind, const perdure_type *type) {
    OK(perdure_commit(*tx));
    return perdure_open(*tx = begin(store, kind), "/it", type);
}

void vectors(perdure_store *store) {
    const perdure_type *item = PERDURE_TYPE(Node), *type = perdure_vec_of(item);
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    const perdure_vec *vec = perdure_create(tx, "/it", type);
    CHECK(!perdure_vec_items(tx, vec, item));
    vec = reopen(store, &tx, PERDURE_WRITE, type);
    for (uint64_t at = 0; at < 300; at += 2) {
        Node *two = perdure_vec_push(tx, vec, item, 2);
        two[0].value = at, two[1].value = at + 1;
        OK(perdure_string_set(tx, &two[1].name, TEXT(LONG_TEXT)));
    }
    vec = reopen(store, &tx, PERDURE_WRITE, type);
    ((Node *)perdure_vec_push(tx, vec, item, 1))->value = 300;
    OK(perdure_vec_remove(tx, vec, item, 1));
    ((Node *)perdure_vec_insert(tx, vec, item, 1))->value = 1;
    OK(perdure_vec_truncate(tx, vec, item, 250));
    OK(perdure_vec_reserve(tx, vec, item, 1000));
    CHECK(!perdure_vec_at(tx, vec, item, 250) && strstr(perdure_message(), "250"));
    CHECK(!perdure_vec_insert(tx, vec, item, 251) && perdure_vec_remove(tx, vec, item, 250) < 0);
    vec = reopen(store, &tx, PERDURE_SNAPSHOT, type);
    const Node *nodes = perdure_vec_items(tx, vec, item);
    CHECK(perdure_vec_size(vec) == 250 && perdure_vec_at(tx, vec, item, 249) == &nodes[249]);
    for (uint64_t at = 0; at < 250; at++)
        CHECK(nodes[at].value == at);
    CHECK(is(perdure_string_get(tx, &nodes[249].name), LONG_TEXT));
    OK(perdure_commit(tx));
}

void maps(perdure_store *store) {
    const perdure_type *type = perdure_map_of(PERDURE_TYPE(uint32_t), PERDURE_TYPE(uint64_t));
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    const perdure_map *map = perdure_create(tx, "/it", type);
    for (int round = 0; round < 2; round++) {
        map = reopen(store, &tx, PERDURE_WRITE, type);
        for (uint32_t key = 0; key < 1000; key++) {
            bool is_new;
            *(uint64_t *)perdure_map_put(tx, map, type, &key, sizeof key, &is_new) += key;
            CHECK(is_new == (round == 0));
        }
    }
    uint32_t key = 999;
    OK(perdure_map_remove(tx, map, type, &key, sizeof key));
    FAILS(perdure_map_remove(tx, map, type, &key, sizeof key), PERDURE_NOT_FOUND, "no such key");
    NONE(perdure_map_put(tx, map, type, &key, 2, NULL), PERDURE_INVALID, "4 bytes");
    NONE(perdure_map_put(tx, map, PERDURE_TYPE(Node), &key, 4, NULL), PERDURE_INVALID, "perdure_map_of");
    map = reopen(store, &tx, PERDURE_SNAPSHOT, type);
    CHECK(perdure_map_size(map) == 999 && !perdure_map_get(tx, map, type, &key, sizeof key));
    perdure_cursor cursor = {0};
    perdure_slice found;
    uint64_t sum = 0;
    for (const uint64_t *value; (value = perdure_map_next(tx, map, type, &cursor, &found)); sum += key) {
        memcpy(&key, found.data, sizeof key);
        CHECK(*value == 2 * key && perdure_map_get(tx, map, type, &key, sizeof key) == value);
    }
    CHECK(sum == 998 * 999 / 2);
    OK(perdure_commit(tx));
}

void ordered_maps(perdure_store *store) {
    const perdure_type *type = perdure_btree_of(PERDURE_TYPE(int32_t), PERDURE_TYPE(int64_t));
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    CHECK(perdure_create(tx, "/it", type));
    const perdure_btree *map = reopen(store, &tx, PERDURE_WRITE, type);
    for (int32_t at = 0; at < 2000; at++) {
        int32_t key = at * 7 % 2000 * 2 - 2000;
        *(int64_t *)perdure_btree_put(tx, map, type, &key, sizeof key, NULL) = key;
    }
    map = reopen(store, &tx, PERDURE_WRITE, type);
    const int64_t nearest[] = {-2000, 1998, 10, 10, 12, 8};
    for (int how = PERDURE_FIRST; how <= PERDURE_BEFORE; how++) {
        perdure_slice key = {(const char *)&(int32_t){10}, 4};
        CHECK(*(const int64_t *)perdure_btree_seek(tx, map, type, how, &key) == nearest[how - 1]);
    }
    perdure_slice key = {0};
    int64_t expected = -2000;
    for (const int64_t *value; (value = perdure_btree_seek(tx, map, type, PERDURE_FIRST, &key)) && *value < 0; expected += 2) {
        CHECK(*value == expected && perdure_btree_get(tx, map, type, key.data, key.size) == value);
        OK(perdure_btree_remove(tx, map, type, key.data, key.size));
    }
    map = reopen(store, &tx, PERDURE_SNAPSHOT, type);
    for (int how = PERDURE_FIRST; perdure_btree_seek(tx, map, type, how, &key); how = PERDURE_AFTER)
        expected++;
    CHECK(expected == 1000 && perdure_btree_size(map) == 1000);
    OK(perdure_commit(tx));
}

typedef struct { perdure_tx *tx; char text[100]; } Joined;

static int join_entry(const perdure_kv_entry *entry, void *context) {
    Joined *joined = context;
    perdure_slice key = entry->key, value = entry->status ? SLICE("?") : entry->value;
    NONE(PERDURE_CREATE(joined->tx, Node, NULL), PERDURE_INVALID, "visitor");
    FAILS(perdure_fence(joined->tx), PERDURE_INVALID, "visitor");
    if (entry->index_key.data)
        sprintf(strchr(joined->text, 0), "%.*s:", (int)entry->index_key.size, entry->index_key.data);
    sprintf(strchr(joined->text, 0), "%.*s=%.*s ", (int)key.size, key.data, (int)value.size, value.data);
    return 0;
}

/* The value of "m" is in a partition whose object is gone, and the link leads to a deleted one. */
void lost_values(perdure_store *store) {
    perdure_id kv, target;
    perdure_slice key = SLICE("a"), value;
    perdure_doc doc;
    Joined joined = {begin(store, PERDURE_WRITE), ""};
    perdure_tx *tx = joined.tx;
    OK(perdure_kv_open(tx, "/kv", false, &kv));
    FAILS(perdure_kv_get(tx, kv, TEXT("m"), &value), PERDURE_STALE, "object");
    FAILS(perdure_kv_seek(tx, kv, PERDURE_AFTER, &key, &value), PERDURE_STALE, "object");
    CHECK(is(key, "m") && !perdure_kv_seek(tx, kv, PERDURE_AFTER, &key, &value) && is(key, "z"));
    CHECK(perdure_kv_scan(tx, kv, NULL, NULL, NULL, join_entry, &joined) == PERDURE_STALE);
    CHECK(strcmp(joined.text, "a=1 m=? z=3 ") == 0);
    OK(perdure_delete(tx, kv));
    FAILS(perdure_kv_get(tx, kv, TEXT("a"), &value), PERDURE_STALE, "object");
    OK(perdure_doc_set(tx, "/doc", "", TEXT("{}")) || perdure_doc_set(tx, "/to", "", TEXT("[]")));
    OK(perdure_doc_link(tx, "/doc", "/link", "/to", "", false));
    OK(perdure_lookup(tx, "/to", &target) || perdure_delete(tx, target));
    OK(perdure_doc_open(tx, "/doc", "", &doc));
    CHECK(perdure_doc_get(tx, &doc, TEXT("link"), &doc) == PERDURE_STALE);
    perdure_abort(tx);
}

/* The value is the program's own, and there is no memory for a copy of it. */
void no_copy(perdure_store *store) {
    perdure_id kv;
    perdure_slice value;
    char *large = calloc(48, MIB);
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    OK(perdure_kv_open(tx, "/kv", true, &kv) || perdure_kv_put(tx, kv, TEXT("a"), TEXT("1")));
    CHECK(large && setrlimit(RLIMIT_DATA, &(struct rlimit){80 * MIB, 80 * MIB}) == 0);
    OK(perdure_kv_get(tx, kv, TEXT("a"), &value));
    OK(perdure_kv_put(tx, kv, TEXT("large"), large, 48 * MIB));
    OK(perdure_kv_get(tx, kv, TEXT("large"), &value));
    FAILS(perdure_kv_put(tx, kv, TEXT("again"), value.data, value.size), PERDURE_TOO_LARGE, "memory");
    perdure_abort(tx);
    free(large);
}

void key_values(perdure_store *store) {
    perdure_id kv;
    perdure_slice key = {0}, value;
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    FAILS(perdure_kv_open(tx, "/kv", false, &kv), PERDURE_NOT_FOUND, "/kv");
    OK(perdure_kv_open(tx, "/kv", true, &kv));
    OK(perdure_kv_put(tx, kv, TEXT("long"), TEXT(LONG_TEXT)));
    OK(perdure_kv_put(tx, kv, TEXT("empty"), NULL, 0));
    OK(perdure_commit(tx));

    tx = begin(store, PERDURE_WRITE);
    const char *const indexes[] = {"city"};
    OK(perdure_kv_put_with(tx, kv, SLICE("ada"), SLICE("1"), NULL, indexes, &SLICE("Oslo"), 1));
    OK(perdure_kv_put_with(tx, kv, SLICE("bo"), SLICE("2"), "private", indexes, &SLICE("Bern"), 1));
    OK(perdure_kv_get(tx, kv, TEXT("long"), &value));
    OK(perdure_kv_put(tx, kv, TEXT("long"), value.data + 2, value.size - 2));
    OK(perdure_kv_get(tx, kv, TEXT("long"), &value));
    CHECK(is(value, &LONG_TEXT[2]));
    OK(perdure_kv_seek(tx, kv, PERDURE_LAST, &key, NULL));
    OK(perdure_kv_delete(tx, kv, key.data, key.size));
    FAILS(perdure_kv_get(tx, kv, TEXT("long"), &value), PERDURE_NOT_FOUND, "no such key");
    key = SLICE("bo");
    OK(perdure_kv_seek(tx, kv, PERDURE_AFTER, &key, &value));
    CHECK(is(key, "empty") && is(value, ""));
    FAILS(perdure_kv_seek(tx, kv, PERDURE_AFTER, &key, &value), PERDURE_NOT_FOUND, "no such key");
    Joined joined = {tx, ""};
    OK(perdure_kv_scan(tx, kv, NULL, &SLICE("ada"), &SLICE("empty"), join_entry, &joined));
    OK(perdure_kv_scan(tx, kv, "city", NULL, NULL, join_entry, &joined));
    OK(perdure_kv_find(tx, kv, "city", TEXT("Oslo"), join_entry, &joined));
    CHECK(strcmp(joined.text, "ada=1 bo=2 Bern:bo=2 Oslo:ada=1 Oslo:ada=1 ") == 0);
    size_t size;
    OK(perdure_kv_size(tx, kv, &size));
    CHECK(size == 3);
    OK(perdure_commit(tx));
}

static int join_kind(perdure_slice key, const perdure_doc *value, void *context) {
    Joined *joined = context;
    perdure_doc copy = *value;
    sprintf(strchr(joined->text, 0), "%.*s%d", (int)key.size, key.data, perdure_doc_kind(joined->tx, &copy));
    return 0;
}

void documents(perdure_store *store) {
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    OK(perdure_doc_set(tx, "/doc", "", TEXT("{\"n\": null, \"b\": true, \"i\": -3, \"x\": 0,"
        "\"g\": 123456789012345678901234567890, \"f\": 0.5, \"s\": \"a\\u0000b\", \"l\": [], \"m\": {}}")));
    FAILS(perdure_doc_set(tx, "/doc", "/l/-", TEXT("[1,")), PERDURE_INVALID, "invalid JSON");
    OK(perdure_doc_set(tx, "/doc", "/l/-", TEXT("\"first\"")));
    OK(perdure_doc_link(tx, "/doc", "/l/-", "/doc", "/i", false));
    OK(perdure_doc_link(tx, "/doc", "/m/late", "/doc", "/l", true));
    OK(perdure_doc_unset(tx, "/doc", "/x"));
    char *json = perdure_doc_json(tx, "/doc", "/m", false);
    CHECK(json && strcmp(json, "{\"late\":[\"first\",-3]}") == 0);
    perdure_json_free(json);

    perdure_doc top, value;
    Joined joined = {tx, ""};
    OK(perdure_doc_open(tx, "/doc", "", &top));
    OK(perdure_doc_each(tx, &top, join_kind, &joined));
    CHECK(strcmp(joined.text, "n1b2i3g4f5s6l7m8") == 0);
    bool truth; int64_t integer; double real; perdure_slice text; size_t size;
    CHECK(!perdure_doc_get(tx, &top, TEXT("b"), &value) && !perdure_doc_bool(tx, &value, &truth) && truth);
    CHECK(!perdure_doc_get(tx, &top, TEXT("f"), &value) && !perdure_doc_float(tx, &value, &real) && real == 0.5);
    CHECK(!perdure_doc_get(tx, &top, TEXT("s"), &value) && !perdure_doc_string(tx, &value, &text));
    CHECK(text.size == 3 && memcmp(text.data, "a\0b", 3) == 0);
    CHECK(!perdure_doc_get(tx, &top, TEXT("l"), &value) && !perdure_doc_size(tx, &value, &size) && size == 2);
    FAILS(perdure_doc_item(tx, &value, 2, &value), PERDURE_NOT_FOUND, "no such");
    CHECK(!perdure_doc_item(tx, &value, 1, &value) && !perdure_doc_int(tx, &value, &integer) && integer == -3);
    FAILS(perdure_doc_string(tx, &value, &text), PERDURE_TYPE_MISMATCH, "not a string");
    OK(perdure_doc_unset(tx, "/doc", "/n"));
    FAILS(perdure_doc_size(tx, &top, &size), PERDURE_STALE, "changed");
    OK(perdure_doc_open(tx, "/doc", "", &top));
    OK(perdure_commit(tx));
    tx = begin(store, PERDURE_READ);
    FAILS(perdure_doc_size(tx, &top, &size), PERDURE_STALE, "another transaction");
    perdure_abort(tx);
}
