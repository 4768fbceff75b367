/* Transactions in a pool: accounts that each keep a list of what they were paid. */

#include "test.h"
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Payment { int64_t amount; struct Payment *next; } Payment;
PERDURE_STRUCT(Payment,
    PERDURE_FIELD(Payment, amount, PERDURE_TYPE(int64_t)),
    PERDURE_FIELD(Payment, next, perdure_address_of(PERDURE_TYPE(Payment))));

typedef struct Account { int64_t balance; Payment *payments; } Account;
PERDURE_STRUCT(Account,
    PERDURE_FIELD(Account, balance, PERDURE_TYPE(int64_t)),
    PERDURE_FIELD(Account, payments, perdure_address_of(PERDURE_TYPE(Payment))));

enum { ACCOUNTS = 16, THREADS = 4 };
typedef struct Bank { Account accounts[ACCOUNTS]; } Bank;
PERDURE_STRUCT(Bank, PERDURE_FIELD(Bank, accounts, perdure_array_of(PERDURE_TYPE(Account), ACCOUNTS)));

static char **arguments;
static perdure_pool *pool;
static Bank *bank;
static pthread_mutex_t locks[ACCOUNTS];
static pthread_barrier_t meeting;
static long rounds;
static const char *bank_name = "/bank";

static void open_bank(perdure_store *store) {
    CHECK((pool = perdure_pool_open(store, bank_name, PERDURE_POOL_CREATE)));
    CHECK((bank = PERDURE_POOL_ROOT(pool, Bank)));
}

static void reopen(perdure_store *store) {
    perdure_pool_close(pool);
    open_bank(store);
}

static void add_payment(Account *account, int64_t amount) {
    Payment *payment = PERDURE_POOL_NEW(pool, Payment);
    CHECK(payment && !payment->amount && !payment->next);
    *payment = (Payment){amount, account->payments};
    account->payments = payment;
    account->balance += amount;
}

/* Now and then, folds the list into one payment. */
static void pay(Account *account, int64_t amount, bool folds) {
    OK(PERDURE_POOL_EDIT(pool, *account));
    for (Payment *payment; folds && (payment = account->payments);) {
        account->payments = payment->next;
        account->balance -= payment->amount;
        amount += payment->amount;
        OK(perdure_pool_free(pool, payment));
    }
    add_payment(account, amount);
}

static void check_bank(void) {
    int64_t total = 0;
    for (Account *account = bank->accounts; account < bank->accounts + ACCOUNTS; account++) {
        int64_t paid = 0;
        for (Payment *payment = account->payments; payment; payment = payment->next) paid += payment->amount;
        CHECK(paid == account->balance);
        total += paid;
    }
    CHECK(total == 0);
}

static void run_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&meeting, NULL, THREADS);
    for (int at = 0; at < ACCOUNTS; at++) pthread_mutex_init(&locks[at], NULL);
    for (uintptr_t at = 0; at < THREADS; at++) CHECK(!pthread_create(&threads[at], NULL, work, (void *)at));
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
}

static void *transfer(void *number) {
    unsigned seed = (unsigned)(uintptr_t)number;
    for (long round = 0; round < rounds; round++) {
        int from = rand_r(&seed) % (ACCOUNTS - 1), to = from + 1 + rand_r(&seed) % (ACCOUNTS - 1 - from);
        /* Locks are taken on both sides of the beginning. */
        pthread_mutex_lock(&locks[from]);
        OK(perdure_pool_begin(pool));
        pay(&bank->accounts[from], -round, rand_r(&seed) % 64 == 0);
        pthread_mutex_lock(&locks[to]);
        pay(&bank->accounts[to], round, rand_r(&seed) % 64 == 0);
        if (round % 7 == 3) perdure_pool_abort(pool);
        else OK(perdure_pool_commit(pool));
        pthread_mutex_unlock(&locks[to]);
        pthread_mutex_unlock(&locks[from]);
        if (round == 20 && !number) puts("paying"), fflush(stdout);
    }
    return NULL;
}

static void transfers_until_killed(perdure_store *store) {
    open_bank(store);
    rounds = 100000000;
    alarm(120);
    run_threads(transfer);
}

static void verify(perdure_store *store) {
    open_bank(store);
    check_bank();
    int paid = 0;
    for (int at = 0; at < ACCOUNTS; at++) paid += bank->accounts[at].payments != NULL;
    CHECK(paid >= 2);
    perdure_pool_close(pool);
}

/* All are in a transaction at one moment, on one page, and half of them abort. */
static void *meet(void *number) {
    uintptr_t at = (uintptr_t)number;
    OK(perdure_pool_begin(pool));
    pay(&bank->accounts[at], 1 + (int64_t)at, false);
    pthread_barrier_wait(&meeting);
    if (at == 1) perdure_pool_abort(pool);
    else if (at != 3) OK(perdure_pool_commit(pool));
    return NULL;
}

static void side_by_side(perdure_store *store) {
    open_bank(store);
    run_threads(meet);
    for (int pass = 0; pass < 2; pass++, reopen(store)) {
        for (int at = 0; at < THREADS; at++) {
            CHECK(bank->accounts[at].balance == (at % 2 ? 0 : at + 1));
            CHECK(!bank->accounts[at].payments == (at % 2 == 1));
        }
    }
    perdure_pool_close(pool);
}

static void *fill(void *number) {
    for (int count = 0; count < 50000; count++) {
        add_payment(&bank->accounts[(uintptr_t)number], (uintptr_t)number % 2 ? 1 : -1);
    }
    OK(perdure_pool_free(pool, PERDURE_POOL_NEW(pool, Payment)));
    return NULL;
}

static void drafts(perdure_store *store) {
    CHECK((pool = perdure_pool_draft(store)) && PERDURE_POOL_NEW(pool, Payment));
    perdure_pool_close(pool);
    open_bank(store);
    perdure_pool_close(pool);
    CHECK((pool = perdure_pool_draft(store)) && (bank = PERDURE_POOL_ROOT(pool, Bank)));
    run_threads(fill);
    Payment *last = PERDURE_POOL_NEW(pool, Payment), own;
    last->next = &own;
    FAILS(perdure_pool_publish(pool, "/bank", true), PERDURE_INVALID, "field `next` of a `Payment`");
    OK(perdure_pool_free(pool, last));
    FAILS(perdure_pool_publish(pool, "/bank", false), PERDURE_EXISTS, "/bank");
    OK(perdure_pool_publish(pool, "/bank", true));
    FAILS(perdure_pool_publish(pool, "/again", false), PERDURE_INVALID, "published");
    NONE(PERDURE_POOL_NEW(pool, Payment), PERDURE_INVALID, "no transaction");
    /* What is not committed must not reach the files, now that they are not a draft's. */
    OK(perdure_pool_begin(pool));
    pay(&bank->accounts[0], 5, true);
    reopen(store);
    check_bank();
    CHECK(bank->accounts[1].balance == 50000);
    perdure_pool_close(pool);
}

static void own_entries(perdure_store *store) {
    open_bank(store);
    int64_t *undone = &bank->accounts[0].balance, *redone = &bank->accounts[1].balance, seven = 7;
    int64_t cache[2] = {1, 2};
    for (int commits = 0; commits < 2; commits++) {
        OK(perdure_pool_begin(pool));
        for (int step = 0; step < 3; step++) {
            OK(PERDURE_POOL_EDIT(pool, *undone));
            OK(perdure_pool_edit(pool, &cache[0], sizeof cache[0]));
            ++*undone, ++cache[0];
        }
        OK(perdure_pool_set(pool, redone, &seven, sizeof seven));
        OK(perdure_pool_set(pool, &cache[1], &seven, sizeof seven));
        CHECK(*redone == 0 && cache[1] == 2);
        OK(perdure_pool_begin(pool));
        if (commits) OK(perdure_pool_commit(pool));
        else perdure_pool_abort(pool);
        CHECK(perdure_pool_commit(pool) == (commits ? PERDURE_OK : PERDURE_INVALID));
        CHECK(*undone == 3 * commits && *redone == 7 * commits);
        CHECK(cache[0] == (commits ? 4 : 1) && cache[1] == (commits ? 7 : 2));
    }
    bank->accounts[2].balance = 9;
    OK(perdure_pool_flush(pool, &bank->accounts[2].balance, 8));
    OK(perdure_pool_fence(pool));
    reopen(store);
    CHECK(bank->accounts[0].balance == 3 && bank->accounts[1].balance == 7 && bank->accounts[2].balance == 9);
    perdure_pool_close(pool);
}

/* Each of many values is declared again and again, at first only in part. */
static void repeats(perdure_store *store) {
    open_bank(store);
    for (int round = 0; round < 4; round++) {
        OK(perdure_pool_begin(pool));
        for (int pass = 0; pass < 3; pass++) {
            for (Account *account = bank->accounts; account < bank->accounts + ACCOUNTS; account++) {
                OK(pass ? PERDURE_POOL_EDIT(pool, *account) : PERDURE_POOL_EDIT(pool, account->balance));
                account->balance += 1;
                if (pass && round % 2) account->payments = (Payment *)bank;
            }
        }
        if (round % 2) perdure_pool_abort(pool);
        else OK(perdure_pool_commit(pool));
        if (round == 3) reopen(store);
        for (int at = 0; at < ACCOUNTS; at++) {
            CHECK(bank->accounts[at].balance == 3 * (round / 2 + 1) && !bank->accounts[at].payments);
        }
    }
    perdure_pool_close(pool);
}

/* Forty times what one piece holds comes and goes, in changing sizes. */
static void room_is_reused(perdure_store *store) {
    open_bank(store);
    for (size_t round = 1; round <= 80; round++) {
        char *held[64];
        size_t size = round % 8 ? 100 * round : 1 << 20, count = round % 8 ? 64 : 1;
        OK(perdure_pool_begin(pool));
        for (size_t at = 0; at < count; at++) {
            CHECK((held[at] = perdure_pool_alloc(pool, PERDURE_TYPE(char), size)));
            CHECK(!held[at][0] && !memcmp(held[at], held[at] + 1, size - 1));
            memset(held[at], 'x', size);
        }
        OK(perdure_pool_commit(pool));
        OK(perdure_pool_begin(pool));
        while (count--) OK(perdure_pool_free(pool, held[count]));
        OK(perdure_pool_commit(pool));
        if (round % 20 == 0) reopen(store);
    }
    CHECK(!perdure_pool_piece(pool, 3, NULL, NULL, NULL));
    perdure_pool_close(pool);
}

/* The new type's schema is cut out of the one hole that would have held its values. */
static void a_new_type_in_a_hole(perdure_store *store) {
    CHECK((pool = perdure_pool_draft(store)));
    void *hole = perdure_pool_alloc(pool, PERDURE_TYPE(char), 1200000);
    CHECK(hole && PERDURE_POOL_NEW(pool, Payment));
    OK(perdure_pool_free(pool, hole));
    for (int twice = 0; twice < 2; twice++) CHECK(perdure_pool_alloc(pool, PERDURE_TYPE(Account), 1200000 / sizeof(Account)));
    OK(perdure_pool_publish(pool, "/bank", false));
    reopen(store);
    perdure_pool_close(pool);
}

static void a_late_fence(perdure_store *store) {
    open_bank(store);
    OK(perdure_pool_begin(pool));
    char *large = perdure_pool_alloc(pool, PERDURE_TYPE(char), 100000);
    OK(perdure_pool_commit(pool));
    OK(perdure_pool_flush(pool, memset(large, 'x', 100000), 100000));
    OK(perdure_pool_flush(pool, bank, sizeof *bank));
    OK(perdure_pool_begin(pool));
    OK(perdure_pool_free(pool, large));
    OK(perdure_pool_commit(pool));
    OK(perdure_pool_begin(pool));
    pay(&bank->accounts[0], 1, false);
    OK(perdure_pool_commit(pool));
    OK(perdure_pool_begin(pool));
    pay(&bank->accounts[0], 2, false);
    OK(perdure_pool_fence(pool));
    reopen(store);
    CHECK(bank->accounts[0].balance == 1 && bank->accounts[0].payments->amount == 1);
    perdure_pool_close(pool);
}

typedef struct Narrow { int32_t limit; } Narrow;
PERDURE_STRUCT_AS(Narrow, "Settings", PERDURE_FIELD(Narrow, limit, PERDURE_TYPE(int32_t)));
typedef struct Wide { int64_t limit; } Wide;
PERDURE_STRUCT_AS(Wide, "Settings", PERDURE_FIELD(Wide, limit, PERDURE_TYPE(int64_t)));

static void no_migration(perdure_store *store) {
    CHECK((pool = perdure_pool_open(store, "/settings", PERDURE_POOL_CREATE)) && PERDURE_POOL_ROOT(pool, Narrow));
    perdure_pool_close(pool);
    perdure_migration *migration = perdure_migration_new();
    OK(perdure_migration_include(migration, PERDURE_TYPE(Wide), NULL));
    FAILS(perdure_migrate(store, migration, NULL), PERDURE_TYPE_MISMATCH, "pool");
    perdure_migration_free(migration);
}

static void misuse(perdure_store *store) {
    NONE(perdure_pool_open(store, "/bank", 0), PERDURE_NOT_FOUND, "/bank");
    NONE(perdure_pool_open(store, "/", 0), PERDURE_TYPE_MISMATCH, "no pool");
    NONE(perdure_pool_open(store, "/bank", 64), PERDURE_INVALID, "flags");
    open_bank(store);
    NONE(PERDURE_POOL_ROOT(pool, Account), PERDURE_TYPE_MISMATCH, "`Bank`, not a `Account`");
    FAILS(PERDURE_POOL_EDIT(pool, *bank), PERDURE_INVALID, "no transaction");
    FAILS(perdure_pool_commit(pool), PERDURE_INVALID, "no transaction");
    OK(perdure_pool_begin(pool));
    NONE(perdure_pool_open(store, "/bank", 0), PERDURE_INVALID, "end it first");
    FAILS(perdure_copy(store, "/bank", "/copy", false, false), PERDURE_INVALID, "end it first");
    NONE(PERDURE_POOL_NEW(pool, perdure_string), PERDURE_INVALID, "PString");
    NONE(perdure_pool_alloc(pool, PERDURE_TYPE(Payment), SIZE_MAX), PERDURE_TOO_LARGE, "512 GiB");
    Payment *payment = PERDURE_POOL_NEW(pool, Payment);
    FAILS(perdure_pool_free(pool, &payment->next), PERDURE_STALE, "no allocation starts");
    FAILS(perdure_pool_free(pool, &payment), PERDURE_STALE, "no allocation starts");
    FAILS(perdure_pool_free(pool, bank), PERDURE_INVALID, "root");
    OK(perdure_pool_free(pool, payment));
    FAILS(perdure_pool_free(pool, payment), PERDURE_STALE, "was freed");
    CHECK(PERDURE_POOL_NEW(pool, Payment) != payment);
    OK(perdure_pool_commit(pool));

    OK(perdure_pool_begin(pool));
    FAILS(perdure_pool_edit(pool, NULL, 8), PERDURE_INVALID, "NULL");
    FAILS(perdure_pool_commit(pool), PERDURE_INVALID, "NULL");

    OK(perdure_pool_begin(pool));
    FAILS(PERDURE_POOL_EDIT(pool, payment), PERDURE_INVALID, "`*node`");
    FAILS(perdure_pool_commit(pool), PERDURE_INVALID, "`*node`");

    perdure_id id;
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    OK(perdure_lookup(tx, "/bank", &id));
    NONE(PERDURE_OPEN(tx, Bank, "/bank"), PERDURE_INVALID, "perdure_pool_open");
    NONE(PERDURE_OPEN(tx, Narrow, "/bank"), PERDURE_TYPE_MISMATCH, "is a pool");
    perdure_options *hasty = options_for(arguments);
    OK(perdure_options_set(hasty, PERDURE_OPTION_TIMEOUT_MS, 20));
    perdure_store *again = open_with(arguments, hasty);
    CHECK(PERDURE_CREATE(tx, Narrow, "/new"));
    NONE(perdure_pool_open(again, "/other", 0), PERDURE_TIMEOUT, "this process");
    perdure_store_close(again);
    FAILS(perdure_delete(tx, id), PERDURE_DENIED, "has open");
    perdure_abort(tx);

    int status = 1;
    if (fork() == 0) {
        FAILS(perdure_pool_begin(pool), PERDURE_INVALID, "forked child");
        perdure_options *options = options_for(arguments);
        OK(perdure_options_set(options, PERDURE_OPTION_TIMEOUT_MS, 20));
        store = open_with(arguments, options);
        NONE(perdure_pool_open(store, "/bank", PERDURE_POOL_READ_ONLY), PERDURE_TIMEOUT, "open elsewhere");
        _Exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    perdure_pool_close(pool);

    CHECK((pool = perdure_pool_open(store, "/bank", PERDURE_POOL_READ_ONLY)));
    NONE(perdure_pool_open(store, "/bank", 0), PERDURE_INVALID, "open for reading");
    OK(perdure_pool_begin(pool));
    FAILS(perdure_pool_edit(pool, PERDURE_POOL_ROOT(pool, Bank), 8), PERDURE_DENIED, "read-only");
    perdure_pool_close(pool);
}

static void too_long(perdure_store *store) {
    static char zeros[1 << 16];
    open_bank(store);
    OK(perdure_pool_begin(pool));
    Payment *payment = PERDURE_POOL_NEW(pool, Payment);
    char *text = strcpy(perdure_pool_alloc(pool, PERDURE_TYPE(char), 200), "a text");
    OK(perdure_pool_edit(pool, text + 100, 100));
    OK(perdure_pool_commit(pool));
    for (size_t size = sizeof *payment + 1; size < sizeof zeros; size *= 50) {
        FAILS(perdure_pool_flush(pool, payment, size), PERDURE_INVALID, "one allocation");
        OK(perdure_pool_begin(pool));
        FAILS(perdure_pool_edit(pool, payment, size), PERDURE_INVALID, "one allocation");
        perdure_pool_abort(pool);
        OK(perdure_pool_begin(pool));
        FAILS(perdure_pool_set(pool, payment, zeros, size), PERDURE_INVALID, "one allocation");
        perdure_pool_abort(pool);
    }
    /* The room of a run that was given back has other bounds in the next. */
    for (size_t size = 100000; size < 400000; size += 100000) {
        OK(perdure_pool_begin(pool));
        char *large = perdure_pool_alloc(pool, PERDURE_TYPE(char), size);
        OK(perdure_pool_edit(pool, large, size));
        OK(perdure_pool_free(pool, large));
        OK(perdure_pool_commit(pool));
    }
    perdure_pool_close(pool);
}

static void forked(perdure_store *store) {
    open_bank(store);
    int status = 0;
    if (fork() == 0) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        bank->accounts[0].balance = 99;
        _Exit(0);
    }
    CHECK(wait(&status) > 0 && bank->accounts[0].balance == 0);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    perdure_pool_close(pool);
}

static void undeclared(perdure_store *store) {
    open_bank(store);
    rounds = 40;
    run_threads(transfer);
    int64_t balance = bank->accounts[0].balance;
    Payment *payment = bank->accounts[0].payments, *next = payment->next;
    OK(perdure_pool_begin(pool));
    pay(&bank->accounts[0], 1, false);
    payment->next = payment;
    FAILS(perdure_pool_commit(pool), PERDURE_INVALID, "field `next` of a `Payment`");
    CHECK(payment->next == next && bank->accounts[0].balance == balance);
    OK(perdure_pool_begin(pool));
    payment->amount += 1;
    FAILS(PERDURE_POOL_EDIT(pool, *payment), PERDURE_INVALID, "not declared first");
    perdure_pool_abort(pool);
    Payment own;
    OK(perdure_pool_begin(pool));
    OK(PERDURE_POOL_EDIT(pool, bank->accounts[3]));
    bank->accounts[3].payments = &own;
    FAILS(perdure_pool_commit(pool), PERDURE_INVALID, "field `accounts[3].payments` of a `Bank`");
    OK(perdure_pool_begin(pool));
    ((Payment *)perdure_pool_alloc(pool, PERDURE_TYPE(Payment), 9))[8].next = &own;
    FAILS(perdure_pool_commit(pool), PERDURE_INVALID, "neither in its pool");
    reopen(store);
    check_bank();
    perdure_pool_close(pool);
}

static int pay_one(void) {
    int status = perdure_pool_begin(pool);
    if (status) return status;
    pay(&bank->accounts[0], 1, false);
    pay(&bank->accounts[1], -1, false);
    return perdure_pool_commit(pool);
}

static void await_restart(const char *how) {
    printf("restart %s\n", how), fflush(stdout);
    CHECK(getchar() == '\n');
}

static int pay_one_across(const char *restart) {
    OK(perdure_pool_begin(pool));
    pay(&bank->accounts[0], 1, false);
    await_restart(restart);
    pay(&bank->accounts[1], -1, false);
    return perdure_pool_commit(pool);
}

/* The daemon restarts between transactions, then inside one, and then inside one that is overdue. */
static void restarts(perdure_store *store) {
    open_bank(store);
    OK(pay_one());
    await_restart("between");
    OK(pay_one());
    OK(pay_one_across("meanwhile"));
    OK(pay_one());
    await_restart("between");
    /* On disk a pool's transaction holds no lock until it commits. */
    bool is_on_disk = !strcmp(arguments[2], "disk");
    if (is_on_disk) {
        OK(pay_one_across("impatiently"));
    } else {
        FAILS(pay_one_across("impatiently"), PERDURE_STALE, "open it again");
        FAILS(pay_one(), PERDURE_STALE, "open it again");
        reopen(store);
    }
    OK(pay_one());
    for (int pass = 0; pass < 2; pass++, reopen(store)) {
        check_bank();
        CHECK(bank->accounts[0].balance == 5 + is_on_disk);
    }
    rounds = 30;
    run_threads(transfer);
    check_bank();
    perdure_pool_close(pool);
}

/* A clerk makes and grows the pool, and keeps it open while its right goes and comes back. */
static void revoked(perdure_store *owner) {
    perdure_tx *tx = begin(owner, PERDURE_WRITE);
    OK(perdure_stream_create(tx, "/office/filler", 0));
    OK(perdure_commit(tx));
    OK(perdure_context_create(owner, "clerks"));
    OK(perdure_context_grant(owner, "clerks", "/office", PERDURE_RIGHTS_READ_WRITE));
    perdure_store *clerk = open_in_context(arguments, "clerks");
    bank_name = "/office/bank";
    open_bank(clerk);
    OK(perdure_pool_begin(pool));
    CHECK(perdure_pool_alloc(pool, PERDURE_TYPE(char), 8 << 20));
    OK(perdure_pool_commit(pool));
    OK(pay_one());

    OK(perdure_context_mask(owner, "clerks", bank_name, PERDURE_RIGHTS_READ));
    CHECK(pay_one() == PERDURE_DENIED);
    bank->accounts[0].balance = 99;
    perdure_pool_close(pool);
    NONE(perdure_pool_open(clerk, bank_name, 0), PERDURE_DENIED, "clerks");
    CHECK((pool = perdure_pool_open(clerk, bank_name, PERDURE_POOL_READ_ONLY)));
    CHECK(PERDURE_POOL_ROOT(pool, Bank)->accounts[0].balance == 1);
    perdure_pool_close(pool);

    open_bank(owner);
    OK(pay_one());
    OK(perdure_context_revoke(owner, "clerks", "/office"));
    for (int twice = 0; twice < 2; twice++) FAILS(pay_one(), PERDURE_STALE, "open it again");
    reopen(owner);
    OK(pay_one());
    check_bank();
    CHECK(bank->accounts[0].balance == 3);
    perdure_pool_close(pool);
    NONE(perdure_pool_open(clerk, bank_name, PERDURE_POOL_READ_ONLY), PERDURE_DENIED, "clerks");
    perdure_store_close(clerk);
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    perdure_options *options = options_for(arguments = argv);
    OK(perdure_options_set(options, PERDURE_OPTION_DEBUG, strcmp(argv[3], "undeclared") == 0));
    perdure_store *store = open_with(argv, options);
    CASE(transfers_until_killed) CASE(verify) CASE(side_by_side) CASE(drafts) CASE(own_entries)
    CASE(room_is_reused) CASE(a_new_type_in_a_hole) CASE(a_late_fence) CASE(no_migration) CASE(misuse)
    CASE(undeclared) CASE(repeats) CASE(too_long) CASE(forked) CASE(restarts) CASE(revoked)
    return 2;
}
