/* perdure.h: data structures that stay valid in every process, after a crash and on another
 * machine. For C11 and C++17, with GCC or Clang, on 64-bit Linux. Licensed under MIT or Apache-2.0,
 * as you choose.
 *
 * A store is a directory of objects. An object is a mapped file with a heap, a root value and a
 * record of its types. All reading and writing happens in transactions, through plain addresses.
 *
 * What can go wrong
 *
 * - An address lasts until its transaction ends, and no longer. Keep a perdure_handle instead.
 * - Declare a range with perdure_edit before you write to it. An undeclared write is not undone by
 *   an abort or a crash, may be lost by a commit, and can damage the object. Nothing stops it, as
 *   nothing stops a write past the end of a value. Test with PERDURE_DEBUG=1, which finds both
 *   wherever they change bytes that were not declared.
 * - A perdure_ptr, string, box, vector or map means something only where it lies. Never copy one
 *   by assignment or memcpy, not as part of a struct either.
 * - Any call in a transaction that writes can fail with PERDURE_CONFLICT. Then abort and run it
 *   again, or let perdure_run do that. Keep other effects out of its callback.
 * - A transaction locks each object that it touches until it ends. A long one holds others up,
 *   the same thread's too, until they time out. Long reads belong in a snapshot.
 * - The library checks that an address lies in an object, and the type of a root and of what is
 *   freed. That a member has the type you name for it, it takes on trust.
 * - An address or pointer to a value that was freed, or to an item that its vector or map has since
 *   moved, may reach whatever took its place.
 * - If another program truncates or overwrites an object's file while it is in use, or the device
 *   fails to read a page of it, the process can get SIGBUS.
 * - A store belongs on a local file system. It may be used by any number of threads and processes,
 *   and on after fork. A transaction belongs to one thread at a time, and does not survive fork.
 * - Do not leave a callback by longjmp or an exception. Do not unload the library, or code that has
 *   described a type to it.
 *
 * Conventions
 *
 * - A function that returns int gives PERDURE_OK or a status below zero. One that returns a pointer
 *   gives NULL for a failure, and perdure_status says which.
 * - Where NULL or false is also an answer, as at the end of a list, the function is marked "sticky":
 *   its failure also fails perdure_commit, so that it cannot pass for the answer. Commit readers too.
 * - A const address must be declared before it is written to. One that is not const has been.
 *   Functions that change a value declare what they change, so they take const addresses.
 * - A call that fails half way through a change dooms its transaction: it can only abort.
 * - A visitor may use the transaction to read. Its first result that is not 0 ends the walk, and is
 *   returned.
 * - Names and strings are UTF-8. Names that end in an underscore are not for you to use.
 *
 * What a later library may change
 *
 * - Constants keep their values. New ones may come, so expect statuses, media and kinds of document
 *   values that this header lacks.
 * - A struct that you allocate or fill keeps its size and layout. perdure_cursor and perdure_doc
 *   have room to spare, and options are set by calls. A struct that is only shown to a callback may
 *   gain members at its end.
 */

#ifndef PERDURE_H
#define PERDURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of this header. */
#define PERDURE_VERSION "@VERSION@"

#ifdef __cplusplus
#define PERDURE_CAST_(to, value) static_cast<to>(value)
#define PERDURE_BITS_(to, value) reinterpret_cast<to>(value)
#define PERDURE_ALIGN_(T) alignof(T)
#define PERDURE_NULL_ nullptr
extern "C" {
#else
#define PERDURE_CAST_(to, value) ((to)(value))
#define PERDURE_BITS_(to, value) ((to)(value))
#define PERDURE_ALIGN_(T) _Alignof(T)
#define PERDURE_NULL_ NULL
#endif
#define PERDURE_INLINE_ static inline __attribute__((unused))
#define PERDURE_CHECK_ __attribute__((warn_unused_result))

/* The version of the library that is running. */
const char *perdure_version(void);

/* ---- Errors ---- */

/* Statuses. */
enum {
    PERDURE_OK = 0,
    PERDURE_NOT_FOUND = -1,      /* No such store, name, key or object. */
    PERDURE_EXISTS = -2,         /* The name is taken. */
    PERDURE_STALE = -3,          /* The value is freed or gone, or was not allocated as that. */
    PERDURE_TYPE_MISMATCH = -4,  /* What is stored has another type. */
    PERDURE_INVALID = -5,        /* An argument makes no sense, or a write was not declared. */
    PERDURE_TOO_LARGE = -6,      /* A stated limit was passed. */
    PERDURE_DENIED = -7,         /* The store, or the pointer that led here, does not allow this. */
    PERDURE_CONFLICT = -8,       /* Abort the transaction, and run it again. */
    PERDURE_TIMEOUT = -9,        /* Another transaction held an object for too long. */
    PERDURE_EXPIRED = -10,       /* A snapshot passed its limit of space. */
    PERDURE_NO_SPACE = -11,      /* The file system is full. */
    PERDURE_DAMAGED = -12,       /* Stored bytes are not what Perdure wrote. */
    PERDURE_UNSUPPORTED = -13,   /* The format is newer than the library, or the system lacks something. */
    PERDURE_IO = -14,            /* The operating system reported some other failure. */
    PERDURE_OTHER = -15,         /* A callback's own status, or a bug in the library. */
    PERDURE_DISCONNECTED = -16   /* The other side of a gate or stream has gone, or is not there. */
};

/* The status and the message of this thread's last failure. Both last until its next. */
int perdure_status(void);
const char *perdure_message(void);

/* Bytes in place. They are not followed by a zero. */
typedef struct perdure_slice {
    const char *data;
    size_t size;
} perdure_slice;

/* In place of the size of bytes that you pass: as many as come before a zero. */
#define PERDURE_TERMINATED SIZE_MAX

/* What an object is known by, for good. */
typedef struct perdure_id {
    uint8_t bytes[16];
} perdure_id;

/* An open store, a transaction, and the description of a type. */
typedef struct perdure_store perdure_store;
typedef struct perdure_tx perdure_tx;
typedef struct perdure_type perdure_type;
