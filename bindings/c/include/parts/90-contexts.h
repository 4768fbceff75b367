/* ---- Security contexts ----
 *
 * A daemon, `perdure serve`, holds each client to the rights of a context. Whoever can open the
 * store's directory is held by its file permissions alone. What is not granted is PERDURE_DENIED.
 *
 * Only the store's owner manages contexts. Each change is a transaction of its own, so make it
 * outside any other. Rights on a directory reach all that is named under it, now or later. A grant
 * is on the object that bears the name now, and stays with that one.
 */

/* What may be done with an object. */
enum {
    PERDURE_RIGHTS_NONE = 0,
    PERDURE_RIGHTS_READ = 1,      /* Of a gate, calling it. */
    PERDURE_RIGHTS_READ_WRITE = 2 /* Of a gate, serving it. */
};

/* Picks the context. Without one the store's owner has every right, and any other user is in its
 * only context. With one, opening fails unless a daemon serves the store. */
int perdure_options_set_context(perdure_options *options, const char *name);

/* A new context has no users and no rights. Removing one takes its rights from all who are in it. */
int perdure_context_create(perdure_store *store, const char *name) PERDURE_CHECK_;
int perdure_context_remove(perdure_store *store, const char *name) PERDURE_CHECK_;

/* Lets a user use a context, or puts one out of it. */
int perdure_context_allow(perdure_store *store, const char *name, uint32_t user) PERDURE_CHECK_;
int perdure_context_deny(perdure_store *store, const char *name, uint32_t user) PERDURE_CHECK_;

/* Sets a context's grant on the object or directory named `object`, and lifts any mask on that. */
int perdure_context_grant(perdure_store *store, const char *name, const char *object, int rights) PERDURE_CHECK_;

/* Leaves it no right on an object, or on a directory and all under it. Afterwards no old mapping
 * changes those or shows a change. Whoever has such a pool open for writing gets PERDURE_STALE, and
 * must close it and open it again. A reader of one must too, to see later changes. */
int perdure_context_revoke(perdure_store *store, const char *name, const char *object) PERDURE_CHECK_;

/* Lets it have at most `rights` on an object and all under it. PERDURE_RIGHTS_READ_WRITE lifts that. */
int perdure_context_mask(perdure_store *store, const char *name, const char *object, int rights) PERDURE_CHECK_;

/* Sets what every user who can reach the socket may do with an object. */
int perdure_default_rights_set(perdure_store *store, const char *object, int rights) PERDURE_CHECK_;

/* These visit the contexts' names, one context's users, grants or masks, and the default rights.
 * An object's `name` is NULL if it has none. */
typedef int perdure_context_visitor(const char *name, void *context);
typedef int perdure_user_visitor(uint32_t user, void *context);
typedef int perdure_grant_visitor(perdure_id object, const char *name, int rights, void *context);
int perdure_context_list(perdure_store *store, perdure_context_visitor *visit, void *context);
int perdure_context_users(perdure_store *store, const char *name, perdure_user_visitor *visit, void *context);
int perdure_context_grants(perdure_store *store, const char *name, perdure_grant_visitor *visit, void *context);
int perdure_context_masks(perdure_store *store, const char *name, perdure_grant_visitor *visit, void *context);
int perdure_default_rights_list(perdure_store *store, perdure_grant_visitor *visit, void *context);
