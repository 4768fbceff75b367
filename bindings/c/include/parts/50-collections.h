/* ---- Vectors ----
 *
 * `item` is the type of the items. They lie side by side, and move when the vector changes size.
 */

/* The number of items. */
PERDURE_INLINE_ size_t perdure_vec_size(const perdure_vec *vec) { return vec->words_[1]; }

/* All the items, or NULL if there are none. Sticky. */
const void *perdure_vec_items(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item);

/* One item. An index past the end is a failure. */
const void *perdure_vec_at(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item,
                           size_t index);

/* Each adds items of zeros, and returns the first. */
void *perdure_vec_push(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item, size_t count);
void *perdure_vec_insert(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item,
                         size_t index);

/* One removes an item, and the other all from `size` on. Each frees what the items that go own. */
int perdure_vec_remove(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item, size_t index);
int perdure_vec_truncate(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item, size_t size);

/* Makes room for `extra` more items, so that pushing them moves nothing. */
int perdure_vec_reserve(perdure_tx *tx, const perdure_vec *vec, const perdure_type *item, size_t extra);

/* ---- Maps ----
 *
 * A key is a string, bytes, an integer or an array of bytes. You pass its bytes: a string's text, or
 * an integer's address and size. A key that you get back need not be aligned. `type` is the map's
 * own, as perdure_map_of or perdure_btree_of gives it. All zeros is an empty map.
 */

/* A hash map, PMap<K, V>, its description, and the number of its keys. A value stays where it is
 * until its key is removed. */
typedef struct perdure_map { uint64_t words_[6]; } perdure_map;
const perdure_type *perdure_map_of(const perdure_type *key, const perdure_type *value);
PERDURE_INLINE_ size_t perdure_map_size(const perdure_map *map) { return map->words_[3]; }

/* A key's value, or NULL. Sticky. */
const void *perdure_map_get(perdure_tx *tx, const perdure_map *map, const perdure_type *type,
                            const void *key, size_t size);

/* A key's value, which is zeros if the key is new. `is_new` may be NULL. */
void *perdure_map_put(perdure_tx *tx, const perdure_map *map, const perdure_type *type,
                      const void *key, size_t size, bool *is_new);

/* Frees a key and its value, or gives PERDURE_NOT_FOUND. */
int perdure_map_remove(perdure_tx *tx, const perdure_map *map, const perdure_type *type,
                       const void *key, size_t size);

/* The next value of a walk in no order, or NULL at the end. Sticky. The cursor starts as zeros, and
 * means nothing once a key is added or removed. `key` may be NULL. */
typedef struct perdure_cursor { uint64_t words_[6]; } perdure_cursor;
const void *perdure_map_next(perdure_tx *tx, const perdure_map *map, const perdure_type *type,
                             perdure_cursor *cursor, perdure_slice *key);

/* An ordered map, PBTreeMap<K, V>. Integers are in order of value, and other keys in byte order.
 * Keys and values move whenever a key is added or removed. */
typedef struct perdure_btree { uint64_t words_[3]; } perdure_btree;
const perdure_type *perdure_btree_of(const perdure_type *key, const perdure_type *value);
PERDURE_INLINE_ size_t perdure_btree_size(const perdure_btree *map) { return map->words_[1]; }

/* These are as for the hash map. */
const void *perdure_btree_get(perdure_tx *tx, const perdure_btree *map, const perdure_type *type,
                              const void *key, size_t size);
void *perdure_btree_put(perdure_tx *tx, const perdure_btree *map, const perdure_type *type,
                        const void *key, size_t size, bool *is_new);
int perdure_btree_remove(perdure_tx *tx, const perdure_btree *map, const perdure_type *type,
                         const void *key, size_t size);

/* The ways to seek. The first two ignore the key that they are given. */
enum {
    PERDURE_FIRST = 1,
    PERDURE_LAST = 2,
    PERDURE_AT_OR_AFTER = 3,
    PERDURE_AT_OR_BEFORE = 4,
    PERDURE_AFTER = 5,
    PERDURE_BEFORE = 6
};

/* The value nearest to `*key` in one of those ways, or NULL. Sticky. `*key` becomes that value's
 * key, so a walk is PERDURE_FIRST and then PERDURE_AFTER again and again. */
const void *perdure_btree_seek(perdure_tx *tx, const perdure_btree *map, const perdure_type *type,
                               int how, perdure_slice *key);
