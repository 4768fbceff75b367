/*
 * One kind of file call, many times over. A round is three requests: `b` prepares, `w` is the work
 * that counts, and `a` looks at what it left and tidies up. Several members may share a directory.
 * Paths are relative, so that the kernel is not charged for walking to it.
 */
#include "file_peer.h"

#include <sched.h>

enum { BLOCK_BYTES = 4096, CHUNK_BYTES = 4 << 20, NAME_BYTES = 24, WARM_NAMES = 1000 };

static uint64_t count, extent, member, seed, round_number;
static char (*names)[NAME_BYTES], (*new_names)[NAME_BYTES];
static _Alignas(BLOCK_BYTES) uint64_t block[BLOCK_BYTES / 8];
static int file;

static void create(const char *name)
{
    MUST(close(MUST(open(name, O_WRONLY | O_CREAT | O_EXCL, 0644))));
}

static uint64_t nothing(void)
{
    return 0;
}

static uint64_t choose_names(void)
{
    for (uint64_t i = 0; i < count; i++) {
        unsigned number = (unsigned)(round_number * count + i);
        sprintf(names[i], "file-%u-%08x", (unsigned short)member, number);
        sprintf(new_names[i], "moved-%u-%08x", (unsigned short)member, number);
    }
    return 0;
}

static uint64_t create_all(void)
{
    for (uint64_t i = 0; i < count; i++)
        create(names[i]);
    return count;
}

static uint64_t choose_and_create(void)
{
    return choose_names() + create_all();
}

static uint64_t rename_all(void)
{
    for (uint64_t i = 0; i < count; i++)
        MUST(rename(names[i], new_names[i]));
    char (*old_names)[NAME_BYTES] = names;
    names = new_names;
    new_names = old_names;
    return count;
}

static uint64_t unlink_all(void)
{
    for (uint64_t i = 0; i < count; i++)
        MUST(unlink(names[i]));
    return count;
}

static uint64_t count_missing(void)
{
    uint64_t missing = 0;
    for (uint64_t i = 0; i < count; i++)
        missing += access(names[i], F_OK) != 0;
    return missing;
}

static uint64_t make_deep_file(void)
{
    if (ensure_directory("usr")) {
        ensure_directory("usr/share");
        ensure_directory("usr/share/doc");
        ensure_directory("usr/share/doc/package");
        create("usr/share/doc/package/copyright");
    }
    return 0;
}

static uint64_t stat_deep_file(void)
{
    struct stat status;
    uint64_t links = 0;
    for (uint64_t i = 0; i < count; i++) {
        MUST(stat("usr/share/doc/package/copyright", &status));
        links += status.st_nlink;
    }
    return links;
}

/* Enters a directory of `extent` files, and draws a round's names from `choices` of them. */
static uint64_t choose_among(uint64_t choices)
{
    if (round_number == 0) {
        char name[NAME_BYTES];
        sprintf(name, "%" PRIu64, extent);
        int is_new = ensure_directory(name);
        MUST(chdir(name));
        for (uint64_t i = 0; is_new && i < extent; i++) {
            sprintf(name, "file-%08x", (unsigned)i);
            create(name);
        }
    }
    for (uint64_t i = 0; i < count; i++)
        sprintf(names[i], "file-%08x", (unsigned)(draw(&seed, choices) * (extent / choices)));
    return 0;
}

static uint64_t choose_warm(void)
{
    return choose_among(extent < WARM_NAMES ? extent : WARM_NAMES);
}

static uint64_t choose_any(void)
{
    return choose_among(extent);
}

static uint64_t stat_all(void)
{
    struct stat status;
    uint64_t links = 0;
    for (uint64_t i = 0; i < count; i++) {
        MUST(stat(names[i], &status));
        links += status.st_nlink;
    }
    return links;
}

/* Every block of it starts with 1, whoever wrote there last. */
static uint64_t open_data(void)
{
    if (round_number == 0) {
        file = MUST(open("data", O_RDWR | O_CREAT, 0644));
        for (uint64_t i = MUST(lseek(file, 0, SEEK_END)) / BLOCK_BYTES; i < extent; i++)
            MUST(write(file, block, BLOCK_BYTES));
    }
    return 0;
}

static uint64_t read_blocks(void)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        block[0] = 0;
        sum += MUST(pread(file, block, BLOCK_BYTES, draw(&seed, extent) * BLOCK_BYTES));
        sum += block[0];
    }
    return sum;
}

static uint64_t overwrite_blocks(void)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        block[1] = i;
        sum += MUST(pwrite(file, block, BLOCK_BYTES, draw(&seed, extent) * BLOCK_BYTES));
    }
    return sum;
}

static uint64_t open_log(void)
{
    sprintf(names[0], "log-%u", (unsigned)round_number);
    file = MUST(open(names[0], O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0644));
    return 0;
}

static uint64_t append_blocks(void)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += MUST(write(file, block, BLOCK_BYTES));
    return sum;
}

static uint64_t allocate_chunks(void)
{
    for (uint64_t i = 0; i < count; i++)
        MUST(fallocate(file, 0, i * CHUNK_BYTES, CHUNK_BYTES));
    return count;
}

static uint64_t keep_log(void)
{
    struct stat status;
    MUST(fstat(file, &status));
    MUST(close(file));
    return status.st_size;
}

static uint64_t remove_log(void)
{
    return keep_log() + MUST(unlink(names[0]));
}

static const struct work {
    const char *name;
    uint64_t (*before)(void), (*run)(void), (*after)(void);
} WORKS[] = {
    {"create", choose_names, create_all, unlink_all},
    {"rename", choose_and_create, rename_all, unlink_all},
    {"unlink", choose_and_create, unlink_all, count_missing},
    {"stat", make_deep_file, stat_deep_file, nothing},
    {"look-up-warm", choose_warm, stat_all, nothing},
    {"look-up-any", choose_any, stat_all, nothing},
    {"read", open_data, read_blocks, nothing},
    {"overwrite", open_data, overwrite_blocks, nothing},
    {"append-and-keep", open_log, append_blocks, keep_log},
    {"append-and-remove", open_log, append_blocks, remove_log},
    {"fallocate", open_log, allocate_chunks, remove_log},
    {0},
};

/* Members that are woken together would otherwise share the waker's core for much of a round. */
static void take_own_core(void)
{
    cpu_set_t allowed, own;
    MUST(sched_getaffinity(0, sizeof allowed, &allowed));
    CPU_ZERO(&own);
    for (int core = 0, skipped = (member - 1) % CPU_COUNT(&allowed); skipped >= 0; core++)
        if (CPU_ISSET(core, &allowed) && skipped-- == 0)
            CPU_SET(core, &own);
    MUST(sched_setaffinity(0, sizeof own, &own));
}

int main(int argc, char **argv)
{
    if (argc != 6)
        fail("usage", "file_calls DIR WORK CALLS FILES_OR_BLOCKS MEMBER");
    const struct work *work = WORKS;
    while (strcmp(work->name, argv[2]) != 0)
        if ((++work)->name == NULL)
            fail(argv[2], "no such work");
    count = parse_count(argv[3]);
    extent = parse_count(argv[4]);
    member = parse_count(argv[5]);
    seed = member << 40;
    block[0] = 1;
    if (!(names = calloc(count, NAME_BYTES)) || !(new_names = calloc(count, NAME_BYTES)))
        fail("names", "no memory");
    MUST(chdir(argv[1]));
    take_own_core();
    greet();
    for (int request; (request = getchar()) != EOF; round_number += request == 'a') {
        uint64_t start_ns = now_ns();
        uint64_t result = (request == 'b' ? work->before : request == 'w' ? work->run : work->after)();
        report((struct round){now_ns() - start_ns, result});
    }
}
