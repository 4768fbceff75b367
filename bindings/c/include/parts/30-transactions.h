/* ---- Transactions ---- */

/* The kinds of transaction. */
enum {
    /* Reads one consistent state. It never has a conflict. */
    PERDURE_READ = 1,
    /* All of it takes effect, durably, or none of it. */
    PERDURE_WRITE = 2,
    /* The same, but on disk the commit returns before its sync. Power loss may take the latest
     * commits, each whole. */
    PERDURE_DEFERRED = 3,
    /* Reads the store as it was at the start, and holds up no writer. Only the bytes that you ask
     * for are there, so follow a pointer to an array with the number of its items. */
    PERDURE_SNAPSHOT = 4
};

/* Begins a transaction of one of those kinds. End it with perdure_commit or perdure_abort. */
perdure_tx *perdure_begin(perdure_store *store, int kind) PERDURE_CHECK_;

/* Each ends the transaction and frees it, whatever the outcome: an abort after a failed commit is a
 * double free. perdure_abort allows NULL. */
int perdure_commit(perdure_tx *tx) PERDURE_CHECK_;
void perdure_abort(perdure_tx *tx);

/* Begins, calls `body`, and commits if that returns 0. Any other value aborts, and is returned.
 * After a conflict it starts again, whatever `body` returned, and keeps its place in the queue. */
typedef int perdure_body(perdure_tx *tx, void *context);
int perdure_run(perdure_store *store, int kind, perdure_body *body, void *context) PERDURE_CHECK_;

/* Gives up every address so far, and keeps the locks. Call it now and then in a walk over tens of
 * thousands of objects, or over gigabytes of a snapshot. */
int perdure_release(perdure_tx *tx);

/* ---- Objects and names ----
 *
 * A name is a path such as "/data/cities". Where one is only looked up, "id:" and an object's 32
 * hex digits will do. What no name reaches and nobody holds, `perdure gc` may take.
 */

/* Makes an object with a root of zeros, and gives it a name that is not taken, or with NULL none.
 * Until the commit, it can be filled with no declaring, no log and no limit but 1 TiB. */
void *perdure_create(perdure_tx *tx, const char *name, const perdure_type *type) PERDURE_CHECK_;
#define PERDURE_CREATE(tx, T, name) PERDURE_CAST_(T *, perdure_create(tx, name, PERDURE_TYPE(T)))

/* How long an object lasts. */
enum {
    PERDURE_PERSISTENT = 1, /* For good. */
    PERDURE_VOLATILE = 2,   /* Until the machine restarts. Changing it costs no sync. */
    PERDURE_PROCESS = 3,    /* Volatile, and gone when this process ends. */
    PERDURE_TIED = 4        /* As long as the object that the address `owner` is in. */
};

/* perdure_create with one of those lifetimes. `owner` is NULL for all but PERDURE_TIED. */
void *perdure_create_for(perdure_tx *tx, const char *name, const perdure_type *type, int lifetime,
                         const void *owner) PERDURE_CHECK_;

/* An object's root, which must be of this type, by the object's name or by its ID. */
const void *perdure_open(perdure_tx *tx, const char *name, const perdure_type *type);
const void *perdure_root(perdure_tx *tx, perdure_id object, const perdure_type *type);
#define PERDURE_OPEN(tx, T, name) PERDURE_CAST_(const T *, perdure_open(tx, name, PERDURE_TYPE(T)))

/* Takes the write lock now. Two transactions that first read an object and then write it would
 * conflict; with this, one waits. */
int perdure_lock(perdure_tx *tx, perdure_id object);

/* Deletes an object and those tied to it. Their addresses end here. Remove its name as well. */
int perdure_delete(perdure_tx *tx, perdure_id object);

/* Keeps an object, and all it reaches, from gc until the hold is freed or the process ends. */
typedef struct perdure_hold perdure_hold;
perdure_hold *perdure_hold_object(perdure_tx *tx, perdure_id object);
void perdure_hold_free(perdure_hold *hold);

/* Writes "id:", 32 digits and a zero. */
void perdure_id_name(perdure_id object, char name[36]);

/* Finds the object that bears a name. `object` may be NULL, to ask only whether there is one. */
int perdure_lookup(perdure_tx *tx, const char *name, perdure_id *object);

/* One gives an object a name, and the other moves a name. Missing directories are made. With
 * `replace`, the new name may be another object's. */
int perdure_bind(perdure_tx *tx, const char *name, perdure_id object, bool replace);
int perdure_rename(perdure_tx *tx, const char *from, const char *to, bool replace);

/* Takes a name away; the object stays. Only with `recursive` may it be a directory with names. */
int perdure_remove(perdure_tx *tx, const char *name, bool recursive);

/* Visits a directory's full names in order. */
typedef int perdure_visitor(const char *name, perdure_id object, bool is_directory, void *context);
int perdure_list(perdure_tx *tx, const char *directory, perdure_visitor *visit, void *context);
