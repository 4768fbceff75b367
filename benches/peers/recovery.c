/*
 * Opening a pool after its writer has gone: IN_POOL or IN_PMDK, chosen when compiling. In a round a
 * child raises 512 words by one in a transaction. It then closes the pool, or with `killed` raises
 * them again and is killed before that commits. The time is for opening the pool and adding the
 * words up, and their sum is the result.
 */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef IN_PMDK
#include "pmdk.h"
#else
#include "pool_peer.h"
#endif

enum { WORDS = 512 };

typedef struct Page {
    uint64_t words[WORDS];
} Page;

#ifdef IN_PMDK
static PMEMobjpool *pool;

static void create(void)
{
    pmemobj_close(create_pool(".", "pool", PMEMOBJ_MIN_POOL));
}

static Page *open_page(void)
{
    CHECK((pool = pmemobj_open("pool", "bench")) == NULL);
    Page *page = pmemobj_direct(pmemobj_root(pool, sizeof *page));
    CHECK(page == NULL);
    return page;
}

static void edit(Page *page)
{
    begin(pool);
    CHECK(pmemobj_tx_add_range_direct(page, sizeof *page));
}

static void close_page(void)
{
    pmemobj_close(pool);
}

#else
PERDURE_STRUCT(Page, PERDURE_FIELD(Page, words, perdure_array_of(PERDURE_TYPE(uint64_t), WORDS)));

static perdure_store *store;
static perdure_pool *pool;

/* The first opening does that. */
static void create(void) {}

static Page *open_page(void)
{
    store = required(perdure_store_open("store", NULL));
    pool = required(perdure_pool_open(store, "/pool", PERDURE_POOL_CREATE));
    return required(PERDURE_POOL_ROOT(pool, Page));
}

static void edit(Page *page)
{
    CHECK(perdure_pool_begin(pool));
    CHECK(PERDURE_POOL_EDIT(pool, *page));
}

static void commit(void)
{
    CHECK(perdure_pool_commit(pool));
}

static void close_page(void)
{
    perdure_pool_close(pool);
    perdure_store_close(store);
}
#endif

static int is_killed;

static void raise_words(Page *page)
{
    edit(page);
    for (size_t word = 0; word < WORDS; word++)
        page->words[word]++;
}

static struct round run_round(void)
{
    pid_t child = fork();
    if (child == 0) {
        Page *page = open_page();
        raise_words(page);
        commit();
        if (is_killed) {
            raise_words(page);
            raise(SIGKILL);
        }
        close_page();
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != (is_killed ? SIGKILL : 0))
        fail("recovery", "the writer failed");

    uint64_t sum = 0, start_ns = now_ns();
    const Page *page = open_page();
    for (size_t word = 0; word < WORDS; word++)
        sum += page->words[word];
    struct round round = {now_ns() - start_ns, sum};
    close_page();
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 3 || chdir(argv[1]) != 0)
        fail("usage", "recovery DIR killed|closed");
    is_killed = strcmp(argv[2], "killed") == 0;
    create();
    serve(run_round);
}
