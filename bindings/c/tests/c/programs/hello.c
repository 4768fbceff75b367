/* Counts its runs. It is both C and C++. */

#include "test.h"

typedef struct Tally {
    uint64_t runs;
    perdure_ptr self;
} Tally;

PERDURE_STRUCT(Tally,
    PERDURE_FIELD(Tally, runs, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Tally, self, perdure_ptr_to(PERDURE_TYPE(Tally))));

#ifdef __cplusplus
#include <cstdint>
namespace app {
struct Point { std::uint64_t x; unsigned long y; };
PERDURE_STRUCT(Point, PERDURE_FIELD(Point, x, PERDURE_TYPE(std::uint64_t)),
               PERDURE_FIELD(Point, y, PERDURE_TYPE(unsigned long)));
}
#endif

int main(int argc, char **argv) {
    CHECK(argc == 3 && strcmp(perdure_version(), PERDURE_VERSION) == 0);
    perdure_store *store = open_store(argv);
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    const Tally *tally = PERDURE_OPEN(tx, Tally, "/tally");
    if (!tally) {
        tally = PERDURE_CREATE(tx, Tally, "/tally");
        OK(perdure_point(tx, &tally->self, tally));
    }
    printf("%d\n", (int)++PERDURE_EDIT(tx, Tally, PERDURE_FOLLOW(tx, Tally, &tally->self))->runs);
    OK(perdure_commit(tx));
    perdure_store_close(store);
}
