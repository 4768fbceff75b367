/* ---- Without transactions ----
 *
 * For code that orders its own stores. It holds the write locks of some objects, and writes to them
 * with no declaring and no log. After a crash, a store that was flushed and then fenced is there.
 * Any other may be there or not, in aligned words of eight bytes.
 *
 * On pmem a flush writes cache lines back, and a fence waits for them. In memory every store
 * survives its process at once. On disk a fence commits the flushed ranges with one sync, and what
 * is never flushed is lost.
 *
 * Functions that allocate or change values work as usual, and take effect together at the next
 * fence. So fence after allocating, before a plain store makes the new value reachable. Until
 * then, on every medium, a crash or an abort also undoes plain stores to what such a function has
 * changed: the value that it returned, and the items that it moved.
 */

/* Use perdure_root to reach the objects. Names, documents and key-value stores are refused. So is a
 * pointer or handle into another object, which then stays locked for reading. End with
 * perdure_commit, which fences. Other transactions on these objects wait until then, and so do new
 * snapshots. For a snapshot that is already open, this first copies the objects whole. */
perdure_tx *perdure_begin_direct(perdure_store *store, const perdure_id *objects, size_t count)
    PERDURE_CHECK_;

/* Marks a range for the next fence. */
int perdure_flush(perdure_tx *tx, const void *address, size_t size);

/* Makes all that has been flushed durable. */
int perdure_fence(perdure_tx *tx) PERDURE_CHECK_;
