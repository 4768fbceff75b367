/* Contexts, gates and streams. The owner plays a restricted client by naming a context. */

#include "test.h"
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000 };

typedef struct Counter { uint32_t padding, value; } Counter;
PERDURE_STRUCT(Counter,
    PERDURE_FIELD(Counter, padding, PERDURE_TYPE(uint32_t)),
    PERDURE_FIELD(Counter, value, PERDURE_TYPE(uint32_t)));

/* In a context that may read /public and write /shared, and has no right to /private. */
static perdure_store *guest;

static void furnish(perdure_store *owner, char **argv) {
    perdure_tx *tx = begin(owner, PERDURE_WRITE);
    PERDURE_CREATE(tx, Counter, "/public/n")->value = 1;
    PERDURE_CREATE(tx, Counter, "/shared/n")->value = 20;
    PERDURE_CREATE(tx, Counter, "/private/n")->value = 300;
    OK(perdure_stream_create(tx, "/shared/stream", 4096));
    OK(perdure_commit(tx));
    OK(perdure_context_create(owner, "guests"));
    OK(perdure_context_grant(owner, "guests", "/public", PERDURE_RIGHTS_READ));
    OK(perdure_context_grant(owner, "guests", "/shared", PERDURE_RIGHTS_READ_WRITE));
    guest = open_in_context(argv, "guests");
}

static uint32_t value_of(perdure_store *store, const char *name) {
    perdure_tx *tx = begin(store, PERDURE_READ);
    uint32_t value = PERDURE_OPEN(tx, Counter, name)->value;
    OK(perdure_commit(tx));
    return value;
}

static perdure_handle root_of(perdure_store *store, const char *name) {
    perdure_handle root = {0};
    perdure_tx *tx = begin(store, PERDURE_READ);
    OK(perdure_lookup(tx, name, &root.object));
    OK(perdure_commit(tx));
    return root;
}

static int add_public_to(perdure_tx *tx, void *name) {
    const Counter *from = PERDURE_OPEN(tx, Counter, "/public/n"), *to = PERDURE_OPEN(tx, Counter, name);
    Counter *edited = from && to ? PERDURE_EDIT(tx, Counter, to) : NULL;
    if (!edited) return perdure_status();
    edited->value += from->value;
    return 0;
}

static void rights(perdure_store *owner) {
    OK(perdure_run(guest, PERDURE_WRITE, add_public_to, "/shared/n"));
    FAILS(perdure_run(guest, PERDURE_WRITE, add_public_to, "/public/n"), PERDURE_DENIED, "may not write");
    FAILS(perdure_run(guest, PERDURE_WRITE, add_public_to, "/private/n"), PERDURE_DENIED, "may not read");
    perdure_tx *tx = begin(guest, PERDURE_WRITE);
    OK(add_public_to(tx, "/shared/n"));
    perdure_abort(tx);
    OK(perdure_run(owner, PERDURE_WRITE, add_public_to, "/public/n"));
    CHECK(value_of(guest, "/public/n") == 2 && value_of(owner, "/shared/n") == 21);
    CHECK(perdure_context_grant(guest, "guests", "/private", PERDURE_RIGHTS_READ) == PERDURE_DENIED);
    OK(perdure_context_revoke(owner, "guests", "/shared/n"));
    FAILS(perdure_run(guest, PERDURE_WRITE, add_public_to, "/shared/n"), PERDURE_DENIED, "guests");
}

static int note_name(const char *name, void *text) { return sprintf(strchr(text, 0), "%s;", name) < 0; }
static int note_user(uint32_t user, void *text) { return sprintf(strchr(text, 0), "%u;", user) < 0; }
static int note_grant(perdure_id object, const char *name, int rights, void *text) {
    (void)object;
    return sprintf(strchr(text, 0), "%s=%d;", name, rights) < 0;
}
static int stop(const char *name, void *text) { return note_name(name, text) + 7; }

static void contexts(perdure_store *owner) {
    OK(perdure_context_create(owner, "gone"));
    OK(perdure_context_create(owner, "others"));
    OK(perdure_context_remove(owner, "gone"));
    for (uint32_t user = 1001; user <= 1003; user++) OK(perdure_context_allow(owner, "guests", user));
    OK(perdure_context_deny(owner, "guests", 1002));
    OK(perdure_context_mask(owner, "guests", "/shared/n", PERDURE_RIGHTS_NONE));
    OK(perdure_default_rights_set(owner, "/private/n", PERDURE_RIGHTS_READ));
    CHECK(value_of(guest, "/private/n") == 300);
    char text[200] = "";
    OK(perdure_context_list(owner, note_name, text));
    OK(perdure_context_users(owner, "guests", note_user, text));
    OK(perdure_context_grants(owner, "guests", note_grant, text));
    OK(perdure_context_masks(owner, "guests", note_grant, text));
    OK(perdure_default_rights_list(owner, note_grant, text));
    CHECK(perdure_context_list(owner, stop, text) == 7);
    CHECK(!strcmp(text, "guests;others;1001;1003;/public=1;/shared=2;/shared/n=0;/private/n=1;guests;"));
    FAILS(perdure_context_users(owner, "gone", note_user, text), PERDURE_NOT_FOUND, "gone");
    FAILS(perdure_context_grant(owner, "guests", "/public", -1), PERDURE_INVALID, "no rights -1");
    FAILS(perdure_context_list(owner, NULL, NULL), PERDURE_INVALID, "`visit` is NULL");
}

/* "add" adds the private number to a counter that the caller may write, and points to that number. */
static int handle(perdure_call *call, const perdure_request *request, void *owner) {
    CHECK(request->user == getuid() && request->process_id == (uint32_t)getppid());
    CHECK(!strcmp(request->context, "guests"));
    if (!strcmp(request->entry, "die")) raise(SIGKILL);
    if (!strcmp(request->entry, "quiet")) return 0;
    if (!strcmp(request->entry, "echo")) {
        OK(perdure_call_reply(call, &request->parcel));
        FAILS(perdure_call_reply(call, NULL), PERDURE_INVALID, "has been answered");
        return 0;
    }
    CHECK(request->parcel.pointer_count == 1);
    perdure_handle pointer = request->parcel.pointers[0], secret = root_of(owner, "/private/n");
    if (perdure_call_rights(call, pointer.object) != PERDURE_RIGHTS_READ_WRITE)
        return perdure_call_fail(call, PERDURE_DENIED, "not yours");
    perdure_tx *tx = begin(owner, PERDURE_WRITE);
    const Counter *counter = PERDURE_AT_CHECKED(tx, Counter, pointer);
    if (!counter) return perdure_abort(tx), perdure_status();
    PERDURE_EDIT(tx, Counter, counter)->value += PERDURE_AT_CHECKED(tx, Counter, secret)->value;
    OK(perdure_commit(tx));
    return perdure_call_reply(call, &(perdure_parcel){"added", 5, &secret, 1});
}

static void gates(perdure_store *owner) {
    const char *entries[] = {"add", "echo", "quiet", "die"};
    int ready[2];
    CHECK(!pipe(ready));
    if (fork() == 0) {
        perdure_service *service = perdure_service_open(owner, "/public/gate", entries, 4);
        FAILS(perdure_service_answer(service, 1, handle, owner), PERDURE_TIMEOUT, "no call came");
        CHECK(write(ready[1], "", 1) == 1);
        for (;;) OK(perdure_service_answer(service, PATIENCE_MS, handle, owner));
    }
    CHECK(!close(ready[1]) && read(ready[0], &(char){0}, 1) == 1);
    NONE(perdure_service_open(guest, "/public/gate", entries, 4), PERDURE_DENIED, "guests");
    perdure_gate *gate = perdure_gate_open(guest, "/public/gate");
    perdure_handle pointer = root_of(guest, "/shared/n");
    perdure_parcel request = {NULL, 0, &pointer, 1}, reply;
    OK(perdure_gate_call(gate, "add", &request, &reply));
    OK(perdure_gate_call(gate, "echo", &reply, &reply));
    CHECK(reply.size == 5 && !memcmp(reply.data, "added", 5) && reply.pointer_count == 1);
    perdure_tx *tx = begin(guest, PERDURE_WRITE);
    NONE(PERDURE_AT_CHECKED(tx, Counter, reply.pointers[0]), PERDURE_DENIED, "guests");
    perdure_abort(tx);
    CHECK(value_of(guest, "/shared/n") == 320);

    tx = begin(guest, PERDURE_WRITE);
    OK(perdure_handle_of(tx, PERDURE_NEW(tx, Counter, PERDURE_OPEN(tx, Counter, "/shared/n")), &pointer));
    OK(perdure_commit(tx));
    OK(perdure_gate_call(gate, "add", &request, NULL));
    tx = begin(guest, PERDURE_READ);
    CHECK(PERDURE_AT(tx, Counter, pointer)->value == 300);
    OK(perdure_commit(tx));
    pointer.offset += 4;
    CHECK(perdure_gate_call(gate, "add", &request, NULL) == PERDURE_STALE);
    pointer = root_of(guest, "/public/n");
    FAILS(perdure_gate_call(gate, "add", &request, NULL), PERDURE_DENIED, "not yours");
    FAILS(perdure_gate_call(gate, "other", NULL, NULL), PERDURE_NOT_FOUND, "no entry");
    OK(perdure_gate_call(gate, "quiet", NULL, &reply));
    CHECK(reply.size == 0 && reply.pointer_count == 0);
    FAILS(perdure_gate_call(gate, "die", NULL, NULL), PERDURE_DISCONNECTED, "has gone");
    CHECK(wait(NULL) > 0);
    NONE(perdure_gate_open(guest, "/public/gate"), PERDURE_DISCONNECTED, "/public/gate");
    perdure_gate_close(gate);
}

static void streams(perdure_store *owner) {
    enum { NUMBERS = 20000 };
    static uint32_t numbers[NUMBERS + 1];
    if (fork() == 0) {
        perdure_writer *writer = perdure_writer_open(guest, "/shared/stream");
        for (uint32_t n = 0; n < NUMBERS; n++) OK(perdure_writer_send(writer, &n, sizeof n, PATIENCE_MS));
        raise(SIGKILL);
    }
    perdure_reader *reader = perdure_reader_open(owner, "/shared/stream");
    size_t total = 0, count;
    while (!perdure_reader_receive(reader, (char *)numbers + total, sizeof numbers - total, PATIENCE_MS, &count))
        CHECK(count && (total += count));
    FAILS(perdure_status(), PERDURE_DISCONNECTED, "has died");
    CHECK(wait(NULL) > 0 && total == 4 * NUMBERS);
    for (uint32_t n = 0; n < NUMBERS; n++) CHECK(numbers[n] == n);

    perdure_writer *writer = perdure_writer_open(guest, "/shared/stream");
    NONE(perdure_writer_open(owner, "/shared/stream"), PERDURE_EXISTS, "has a writer");
    NONE(perdure_reader_open(owner, "/shared/n"), PERDURE_TYPE_MISMATCH, "not a stream");
    FAILS(perdure_reader_receive(reader, numbers, 1, 1, &count), PERDURE_TIMEOUT, "writer");
    OK(perdure_writer_send(writer, numbers, 4096, 0));
    FAILS(perdure_writer_send(writer, "more", PERDURE_TERMINATED, 1), PERDURE_TIMEOUT, "room");
    perdure_writer_close(writer);
    for (size_t expected = 4096, pass = 0; pass < 2; pass++, expected = 0) {
        OK(perdure_reader_receive(reader, numbers, sizeof numbers, PERDURE_FOREVER, &count));
        CHECK(count == expected);
    }
    perdure_reader_close(reader);
}

static void *await_two(void *word) {
    uint32_t value = 0;
    OK(perdure_word_wait(word, 1, PATIENCE_MS, &value));
    CHECK(value == 2);
    return NULL;
}

static void words(perdure_store *owner) {
    perdure_handle place;
    perdure_tx *tx = begin(guest, PERDURE_READ);
    OK(perdure_handle_of(tx, &PERDURE_OPEN(tx, Counter, "/public/n")->value, &place));
    OK(perdure_commit(tx));
    perdure_word *theirs = perdure_word_open(guest, place), *ours = perdure_word_open(owner, place);
    FAILS(perdure_word_wait(theirs, 1, 1, NULL), PERDURE_TIMEOUT, "to change");
    pthread_t waiter;
    CHECK(!pthread_create(&waiter, NULL, await_two, theirs));
    OK(perdure_run(owner, PERDURE_WRITE, add_public_to, "/public/n"));
    OK(perdure_word_wake(ours));
    pthread_join(waiter, NULL);
    perdure_word_close(theirs), perdure_word_close(ours);
    place.offset += 1;
    NONE(perdure_word_open(guest, place), PERDURE_INVALID, "aligned");
    place.offset = UINT64_MAX - 3;
    CHECK((ours = perdure_word_open(owner, place)) && perdure_word_wake(ours) < 0);
    CHECK(perdure_status() != PERDURE_OTHER);
    perdure_word_close(ours);
}

static int run(perdure_store *store, char **argv) {
    CASE(rights) CASE(contexts) CASE(gates) CASE(streams) CASE(words)
    return 2;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    perdure_store *owner = open_store(argv);
    furnish(owner, argv);
    int status = run(owner, argv);
    perdure_store_close(guest);
    return status;
}
