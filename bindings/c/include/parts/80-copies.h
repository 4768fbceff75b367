/* ---- Copies ----
 *
 * These do what the commands cp, pack and unpack do, each in a transaction of its own.
 */

/* Copies an object and those tied to it, or with `deep` all that it reaches. */
int perdure_copy(perdure_store *store, const char *name, const char *copy, bool deep, bool replace);

/* Writes all that `name` reaches to a descriptor, and reads that back as a new copy. Neither closes
 * or syncs it. Unpacking reads it to its end. */
int perdure_pack(perdure_store *store, const char *name, int descriptor) PERDURE_CHECK_;
int perdure_unpack(perdure_store *store, int descriptor, const char *name, bool replace) PERDURE_CHECK_;
