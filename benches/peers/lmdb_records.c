/*
 * The records in LMDB: in memory with MDB_NOSYNC and MDB_WRITEMAP, or on disk with durable commits.
 * One read transaction is reset and renewed, so that none is allocated or takes the readers' lock.
 */
#include "lmdb_peer.h"
#include "records.h"

static unsigned environment_flags;
static MDB_env *environment;
static MDB_dbi database;
static MDB_txn *reader;

static void load(void)
{
    MDB_txn *writer;
    MDB_cursor *cursor;
    CHECK(mdb_env_create(&environment));
    CHECK(mdb_env_set_mapsize(environment, (size_t)16 << 30));
    CHECK(mdb_env_open(environment, directory, environment_flags, 0600));
    CHECK(mdb_txn_begin(environment, NULL, 0, &writer));
    CHECK(mdb_dbi_open(writer, NULL, 0, &database));
    CHECK(mdb_cursor_open(writer, database, &cursor));
    for (uint64_t number = 0; number < record_count; number++) {
        struct key key = key_of(number);
        struct value value = value_of(number, 0);
        MDB_val key_bytes = {KEY_BYTES, &key}, value_bytes = {VALUE_BYTES, &value};
        CHECK(mdb_cursor_put(cursor, &key_bytes, &value_bytes, MDB_APPEND));
    }
    CHECK(mdb_txn_commit(writer));
    CHECK(mdb_txn_begin(environment, NULL, MDB_RDONLY, &reader));
    mdb_txn_reset(reader);
}

static uint64_t scan(void)
{
    uint64_t sum = 0;
    MDB_cursor *cursor;
    MDB_val key, value;
    CHECK(mdb_txn_renew(reader));
    CHECK(mdb_cursor_open(reader, database, &cursor));
    while (mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0)
        sum += entry_digest(key.mv_data, value.mv_data);
    mdb_cursor_close(cursor);
    mdb_txn_reset(reader);
    return sum;
}

static uint64_t read_together(const struct step *steps, size_t count)
{
    uint64_t sum = 0;
    CHECK(mdb_txn_renew(reader));
    for (size_t i = 0; i < count; i++) {
        struct key key = key_of(steps[i].number);
        MDB_val key_bytes = {KEY_BYTES, &key}, value;
        CHECK(mdb_get(reader, database, &key_bytes, &value));
        sum += digest(value.mv_data);
    }
    mdb_txn_reset(reader);
    return sum;
}

static uint64_t transact(struct step step)
{
    if (step.action == GET)
        return read_together(&step, 1);
    if (step.action != PUT)
        fail("lmdb_records", "it only gets and puts");
    struct key key = key_of(step.number);
    struct value value = value_of(step.number, step.version);
    MDB_val key_bytes = {KEY_BYTES, &key}, value_bytes = {VALUE_BYTES, &value};
    MDB_txn *writer;
    CHECK(mdb_txn_begin(environment, NULL, 0, &writer));
    CHECK(mdb_put(writer, database, &key_bytes, &value_bytes, 0));
    CHECK(mdb_txn_commit(writer));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "lmdb_records DIR RECORDS memory|disk|disk-writemap");
    if (strcmp(argv[3], "memory") == 0)
        environment_flags = MDB_NOSYNC | MDB_WRITEMAP;
    else if (strcmp(argv[3], "disk-writemap") == 0)
        environment_flags = MDB_WRITEMAP;
    else if (strcmp(argv[3], "disk") != 0)
        fail(argv[3], "unknown setting");
    serve_records(argv[1], argv[2]);
}
