/* The types of library.rs. */

#include "test.h"

#define TEXT(text) text, PERDURE_TERMINATED

typedef int16_t Mood;
typedef union Cover {
    uint8_t tag;
    struct { uint8_t tag; float grams; perdure_string colour; } cloth;
} Cover;
typedef struct Author { perdure_string name; perdure_ptr best; Mood mood; perdure_char initial; } Author;
typedef struct Book { perdure_box author; Cover cover; uint8_t code[3]; bool lent; perdure_bytes scan; } Book;
typedef struct Library { perdure_string name; perdure_vec books; perdure_map branches; perdure_btree years; perdure_i128 debt; } Library;

PERDURE_DECLARE(Book);
PERDURE_ENUM(Mood, int16_t, PERDURE_VARIANT("Glum", -1), PERDURE_VARIANT("Calm", 0));
PERDURE_ENUM(Cover, uint8_t,
    PERDURE_VARIANT("Paper", 0),
    PERDURE_VARIANT("Cloth", 1),
    PERDURE_FIELD_AS(Cover, cloth.grams, "grams", PERDURE_TYPE(float)),
    PERDURE_FIELD_AS(Cover, cloth.colour, "colour", PERDURE_TYPE(perdure_string)));
PERDURE_STRUCT(Author,
    PERDURE_FIELD(Author, name, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Author, best, perdure_ptr_to(PERDURE_TYPE(Book))),
    PERDURE_FIELD(Author, mood, PERDURE_TYPE(Mood)),
    PERDURE_FIELD(Author, initial, PERDURE_TYPE(perdure_char)));
PERDURE_STRUCT(Book,
    PERDURE_FIELD(Book, author, perdure_box_of(PERDURE_TYPE(Author))),
    PERDURE_FIELD(Book, cover, PERDURE_TYPE(Cover)),
    PERDURE_FIELD(Book, code, perdure_array_of(PERDURE_TYPE(uint8_t), 3)),
    PERDURE_FIELD(Book, lent, PERDURE_TYPE(bool)),
    PERDURE_FIELD(Book, scan, PERDURE_TYPE(perdure_bytes)));
#define BRANCHES perdure_map_of(PERDURE_TYPE(perdure_string), PERDURE_TYPE(Library))
#define YEARS perdure_btree_of(PERDURE_TYPE(int32_t), PERDURE_TYPE(perdure_string))
PERDURE_STRUCT(Library,
    PERDURE_FIELD(Library, name, PERDURE_TYPE(perdure_string)),
    PERDURE_FIELD(Library, books, perdure_vec_of(PERDURE_TYPE(Book))),
    PERDURE_FIELD(Library, branches, BRANCHES),
    PERDURE_FIELD(Library, years, YEARS),
    PERDURE_FIELD(Library, debt, PERDURE_TYPE(perdure_i128)));

void write_library(perdure_store *store) {
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    Library *library = PERDURE_CREATE(tx, Library, "/library");
    CHECK(library);
    library->debt = -5;
    OK(perdure_string_set(tx, &library->name, TEXT("written by a C program")));
    Book *book = perdure_vec_push(tx, &library->books, PERDURE_TYPE(Book), 1);
    book->cover.cloth.tag = 1, book->cover.cloth.grams = 1.5f, book->code[2] = 7, book->lent = true;
    OK(perdure_bytes_set(tx, &book->scan, "\xff\0", 2));
    Author *author = perdure_box_new(tx, &book->author, PERDURE_TYPE(Author));
    author->mood = -1, author->initial = 0xc5;
    OK(perdure_point(tx, &author->best, book));
    Library *branch = perdure_map_put(tx, &library->branches, BRANCHES, TEXT("north"), NULL);
    branch->debt = 3;
    int32_t year = -44;
    OK(perdure_string_set(tx, perdure_btree_put(tx, &library->years, YEARS, &year, 4, NULL), TEXT("ides")));
    OK(perdure_commit(tx));
}

/* Reads what Rust added, and frees it. */
void read_library(perdure_store *store) {
    perdure_tx *tx = begin(store, PERDURE_WRITE);
    const Library *library = PERDURE_OPEN(tx, Library, "/library");
    CHECK(library && is(perdure_string_get(tx, &library->name), "written by a Rust program"));
    const Library *branch = perdure_map_get(tx, &library->branches, BRANCHES, TEXT("south"));
    const Book *book = perdure_vec_at(tx, &branch->books, PERDURE_TYPE(Book), 0);
    perdure_slice scan = perdure_bytes_get(tx, &book->scan);
    CHECK(book->code[0] == 1 && book->cover.tag == 0 && scan.size == 100 && scan.data[99] == 9);
    perdure_slice key = {0};
    CHECK(is(perdure_string_get(tx, perdure_btree_seek(tx, &library->years, YEARS, PERDURE_LAST, &key)), "moon"));
    OK(perdure_map_remove(tx, &library->branches, BRANCHES, TEXT("south")));
    OK(perdure_commit(tx));
}
