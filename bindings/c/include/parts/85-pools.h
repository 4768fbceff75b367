/* ---- Pools ----
 *
 * A pool holds plain pointers, `struct node *`, which any code and any debugger can follow with no
 * transaction. Describe each with perdure_address_of. A pool's types hold numbers, arrays, structs,
 * enums and such pointers, and nothing else of this header's.
 *
 * What can go wrong
 *
 * - A pool is open for writing in one process, or for reading in any number. Others wait. Within
 *   the process nothing is locked for you: hold your own locks until the transaction has ended.
 * - Its addresses last until it is closed. They may differ next time, and only the pointers that
 *   its types describe are rewritten. Those must lead into this pool or one that it links to, or be
 *   within 65,536 of NULL: never to what malloc gave, or to a literal. Publishing refuses any other,
 *   and with PERDURE_DEBUG=1 so does a commit. Nothing finds a pointer to a value that was freed.
 * - A piece whose pointers must be rewritten waits for its first touch. Until then a system call
 *   that is given an address in it fails with EFAULT, and a debugger cannot read it. If it cannot
 *   be read then, the touch is a SIGSEGV. PERDURE_POOL_RELOCATE_NOW avoids all three.
 * - Declare bytes before you change them. An undeclared write stays in memory, even after an abort,
 *   and on disk is lost when the pool is closed. Test with PERDURE_DEBUG=1.
 * - On disk, each page that you change stays in the process's memory until the pool is closed.
 *   Fill a large pool as a draft.
 * - A pool does not carry over into a forked child: its addresses are not mapped there.
 */

/* An open pool, or a draft. */
typedef struct perdure_pool perdure_pool;

/* The flags of perdure_pool_open, which may be combined, but not the first two. */
enum {
    PERDURE_POOL_CREATE = 1,      /* Make an empty pool if the name is free. */
    PERDURE_POOL_READ_ONLY = 2,   /* Change nothing in the store, even if it must be relocated. */
    PERDURE_POOL_RELOCATE_NOW = 4 /* Rewrite every piece that needs it before returning. */
};

/* Opens a pool and all that it links to. A pool that is open already is shared, and its bytes stay
 * writable if they were. It outlasts the closing of its store, and any thread may use it. */
perdure_pool *perdure_pool_open(perdure_store *store, const char *name, int flags) PERDURE_CHECK_;

/* Aborts this thread's transaction. No other thread may be using the pool. NULL is allowed. */
void perdure_pool_close(perdure_pool *pool);

/* A new pool that nobody else can see. Threads fill it together with no transaction, no declaring
 * and no log, whatever its size. Publishing gives it a name, atomically and durably, while no other
 * thread is using it. If the name or a pointer is refused, it is still a draft. Otherwise it
 * stays open, at the same addresses. Closed sooner, it is gone. */
perdure_pool *perdure_pool_draft(perdure_store *store) PERDURE_CHECK_;
int perdure_pool_publish(perdure_pool *pool, const char *name, bool replace) PERDURE_CHECK_;

/* The root value, which must be of this type. If there is none it is made at once, all zeros. */
void *perdure_pool_root(perdure_pool *pool, const perdure_type *type) PERDURE_CHECK_;
#define PERDURE_POOL_ROOT(pool, T) PERDURE_CAST_(T *, perdure_pool_root(pool, PERDURE_TYPE(T)))

/* Lets `pool` hold pointers into `other`, at once and for good. `other` is then opened with it,
 * packed with it, and kept from gc by it. */
int perdure_pool_link(perdure_pool *pool, perdure_pool *other) PERDURE_CHECK_;

/* Gives the addresses of one of the pool's pieces, from 0 on, and whether it still waits for its
 * first touch. False past the last. Each result may be NULL. */
bool perdure_pool_piece(perdure_pool *pool, size_t index, void **start, size_t *size, bool *is_waiting);

/* A transaction belongs to the thread, and spans all pools that are open in one perdure_store: any
 * of them will do as `pool` from here on, except to say where to allocate. Nested transactions are
 * one: the outermost commits, and an abort of any undoes all. A commit that fails has aborted.
 * Meanwhile the thread cannot open or publish a pool, copy or pack. */
int perdure_pool_begin(perdure_pool *pool) PERDURE_CHECK_;
int perdure_pool_commit(perdure_pool *pool) PERDURE_CHECK_;
void perdure_pool_abort(perdure_pool *pool);

/* An undo entry: call it before changing the bytes, and an abort or a crash puts them back. They lie
 * within one allocation, or in the program's own memory, which must then last until the transaction
 * ends. If this fails, do not write; the transaction can only abort. */
int perdure_pool_edit(perdure_pool *pool, const void *address, size_t size) PERDURE_CHECK_;

/* The same for `*node` or `node->next`. It refuses what is in no pool, such as the variable `node`. */
#define PERDURE_POOL_EDIT(pool, lvalue) perdure_pool_edit_lvalue_(pool, &(lvalue), sizeof(lvalue))
int perdure_pool_edit_lvalue_(perdure_pool *pool, const void *address, size_t size) PERDURE_CHECK_;

/* A redo entry: `value` is copied now, and written to `address`, in a pool or not, by the commit. */
int perdure_pool_set(perdure_pool *pool, void *address, const void *value, size_t size) PERDURE_CHECK_;

/* `count` values, all zeros and aligned for their type, that this transaction need not declare. */
void *perdure_pool_alloc(perdure_pool *pool, const perdure_type *type, size_t count) PERDURE_CHECK_;
#define PERDURE_POOL_NEW(pool, T) PERDURE_CAST_(T *, perdure_pool_alloc(pool, PERDURE_TYPE(T), 1))

/* The room is used again once the transaction has committed. NULL is allowed. */
int perdure_pool_free(perdure_pool *pool, const void *value);

/* For changes with no transaction: bytes are durable once the thread that wrote them has flushed
 * them and then fenced. Nothing is atomic, and a pack that runs meanwhile may see any part. */
int perdure_pool_flush(perdure_pool *pool, const void *address, size_t size);
int perdure_pool_fence(perdure_pool *pool) PERDURE_CHECK_;
