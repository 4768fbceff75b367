/*
 * Adds one to a counter in each durable commit. The result is the counter.
 * LMDB keeps its default flags: those that drop a sync can lose an acknowledged commit.
 */
#include "lmdb_peer.h"

static MDB_env *environment;
static MDB_dbi database;
static MDB_val key = {.mv_size = 7, .mv_data = "counter"};
static uint64_t commits_per_round;

static uint64_t get_counter(MDB_txn *transaction)
{
    MDB_val value;
    uint64_t counter;
    CHECK(mdb_get(transaction, database, &key, &value));
    memcpy(&counter, value.mv_data, sizeof counter);
    return counter;
}

static void commit_counter(MDB_txn *transaction, uint64_t counter)
{
    MDB_val value = {.mv_size = sizeof counter, .mv_data = &counter};
    CHECK(mdb_put(transaction, database, &key, &value, 0));
    CHECK(mdb_txn_commit(transaction));
}

static struct round run_round(void)
{
    MDB_txn *transaction;
    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < commits_per_round; i++) {
        CHECK(mdb_txn_begin(environment, NULL, 0, &transaction));
        commit_counter(transaction, get_counter(transaction) + 1);
    }
    struct round round = {now_ns() - start_ns, 0};
    CHECK(mdb_txn_begin(environment, NULL, MDB_RDONLY, &transaction));
    round.result = get_counter(transaction);
    mdb_txn_abort(transaction);
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage", "lmdb_commit DIR COMMITS");
    commits_per_round = parse_count(argv[2]);
    MDB_txn *transaction;
    CHECK(mdb_env_create(&environment));
    CHECK(mdb_env_open(environment, argv[1], 0, 0600));
    CHECK(mdb_txn_begin(environment, NULL, 0, &transaction));
    CHECK(mdb_dbi_open(transaction, NULL, 0, &database));
    commit_counter(transaction, 0);
    serve(run_round);
    mdb_env_close(environment);
}
