//! The golden store's collections. Each has an entry for every number of a range.

use perdure::{PBTreeMap, PBTreeSet, PBytes, PDeque, PRbMap, PSet, PString, Persistent};
use perdure::{ReadTx, Ref, Result, WriteTx};
use serde_json::{Value, json};
use std::{collections::BTreeMap, ops::Range};

pub const NAME: &str = "/typed/collections";
/// More than a node of a B-tree holds, or a chunk of the deque.
pub const GOLDEN: Range<u16> = 0..150;
pub const CHANGED: Range<u16> = 70..200;
const BYTES: [&[u8]; 3] = [b"", b"fifteen \xff bytes", b"longer than \0 is held in place"];

#[derive(Persistent, Default)]
#[repr(C)]
struct Collections {
    bytes: [PBytes; 3],
    deque: PDeque<u64>,
    set: PSet<PBytes>,
    red_black_numbers: PRbMap<i32, u16>,
    red_black_texts: PRbMap<PString, u16>,
    tree_numbers: PBTreeMap<i32, u16>,
    tree_texts: PBTreeMap<PString, u16>,
    tree_chars: PBTreeSet<char>,
    tree_arrays: PBTreeSet<[u8; 2]>,
    tree_bytes: PBTreeSet<PBytes>,
}

// Keys, which rise neither with their numbers nor, if they are numbers, with their stored bytes.

fn number(at: u16) -> i32 {
    (i32::from(at) * 89 % 211 - 100) * 1001
}

fn text(at: u16) -> String {
    let start =
        if at.is_multiple_of(9) { "key that is too long to be held in place" } else { "key" };
    format!("{start} {at}")
}

fn character(at: u16) -> char {
    char::from_u32(u32::from(at) * 89 % 211 * 7 + 48).unwrap()
}

fn array(at: u16) -> [u8; 2] {
    (at * 300).to_le_bytes()
}

fn bytes(at: u16) -> Vec<u8> {
    vec![at as u8; usize::from(at % 19) + usize::from(at != 0)]
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn set_keys(tx: &mut WriteTx, added: Range<u16>, removed: Range<u16>) -> Result<()> {
    let all = tx.open::<Collections>(NAME)?.handle();
    macro_rules! each {
        ($($field:ident: $key:ident $(, $value:expr)?;)*) => {$(
            for at in added.clone() {
                all.at(|it| &it.$field).insert(tx, &$key(at) $(, $value(at))?)?;
            }
            for at in removed.clone() {
                assert!(all.at(|it| &it.$field).remove(tx, &$key(at))?);
            }
        )*};
    }
    each! {
        set: bytes;
        red_black_numbers: number, u16::from;
        red_black_texts: text, u16::from;
        tree_numbers: number, u16::from;
        tree_texts: text, u16::from;
        tree_chars: character;
        tree_arrays: array;
        tree_bytes: bytes;
    }
    Ok(())
}

pub fn fill(tx: &mut WriteTx) -> Result<()> {
    let all = tx.create(NAME, Collections::default())?;
    for (at, bytes) in BYTES.into_iter().enumerate() {
        all.at(|it| &it.bytes).get(at).unwrap().set(tx, bytes)?;
    }
    // Adding at the front wraps it round.
    let deque = all.at(|it| &it.deque);
    deque.extend(tx, 10..GOLDEN.end.into())?;
    (0..10).rev().try_for_each(|item| deque.push_front(tx, item).map(drop))?;
    set_keys(tx, 0..GOLDEN.end + 10, GOLDEN.end..GOLDEN.end + 10)
}

pub fn change(tx: &mut WriteTx) -> Result<()> {
    let deque = tx.open::<Collections>(NAME)?.handle().at(|it| &it.deque);
    deque.extend(tx, (GOLDEN.end..CHANGED.end).map(u64::from))?;
    (0..CHANGED.start).try_for_each(|_| deque.pop_front(tx).map(drop))?;
    set_keys(tx, GOLDEN.end..CHANGED.end, 0..CHANGED.start)
}

/// A set is given as a map to null.
pub fn expected(numbers: Range<u16>) -> Value {
    fn sorted<K: Ord + ToString>(
        numbers: &Range<u16>,
        key: impl Fn(u16) -> K,
        is_map: bool,
    ) -> Value {
        let all: BTreeMap<_, _> =
            numbers.clone().map(|at| (key(at), is_map.then_some(at))).collect();
        all.into_iter().map(|(key, value)| (key.to_string(), value)).collect()
    }
    json!({
        "bytes": BYTES.map(hex),
        "deque": numbers.clone().collect::<Value>(),
        "set": sorted(&numbers, |at| hex(&bytes(at)), false),
        "red_black_numbers": sorted(&numbers, number, true),
        "red_black_texts": sorted(&numbers, text, true),
        "tree_numbers": sorted(&numbers, number, true),
        "tree_texts": sorted(&numbers, text, true),
        "tree_chars": sorted(&numbers, character, false),
        "tree_arrays": sorted(&numbers, |at| hex(&array(at)), false),
        "tree_bytes": sorted(&numbers, |at| hex(&bytes(at)), false),
    })
}

/// Each key is also looked up, which needs the stored hashes, heads and order to be today's.
pub fn read(tx: &ReadTx) -> Result<Value> {
    let all = tx.open::<Collections>(NAME)?;
    macro_rules! map {
        ($field:ident) => {{
            let map = all.at(|it| &it.$field);
            let entry = |key| Ok((ToString::to_string(key), *map.get(key)?.unwrap()));
            map.keys().map(|key| key.and_then(entry)).collect::<Result<Value>>()?
        }};
    }
    macro_rules! set {
        ($field:ident, $show:expr) => {{
            let (set, mut found) = (all.at(|it| &it.$field), serde_json::Map::new());
            for key in set.iter() {
                let key = key?;
                assert!(set.contains(key)?, "{key:?}");
                found.insert($show(key), Value::Null);
            }
            found
        }};
    }
    let bytes = (0..3).map(|at| all.at(|it| &it.bytes[at]).as_bytes().map(hex));
    let deque = all.at(|it| &it.deque).iter().map(|item| item.map(|item: Ref<'_, u64>| *item));
    let mut set = set!(set, hex);
    set.sort_keys();
    Ok(json!({
        "bytes": bytes.collect::<Result<Value>>()?,
        "deque": deque.collect::<Result<Value>>()?,
        "set": set,
        "red_black_numbers": map!(red_black_numbers),
        "red_black_texts": map!(red_black_texts),
        "tree_numbers": map!(tree_numbers),
        "tree_texts": map!(tree_texts),
        "tree_chars": set!(tree_chars, char::to_string),
        "tree_arrays": set!(tree_arrays, hex),
        "tree_bytes": set!(tree_bytes, hex),
    }))
}
