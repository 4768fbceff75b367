//! Every kind of collection, seen by a program that does not know its type.

use crate::{common::Scratch, fails};
use perdure::dynamic::{Collection, Type, session, session_mut};
use perdure::{ErrorKind, Medium, PBTreeMap, PBTreeSet, PBytes, PDeque, PMap, PRbMap, PSet};
use perdure::{Handle, PString, Persistent, Result, WriteTx};

#[derive(Persistent, Default)]
#[repr(C)]
struct All {
    map: PMap<PString, u8>,
    set: PSet<char>,
    deque: PDeque<u16>,
    red_black: PRbMap<i64, bool>,
    tree: PBTreeMap<PBytes, u8>,
    tree_set: PBTreeSet<[u8; 2]>,
}

fn fill(tx: &mut WriteTx) -> Result<Handle<All>> {
    let all = tx.create("/all", All::default())?;
    all.at(|it| &it.map).insert(tx, "one", 1)?;
    all.at(|it| &it.set).insert(tx, &'é')?;
    all.at(|it| &it.deque).extend(tx, [7, 8, 9])?;
    all.at(|it| &it.deque).pop_front(tx)?;
    all.at(|it| &it.red_black).extend(tx, (-1..3).map(|key| (key, key < 0)))?;
    all.at(|it| &it.tree).insert(tx, b"\xff", 2)?;
    all.at(|it| &it.tree_set).insert(tx, &[1, 2]).map(|_| all)
}

#[test]
fn each_is_printed_and_looked_into() {
    let scratch = Scratch::new(Medium::Memory);
    let outcome = scratch.open().write(|tx| {
        let object = fill(tx)?.object();
        let text = tx.inspect(object, 1 << 20)?.contents;
        let words: Vec<_> = text.split_whitespace().skip(2).collect();
        assert_eq!(
            words.join(" "),
            "All { map: { \"one\": 1, }, set: { 'é', }, deque: [ 8, 9, ], red_black: { -1: true, \
             0: false, 1: false, 2: false, }, tree: { b\"\\xff\": 2, }, tree_set: { [1, 2], }, }"
        );

        let (of, scope) = (Type::of::<All>(), session(tx).scope(object)?);
        let mut names = Vec::new();
        for (field, key, length, value) in [
            ("map", &b"one"[..], 1, Some(1)),
            ("set", &u32::from('é').to_le_bytes(), 1, None),
            ("deque", &1u64.to_le_bytes(), 2, Some(9)),
            ("red_black", &[0xff; 8], 4, Some(1)),
            ("tree", b"\xff", 1, Some(2)),
            ("tree_set", &[1, 2], 1, None),
        ] {
            let (offset, part) = of.root().field(field).unwrap();
            let (it, at) = (
                Collection::of(of.schema(), part.at()).unwrap(),
                of.root().root_in(scope)? + offset,
            );
            let found = it.get(scope, at, key)?.unwrap();
            assert_eq!(it.value.map(|_| *scope.get::<u8>(found).unwrap()), value, "{field}");
            assert_eq!(it.get(scope, at, &vec![b'x'; key.len()])?, None);
            assert_eq!(
                (it.len(scope, at)?, it.entries(scope, at)?.count() as u64),
                (length, length)
            );
            names.push(part.name());
        }
        assert_eq!(
            names.join(" "),
            "PMap<PString, u8> PSet<char> PDeque<u16> PRbMap<i64, bool> PBTreeMap<PBytes, u8> \
             PBTreeSet<[u8; 2]>"
        );

        tx.create("/set", PSet::<u64>::new())?;
        let message = fails(ErrorKind::TypeMismatch, tx.open::<PMap<u64, ()>>("/set"));
        assert!(message.contains("holds a `PSet<u64>`, not a `PMap<u64, ()>`"), "{message}");
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn check_finds_each_broken_invariant() {
    // From a field, each offset but the last is that of a word to follow. The last is that of a
    // byte, in which these bits are flipped.
    let cases: [(&str, &[u64], u8, &str); 14] = [
        ("map", &[24], 2, "miscounts its keys"),
        ("map", &[32], 6, "miscounts its buckets"),
        ("map", &[40], 1, "has lost a key"),
        ("set", &[40], 1, "has lost a key"),
        ("deque", &[24], 1, "miscounts its items"),
        ("deque", &[32], 1, "miscounts its items"),
        ("deque", &[41], 1, "has lost its way"),
        ("deque", &[0, 0, 0], 1, "miscounts its items"),
        ("red_black", &[8], 1, "miscounts its keys"),
        ("red_black", &[0, 16], 8, "out of order"),
        ("red_black", &[0, 24], 1, "has a red node"),
        ("red_black", &[0, 8, 8, 24], 1, "out of balance"),
        ("tree", &[8], 2, "B-tree is broken"),
        ("tree_set", &[8], 2, "B-tree is broken"),
    ];
    for (field, way, bits, complaint) in cases {
        let scratch = Scratch::new(Medium::Memory);
        let store = scratch.open();
        let broken = store.write(|tx| {
            let (object, of) = (fill(tx)?.object(), Type::of::<All>());
            let mut editor = session_mut(tx).edit(object)?;
            let start = of.root().root_in(editor.scope())? + of.root().field(field).unwrap().0;
            let (last, way) = way.split_last().unwrap();
            let at = way.iter().try_fold(start, |at, offset| editor.word(at + offset))?;
            editor.write(at + last, 1).map(|byte| byte[0] ^= bits)
        });
        broken.unwrap();
        let problems = format!("{:?}", store.check().unwrap().problems);
        assert!(problems.contains(complaint), "{field} at {way:?}: {problems}");
    }
}
