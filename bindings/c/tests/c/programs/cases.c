/* Runs one case of the files beside it. */

#include "test.h"

char **arguments;

#define RUN(name) \
    void name(perdure_store *store); \
    CASE(name)

int main(int argc, char **argv) {
    CHECK(argc >= 4);
    perdure_store *store = open_store(arguments = argv);
    RUN(late_writes)
    RUN(addresses_last)
    RUN(big_object)
    RUN(limited_addresses)
    RUN(undeclared_writes)
    RUN(pointers)
    RUN(names)
    RUN(misuse)
    RUN(options)
    RUN(contend)
    RUN(conflict)
    RUN(die_in_transaction)
    RUN(direct)
    RUN(after_direct)
    RUN(vectors)
    RUN(maps)
    RUN(ordered_maps)
    RUN(key_values)
    RUN(lost_values)
    RUN(no_copy)
    RUN(numbers)
    RUN(documents)
    RUN(write_library)
    RUN(read_library)
    RUN(migrate)
    return 2;
}
