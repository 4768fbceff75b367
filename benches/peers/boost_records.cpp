/*
 * The records in a managed_mapped_file of Boost.Interprocess: in its map or in an unordered_map.
 * There is no lock, no transaction and no crash consistency. A load ends in a sync.
 */
#define NDEBUG
#include <boost/interprocess/allocators/node_allocator.hpp>
#include <boost/interprocess/containers/map.hpp>
#include <boost/interprocess/managed_mapped_file.hpp>
#include <boost/unordered_map.hpp>
#include <string>

#include "records.h"

namespace ipc = boost::interprocess;

using Entry = std::pair<const key, value>;
using Segment = ipc::managed_mapped_file::segment_manager;

struct Less {
    bool operator()(const key &one, const key &other) const
    {
        return compare_keys(&one, &other) < 0;
    }
};

struct Equal {
    bool operator()(const key &one, const key &other) const
    {
        return memcmp(&one, &other, KEY_BYTES) == 0;
    }
};

struct Hash {
    size_t operator()(const key &key) const { return hash_key(&key, KEY_BYTES); }
};

/* Nodes come from a pool, so that they have no header and lie side by side. */
using Allocator = ipc::node_allocator<Entry, Segment, 4096>;
using Ordered = ipc::map<key, value, Less, Allocator>;
using Hashed = boost::unordered_map<key, value, Hash, Equal, Allocator>;

static ipc::managed_mapped_file file;
static bool is_hashed;
static Ordered *ordered;
static Hashed *hashed;

template <typename Work> static uint64_t with_map(Work work)
{
    return is_hashed ? work(*hashed) : work(*ordered);
}

static void load()
{
    std::string path = std::string(directory) + "/map";
    /* The file is sparse, so the room for more records costs nothing. */
    file = ipc::managed_mapped_file(ipc::create_only, path.c_str(), record_count * 256 + (1 << 30));
    Allocator allocator(file.get_segment_manager());
    if (is_hashed)
        hashed = file.construct<Hashed>("records")(record_count + record_count / 2, allocator);
    else
        ordered = file.construct<Ordered>("records")(allocator);
    with_map([](auto &map) {
        for (uint64_t number = 0; number < record_count; number++)
            map.emplace_hint(map.end(), key_of(number), value_of(number, 0));
        return 0;
    });
    /* The file's own flush does not wait. */
    if (msync(file.get_address(), file.get_size(), MS_SYNC) != 0)
        fail("msync", strerror(errno));
}

static uint64_t scan()
{
    return with_map([](auto &map) {
        uint64_t sum = 0;
        for (const Entry &entry : map)
            sum += entry_digest(&entry.first, &entry.second);
        return sum;
    });
}

static uint64_t read_together(const step *steps, size_t count)
{
    return with_map([=](auto &map) {
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += digest(&map.at(key_of(steps[i].number)));
        return sum;
    });
}

static uint64_t transact(step step)
{
    if (step.action == GET)
        return read_together(&step, 1);
    if (step.action != PUT)
        fail("boost_records", "it only gets and puts");
    return with_map([=](auto &map) {
        map.insert_or_assign(key_of(step.number), value_of(step.number, step.version));
        return 0;
    });
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage", "boost_records DIR RECORDS ordered|hashed");
    is_hashed = strcmp(argv[3], "hashed") == 0;
    serve_records(argv[1], argv[2]);
}
