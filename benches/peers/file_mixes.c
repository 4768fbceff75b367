/*
 * The flows of Filebench's four servers. A round is a number of loops by each thread, and its result
 * is the bytes that they moved.
 *
 * As in Filebench, sizes have a gamma distribution, an append is up to 16 KiB, and the files live
 * on between rounds, so those of varmail and webproxy soon hold only what was appended. Filebench
 * keeps two threads off one file with a lock. Here each changes a share of its own, in directories
 * that all have in common, so that the result does not depend on their order. Equal shares give
 * varmail 1,008 files.
 */
#include "file_peer.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>

enum { IO_BYTES = 1 << 20, APPEND_BYTES = 16 << 10, PATH_BYTES = 48 };

struct file {
    char path[PATH_BYTES];
    uint64_t size_bytes;
    bool exists;
};

struct worker {
    _Alignas(128) struct file *share;
    uint64_t seed, moved_bytes;
    char *buffer;
};

static struct file *files;
static uint64_t file_count, share_count, loops;
static int log_file;
static pthread_barrier_t barrier;

static struct file *pick(struct worker *worker, bool exists)
{
    for (;;) {
        struct file *file = &worker->share[draw(&worker->seed, share_count)];
        if (file->exists == exists)
            return file;
    }
}

static int open_any(struct worker *worker, int flags)
{
    return MUST(open(pick(worker, true)->path, flags));
}

static int create(struct file *file)
{
    file->exists = true;
    return MUST(open(file->path, O_WRONLY | O_CREAT | O_EXCL, 0644));
}

static void delete_any(struct worker *worker)
{
    struct file *file = pick(worker, true);
    file->exists = false;
    MUST(unlink(file->path));
}

static int read_whole(struct worker *worker, int file)
{
    for (int64_t length; (length = MUST(read(file, worker->buffer, IO_BYTES))) != 0;)
        worker->moved_bytes += length;
    return file;
}

static int write_bytes(struct worker *worker, int file, uint64_t length)
{
    worker->moved_bytes += MUST(write(file, worker->buffer, length));
    return file;
}

static int append(struct worker *worker, int file)
{
    return write_bytes(worker, file, 1 + draw(&worker->seed, APPEND_BYTES));
}

static void sync_and_close(int file)
{
    MUST(fsync(file));
    MUST(close(file));
}

static void varmail(struct worker *worker)
{
    delete_any(worker);
    sync_and_close(append(worker, create(pick(worker, false))));
    sync_and_close(append(worker, read_whole(worker, open_any(worker, O_RDWR))));
    MUST(close(read_whole(worker, open_any(worker, O_RDONLY))));
}

static void webserver(struct worker *worker)
{
    for (int i = 0; i < 10; i++) {
        const char *path = files[draw(&worker->seed, file_count)].path;
        MUST(close(read_whole(worker, MUST(open(path, O_RDONLY)))));
    }
    append(worker, log_file);
}

static void webproxy(struct worker *worker)
{
    delete_any(worker);
    MUST(close(append(worker, create(pick(worker, false)))));
    for (int i = 0; i < 5; i++)
        MUST(close(read_whole(worker, open_any(worker, O_RDONLY))));
}

static void fileserver(struct worker *worker)
{
    struct stat status;
    struct file *file = pick(worker, false);
    MUST(close(write_bytes(worker, create(file), file->size_bytes)));
    MUST(close(append(worker, open_any(worker, O_WRONLY | O_APPEND))));
    MUST(close(read_whole(worker, open_any(worker, O_RDONLY))));
    delete_any(worker);
    MUST(stat(pick(worker, true)->path, &status));
    worker->moved_bytes += status.st_size;
}

static const struct flow {
    const char *name;
    void (*loop)(struct worker *);
    uint64_t file_count, directory_width, mean_kib, thread_count;
    /* Of each five, before the first round. */
    uint64_t existing;
} FLOWS[] = {
    {"varmail", varmail, 1000, 1000000, 128, 16, 4},
    {"webserver", webserver, 1000, 20, 128, 100, 5},
    {"webproxy", webproxy, 10000, 1000000, 16, 100, 4},
    {"fileserver", fileserver, 10000, 20, 128, 50, 4},
    {0},
}, *flow = FLOWS;
static struct worker workers[100];

/* Gamma of shape 1.5 is an exponential, plus half the square of a normal. */
static uint64_t draw_size_bytes(uint64_t *seed, uint64_t mean_bytes)
{
    double uniform[3];
    for (int i = 0; i < 3; i++)
        uniform[i] = (draw(seed, 1 << 30) + 1.0) / (1 << 30);
    double gamma = -log(uniform[0]) - log(uniform[1]) * pow(cos(2 * M_PI * uniform[2]), 2);
    return (uint64_t)fmin(gamma / 1.5 * mean_bytes, IO_BYTES);
}

/* The directories are the digits of the number, in base `directory_width`. */
static void choose_path(char *path, uint64_t number)
{
    uint64_t width = flow->directory_width, span = 1;
    while (span * width < file_count)
        span *= width;
    char *end = path;
    for (; span > 1; span /= width) {
        end += sprintf(end, "%08u", (unsigned)(number / span % width));
        ensure_directory(path);
        *end++ = '/';
    }
    sprintf(end, "%08u", (unsigned)number);
}

static void make_files(uint64_t mean_bytes)
{
    uint64_t seed = 0;
    for (uint64_t i = 0; i < file_count; i++) {
        /* Neighbours in a directory go to different threads. */
        uint64_t place = i / flow->thread_count;
        struct file *file = &workers[i % flow->thread_count].share[place];
        choose_path(file->path, i);
        file->size_bytes = draw_size_bytes(&seed, mean_bytes);
        if (place % 5 < flow->existing)
            MUST(close(write_bytes(workers, create(file), file->size_bytes)));
    }
    log_file = MUST(open("log", O_WRONLY | O_CREAT | O_APPEND, 0644));
}

static void *work(void *worker)
{
    for (;;) {
        pthread_barrier_wait(&barrier);
        for (uint64_t i = 0; i < loops; i++)
            flow->loop(worker);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static struct round run_round(void)
{
    uint64_t start_ns = now_ns();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    struct round round = {now_ns() - start_ns, 0};
    for (uint64_t i = 0; i < flow->thread_count; i++)
        round.result += workers[i].moved_bytes;
    MUST(ftruncate(log_file, 0));
    return round;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        fail("usage", "file_mixes DIR FLOW LOOPS_OF_ALL_THREADS SIZE_DIVISOR");
    while (strcmp(flow->name, argv[2]) != 0)
        if ((++flow)->name == NULL)
            fail(argv[2], "no such flow");
    loops = parse_count(argv[3]) / flow->thread_count;
    share_count = (flow->file_count + flow->thread_count - 1) / flow->thread_count;
    file_count = share_count * flow->thread_count;
    if (!(files = calloc(file_count, sizeof *files)))
        fail("files", "no memory");
    pthread_barrier_init(&barrier, NULL, flow->thread_count + 1);
    for (uint64_t i = 0; i < flow->thread_count; i++) {
        pthread_t thread;
        workers[i] = (struct worker){files + i * share_count, (i + 1) << 40, 0, malloc(IO_BYTES)};
        if (!workers[i].buffer || pthread_create(&thread, NULL, work, &workers[i]) != 0)
            fail("threads", "cannot start one");
        memset(workers[i].buffer, 'x', IO_BYTES);
    }
    MUST(chdir(argv[1]));
    make_files(flow->mean_kib * 1024 / parse_count(argv[4]));
    serve(run_round);
}
