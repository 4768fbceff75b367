/* ---- Key-value stores ----
 *
 * Keys and values are any bytes, in the byte order of the keys. A store is known by its index
 * object's ID, which outlasts transactions. What you read is in place, until the store next changes.
 * A store that was deleted, or a value whose object is gone, is PERDURE_STALE.
 */

/* Finds a store by its name. With `create`, it is made if nothing has the name. */
int perdure_kv_open(perdure_tx *tx, const char *name, bool create, perdure_id *kv);

/* The number of keys. */
int perdure_kv_size(perdure_tx *tx, perdure_id kv, size_t *size);

/* These read a key's value, and remove the key. One that is not there is PERDURE_NOT_FOUND. */
int perdure_kv_get(perdure_tx *tx, perdure_id kv, const void *key, size_t size, perdure_slice *value);
int perdure_kv_delete(perdure_tx *tx, perdure_id kv, const void *key, size_t size);

/* Adds a key, or replaces its value. */
int perdure_kv_put(perdure_tx *tx, perdure_id kv, const void *key, size_t key_size, const void *value,
                   size_t value_size);

/* Also puts the value in a partition, which is an object of its own, unless that is NULL; and lets
 * each secondary index `indexes[i]` find it by `keys[i]`, or not at all if that has no `data`.
 * Partitions and indexes are made when they are first named. */
int perdure_kv_put_with(perdure_tx *tx, perdure_id kv, perdure_slice key, perdure_slice value,
                        const char *partition, const char *const *indexes, const perdure_slice *keys,
                        size_t count);

/* Like perdure_btree_seek, with PERDURE_NOT_FOUND at the end. `value` may be NULL. If only the value
 * cannot be read, `*key` is set, so a walk can go on. */
int perdure_kv_seek(perdure_tx *tx, perdure_id kv, int how, perdure_slice *key, perdure_slice *value);

/* What a visitor is shown. Members may be added at its end. */
typedef struct perdure_kv_entry {
    perdure_slice key;
    perdure_slice value;     /* It has no `data` unless `status` is PERDURE_OK. */
    perdure_slice index_key; /* In a secondary index, else no `data`. It lasts for the visit. */
    int status;              /* Why the value cannot be read. perdure_message says more. */
} perdure_kv_entry;
typedef int perdure_kv_visitor(const perdure_kv_entry *entry, void *context);

/* Visits the entries from `from` up to but not including `to`, either of which may be NULL: by their
 * keys, or if `index` is not NULL by their keys in that secondary index and then by their own. It goes
 * on past values that cannot be read, and at its end returns the status of the last of those. */
int perdure_kv_scan(perdure_tx *tx, perdure_id kv, const char *index, const perdure_slice *from,
                    const perdure_slice *to, perdure_kv_visitor *visit, void *context);

/* The same for the entries that have this key in a secondary index. */
int perdure_kv_find(perdure_tx *tx, perdure_id kv, const char *index, const void *key, size_t size,
                    perdure_kv_visitor *visit, void *context);
