/* ---- Documents ----
 *
 * JSON-like values that need no description. `pointer` is a JSON Pointer: "" is the whole document,
 * and "/a/0" the first item of the list under "a". Reading follows links by itself.
 */

/* Sets a value from JSON. The last step may be a new key, or "-" to append to a list. With an empty
 * pointer this makes a new document, and gives it the name. */
int perdure_doc_set(perdure_tx *tx, const char *name, const char *pointer, const char *json,
                    size_t size);

/* Removes a key from its map, or an item from its list. */
int perdure_doc_unset(perdure_tx *tx, const char *name, const char *pointer);

/* Sets a value to a link to another. A late one looks its target up each time it is followed. */
int perdure_doc_link(perdure_tx *tx, const char *name, const char *pointer, const char *target,
                     const char *target_pointer, bool is_late);

/* A value as JSON that ends in a zero. Give it to perdure_json_free unchanged. */
char *perdure_doc_json(perdure_tx *tx, const char *name, const char *pointer, bool is_pretty)
    PERDURE_CHECK_;
void perdure_json_free(char *json);

/* A value that is read in place. It may be copied, and needs no freeing. Once its transaction has
 * changed a document, deleted an object or been released, using it gives PERDURE_STALE. */
typedef struct perdure_doc { uint64_t words_[24]; } perdure_doc;

/* The kinds of value. */
enum {
    PERDURE_DOC_NULL = 1,
    PERDURE_DOC_BOOL = 2,
    PERDURE_DOC_INT = 3,
    PERDURE_DOC_BIG_INT = 4, /* Past int64_t. perdure_doc_string gives its digits. */
    PERDURE_DOC_FLOAT = 5,
    PERDURE_DOC_STRING = 6,
    PERDURE_DOC_LIST = 7,
    PERDURE_DOC_MAP = 8
};

/* Finds a value, to read it in place. */
int perdure_doc_open(perdure_tx *tx, const char *name, const char *pointer, perdure_doc *value);

/* One of the kinds above. Sticky: 0 is a failure. */
int perdure_doc_kind(perdure_tx *tx, const perdure_doc *doc);

/* These read a scalar, or the size of a list or map. Each gives PERDURE_TYPE_MISMATCH for a value of
 * another kind. Any number passes for a float. */
int perdure_doc_bool(perdure_tx *tx, const perdure_doc *doc, bool *value);
int perdure_doc_int(perdure_tx *tx, const perdure_doc *doc, int64_t *value);
int perdure_doc_float(perdure_tx *tx, const perdure_doc *doc, double *value);
int perdure_doc_string(perdure_tx *tx, const perdure_doc *doc, perdure_slice *value);
int perdure_doc_size(perdure_tx *tx, const perdure_doc *doc, size_t *size);

/* An item of a list, and the value of a map's key. `value` may be `doc` itself. One that is not
 * there is PERDURE_NOT_FOUND, and a link that leads nowhere is PERDURE_STALE. */
int perdure_doc_item(perdure_tx *tx, const perdure_doc *doc, size_t index, perdure_doc *value);
int perdure_doc_get(perdure_tx *tx, const perdure_doc *doc, const char *key, size_t size,
                    perdure_doc *value);

/* Visits a map in the order of insertion. */
typedef int perdure_doc_visitor(perdure_slice key, const perdure_doc *value, void *context);
int perdure_doc_each(perdure_tx *tx, const perdure_doc *doc, perdure_doc_visitor *visit, void *context);
