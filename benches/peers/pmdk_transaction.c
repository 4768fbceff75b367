/*
 * Runs small PMDK transactions; src/workloads/transaction.rs defines each kind and its result.
 * They take no lock.
 */
#include "pmdk.h"

enum { PAGE_WORDS = 512, SMALL_WORDS = 8 };

static PMEMobjpool *pool;
static uint64_t transactions_per_round, allocation_flags;
static uint64_t *words;
static PMEMoid *allocations;

static struct round run_empty(void)
{
    uint64_t committed = 0, start_ns = now_ns();
    for (; committed < transactions_per_round; committed++) {
        begin(pool);
        commit();
    }
    return (struct round){now_ns() - start_ns, committed};
}

static inline struct round run_writes(size_t word_count)
{
    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < transactions_per_round; i++) {
        begin(pool);
        CHECK(pmemobj_tx_add_range_direct(words, word_count * sizeof *words));
        uint64_t *target = words, value = target[0] + 1;
        for (size_t word = 0; word < word_count; word++)
            target[word] = value;
        commit();
    }
    struct round round = {now_ns() - start_ns, 0};
    for (size_t word = 0; word < word_count; word++)
        round.result += words[word];
    return round;
}

static struct round run_word(void)
{
    return run_writes(1);
}

static struct round run_page(void)
{
    return run_writes(PAGE_WORDS);
}

static inline struct round run_allocations(size_t word_count)
{
    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < transactions_per_round; i++) {
        begin(pool);
        allocations[i] = pmemobj_tx_xalloc(word_count * sizeof *words, 0, allocation_flags);
        CHECK(OID_IS_NULL(allocations[i]));
        uint64_t *block = pmemobj_direct(allocations[i]);
        for (size_t word = 0; word < word_count; word++)
            block[word] = i;
        commit();
    }
    struct round round = {now_ns() - start_ns, 0};
    for (uint64_t i = 0; i < transactions_per_round; i++) {
        round.result += *(uint64_t *)pmemobj_direct(allocations[i]);
        pmemobj_free(&allocations[i]);
    }
    return round;
}

static struct round run_allocate(void)
{
    return run_allocations(SMALL_WORDS);
}

static struct round run_allocate_page(void)
{
    return run_allocations(PAGE_WORDS);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "pmdk_transaction DIR empty|word|page|allocate[-page]|headerless[-page] COUNT");
    const char *kind = argv[2];
    transactions_per_round = parse_count(argv[3]);
    size_t room_bytes = strstr(kind, "-page") ? 8192 : 256;
    pool = create_pool(argv[1], "pool", 32 * MIB + transactions_per_round * room_bytes);
    allocations = calloc(transactions_per_round, sizeof *allocations);
    if (allocations == NULL)
        fail("calloc", "out of memory");

    /* Aligned, so that 4 KiB covers no more cache lines and pages than it must. */
    uintptr_t page_bytes = PAGE_WORDS * sizeof *words;
    uintptr_t root = (uintptr_t)pmemobj_direct(pmemobj_root(pool, 2 * page_bytes));
    CHECK(root == 0);
    words = (uint64_t *)((root + page_bytes - 1) & ~(page_bytes - 1));

    if (strcmp(kind, "empty") == 0) {
        serve(run_empty);
    } else if (strcmp(kind, "word") == 0) {
        serve(run_word);
    } else if (strcmp(kind, "page") == 0) {
        serve(run_page);
    } else if (strcmp(kind, "allocate") == 0) {
        serve(run_allocate);
    } else if (strcmp(kind, "headerless") == 0) {
        allocation_flags = headerless_class(pool, SMALL_WORDS * sizeof *words);
        serve(run_allocate);
    } else if (strcmp(kind, "allocate-page") == 0) {
        serve(run_allocate_page);
    } else if (strcmp(kind, "headerless-page") == 0) {
        allocation_flags = headerless_class(pool, page_bytes);
        serve(run_allocate_page);
    } else {
        fail(kind, "unknown kind of transaction");
    }
    pmemobj_close(pool);
}
