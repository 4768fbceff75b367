/*
 * The counters of src/workloads/counters.rs, one raised in each commit, with MDB_NOSYNC alone.
 * That survives the death of the process, and keeps the file consistent on ext4.
 */
#include "lmdb_peer.h"

static MDB_env *environment;
static MDB_dbi database;
static uint64_t key_count, commits_per_round, turn;

static struct round run_round(void)
{
    struct round round = {0, 0};
    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < commits_per_round; i++) {
        uint64_t number = (++turn * 0x9e3779b97f4a7c15 >> 24) % key_count, counter;
        MDB_val key = {sizeof number, &number}, value;
        MDB_txn *transaction;
        MDB_cursor *cursor;
        CHECK(mdb_txn_begin(environment, NULL, 0, &transaction));
        CHECK(mdb_cursor_open(transaction, database, &cursor));
        CHECK(mdb_cursor_get(cursor, &key, &value, MDB_SET));
        memcpy(&counter, value.mv_data, sizeof counter);
        round.result += ++counter;
        value = (MDB_val){sizeof counter, &counter};
        CHECK(mdb_cursor_put(cursor, &key, &value, MDB_CURRENT));
        CHECK(mdb_txn_commit(transaction));
    }
    round.elapsed_ns = now_ns() - start_ns;
    /* Outside the timing, so that its dirty pages do not slow the next contestant's syncs. */
    CHECK(mdb_env_sync(environment, 1));
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "lmdb_deferred DIR KEYS COMMITS");
    key_count = parse_count(argv[2]);
    commits_per_round = parse_count(argv[3]);
    MDB_txn *transaction;
    CHECK(mdb_env_create(&environment));
    CHECK(mdb_env_set_mapsize(environment, 1ul << 34));
    CHECK(mdb_env_open(environment, argv[1], MDB_NOSYNC, 0600));
    CHECK(mdb_txn_begin(environment, NULL, 0, &transaction));
    CHECK(mdb_dbi_open(transaction, NULL, MDB_INTEGERKEY, &database));
    for (uint64_t number = 0, zero = 0; number < key_count; number++) {
        MDB_val key = {sizeof number, &number}, value = {sizeof zero, &zero};
        CHECK(mdb_put(transaction, database, &key, &value, MDB_APPEND));
    }
    CHECK(mdb_txn_commit(transaction));
    CHECK(mdb_env_sync(environment, 1));
    serve(run_round);
    mdb_env_close(environment);
}
