/* ---- Gates ----
 *
 * A gate is an object through which a service answers calls, with rights that its callers may lack.
 * Open either side outside transactions. Each is for one thread at a time, and outlasts the closing
 * of its store. A service does not carry over into a forked child.
 */

/* In place of a time-out in milliseconds. */
#define PERDURE_FOREVER UINT64_MAX

/* What a call or a reply carries: up to 64 KiB with the entry's name, a pointer counting as 24 bytes.
 * Neither side needs any right to what a pointer leads to. An offset of 0 is the object's root. */
typedef struct perdure_parcel {
    const void *data;
    size_t size;
    const perdure_handle *pointers;
    size_t pointer_count;
} perdure_parcel;

/* The calling side of a gate. */
typedef struct perdure_gate perdure_gate;

/* Connects to the service at a gate. With none there, the status is PERDURE_DISCONNECTED. */
perdure_gate *perdure_gate_open(perdure_store *store, const char *name) PERDURE_CHECK_;

/* Disconnects, which ends the last reply. NULL is allowed. */
void perdure_gate_close(perdure_gate *gate);

/* Gives the service's status and message, or its reply, which lasts until the next call. Either
 * parcel may be NULL. After PERDURE_DISCONNECTED, or PERDURE_TIMEOUT at the store's time-out, the
 * call may have been carried out, and the next one connects again. */
int perdure_gate_call(perdure_gate *gate, const char *entry, const perdure_parcel *request,
                      perdure_parcel *reply) PERDURE_CHECK_;

/* The answering side of a gate, and one call that it has in hand. */
typedef struct perdure_service perdure_service;
typedef struct perdure_call perdure_call;

/* What a handler is shown: a copy, which the caller cannot change. Who called is the daemon's word,
 * or with none the kernel's. Members may be added at its end. */
typedef struct perdure_request {
    const char *entry;
    perdure_parcel parcel;
    uint32_t user, process_id;
    const char *context; /* The caller's security context, or NULL. */
} perdure_request;

/* Declares entry points at a gate, which is made if the name is free. One process serves it at a time. */
perdure_service *perdure_service_open(perdure_store *store, const char *name, const char *const *entries,
                                      size_t count) PERDURE_CHECK_;

/* Gives the gate up. NULL is allowed. */
void perdure_service_close(perdure_service *service);

/* Waits for one call, and gives it to `handle`. It is PERDURE_TIMEOUT if none came, and otherwise
 * PERDURE_OK whatever became of the call. `call` and `request` last until `handle` returns, and it
 * must not use `service`. Unless it has answered, the caller gets its status: 0 as an empty reply,
 * and that of a call that failed with that call's message. */
typedef int perdure_handler(perdure_call *call, const perdure_request *request, void *context);
int perdure_service_answer(perdure_service *service, uint64_t timeout_ms, perdure_handler *handle,
                           void *context) PERDURE_CHECK_;

/* Each answers the call, or is PERDURE_DISCONNECTED if the caller has gone. `status` is below zero. */
int perdure_call_reply(perdure_call *call, const perdure_parcel *reply);
int perdure_call_fail(perdure_call *call, int status, const char *message);

/* What the caller itself may do with an object, or a status below zero. With no daemon it may do all.
 * Ask before you use one of its pointers on its behalf, and before you answer. */
int perdure_call_rights(perdure_call *call, perdure_id object) PERDURE_CHECK_;

/* perdure_at, for a pointer that is another process's word. It must lead to the object's root, or to
 * one value that was allocated as this type and has not been freed. */
const void *perdure_at_checked(perdure_tx *tx, perdure_handle pointer, const perdure_type *type);
#define PERDURE_AT_CHECKED(tx, T, pointer) \
    PERDURE_CAST_(const T *, perdure_at_checked(tx, pointer, PERDURE_TYPE(T)))
