/* What the test programs share. Each is run as: program STORE MEDIUM CASE */

#define _POSIX_C_SOURCE 200809L
#include <perdure.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) \
    ((holds) ? (void)0 \
             : (fprintf(stderr, "%s:%d: %s is false; last error %d: %s\n", __FILE__, __LINE__, \
                        #holds, perdure_status(), perdure_message()), \
                _Exit(1)))
#define OK(call) CHECK((call) == PERDURE_OK)
/* The call fails with this status, and a message that holds these words. */
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(perdure_message(), words))
#define NONE(call, status, words) (CHECK(!(call)), FAILS(perdure_status(), status, words))
#define CASE(name) \
    if (strcmp(argv[3], #name) == 0) { \
        name(store); \
        perdure_store_close(store); \
        return 0; \
    }

static inline perdure_options *options_for(char **argv) {
    int medium = argv[2][0] == 'm' ? PERDURE_MEMORY : argv[2][0] == 'p' ? PERDURE_PMEM : PERDURE_DISK;
    perdure_options *options = perdure_options_new();
    OK(perdure_options_set(options, PERDURE_OPTION_MEDIUM, (uint64_t)medium));
    return options;
}

/* Frees the options. */
static inline perdure_store *open_with(char **argv, perdure_options *options) {
    perdure_store *store = perdure_store_open(argv[1], options);
    CHECK(store);
    perdure_options_free(options);
    return store;
}

static inline perdure_store *open_store(char **argv) { return open_with(argv, options_for(argv)); }

static inline perdure_store *open_in_context(char **argv, const char *context) {
    perdure_options *options = options_for(argv);
    OK(perdure_options_set_context(options, context));
    return open_with(argv, options);
}

static inline perdure_tx *begin(perdure_store *store, int kind) {
    perdure_tx *tx = perdure_begin(store, kind);
    CHECK(tx);
    return tx;
}

static inline bool is(perdure_slice slice, const char *text) {
    return slice.data && slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}
