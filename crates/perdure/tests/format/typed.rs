//! The golden store's typed values: making them, reading them, and what they should be.

use perdure::{
    Handle, Key, Lifetime, PBox, PMap, PString, PVec, Persistent, Ptr, Ref, Result, WriteTx,
};
use serde_json::{Map, Value, json};

/// Enough for a second segment of buckets.
const SQUARES: u16 = 2060;
const LONG_TEXT: &str = "longer than a string holds in place";

#[derive(Persistent, Default)]
#[repr(C)]
pub struct Sampler {
    scalars: Scalars,
    pub texts: PVec<PString>,
    boxes: [PBox<u32>; 2],
    marks: PVec<Mark>,
    pub by_text: PMap<PString, u8>,
    by_char: PMap<char, u8>,
    squares: PMap<u16, u32>,
    pub pointers: [Ptr<u64>; 5],
    resolved: Ptr<u64>,
}

#[derive(Persistent, Default)]
#[repr(C, align(64))]
struct Scalars((), bool, char, u8, i16, i32, u64, u128, i128, f32, f64);

#[derive(Persistent)]
#[repr(i16)]
enum Mark {
    Dot = -2,
    Circle { radius: f64 } = 300,
    Pair(u8, u32),
}

pub fn fill(tx: &mut WriteTx, counter: Handle<u64>) -> Result<()> {
    let scalars =
        Scalars((), true, 'ß', 200, -3, -70_000, u64::MAX, u128::MAX, i128::MIN, 1.5, -0.1);
    let sampler = tx.create("/typed/sampler", Sampler { scalars, ..Sampler::default() })?;
    for text in ["", "fifteen bytes..", LONG_TEXT] {
        sampler.at(|it| &it.texts).push(tx, PString::new())?.set(tx, text)?;
    }
    sampler.at(|it| &it.boxes).get(1).unwrap().set(tx, 7)?;
    for mark in [Mark::Dot, Mark::Circle { radius: 2.5 }, Mark::Pair(1, 2)] {
        sampler.at(|it| &it.marks).push(tx, mark)?;
    }
    for (value, key) in (1..).zip(["", "gone", LONG_TEXT]) {
        sampler.at(|it| &it.by_text).insert(tx, key, value)?;
    }
    sampler.at(|it| &it.by_text).remove(tx, "gone")?;
    sampler.at(|it| &it.by_char).insert(tx, &'→', 4)?;
    for root in 0..SQUARES {
        sampler.at(|it| &it.squares).insert(tx, &root, u32::from(root).pow(2))?;
    }

    let pointer = |index| sampler.at(|it| &it.pointers).get(index).unwrap();
    let unnamed = tx.create_object(Lifetime::Persistent)?;
    let (near, far) = (tx.alloc(sampler.object(), 11)?, tx.alloc(unnamed, 12)?);
    tx.point(pointer(1), near)?;
    tx.point(pointer(2), far)?;
    tx.point(pointer(3), counter.read_only())?;
    tx.point_late(pointer(4), "/counter")?;
    tx.point_late_with(sampler.at(|it| &it.resolved), "custom", "name")
}

pub fn expected(counter: u64) -> Value {
    let squares = (0..u32::from(SQUARES)).map(|root| (root.to_string(), json!(root * root)));
    json!({
        "scalars": {
            "0": null, "1": true, "2": "ß", "3": 200, "4": -3, "5": -70_000, "6": u64::MAX,
            "7": u128::MAX.to_string(), "8": i128::MIN.to_string(), "9": 1.5, "10": -0.1,
        },
        "texts": ["", "fifteen bytes..", LONG_TEXT],
        "boxes": [null, 7],
        "marks": [{"Dot": {}}, {"Circle": {"radius": 2.5}}, {"Pair": {"0": 1, "1": 2}}],
        "by_text": {"": 1, LONG_TEXT: 3},
        "by_char": {"→": 4},
        "squares": squares.collect::<Map<_, _>>(),
        "pointers": [null, 11, 12, counter, counter],
        "resolved": {"$late": "custom:name"},
    })
}

/// In the order of its keys. Each is also looked up, which needs the stored hashes to be today's.
fn read_map<K: Key, V: Persistent + Copy + Into<Value>>(map: Ref<'_, PMap<K, V>>) -> Result<Value>
where
    K::Borrowed: Ord + ToString,
{
    let mut keys = map.keys().collect::<Result<Vec<_>>>()?;
    keys.sort();
    keys.into_iter().map(|key| Ok((key.to_string(), *map.get(key)?.unwrap()))).collect()
}

pub fn read(sampler: Ref<'_, Sampler>) -> Result<Value> {
    let it = &sampler.scalars;
    let texts = sampler.at(|it| &it.texts).iter()?.map(Ref::as_str);
    let boxes = (0..2).map(|at| Ok(sampler.at(|it| &it.boxes[at]).get()?.map(|to| *to)));
    let pointers = (0..5).map(|at| Ok(sampler.follow(|it| &it.pointers[at])?.map(|to| *to)));
    let marks = sampler.at(|it| &it.marks).as_slice()?.iter().map(|mark| match mark {
        Mark::Dot => json!({"Dot": {}}),
        Mark::Circle { radius } => json!({"Circle": {"radius": radius}}),
        Mark::Pair(first, second) => json!({"Pair": {"0": first, "1": second}}),
    });
    let unresolved = sampler.follow(|it| &it.resolved).unwrap_err().to_string();
    assert!(unresolved.contains("to name") && unresolved.contains("\"custom\""), "{unresolved}");
    Ok(json!({
        "scalars": {
            "0": it.0, "1": it.1, "2": it.2, "3": it.3, "4": it.4, "5": it.5, "6": it.6,
            "7": it.7.to_string(), "8": it.8.to_string(), "9": it.9, "10": it.10,
        },
        "texts": texts.collect::<Result<Value>>()?,
        "boxes": boxes.collect::<Result<Value>>()?,
        "marks": marks.collect::<Value>(),
        "by_text": read_map(sampler.at(|it| &it.by_text))?,
        "by_char": read_map(sampler.at(|it| &it.by_char))?,
        "squares": read_map(sampler.at(|it| &it.squares))?,
        "pointers": pointers.collect::<Result<Value>>()?,
        "resolved": {"$late": "custom:name"},
    }))
}
