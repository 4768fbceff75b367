/* ---- Streams and waits ----
 *
 * A stream is an object with a ring of bytes, which one writer fills and one reader empties. Both
 * need the right to write it. Its bytes are outside transactions, snapshots and copies. They outlast
 * either process, but not a restart of the machine.
 *
 * Open an end or use a word outside transactions. Each is for one thread at a time, and outlasts the
 * closing of its store. An end does not carry over into a forked child.
 */

/* Makes a stream, under a name that is not taken. `capacity` is how many bytes can wait: up to 1 GiB,
 * rounded up to a power of two from 4 KiB on. */
int perdure_stream_create(perdure_tx *tx, const char *name, size_t capacity) PERDURE_CHECK_;

/* A stream's writing end. No reader need be there. Closing tells the reader that there is no more. */
typedef struct perdure_writer perdure_writer;
perdure_writer *perdure_writer_open(perdure_store *store, const char *name) PERDURE_CHECK_;
void perdure_writer_close(perdure_writer *writer);

/* Writes all of the bytes. As many as the stream can hold go in whole or not at all. It is
 * PERDURE_DISCONNECTED if it would wait for a reader that has died. */
int perdure_writer_send(perdure_writer *writer, const void *data, size_t size, uint64_t timeout_ms) PERDURE_CHECK_;

/* A stream's reading end. It goes on where the last reader stopped. */
typedef struct perdure_reader perdure_reader;
perdure_reader *perdure_reader_open(perdure_store *store, const char *name) PERDURE_CHECK_;
void perdure_reader_close(perdure_reader *reader);

/* Waits for bytes, and takes as many as fit. Once all have been read, `*count` is 0 if the writer
 * closed the stream, and the status is PERDURE_DISCONNECTED if it died. */
int perdure_reader_receive(perdure_reader *reader, void *room, size_t size, uint64_t timeout_ms,
                           size_t *count) PERDURE_CHECK_;

/* A uint32_t in an object, which processes can sleep on. It is changed in transactions like any other
 * value, and waiting takes only the right to read it. `place` is from perdure_handle_of. */
typedef struct perdure_word perdure_word;
perdure_word *perdure_word_open(perdure_store *store, perdure_handle place) PERDURE_CHECK_;
void perdure_word_close(perdure_word *word);

/* Sleeps until the word is other than `seen`, and gives what it is then. `value` may be NULL. */
int perdure_word_wait(perdure_word *word, uint32_t seen, uint64_t timeout_ms, uint32_t *value) PERDURE_CHECK_;

/* Wakes all who wait on it. Call it after the commit, or they notice only within a second. */
int perdure_word_wake(perdure_word *word);
