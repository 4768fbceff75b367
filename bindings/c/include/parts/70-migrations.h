/* ---- Migrations ----
 *
 * A migration says how stored types become this program's. `type` is always the new struct or enum.
 * A variant is called "Circle", and its field "Circle.radius". A declaration that the stored type
 * does not need is passed over, so one migration can list a type's whole history.
 */

/* A new one declares nothing. It belongs to no store, and can be run any number of times. */
typedef struct perdure_migration perdure_migration;
perdure_migration *perdure_migration_new(void);
void perdure_migration_free(perdure_migration *migration);

/* Enough to reorder or widen fields, and to add or reorder variants. The four that follow imply it.
 * `former_name` is NULL, or a name that the type was stored under. */
int perdure_migration_include(perdure_migration *migration, const perdure_type *type,
                              const char *former_name);

/* Says that the field or variant `to` was stored as `from`. */
int perdure_migration_rename(perdure_migration *migration, const perdure_type *type,
                             const char *from, const char *to);

/* Gives a new field a copy of `value`, or with NULL zeros. */
int perdure_migration_add(perdure_migration *migration, const perdure_type *type, const char *field,
                          const perdure_type *field_type, const void *value);

/* Discards a field and all that it owns, or a variant that no stored value has. */
int perdure_migration_drop(perdure_migration *migration, const perdure_type *type, const char *field);

/* Calls `fill` for each value whose stored type lacks one of the `fields`, which commas separate, or
 * has it as another type. Those start as zeros, and the others are already carried over. It may
 * have to run again, and its addresses last until it returns. A migration with a callback keeps
 * every object mapped, which limits it to stores of some tens of thousands. */
typedef struct perdure_old perdure_old;
typedef int perdure_filler(perdure_tx *tx, const perdure_old *old, void *value, void *context);
int perdure_migration_fill(perdure_migration *migration, const perdure_type *type, const char *fields,
                           perdure_filler *fill, void *context);

/* A field of the old value, or with NULL all of it. `type` must have its layout and field names. */
const void *perdure_old_field(perdure_tx *tx, const perdure_old *old, const char *field,
                              const perdure_type *type);

/* Where any old value is after the migration, which is where a new pointer must lead. */
const void *perdure_old_moved(perdure_tx *tx, const perdure_old *old, const void *value,
                              const perdure_type *old_type, const perdure_type *new_type);

/* Leaves stored values of a type alone, though it shares its name with one that changes. */
int perdure_migration_keep(perdure_migration *migration, const perdure_type *type);

/* Changes the whole store in one transaction. With nothing to change it only reads, so call it at
 * every start. Objects are rebuilt under new IDs: names and pointers follow, and handles do not.
 * `rebuilt`, which may be NULL, gets their number. */
int perdure_migrate(perdure_store *store, const perdure_migration *migration, size_t *rebuilt);
