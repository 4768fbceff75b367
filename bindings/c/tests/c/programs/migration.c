/* A list whose type changes in every way at once. */

#include "test.h"

typedef struct Old { uint32_t id; perdure_string owner, notes; uint64_t cents; perdure_ptr next, friend; } Old;
typedef struct Account {
    perdure_string holder;
    uint64_t id, limit;
    double euros;
    perdure_string label;
    perdure_ptr next, partner;
} Account;

PERDURE_STRUCT_AS(Old, "Customer",
    PERDURE_FIELD(Old, id, PERDURE_TYPE(uint32_t)),
    PERDURE_FIELD(Old, owner, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Old, notes, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Old, cents, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Old, next, perdure_ptr_to(PERDURE_TYPE(Old))),
    PERDURE_FIELD(Old, friend, perdure_ptr_to(PERDURE_TYPE(Old))));
PERDURE_STRUCT(Account,
    PERDURE_FIELD(Account, holder, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Account, id, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Account, limit, PERDURE_TYPE(uint64_t)),
    PERDURE_FIELD(Account, euros, PERDURE_TYPE(double)),
    PERDURE_FIELD(Account, label, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Account, next, perdure_ptr_to(PERDURE_TYPE(Account))),
    PERDURE_FIELD(Account, partner, perdure_ptr_to(PERDURE_TYPE(Account))));

enum { ACCOUNTS = 200, LABEL_BYTES = 500 };

static int fill(perdure_tx *tx, const perdure_old *old, void *value, void *refusal) {
    Account *account = value;
    NONE(perdure_old_field(tx, old, "cents", PERDURE_TYPE(double)), PERDURE_TYPE_MISMATCH, "u64");
    NONE(perdure_old_field(tx, old, "none", PERDURE_TYPE(double)), PERDURE_TYPE_MISMATCH, "none");
    const Old *whole = perdure_old_field(tx, old, NULL, PERDURE_TYPE(Old));
    CHECK(perdure_old_field(tx, old, "cents", PERDURE_TYPE(uint64_t)) == &whole->cents);
    OK(perdure_string_set(tx, &account->label, (char[LABEL_BYTES]){0}, LABEL_BYTES));
    account->euros = (double)whole->cents / 100;
    const Old *friend = PERDURE_FOLLOW(tx, Old, &whole->friend);
    OK(perdure_point(tx, &account->partner,
                     perdure_old_moved(tx, old, friend, PERDURE_TYPE(Old), PERDURE_TYPE(Account))));
    return *(int *)refusal;
}

void migrate(perdure_store *store) {
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    Old *first = PERDURE_CREATE(tx, Old, "/accounts"), *last = first;
    for (uint32_t id = 0; id < ACCOUNTS; id++) {
        last->id = id, last->cents = 50 * id;
        OK(perdure_string_set(tx, &last->owner, "somebody with a long name", PERDURE_TERMINATED));
        OK(perdure_point(tx, &last->friend, first));
        Old *next = id + 1 < ACCOUNTS ? PERDURE_NEW(tx, Old, first) : NULL;
        OK(perdure_point(tx, &last->next, next));
        last = next;
    }
    OK(perdure_commit(tx));

    const perdure_type *type = PERDURE_TYPE(Account);
    perdure_migration *migration = perdure_migration_new();
    int refusal = PERDURE_IO;
    size_t rebuilt;
    OK(perdure_migration_include(migration, type, "Customer"));
    OK(perdure_migration_rename(migration, type, "owner", "holder"));
    FAILS(perdure_migrate(store, migration, NULL), PERDURE_TYPE_MISMATCH, "perdure_migration_add(");
    OK(perdure_migration_rename(migration, type, "limmit", "limit"));
    FAILS(perdure_migrate(store, migration, NULL), PERDURE_TYPE_MISMATCH, "nor `limmit`");
    CHECK(strstr(perdure_message(), "\"cents\""));
    perdure_migration_free(migration);
    OK(perdure_migration_include(migration = perdure_migration_new(), type, "Customer"));
    OK(perdure_migration_rename(migration, type, "owner", "holder"));
    FAILS(perdure_migration_add(migration, type, "label", PERDURE_TYPE(perdure_string), "0123456789abcdef"),
          PERDURE_INVALID, "callback");
    OK(perdure_migration_add(migration, type, "limit", PERDURE_TYPE(uint64_t), &(uint64_t){100}));
    OK(perdure_migration_drop(migration, type, "notes"));
    OK(perdure_migration_drop(migration, type, "cents"));
    OK(perdure_migration_drop(migration, type, "friend"));
    OK(perdure_migration_fill(migration, type, "euros, label, partner", fill, &refusal));
    FAILS(perdure_migrate(store, migration, NULL), PERDURE_IO, "callback");
    refusal = 0;
    CHECK(perdure_migrate(store, migration, &rebuilt) == PERDURE_OK && rebuilt == 1);
    CHECK(perdure_migrate(store, migration, &rebuilt) == PERDURE_OK && rebuilt == 0);

    tx = begin(store, PERDURE_WRITE);
    const Account *head = PERDURE_OPEN(tx, Account, "/accounts");
    uint64_t id = 0;
    for (const Account *it = head; it; it = PERDURE_FOLLOW(tx, Account, &it->next), id++) {
        CHECK(it->id == id && it->limit == 100 && it->euros == (double)id / 2);
        CHECK(is(perdure_string_get(tx, &it->holder), "somebody with a long name"));
        CHECK(perdure_string_get(tx, &it->label).size == LABEL_BYTES);
        CHECK(PERDURE_FOLLOW(tx, Account, &it->partner) == head);
    }
    CHECK(id == ACCOUNTS && PERDURE_CREATE(tx, Old, "/kept"));
    OK(perdure_commit(tx));
    OK(perdure_migration_keep(migration, PERDURE_TYPE(Old)));
    CHECK(perdure_migrate(store, migration, &rebuilt) == PERDURE_OK && rebuilt == 0);
    perdure_migration_free(migration);
}
