//! Every size, offset and code of `docs/format.md`, as a literal.

use perdure::{PBox, PMap, PString, PVec, Ptr};
use perdure_format::document::{Class, Form, Kind, Node, Word};
use perdure_format::document::{buffer, link, root, sequence, shape, table};
use perdure_format::header::{self, Identity, Tie};
use perdure_format::ledger::{self, Belonging, Fact, Naming, Principal};
use perdure_format::schema::{Field, Schema, Shape, Type, Variant};
use perdure_format::{ObjectId, RawPointer, checksum, document, files, fot, heap, log};

const ID: ObjectId = ObjectId::from_bytes(*b"0123456789abcdef");

macro_rules! pin {
    ($($constant:expr => $literal:expr),* $(,)?) => {
        $(assert_eq!($constant, $literal, "{}", stringify!($constant));)*
    };
}

fn with_checksum(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&body[..], &checksum::of(&body, 0).to_le_bytes()].concat()
}

#[test]
fn store_directory() {
    pin! {
        perdure_format::VERSION => 1,
        [files::META, files::CONTROL, files::REDO] => ["meta", "control", "redo"],
        files::object(ID) => "objects/66656463626139383736353433323130",
        files::object(ObjectId::with_class(1, true, false)) => "volatile/80000000000000000000000000000001",
        files::object(ObjectId::with_class(1, false, true)) => "objects/40000000000000000000000000000001",
        files::draft(10, ID) => "drafts/000000000000000a-66656463626139383736353433323130",
        files::undo(12) => "undo/12", files::lane(12, 3) => "undo/12-3", files::LAZY => "lazy",
        ID.of_origins().bits() => ID.bits() ^ 2,
        files::encode_meta(ID)[..] => with_checksum(&[b"PERDURES\x01\0\0\0\0\0\0\x000123456789abcdef"]),
    }
}

#[test]
fn object_header() {
    use header::*;
    pin! {
        IDENTITY_BYTES => 72, SEED => 32, STATE => 72, SUM_STATE => 80, SUM => 88, RESERVED => 96,
        TOP => 104, LAST_EXTENT => 112, ROOT => 120, ROOT_TYPE => 128, FOT => 136, FOT_COUNT => 144,
        FOT_CAPACITY => 152, TYPES => 160, TYPE_COUNT => 168, FROZEN => 184,
        FROZEN_WITH_TAIL => 2, SWEEP => 192, FOT_FREE => 240, BIN_MAP => 248,
        BINS => 256, HEAP_START => 768, SIZE_STEP => 4096, UNSUMMED => 72..96,
        [UNBORN, LIVE, DELETED, SUM_KEPT, SUM_DROPPED].map(u64::to_le_bytes).as_flattened() =>
            b"unborn..live....deleted.summed..no sum..",
    }
}

#[test]
fn object_identity() {
    let owner = Tie::Object(ObjectId::from_bits(9));
    let ties = [(Tie::None, 0u128), (Tie::Boot(9), 9), (Tie::Process(9), 9), (owner, 9)];
    for (kind, (tie, target)) in (0u64..).zip(ties) {
        let start = b"PERDUREO\x01\0\0\0\0\0\0\x000123456789abcdef\x07\0\0\0\0\0\0\0";
        let expected = with_checksum(&[start, &kind.to_le_bytes(), &target.to_le_bytes()]);
        assert_eq!(Identity { id: ID, seed: 7, tie }.empty_header(header::LIVE)[..72], expected);
    }
}

#[test]
fn heap() {
    use heap::*;
    let (kind, type_index) = (ExtentKind::Slab, TypeIndex(0x0102));
    let extent = Extent { offset: 0x2000, bytes: 0x1000, previous_bytes: 0x30, kind, type_index };
    pin! {
        EXTENT_HEADER_BYTES => 16, EXTENT_ALIGN => 16, MIN_EXTENT_BYTES => 32, NEXT => 16,
        PREVIOUS => 24, SLAB_BYTES => 4096, SLAB_SLOT_BYTES => 32, SLAB_BITMAP => 64,
        SLAB_BITMAP_WORDS => 8, SLAB_SLOTS => 128, MAX_SLOT_BYTES => 256, SLABS_FROM => 8192,
        TYPE_ENTRY_BYTES => 24, TYPE_SCHEMA => 0, TYPE_SCHEMA_BYTES => 8, TYPE_SLAB_LISTS => 16,
        SLAB_LISTS_BYTES => 256,
        [ExtentKind::Free, ExtentKind::Value, ExtentKind::Run].map(|it| it as u8) => [1, 2, 4],
        extent.encode(0x2001) => [0x0102_0300_0000_1000, 0x9e37_7900_0000_0030],
        [32, 48, 64, 4096, 131_056, 131_072, 1 << 32, 1 << 39].map(bin_of) => [0, 2, 4, 28, 47, 48, 63, 63],
        [8, 24, 256].map(slots_per_slab) => [496, 165, 15],
    }
}

#[test]
fn pointers_and_collections() {
    let entry = |target, writable| fot::Entry { target, writable, epoch: 5, next: 4 }.encode();
    let late = fot::Target::Late { text: 1, resolver_bytes: 2, name_bytes: 3 };
    pin! {
        RawPointer::new(0xabcdef, 0x01_2345_6789).0 => 0xabcd_ef01_2345_6789,
        perdure_format::MAX_OBJECT_BYTES => 1 << 40,
        fot::ENTRY_BYTES => 32, fot::BUCKET_BYTES => 4, fot::ENTRY_NEXT => 16,
        entry(fot::Target::Id(ID), false) => *b"0123456789abcdef\x04\0\0\0\x05\0\0\0\x01\x01\0\0\0\0\0\0",
        entry(late, true)[..16] => *b"\x01\0\0\0\0\0\0\0\x02\0\0\0\x03\0\0\0",
        entry(late, true)[24..26] => [2, 3],
        entry(fot::Target::Dependent(ID), true)[24] => 3,
        size_of::<PString>() => 16, size_of::<Ptr<u8>>() => 8, size_of::<PBox<u8>>() => 8,
        size_of::<PVec<u8>>() => 24, size_of::<PMap<u8, u8>>() => 48,
    }
}

#[test]
fn schemas() {
    use Shape::*;
    let encode = |shape| Schema { types: vec![Type { bytes: 300, align: 4, shape }] }.encode();
    let fields = || vec![Field { name: "f".into(), offset: 8, of: 9 }];
    let variants = vec![Variant { name: "V".into(), tag: 7, fields: fields() }];
    let plain = [Unit, Bool, Char, Unsigned, Signed, Float, String];
    let wrappers = [Pointer, Box, Vec, Collection, Array].map(|wrap| wrap(1));
    pin! {
        plain.map(|shape| encode(shape)[4]) => [0, 1, 2, 3, 4, 5, 6],
        wrappers.map(|shape| encode(shape)[4]) => [7, 8, 9, 10, 11],
        encode(Struct { name: "S".into(), fields: fields() }) => b"\x01\xac\x02\x04\x0c\x01S\x01\x01f\x08\x09",
        encode(Enum { name: "E".into(), tag_bytes: 2, variants })[4..] => *b"\x0d\x01E\x02\x01\x01V\x07\x01\x01f\x08\x09",
        encode(Opaque { name: "O".into() })[4..] => *b"\x0e\x01O",
    }
}

#[test]
fn documents() {
    use Kind::*;
    let node = Node {
        generation: 0x0102_0304,
        references: 0x0506,
        form: Form::Record,
        class: Class::Instance,
        is_condemned: true,
        room: 7,
    };
    pin! {
        Word::NULL.0 => 0, Word::bool(true).0 => 0x104, Word::REMOVED.0 => 0x24,
        Word::int(-2) => Some(Word(0xffff_ffff_ffff_fff9)), Word::int(1 << 61) => None,
        Word::float(-1.0) => Some(Word(0x7f80_0000_0000_0006)), Word::float(-0.0) => Some(Word(0x108)),
        Word::short_text(b"ab") => Some(Word(0x62_610b)),
        Word::new(Text, 0x1234, 0x5678).0 => 0x56_7812_3410,
        [Bool, ZeroFloat, BoxedFloat, Text, BigInt, List, Map, Link, Removed].map(|kind| kind as u8) =>
            [1, 2, 3, 4, 5, 6, 7, 8, 9],
        [Form::ShortList, Form::LongList, Form::Record, Form::Table].map(|form| form as u8) => [1, 2, 3, 4],
        [Atom, Alias, Buffer].map(|kind| kind as u8) => [10, 11, 12],
        [Class::Tuple, Class::Set, Class::FrozenSet, Class::Instance].map(|it| it as u8) => [1, 2, 3, 4],
        node.encode() => 0x07a3_0506_0102_0304,
        document::SHORT_TEXT_BYTES => 7, document::LONG_BLOB_BYTES => 65_535,
        Node::BODY => 8, Node::VALUES => 16, Node::MAX_ROOM => 128, Node::PINNED => 65_535,
        Node::DOUBTED => 65_534,
        root::VALUE => 0, root::SHAPES => 8, root::BYTES => 16,
        shape::REFERENCES => 0, shape::COUNT => 8, shape::HASH => 16, shape::KEYS => 24,
        sequence::DATA => 0, sequence::LENGTH => 8, sequence::CAPACITY => 16, sequence::BYTES => 24,
        sequence::CHUNK_WORDS => 510, sequence::FLAT_WORDS => 4080,
        table::ENTRIES => 0, table::INDEX => 24, table::LENGTH => 48, table::CHANGES => 56,
        table::BYTES => 64, buffer::POINTER => 0, buffer::DESCRIPTION => 8, buffer::BYTES => 16,
        table::SCANNED_ENTRIES => 8,
        link::POINTER => 0, link::GENERATION => 8, link::PATH => 16, link::BYTES => 24,
    }
}

#[test]
fn logs() {
    let mut record = vec![0; 16];
    log::Patch { id: ID, offset: 9, bytes: b"xyz" }.append_to(&mut record);
    log::seal(&mut record, 5);
    let rest =
        b"\x38\0\0\0\0\0\0\x000123456789abcdef\x09\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0xyz\0\0\0\0\0";
    pin! {
        log::FIRST_RECORD => 64, log::RECORD_HEADER_BYTES => 16, log::PATCH_HEADER_BYTES => 32,
        record => [&checksum::of(rest, 5).to_le_bytes()[..], rest].concat(),
    }
}

#[test]
fn the_ledger() {
    let (other, who) = (ObjectId::from_bits(7), Principal { user: 0x0403_0201, context: 9 });
    let record = |start: &[u8; 16], second: ObjectId| {
        with_checksum(&[start, b"0123456789abcdef", &second.to_bytes()])
    };
    let encode = |fact: Fact| fact.encode().to_vec();
    let naming = Naming { directory: other, object: ID, is_directory: true };
    let belonging = Some(Belonging { owner: other, is_apart: true });
    pin! {
        header::APART => 200, ID.of_contexts().bits() => ID.bits() ^ 1,
        files::LEDGER => "ledger", files::client_seats(10) => "clients/000000000000000a.seats",
        files::client_log(10, 2) => "clients/000000000000000a.undo-2",
        ledger::context_key("staff") => checksum::of(b"staff", 0) | 1,
        encode(Fact::Named(naming)) => record(&[1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], other),
        encode(Fact::Unnamed(naming)) => record(&[2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], other),
        encode(Fact::Guarded { object: ID, belonging, maker: Some(who) }) =>
            record(&[3, 7, 0, 0, 1, 2, 3, 4, 9, 0, 0, 0, 0, 0, 0, 0], other),
        encode(Fact::Lent { object: ID, to: who, is_writable: true }) =>
            record(&[4, 1, 0, 0, 1, 2, 3, 4, 9, 0, 0, 0, 0, 0, 0, 0], ObjectId::from_bits(0)),
    }
}
