/* Counts its runs in an object, and notes each in a file. */
#include <perdure.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Visits {
    uint64_t count;
} Visits;

PERDURE_STRUCT(Visits, PERDURE_FIELD(Visits, count, PERDURE_TYPE(uint64_t)));

static int visit(perdure_tx *tx, void *count) {
    const Visits *found = PERDURE_OPEN(tx, Visits, "/visits");
    if (!found && perdure_status() == PERDURE_NOT_FOUND)
        found = PERDURE_CREATE(tx, Visits, "/visits");
    Visits *visits = found ? PERDURE_EDIT(tx, Visits, found) : NULL;
    if (!visits)
        return perdure_status();
    *(int *)count = (int)++visits->count;
    return 0;
}

int main(void) {
    int count;
    const char *path = getenv("PERDURE_STORE");
    if (!path)
        return 1;
    perdure_store *store = perdure_store_open(path, NULL);
    if (!store || perdure_run(store, PERDURE_WRITE, visit, &count)) {
        fprintf(stderr, "%s\n", perdure_message());
        return 1;
    }
    perdure_store_close(store);
    FILE *notes = fopen("visits", "a");
    printf("visit %d\n", count);
    return !notes || fprintf(notes, "%d\n", count) < 0 || fclose(notes);
}
