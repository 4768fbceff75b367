/*
 * A pool holds an array of 100-byte values, in two halves with a lock each. A round overwrites
 * scattered values in each half, one to a transaction, with one thread for both halves or one for
 * each. An overwrite raises every byte by one, and the result is the sum of the values' last bytes.
 */
#include <pthread.h>

#include "pool_peer.h"

typedef struct Value {
    uint8_t bytes[100];
} Value;
PERDURE_STRUCT(Value, PERDURE_FIELD(Value, bytes, perdure_array_of(PERDURE_TYPE(uint8_t), 100)));

static struct half {
    _Alignas(128) pthread_mutex_t lock;
    Value *values;
    uint64_t turn;
} halves[2];

static perdure_pool *pool;
static uint64_t values_per_half, commits_per_half, thread_count;

static void overwrite(struct half *half)
{
    pthread_mutex_lock(&half->lock);
    Value *value = &half->values[scale(mix(half->turn++), values_per_half)];
    CHECK(perdure_pool_begin(pool));
    CHECK(PERDURE_POOL_EDIT(pool, *value));
    memset(value, value->bytes[0] + 1, sizeof *value);
    CHECK(perdure_pool_commit(pool));
    pthread_mutex_unlock(&half->lock);
}

static void *work(void *first)
{
    for (struct half *half = first; half < (struct half *)first + 2 / thread_count; half++)
        for (uint64_t i = 0; i < commits_per_half; i++)
            overwrite(half);
    return NULL;
}

static struct round run_round(void)
{
    pthread_t threads[2];
    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, work, &halves[i]) != 0)
            fail("pool_threads", "cannot start a thread");
    for (uint64_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    struct round round = {now_ns() - start_ns, 0};
    for (uint64_t i = 0; i < 2 * values_per_half; i++)
        round.result += halves[0].values[i].bytes[99];
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 5 || (thread_count = parse_count(argv[4])) > 2)
        fail("usage", "pool_threads DIR VALUES_PER_HALF COMMITS_PER_HALF 1|2");
    values_per_half = parse_count(argv[2]);
    commits_per_half = parse_count(argv[3]);
    pool = draft_pool(argv[1]);
    Value *values = required(perdure_pool_alloc(pool, PERDURE_TYPE(Value), 2 * values_per_half));
    /* So that no round pays for a page's first touch. */
    memset(values, 0, 2 * values_per_half * sizeof *values);
    CHECK(perdure_pool_publish(pool, "/pool", false));
    for (size_t i = 0; i < 2; i++)
        halves[i] = (struct half){PTHREAD_MUTEX_INITIALIZER, values + i * values_per_half, 0};
    serve(run_round);
}
