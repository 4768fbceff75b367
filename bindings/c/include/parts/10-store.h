/* ---- Stores ---- */

/* What a store lies on, which decides what a commit survives. */
enum {
    PERDURE_MEMORY = 1, /* tmpfs: the death of any process, but not a restart. */
    PERDURE_PMEM = 2,   /* Persistent memory: power loss. */
    PERDURE_DISK = 3    /* Anything else: power loss. */
};

/* Options belong to the process, and are not stored. The defaults are in brackets. */
enum {
    PERDURE_OPTION_CREATE = 1,            /* Make the store if there is none [1]. */
    PERDURE_OPTION_READ_ONLY = 2,         /* Refuse to write [0]. */
    PERDURE_OPTION_MEDIUM = 3,            /* Insist on one. tmpfs can pass for PERDURE_PMEM. */
    PERDURE_OPTION_TIMEOUT_MS = 4,        /* How long to wait for a lock [30,000]. */
    PERDURE_OPTION_TRANSACTION_BYTES = 5, /* How much of existing objects one may change on disk [1 GiB]. */
    PERDURE_OPTION_SYNC_INTERVAL_MS = 6,  /* How long a deferred commit may go unsynced [1,000]. */
    PERDURE_OPTION_SNAPSHOT_BYTES = 7,    /* How much writers may keep for a snapshot [4 GiB]. */
    PERDURE_OPTION_MAPPINGS = 8,          /* How many objects stay mapped between transactions [16,384]. */
    PERDURE_OPTION_DEBUG = 9              /* Look for undeclared writes [0, or 1 with PERDURE_DEBUG=1]. */
};

/* How to open a store. A new one has the defaults, and may be freed as soon as the store is open. */
typedef struct perdure_options perdure_options;
perdure_options *perdure_options_new(void);
void perdure_options_free(perdure_options *options);

/* Sets one of the options above. A time of PERDURE_FOREVER never ends. */
int perdure_options_set(perdure_options *options, int option, uint64_t value);

/* Says which object a late pointer's name stands for. It may read through `tx`, and is called on
 * whichever thread follows the pointer. The resolver called "" replaces the store's own names. */
typedef int perdure_resolver(perdure_tx *tx, const char *name, perdure_id *object, void *context);
int perdure_options_add_resolver(perdure_options *options, const char *resolver,
                                 perdure_resolver *resolve, void *context);

/* Opens the store in the directory `path`, recovering it if need be, or the one behind the daemon
 * whose socket that is. `options` may be NULL. */
perdure_store *perdure_store_open(const char *path, const perdure_options *options) PERDURE_CHECK_;

/* Syncs deferred commits, once the store's last transaction has ended. NULL is allowed. */
void perdure_store_close(perdure_store *store);

/* The medium, or 0 for a failure. */
int perdure_store_medium(const perdure_store *store);

/* Makes every commit so far durable, from whichever process. */
int perdure_store_sync(perdure_store *store);
