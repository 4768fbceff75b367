/* ---- Values ---- */

/* Declares a range, and returns its address. You may then write to it until the transaction ends. */
void *perdure_edit(perdure_tx *tx, const void *address, size_t size) PERDURE_CHECK_;
#define PERDURE_EDIT(tx, T, address) \
    PERDURE_CAST_(T *, perdure_edit(tx, 1 ? (address) : PERDURE_CAST_(const T *, PERDURE_NULL_), sizeof(T)))

/* Allocates `count` values of zeros in the object that the address `near` is in. */
void *perdure_alloc(perdure_tx *tx, const void *near, const perdure_type *type, size_t count)
    PERDURE_CHECK_;
#define PERDURE_NEW(tx, T, near) PERDURE_CAST_(T *, perdure_alloc(tx, near, PERDURE_TYPE(T), 1))

/* Frees what perdure_alloc gave for this type and count, with the strings, boxes, vectors and maps
 * in it. What its pointers lead to stays. NULL is allowed. */
int perdure_free(perdure_tx *tx, const void *value, const perdure_type *type, size_t count);
#define PERDURE_FREE(tx, T, value) perdure_free(tx, value, PERDURE_TYPE(T), 1)

/* Frees what a value owns, sets it to zeros, and returns it. This empties a box, vector or map, and
 * must come before an enum that owns anything changes its variant. */
void *perdure_clear(perdure_tx *tx, const void *value, const perdure_type *type);

/* The place of a value, which outlasts transactions and processes. It has no rights of its own. */
typedef struct perdure_handle {
    perdure_id object;
    uint64_t offset;
} perdure_handle;

/* The place of an address. */
int perdure_handle_of(perdure_tx *tx, const void *address, perdure_handle *handle);

/* The `count` values at a place. Their type is taken on trust: see perdure_at_checked. */
const void *perdure_at(perdure_tx *tx, perdure_handle handle, const perdure_type *type, size_t count);
#define PERDURE_AT(tx, T, handle) PERDURE_CAST_(const T *, perdure_at(tx, handle, PERDURE_TYPE(T), 1))

/* The contents in place, until they are next set. Sticky: for a failure, `data` is NULL. */
perdure_slice perdure_string_get(perdure_tx *tx, const perdure_string *string);
perdure_slice perdure_bytes_get(perdure_tx *tx, const perdure_bytes *bytes);

/* Each replaces the contents with a copy of `size` bytes. */
int perdure_string_set(perdure_tx *tx, const perdure_string *string, const char *text, size_t size);
int perdure_bytes_set(perdure_tx *tx, const perdure_bytes *bytes, const void *data, size_t size);

/* What a box holds, which is of this type, or NULL. Sticky. */
const void *perdure_box_get(perdure_tx *tx, const perdure_box *box, const perdure_type *type);
/* Frees what a box holds, and puts a value of zeros in it. */
void *perdure_box_new(perdure_tx *tx, const perdure_box *box, const perdure_type *type);

/* ---- Pointers ---- */

/* Makes a pointer lead to an address in any object of the store, or to NULL. */
int perdure_point(perdure_tx *tx, const perdure_ptr *pointer, const void *target);

/* The same, but an object that a transaction has reached only through such pointers refuses to
 * change. This guards against mistakes, not against attackers. */
int perdure_point_read_only(perdure_tx *tx, const perdure_ptr *pointer, const void *target);

/* Makes a pointer lead to the root of whatever bears `name` when it is followed. `resolver` is NULL
 * for the store's own names. */
int perdure_point_late(perdure_tx *tx, const perdure_ptr *pointer, const char *name,
                       const char *resolver);

/* Makes every pointer from `holder` into `from` lead to the same offset in `to`. */
int perdure_retarget(perdure_tx *tx, perdure_id holder, perdure_id from, perdure_id to);

/* The `count` values that a pointer leads to, or NULL if it is null. Sticky. */
const void *perdure_follow(perdure_tx *tx, const perdure_ptr *pointer, const perdure_type *type,
                           size_t count);

/* The same for a target that may be gone. It is not sticky, and null is PERDURE_NOT_FOUND. */
const void *perdure_try_follow(perdure_tx *tx, const perdure_ptr *pointer, const perdure_type *type,
                               size_t count);

/* perdure_follow for one T. Within the object that was used last, it checks bounds and calls nothing.
 * T is a single word, and any typedef needs its PERDURE_ALIAS. */
#define PERDURE_FOLLOW(tx, T, pointer) \
    PERDURE_CAST_(const T *, \
                  perdure_follow_(tx, pointer, sizeof(T), PERDURE_ALIGN_(T), perdure_type_of_##T))

/* Every transaction starts with this, and always will. A pointer within an object is an offset, past
 * its header. */
struct perdure_window_ {
    const char *base;
    size_t size;
};

PERDURE_INLINE_ const void *perdure_follow_(perdure_tx *tx, const perdure_ptr *pointer, size_t size,
                                            size_t align, const perdure_type *(*type)(void)) {
    const size_t header = 768;
    const struct perdure_window_ *window = PERDURE_BITS_(const struct perdure_window_ *, tx);
    if (__builtin_expect(tx && PERDURE_BITS_(uintptr_t, pointer) -
                                   PERDURE_BITS_(uintptr_t, window->base) < window->size, 1)) {
        const uint64_t offset = pointer->bits_;
        if (__builtin_expect(header + size <= window->size &&
                             offset - header <= window->size - header - size &&
                             offset % align == 0, 1))
            return window->base + offset;
        if (offset == 0)
            return PERDURE_NULL_;
    }
    return perdure_follow(tx, pointer, type(), 1);
}
