/*
 * A pool holds an array of 100-byte values, in parts with a lock each. A round overwrites scattered
 * values in each part, one to a transaction, with one thread for all parts or one for each. An
 * overwrite raises every byte by one, and the result is the sum of the values' last bytes.
 */
#include <pthread.h>

#include "pool_peer.h"

typedef struct Value {
    uint8_t bytes[100];
} Value;
PERDURE_STRUCT(Value, PERDURE_FIELD(Value, bytes, perdure_array_of(PERDURE_TYPE(uint8_t), 100)));

enum { MOST_PARTS = 1024 };

static struct part {
    _Alignas(128) pthread_mutex_t lock;
    Value *values;
    uint64_t turn;
} parts[MOST_PARTS];

static perdure_pool *pool;
static uint64_t part_count, values_per_part, commits_per_part, thread_count;

static void overwrite(struct part *part)
{
    pthread_mutex_lock(&part->lock);
    Value *value = &part->values[scale(mix(part->turn++), values_per_part)];
    CHECK(perdure_pool_begin(pool));
    CHECK(PERDURE_POOL_EDIT(pool, *value));
    memset(value, value->bytes[0] + 1, sizeof *value);
    CHECK(perdure_pool_commit(pool));
    pthread_mutex_unlock(&part->lock);
}

static void *work(void *first)
{
    for (struct part *part = first; part < parts + part_count; part += thread_count)
        for (uint64_t i = 0; i < commits_per_part; i++)
            overwrite(part);
    return NULL;
}

static struct round run_round(void)
{
    pthread_t threads[MOST_PARTS];
    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, work, &parts[i]) != 0)
            fail("pool_threads", "cannot start a thread");
    for (uint64_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    struct round round = {now_ns() - start_ns, 0};
    for (uint64_t i = 0; i < part_count * values_per_part; i++)
        round.result += parts[0].values[i].bytes[99];
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        fail("usage", "pool_threads DIR PARTS VALUES_PER_PART COMMITS_PER_PART THREADS");
    part_count = parse_count(argv[2]);
    values_per_part = parse_count(argv[3]);
    commits_per_part = parse_count(argv[4]);
    thread_count = parse_count(argv[5]);
    if (part_count > MOST_PARTS || thread_count > part_count)
        fail("pool_threads", "too many parts or threads");
    pool = draft_pool(argv[1]);
    size_t value_count = part_count * values_per_part;
    Value *values = required(perdure_pool_alloc(pool, PERDURE_TYPE(Value), value_count));
    /* So that no round pays for a page's first touch. */
    memset(values, 0, value_count * sizeof *values);
    CHECK(perdure_pool_publish(pool, "/pool", false));
    for (size_t i = 0; i < part_count; i++)
        parts[i] = (struct part){PTHREAD_MUTEX_INITIALIZER, values + i * values_per_part, 0};
    serve(run_round);
}
