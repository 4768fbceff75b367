/*
 * The records in LevelDB, with its default settings, so no write waits for a sync.
 * They are loaded one by one and out of order, as YCSB loads them.
 */
#include <leveldb/c.h>

#include "records.h"

/* A prime, so that its multiples visit every record. */
#define LOAD_STRIDE 2654435761u

static leveldb_t *database;
static leveldb_readoptions_t *reading;
static leveldb_writeoptions_t *writing;
static char *error;

static void check(void)
{
    if (error != NULL)
        fail("LevelDB", error);
}

static void put(uint64_t number, uint64_t version)
{
    struct key key = key_of(number);
    struct value value = value_of(number, version);
    leveldb_put(database, writing, (char *)&key, KEY_BYTES, (char *)&value, VALUE_BYTES, &error);
    check();
}

static struct value get(uint64_t number)
{
    struct key key = key_of(number);
    struct value value;
    size_t length;
    char *found = leveldb_get(database, reading, (char *)&key, KEY_BYTES, &length, &error);
    check();
    if (found == NULL || length != VALUE_BYTES)
        fail("LevelDB", "a record is missing");
    memcpy(&value, found, VALUE_BYTES);
    leveldb_free(found);
    return value;
}

/* Passes over the records that were inserted after the load. */
static uint64_t range(uint64_t first, uint64_t count)
{
    struct key key = key_of(first);
    uint64_t sum = 0;
    leveldb_iterator_t *cursor = leveldb_create_iterator(database, reading);
    leveldb_iter_seek(cursor, (char *)&key, KEY_BYTES);
    for (size_t length; count != 0 && leveldb_iter_valid(cursor); leveldb_iter_next(cursor)) {
        const char *value = leveldb_iter_value(cursor, &length);
        if (word_at(value, 0) < record_count) {
            sum += digest(value);
            count--;
        }
    }
    leveldb_iter_destroy(cursor);
    if (count != 0)
        fail("LevelDB", "a range ended early");
    return sum;
}

static void load(void)
{
    leveldb_options_t *options = leveldb_options_create();
    leveldb_options_set_create_if_missing(options, 1);
    leveldb_options_set_error_if_exists(options, 1);
    database = leveldb_open(options, directory, &error);
    check();
    for (uint64_t i = 0; i < record_count; i++)
        put(i * LOAD_STRIDE % record_count, 0);
}

static uint64_t scan(void)
{
    return range(0, record_count);
}

static uint64_t read_together(const struct step *steps, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += transact(steps[i]);
    return sum;
}

static uint64_t transact(struct step step)
{
    if (step.action == RANGE)
        return range(step.number, step.length);
    if (step.action == PUT) {
        put(step.number, step.version);
        return 0;
    }
    struct value value = get(step.number);
    if (step.action == MODIFY)
        put(step.number, version_of(&value) + 1);
    return digest(&value);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage", "leveldb_records DIR RECORDS");
    reading = leveldb_readoptions_create();
    writing = leveldb_writeoptions_create();
    serve_records(argv[1], argv[2]);
    if (database != NULL)
        leveldb_close(database);
}
