//! Stores that hold every kind of structure, and what a program would do with each.

use super::collections;
use perdure::doc::{JsonStyle, Value};
use perdure::{
    Lifetime, PBox, PMap, PString, PVec, Persistent, Ptr, ReadTx, Result, Store, WriteTx,
};
use serde_json::json;

pub struct Specimen {
    pub name: &'static str,
    pub rounds: usize,
    pub build: fn(&Store) -> Result<()>,
    pub read: fn(&ReadTx) -> Vec<Result<()>>,
    pub write: fn(&mut WriteTx, &mut fastrand::Rng) -> Result<()>,
    /// Whether passing `check` promises that no read meets damage. It does not where a pointer may
    /// lead to a sound value of another type.
    pub is_fully_checked: bool,
}

pub const SPECIMENS: [Specimen; 5] = [
    Specimen {
        name: "documents",
        rounds: 9_000,
        build: documents,
        read: read_document,
        write: write_document,
        is_fully_checked: true,
    },
    Specimen {
        name: "large",
        rounds: 3_000,
        build: large,
        read: read_document,
        write: write_document,
        is_fully_checked: true,
    },
    Specimen {
        name: "typed",
        rounds: 8_000,
        build: typed,
        read: read_typed,
        write: write_typed,
        is_fully_checked: false,
    },
    Specimen {
        name: "collections",
        rounds: 3_000,
        build: collections::build,
        read: collections::read,
        write: collections::write,
        is_fully_checked: true,
    },
    Specimen {
        name: "names",
        rounds: 3_000,
        build: names,
        read: read_names,
        write: write_names,
        is_fully_checked: true,
    },
];

fn documents(store: &Store) -> Result<()> {
    store.write(|tx| {
        tx.put("/other", "", &json!({"list": [1, 2], "number": 3}))?;
        let records: Vec<_> = (0..24)
            .map(|n| json!({"n": n, "a rather long key": [format!("text number {n}")]}))
            .collect();
        let scalars = json!([null, true, -1, 0.0, 1.5, 1e300, u64::MAX, "short", [], {}]);
        tx.put(
            "/doc",
            "",
            &json!({"records": records, "scalars": scalars, "list": vec![7; 130], "map": {}}),
        )?;
        for n in 0..14 {
            tx.put("/doc", &format!("/map/key {}", n * n * n * n), &json!([n]))?;
        }
        tx.unset("/doc", "/map/key 1")?;
        tx.unset("/doc", "/records/3")?;
        tx.link("/doc", "/shared", "/doc", "/records/1")?;
        tx.link("/doc", "/cycle", "/doc", "")?;
        tx.link("/doc", "/scalar", "/doc", "/records/2/a rather long key/0")?;
        tx.link("/doc", "/far", "/other", "/list")?;
        tx.link("/doc", "/whole", "/other", "")?;
        tx.link_late("/doc", "/late", "/other", "/number")?;
        tx.link("/other", "/back", "/doc", "/records/4")
    })
}

/// Adds a list in chunks, and a string whose length does not fit its word.
fn large(store: &Store) -> Result<()> {
    documents(store)?;
    store.write(|tx| {
        tx.put("/doc", "/list", &vec![(); 4200])?;
        tx.put("/doc", "/scalars/0", &"x".repeat(0x10000))
    })
}

const PLACES: [&str; 18] = [
    "/records",
    "/records/0",
    "/records/1/n",
    "/records/2/new",
    "/records/-",
    "/scalars",
    "/scalars/0",
    "/scalars/-",
    "/list",
    "/list/5",
    "/list/-",
    "/map",
    "/map/key 16",
    "/map/new",
    "/shared",
    "/scalar",
    "/far/-",
    "/late",
];

fn read_document(tx: &ReadTx) -> Vec<Result<()>> {
    let style = JsonStyle::new().expansion_bytes(0);
    let mut results = vec![tx.write_json("/doc", "", &style, &mut String::new())];
    results.extend(PLACES.iter().map(|place| match tx.document("/doc")?.at(place)? {
        Value::Map(map) => map.iter().try_for_each(|entry| map.get(entry?.0).map(drop)),
        Value::List(list) => list.iter().rev().take(3).try_for_each(|item| item.map(drop)),
        _ => Ok(()),
    }));
    results
}

fn write_document(tx: &mut WriteTx, random: &mut fastrand::Rng) -> Result<()> {
    let [place, other] = [(); 2].map(|()| PLACES[random.usize(..PLACES.len())]);
    match random.u8(..7) {
        0 | 1 => tx.unset("/doc", place),
        2 => {
            tx.put("/doc", place, &json!({"n": 1, "a rather long key": [1e300, "some more text"]}))
        }
        3 => tx.put("/doc", place, &json!({"new shape": "y".repeat(random.usize(..5000))})),
        4 => (0..14).try_for_each(|n| tx.put("/doc", &format!("/map/{n}"), &n)),
        5 => tx.link("/doc", place, ["/doc", "/other"][random.usize(..2)], other),
        _ => tx.link_late("/doc", place, &format!("/{}", random.u8(..)), other),
    }
}

#[derive(Persistent, Default)]
#[repr(C)]
pub struct Item {
    pub next: Ptr<Item>,
    label: PString,
    child: PBox<Item>,
}

#[derive(Persistent)]
#[repr(u8)]
enum Figure {
    Dot = 1,
    Circle { radius: f64, is_filled: bool },
    Label(PString),
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Everything {
    flags: [bool; 3],
    letter: char,
    number: i16,
    title: PString,
    figures: PVec<Figure>,
    rows: PVec<PVec<u16>>,
    by_name: PMap<PString, Item>,
    set: PMap<u32, ()>,
    item: Item,
    far: Ptr<Item>,
    late: Ptr<Item>,
}

pub fn typed(store: &Store) -> Result<()> {
    store.write(|tx| {
        let other = tx.create("/other", Item::default())?;
        let root = Everything { letter: 'é', number: -3, flags: [true; 3], ..Default::default() };
        let root = tx.create("/typed", root)?;
        root.at(|it| &it.title).set(tx, "a title too long to lie in place")?;
        let circle = Figure::Circle { radius: 1.5, is_filled: true };
        for figure in [Figure::Dot, circle, Figure::Label(PString::new())] {
            root.at(|it| &it.figures).push(tx, figure)?;
        }
        for n in 0..12 {
            let item = root.at(|it| &it.by_name).insert(tx, &"k".repeat(2 * n), Item::default())?;
            item.at(|it| &it.child)
                .set(tx, Item::default())?
                .at(|it| &it.label)
                .set(tx, "child")?;
            root.at(|it| &it.set).insert(tx, &(n as u32), ())?;
        }
        root.at(|it| &it.rows).push(tx, PVec::new())?.extend_from_slice(tx, &[9; 150])?;
        root.at(|it| &it.by_name).remove(tx, "kk")?;
        let loose = tx.alloc(root.object(), Item::default())?;
        loose.at(|it| &it.label).set(tx, "reached by a pointer alone")?;
        tx.point(root.at(|it| &it.item).at(|it| &it.next), loose)?;
        tx.point(other.at(|it| &it.next), loose.read_only())?;
        tx.point(root.at(|it| &it.far), other)?;
        tx.point_late(root.at(|it| &it.late), "/other")
    })
}

fn read_item(item: Option<perdure::Ref<'_, Item>>) -> Result<()> {
    let mut next = item;
    for _ in 0..4 {
        let Some(item) = next else { break };
        item.at(|it| &it.label).as_str()?;
        item.at(|it| &it.child).get()?;
        next = item.follow(|it| &it.next)?;
    }
    Ok(())
}

fn read_typed(tx: &ReadTx) -> Vec<Result<()>> {
    let root = match tx.open::<Everything>("/typed") {
        Ok(root) => root,
        Err(error) => return vec![Err(error)],
    };
    let by_name = root.at(|it| &it.by_name);
    vec![
        root.at(|it| &it.title).as_str().map(drop),
        root.at(|it| &it.figures).as_slice().map(drop),
        (root.at(|it| &it.rows).iter())
            .and_then(|mut rows| rows.try_for_each(|row| row.as_slice().map(drop))),
        by_name.iter().try_for_each(|entry| read_item(by_name.get(entry?.0)?)),
        root.at(|it| &it.set).get(&5).map(drop),
        read_item(Some(root.at(|it| &it.item))),
        root.follow(|it| &it.far).and_then(read_item),
        root.follow(|it| &it.late).and_then(read_item),
    ]
}

fn write_typed(tx: &mut WriteTx, random: &mut fastrand::Rng) -> Result<()> {
    let root = tx.open::<Everything>("/typed")?.handle();
    let (figures, by_name) = (root.at(|it| &it.figures), root.at(|it| &it.by_name));
    let key = "k".repeat(random.usize(..24));
    match random.u8(..12) {
        0 => root.at(|it| &it.title).set(tx, &key.repeat(random.usize(..300))),
        1 => (0..3).try_for_each(|_| figures.push(tx, Figure::Dot).map(drop)),
        2 => figures.insert(tx, 1, Figure::Dot).and_then(|_| figures.remove(tx, 0)),
        3 => by_name.insert(tx, &key, Item::default()).map(drop),
        4 => by_name.remove(tx, &key).map(drop),
        5 => (20..26).try_for_each(|n| root.at(|it| &it.set).insert(tx, &n, ()).map(drop)),
        6 => root.at(|it| &it.rows).truncate(tx, 0),
        7 => tx.set(root, Everything::default()),
        8 => tx.follow(root.at(|it| &it.item).at(|it| &it.next))?.map_or(Ok(()), |it| tx.free(it)),
        9 => tx.alloc(root.object(), [0u128; 3]).and_then(|new| tx.free(new)),
        10 => (0..4).try_for_each(|n| tx.point_late(root.at(|it| &it.late), &format!("/{n}"))),
        _ => tx.delete_object(root.object()),
    }
}

fn names(store: &Store) -> Result<()> {
    store.write(|tx| {
        let owner = tx.create("/a/b/leaf", 1u8)?.object();
        let tied = tx.create_object(Lifetime::TiedTo(owner))?;
        tx.bind("/tied", tied)?;
        (0..12).try_for_each(|n| tx.bind(&format!("/a/{}", "n".repeat(1 + 2 * n)), owner))
    })
}

fn read_names(tx: &ReadTx) -> Vec<Result<()>> {
    let look_up = |name| tx.list(name)?.iter().try_for_each(|it| tx.lookup(&it.name).map(drop));
    ["/", "/a", "/a/b"].map(look_up).into()
}

fn write_names(tx: &mut WriteTx, random: &mut fastrand::Rng) -> Result<()> {
    let names = ["/a", "/a/b", "/a/b/leaf", "/a/nnn", "/a/new", "/new/deep", "/tied"];
    let [name, other] = [(); 2].map(|()| names[random.usize(..names.len())]);
    match random.u8(..5) {
        0 => tx.rename_over(name, other),
        1 => tx.remove(name),
        2 => tx.remove_all(name),
        3 => tx.put(name, "", &1),
        _ => tx.delete_object(tx.lookup(name)?),
    }
}
