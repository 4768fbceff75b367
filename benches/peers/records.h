/*
 * The C side of src/records: the same records, and the requests of src/records/remote.rs.
 * A peer defines the four functions that are only declared here, and calls serve_records.
 */
#pragma once

#include "peer.h"

enum { KEY_BYTES = 16, VALUE_BYTES = 100 };

struct key {
    unsigned char bytes[KEY_BYTES];
};

struct value {
    unsigned char bytes[VALUE_BYTES];
};

enum action { GET, PUT, MODIFY, RANGE };

struct step {
    uint32_t action, number, length, version;
};

static const char *directory;
static uint64_t record_count, key_spacing;

static void load(void);
static uint64_t scan(void);
static uint64_t read_together(const struct step *steps, size_t count);
static uint64_t transact(struct step step);

static inline uint64_t word_at(const void *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    return word;
}

static inline struct key key_of(uint64_t number)
{
    uint64_t low = mix(number), high = mix(low);
    if (number < record_count)
        high = number * key_spacing + scale(high, key_spacing);
    uint64_t words[2] = {htobe64(high), htobe64(low)};
    struct key key;
    memcpy(key.bytes, words, KEY_BYTES);
    return key;
}

static inline struct value value_of(uint64_t number, uint64_t version)
{
    struct value value;
    memset(value.bytes, (unsigned char)version, VALUE_BYTES);
    memcpy(value.bytes, &number, 8);
    memcpy(value.bytes + VALUE_BYTES - 8, &version, 8);
    return value;
}

static inline uint64_t version_of(const void *value)
{
    return word_at(value, VALUE_BYTES - 8);
}

static inline uint64_t digest(const void *value)
{
    return word_at(value, 0) + version_of(value);
}

static inline uint64_t entry_digest(const void *key, const void *value)
{
    return (word_at(key, 0) >> 32) + digest(value);
}

/* Byte order, as two comparisons of words. */
static inline int compare_keys(const struct key *one, const struct key *other)
{
    size_t offset = word_at(one, 0) == word_at(other, 0) ? 8 : 0;
    uint64_t left = be64toh(word_at(one, offset)), right = be64toh(word_at(other, offset));
    return (left > right) - (left < right);
}

/* One multiplication for each word. `length` is a multiple of eight. */
static inline uint64_t hash_key(const void *key, size_t length)
{
    uint64_t hash = length;
    for (size_t offset = 0; offset < length; offset += 8) {
        __uint128_t product = (__uint128_t)(hash ^ word_at(key, offset)) * 0x9e3779b97f4a7c15;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

static uint64_t answer(char request, const struct step *steps, size_t count)
{
    uint64_t result = 0;
    if (request == 'l')
        load();
    else if (request == 's')
        result = scan();
    else if (request == 'r')
        result = read_together(steps, count);
    else
        for (size_t i = 0; i < count; i++)
            result += transact(steps[i]);
    return result;
}

static void serve_records(const char *dir, const char *count_text)
{
    directory = dir;
    record_count = parse_count(count_text);
    key_spacing = UINT64_MAX / record_count;
    greet();
    for (int request; (request = getchar()) != EOF;) {
        uint32_t count;
        if (fread(&count, sizeof count, 1, stdin) != 1)
            fail("request", "cut short");
        struct step *steps = (struct step *)calloc(count + 1, sizeof *steps);
        if (steps == NULL || fread(steps, sizeof *steps, count, stdin) != count)
            fail("request", "cannot read its steps");
        uint64_t start_ns = now_ns(), result = answer((char)request, steps, count);
        struct round round = {now_ns() - start_ns, result};
        free(steps);
        report(round);
    }
}
