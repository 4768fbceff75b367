/* Sensor nodes each change a copy of one pointer-rich state, and export it. The home node opens
 * all the copies at once, which rewrites their pointers, and merges them in place.
 *
 *     cc aggregate.c $(pkg-config --cflags --libs perdure) -o aggregate
 *     ./aggregate DIRECTORY [NODES [VARIABLES]]
 */

#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <perdure.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct Reading { uint64_t node; int64_t value; struct Reading *next; } Reading;
PERDURE_STRUCT(Reading,
    PERDURE_FIELD(Reading, node, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Reading, value, PERDURE_TYPE(int64_t)),
    PERDURE_FIELD(Reading, next, perdure_address_of(PERDURE_TYPE(Reading))));

typedef struct Variable { uint64_t id, count; int64_t total; Reading *readings; struct Variable *next; } Variable;
PERDURE_STRUCT(Variable,
    PERDURE_FIELD(Variable, id, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Variable, count, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Variable, total, PERDURE_TYPE(int64_t)),
    PERDURE_FIELD(Variable, readings, perdure_address_of(PERDURE_TYPE(Reading))),
    PERDURE_FIELD(Variable, next, perdure_address_of(PERDURE_TYPE(Variable))));

typedef struct State { Variable *variables; } State;
PERDURE_STRUCT(State, PERDURE_FIELD(State, variables, perdure_address_of(PERDURE_TYPE(Variable))));

static void require(bool holds) {
    if (!holds) {
        fprintf(stderr, "aggregate: %s\n", perdure_message());
        exit(1);
    }
}

static int open_pack(const char *kind, long node, int flags) {
    char path[64];
    snprintf(path, sizeof path, "%s%ld.pack", kind, node);
    int descriptor = open(path, flags, 0666);
    if (descriptor < 0) {
        perror(path);
        exit(1);
    }
    return descriptor;
}

static void export_state(perdure_store *store, const char *kind, long node) {
    int pack = open_pack(kind, node, O_WRONLY | O_CREAT | O_TRUNC);
    require(!perdure_pack(store, "/state", pack));
    close(pack);
}

static perdure_pool *import_state(perdure_store *store, const char *kind, long node, const char *name) {
    int pack = open_pack(kind, node, O_RDONLY);
    require(!perdure_unpack(store, pack, name, true));
    close(pack);
    perdure_pool *pool = perdure_pool_open(store, name, 0);
    require(pool);
    return pool;
}

static void make_seed(long variables) {
    perdure_store *home = perdure_store_open("home", NULL);
    perdure_pool *pool = home ? perdure_pool_draft(home) : NULL;
    State *state = pool ? PERDURE_POOL_ROOT(pool, State) : NULL;
    require(state);
    while (variables--) {
        Variable *variable = PERDURE_POOL_NEW(pool, Variable);
        require(variable);
        *variable = (Variable){.id = (uint64_t)variables, .next = state->variables};
        state->variables = variable;
    }
    require(!perdure_pool_publish(pool, "/state", true));
    perdure_pool_close(pool);
    export_state(home, "seed", 0);
    perdure_store_close(home);
}

/* A process of its own, with a store of its own. */
static void sense(long node) {
    perdure_store *store = perdure_store_open("node", NULL);
    require(store);
    perdure_pool *pool = import_state(store, "seed", 0, "/state");
    State *state = PERDURE_POOL_ROOT(pool, State);
    require(state && !perdure_pool_begin(pool));
    for (Variable *variable = state->variables; variable; variable = variable->next) {
        Reading *reading = PERDURE_POOL_NEW(pool, Reading);
        require(reading && !PERDURE_POOL_EDIT(pool, variable->readings));
        *reading = (Reading){(uint64_t)node, node + (int64_t)variable->id, variable->readings};
        variable->readings = reading;
    }
    require(!perdure_pool_commit(pool));
    perdure_pool_close(pool);
    export_state(store, "node", node);
    perdure_store_close(store);
}

/* Both are plain structures by now, so this could be anyone's code but for the declaration. */
static void merge(perdure_pool *pool, State *state, State *copy) {
    Variable *theirs = copy->variables;
    for (Variable *ours = state->variables; ours && theirs; ours = ours->next, theirs = theirs->next) {
        require(!PERDURE_POOL_EDIT(pool, *ours));
        for (Reading *reading = theirs->readings; reading; reading = reading->next) {
            ours->count += 1;
            ours->total += reading->value;
        }
    }
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void aggregate(long nodes) {
    double start_ms = now_ms();
    perdure_store *home = perdure_store_open("home", NULL);
    perdure_pool *pool = home ? perdure_pool_open(home, "/state", 0) : NULL;
    State *state = pool ? PERDURE_POOL_ROOT(pool, State) : NULL;
    perdure_pool **copies = calloc((size_t)nodes, sizeof *copies);
    require(state && copies);
    for (long node = 0; node < nodes; node++) {
        char name[64];
        snprintf(name, sizeof name, "/nodes/%ld", node);
        copies[node] = import_state(home, "node", node, name);
    }
    require(!perdure_pool_begin(pool));
    for (long node = 0; node < nodes; node++) {
        State *copy = PERDURE_POOL_ROOT(copies[node], State);
        require(copy);
        merge(pool, state, copy);
    }
    require(!perdure_pool_commit(pool));

    uint64_t count = 0;
    int64_t total = 0;
    for (Variable *variable = state->variables; variable; variable = variable->next) {
        count += variable->count;
        total += variable->total;
    }
    printf("%ld copies open at once: %" PRIu64 " readings, total %" PRId64 ", in %.0f ms\n", nodes,
           count, total, now_ms() - start_ms);
    while (nodes--) perdure_pool_close(copies[nodes]);
    free(copies);
    perdure_pool_close(pool);
    perdure_store_close(home);
}

int main(int argc, char **argv) {
    long nodes = argc > 2 ? atol(argv[2]) : 200, variables = argc > 3 ? atol(argv[3]) : 400;
    if (argc < 2 || nodes < 1 || variables < 1) {
        fprintf(stderr, "usage: aggregate DIRECTORY [NODES [VARIABLES]]\n");
        return 2;
    }
    if ((mkdir(argv[1], 0777) && errno != EEXIST) || chdir(argv[1])) {
        perror(argv[1]);
        return 1;
    }
    make_seed(variables);
    for (long node = 0; node < nodes; node++) {
        int status = 1;
        pid_t child = fork();
        if (child == 0) {
            sense(node);
            _exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) {
            fprintf(stderr, "aggregate: node %ld failed\n", node);
            return 1;
        }
    }
    aggregate(nodes);
    return 0;
}
