/*
 * The records in a chained hash map on PMDK, behind one reader-writer lock.
 *
 * The buckets are made once, at least as many as the records, and never rehashed. An entry holds
 * its hash, key and value in one allocation, of any length, and a value is overwritten in place.
 */
#include "pmdk.h"
#include "records.h"

struct entry {
    PMEMoid next;
    uint64_t hash;
    uint32_t key_length, value_length;
    unsigned char bytes[];
};

struct table {
    PMEMrwlock lock;
    uint64_t bucket_mask;
    PMEMoid buckets[];
};

enum { ENTRY_BYTES = sizeof(struct entry) + KEY_BYTES + VALUE_BYTES };

static PMEMobjpool *pool;
static struct table *table;
static uint64_t spare_count, entry_class;

static unsigned char *find(const void *key, size_t length)
{
    uint64_t hash = hash_key(key, length);
    const PMEMoid *link = &table->buckets[hash & table->bucket_mask];
    while (link->off != 0) {
        struct entry *entry = pmemobj_direct(*link);
        if (entry->hash == hash && entry->key_length == length &&
            memcmp(entry->bytes, key, length) == 0)
            return entry->bytes + length;
        link = &entry->next;
    }
    return NULL;
}

static unsigned char *existing(uint64_t number)
{
    struct key key = key_of(number);
    unsigned char *value = find(&key, KEY_BYTES);
    if (value == NULL)
        fail("pmdk_hash", "a record is missing");
    return value;
}

/* Fills a new entry, and gives the bucket that must lead to it. */
static PMEMoid *fill(PMEMoid place, const struct key *key, const struct value *value)
{
    uint64_t hash = hash_key(key, KEY_BYTES);
    PMEMoid *bucket = &table->buckets[hash & table->bucket_mask];
    struct entry *entry = pmemobj_direct(place);
    *entry = (struct entry){*bucket, hash, KEY_BYTES, VALUE_BYTES};
    memcpy(entry->bytes, key, KEY_BYTES);
    memcpy(entry->bytes + KEY_BYTES, value, VALUE_BYTES);
    return bucket;
}

/* Not timed, and so not logged. */
static void load(void)
{
    uint64_t bucket_count = 1;
    while (bucket_count < record_count + spare_count)
        bucket_count *= 2;
    size_t table_bytes = sizeof(struct table) + bucket_count * sizeof(PMEMoid);
    pool = create_pool(directory, "pool", table_bytes + (record_count + spare_count) * 160 + 16 * MIB);
    entry_class = headerless_class(pool, (ENTRY_BYTES + 15) / 16 * 16);
    table = pmemobj_direct(pmemobj_root(pool, table_bytes));
    CHECK(table == NULL);
    table->bucket_mask = bucket_count - 1;
    for (uint64_t number = 0; number < record_count; number++) {
        struct key key = key_of(number);
        struct value value = value_of(number, 0);
        PMEMoid place;
        CHECK(pmemobj_xalloc(pool, &place, ENTRY_BYTES, 0, entry_class, NULL, NULL));
        *fill(place, &key, &value) = place;
    }
}

static uint64_t scan(void)
{
    uint64_t sum = 0;
    CHECK(pmemobj_rwlock_rdlock(pool, &table->lock));
    for (uint64_t i = 0; i <= table->bucket_mask; i++)
        for (struct entry *entry = pmemobj_direct(table->buckets[i]); entry != NULL;
             entry = pmemobj_direct(entry->next))
            sum += entry_digest(entry->bytes, entry->bytes + entry->key_length);
    CHECK(pmemobj_rwlock_unlock(pool, &table->lock));
    return sum;
}

static uint64_t read_together(const struct step *steps, size_t count)
{
    uint64_t sum = 0;
    CHECK(pmemobj_rwlock_rdlock(pool, &table->lock));
    for (size_t i = 0; i < count; i++)
        for (uint64_t ahead = 0; ahead < steps[i].length; ahead++)
            sum += digest(existing(steps[i].number + ahead));
    CHECK(pmemobj_rwlock_unlock(pool, &table->lock));
    return sum;
}

static uint64_t transact(struct step step)
{
    if (step.action == GET || step.action == RANGE)
        return read_together(&step, 1);
    struct key key = key_of(step.number);
    CHECK(pmemobj_rwlock_wrlock(pool, &table->lock));
    unsigned char *stored = find(&key, KEY_BYTES);
    uint64_t seen = step.action == MODIFY ? digest(stored) : 0;
    uint64_t version = step.action == MODIFY ? version_of(stored) + 1 : step.version;
    struct value value = value_of(step.number, version);
    begin(pool);
    if (stored != NULL) {
        CHECK(pmemobj_tx_add_range_direct(stored, VALUE_BYTES));
        memcpy(stored, &value, VALUE_BYTES);
    } else {
        PMEMoid place = pmemobj_tx_xalloc(ENTRY_BYTES, 0, entry_class);
        CHECK(OID_IS_NULL(place));
        PMEMoid *bucket = fill(place, &key, &value);
        CHECK(pmemobj_tx_add_range_direct(bucket, sizeof *bucket));
        *bucket = place;
    }
    commit();
    CHECK(pmemobj_rwlock_unlock(pool, &table->lock));
    return seen;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "pmdk_hash DIR RECORDS MOST_NEW_RECORDS");
    spare_count = parse_count(argv[3]);
    serve_records(argv[1], argv[2]);
}
