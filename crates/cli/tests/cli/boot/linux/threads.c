/* Four threads add up a million numbers and more, with each of the usual ways of meeting. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum { THREADS = 4, EACH = 500000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t start;
static long sum, finished;
static _Atomic unsigned long processors;
static _Thread_local long own;

static void *add(void *first) {
    pthread_barrier_wait(&start);
    for (long number = (long)first + 1; number <= (long)first + EACH; number++) {
        own += number;
        if (number % 100 == 0) {
            pthread_mutex_lock(&lock);
            sum += own;
            pthread_mutex_unlock(&lock);
            own = 0;
            processors |= 1ul << sched_getcpu() % 64;
        }
    }
    pthread_mutex_lock(&lock);
    finished++;
    pthread_cond_broadcast(&changed);
    while (finished < THREADS)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return first;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (long at = 0; at < THREADS; at++)
        if (pthread_create(&threads[at], NULL, add, (void *)(at * EACH)))
            return 1;
    for (long at = 0; at < THREADS; at++) {
        void *result;
        if (pthread_join(threads[at], &result) || (long)result != at * EACH)
            return 1;
    }
    printf("sum %ld on %d processors\n", sum, __builtin_popcountl(processors));
}
