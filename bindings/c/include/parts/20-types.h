/* ---- Types ----
 *
 * An object records the names and layout of its types, and refuses to open as one that differs.
 * The record equals that of a Rust #[repr(C)] struct with the same names and types:
 *
 *     typedef struct Node { uint64_t id; perdure_string name; perdure_ptr next; } Node;
 *     PERDURE_STRUCT(Node,
 *         PERDURE_FIELD(Node, id, PERDURE_TYPE(uint64_t)),
 *         PERDURE_FIELD(Node, name, PERDURE_TYPE(perdure_string)),
 *         PERDURE_FIELD(Node, next, perdure_ptr_to(PERDURE_TYPE(Node))));
 *
 * Describe every member, in order. The first call that uses the type reports a wrong size or offset.
 * It cannot see a wrong type of the right size, or a member left out where padding could be.
 * Descriptions may stand in a header, are safe for threads, and are never freed.
 */

/* All zeros is the null pointer, the empty string, box or vector. The members are not yours. */
typedef struct perdure_ptr { uint64_t bits_; } perdure_ptr;          /* Ptr<T> */
typedef struct perdure_box { uint64_t offset_; } perdure_box;        /* PBox<T> */
typedef struct perdure_string { uint64_t words_[2]; } perdure_string; /* PString */
typedef struct perdure_bytes { uint64_t words_[2]; } perdure_bytes;  /* PBytes */
typedef struct perdure_vec { uint64_t words_[3]; } perdure_vec;      /* PVec<T> */
typedef uint32_t perdure_char;                                       /* char: a Unicode scalar value */
/* Rust's u128 and i128. */
__extension__ typedef unsigned __int128 perdure_u128;
__extension__ typedef __int128 perdure_i128;

/* The description of T, which is one of these:
 * - bool, char (as u8), float, double, or an integer of <stdint.h> with a fixed width;
 * - short, int, long or long long, signed or unsigned; size_t, ssize_t, ptrdiff_t, intptr_t,
 *   uintptr_t, off_t or time_t; or a number of std::. Each is recorded by its width and sign;
 * - perdure_string, perdure_bytes, perdure_char, perdure_u128 or perdure_i128;
 * - a type that you have described, whose name is a single word. */
#define PERDURE_TYPE(T) PERDURE_SECOND_(PERDURE_WORD_##T, PERDURE_NAMED_, ~)(T)

/* The description of any other integer, C enum or floating type, by its width and sign. */
#define PERDURE_NUMBER(T) \
    perdure_number_(sizeof(T), PERDURE_CAST_(T, -1) < PERDURE_CAST_(T, 1), PERDURE_CAST_(T, 1) / 2 > 0)

/* The descriptions of a perdure_ptr, perdure_box, perdure_vec or C array of `type`. Each gives the
 * same description for the same arguments, and NULL for NULL. */
const perdure_type *perdure_ptr_to(const perdure_type *type);
const perdure_type *perdure_box_of(const perdure_type *type);
const perdure_type *perdure_vec_of(const perdure_type *type);
const perdure_type *perdure_array_of(const perdure_type *type, size_t count);
/* A native pointer, T *. Only a pool can hold one. */
const perdure_type *perdure_address_of(const perdure_type *type);

/* The size of a value, or 0 if the description has a mistake. */
size_t perdure_type_size(const perdure_type *type);

/* Describes the struct T. With _AS, it is recorded under another name. */
#define PERDURE_STRUCT(T, ...) PERDURE_DEFINE_(T, #T, 0, __VA_ARGS__)
#define PERDURE_STRUCT_AS(T, name, ...) PERDURE_DEFINE_(T, name, 0, __VA_ARGS__)
/* Describes a member of T, and its type. With _AS, it is recorded under another name. */
#define PERDURE_FIELD(T, member, type) PERDURE_FIELD_AS(T, member, #member, type)
#define PERDURE_FIELD_AS(T, member, name, type) \
    perdure_type_field(members_, name, offsetof(T, member), \
                       sizeof(PERDURE_CAST_(T *, PERDURE_NULL_)->member), type)

/* Describes an enum whose tag is the integer type Tag, as Rust's #[repr(u8)] and the like lay it
 * out: T is Tag itself, or a union of structs that each start with one. Fields follow their variant:
 *
 *     typedef union Shape { uint8_t tag; struct { uint8_t tag; double radius; } circle; } Shape;
 *     PERDURE_ENUM(Shape, uint8_t,
 *         PERDURE_VARIANT("Dot", 0),
 *         PERDURE_VARIANT("Circle", 1),
 *         PERDURE_FIELD_AS(Shape, circle.radius, "radius", PERDURE_TYPE(double)));
 */
#define PERDURE_ENUM(T, Tag, ...) PERDURE_DEFINE_(T, #T, sizeof(Tag), __VA_ARGS__)
/* Begins a variant of an enum. */
#define PERDURE_VARIANT(name, tag) perdure_type_variant(members_, name, PERDURE_CAST_(uint64_t, tag))

/* Lets PERDURE_TYPE(T) be used before T is described, for types that refer to each other. */
#define PERDURE_DECLARE(T) PERDURE_INLINE_ const perdure_type *perdure_type_of_##T(void)

/* Makes PERDURE_TYPE(T) stand for a description, where T is a typedef. */
#define PERDURE_ALIAS(T, type) \
    PERDURE_DECLARE(T) { return type; } \
    struct perdure_type

/* What the macros call, for types that are known only at run time. `*slot` starts as NULL and keeps
 * the description. `describe` is called later, maybe more than once, to list the members. */
typedef struct perdure_members perdure_members;
typedef void perdure_describer(perdure_members *members, void *context);
const perdure_type *perdure_type_define(const perdure_type **slot, const char *name, size_t size,
                                        size_t align, size_t tag_size, perdure_describer *describe,
                                        void *context);

/* For a describer: each adds the next field or variant. A mistake is reported when the type is used. */
void perdure_type_field(perdure_members *members, const char *name, size_t offset, size_t size,
                        const perdure_type *type);
void perdure_type_variant(perdure_members *members, const char *name, uint64_t tag);

/* 0 is bool. 1 to 5 are the unsigned integers of 8 to 128 bits, and 6 to 10 the signed ones. Then come
 * float, double, perdure_char, perdure_string and perdure_bytes. Any other number gives NULL. */
const perdure_type *perdure_type_builtin(int number);

/* A first word that is listed here puts PERDURE_NUMBER in the second place. */
#define PERDURE_SECOND_(...) PERDURE_PICK_(__VA_ARGS__)
#define PERDURE_PICK_(first, second, ...) second
#define PERDURE_NAMED_(T) (perdure_type_of_##T)()
#define PERDURE_WORD_signed ~, PERDURE_NUMBER,
#define PERDURE_WORD_unsigned ~, PERDURE_NUMBER,
#define PERDURE_WORD_short ~, PERDURE_NUMBER,
#define PERDURE_WORD_long ~, PERDURE_NUMBER,
#define PERDURE_WORD_ssize_t ~, PERDURE_NUMBER,
#define PERDURE_WORD_off_t ~, PERDURE_NUMBER,
#define PERDURE_WORD_time_t ~, PERDURE_NUMBER,
#define PERDURE_WORD_std ~, PERDURE_NUMBER,

PERDURE_INLINE_ const perdure_type *perdure_number_(size_t size, bool is_signed, bool is_float) {
    const int width = __builtin_ctzl(size);
    return perdure_type_builtin(!is_float ? (is_signed ? 6 : 1) + width : size <= 8 ? 9 + width : -1);
}

#define PERDURE_DEFINE_(T, name, tag_size, ...) \
    PERDURE_DECLARE(T); \
    PERDURE_INLINE_ void perdure_describe_##T(perdure_members *members_, void *context_) { \
        (void)context_, __VA_ARGS__; \
    } \
    PERDURE_DECLARE(T) { \
        static const perdure_type *slot_; \
        return perdure_type_define(&slot_, name, sizeof(T), PERDURE_ALIGN_(T), tag_size, \
                                   perdure_describe_##T, PERDURE_NULL_); \
    } \
    struct perdure_type

/* What PERDURE_TYPE finds for the types that need no description of yours. */
PERDURE_INLINE_ const perdure_type *perdure_type_of__Bool(void) { return perdure_type_builtin(0); }
PERDURE_INLINE_ const perdure_type *perdure_type_of_bool(void) { return perdure_type_builtin(0); }
PERDURE_ALIAS(char, perdure_type_builtin(1));
PERDURE_ALIAS(uint8_t, perdure_type_builtin(1));
PERDURE_ALIAS(uint16_t, perdure_type_builtin(2));
PERDURE_ALIAS(uint32_t, perdure_type_builtin(3));
PERDURE_ALIAS(uint64_t, perdure_type_builtin(4));
PERDURE_ALIAS(perdure_u128, perdure_type_builtin(5));
PERDURE_ALIAS(int8_t, perdure_type_builtin(6));
PERDURE_ALIAS(int16_t, perdure_type_builtin(7));
PERDURE_ALIAS(int32_t, perdure_type_builtin(8));
PERDURE_ALIAS(int64_t, perdure_type_builtin(9));
PERDURE_ALIAS(perdure_i128, perdure_type_builtin(10));
PERDURE_ALIAS(float, perdure_type_builtin(11));
PERDURE_ALIAS(double, perdure_type_builtin(12));
PERDURE_ALIAS(perdure_char, perdure_type_builtin(13));
PERDURE_ALIAS(perdure_string, perdure_type_builtin(14));
PERDURE_ALIAS(perdure_bytes, perdure_type_builtin(15));
PERDURE_ALIAS(short, PERDURE_NUMBER(short));
PERDURE_ALIAS(int, PERDURE_NUMBER(int));
PERDURE_ALIAS(long, PERDURE_NUMBER(long));
PERDURE_ALIAS(unsigned, PERDURE_NUMBER(unsigned));
PERDURE_ALIAS(size_t, PERDURE_NUMBER(size_t));
PERDURE_ALIAS(ptrdiff_t, PERDURE_NUMBER(ptrdiff_t));
PERDURE_ALIAS(intptr_t, PERDURE_NUMBER(intptr_t));
PERDURE_ALIAS(uintptr_t, PERDURE_NUMBER(uintptr_t));
