//! The specimen that holds each kind of collection but the vector and the hash map.

use perdure::{PBTreeMap, PBTreeSet, PBytes, PDeque, PRbMap, PSet, PString, Persistent};
use perdure::{ReadTx, Result, Store, WriteTx};

#[derive(Persistent, Default)]
#[repr(C)]
struct Collections {
    set: PSet<PBytes>,
    deque: PDeque<PString>,
    red_black: PRbMap<i16, PString>,
    tree: PBTreeMap<PString, bool>,
    tree_set: PBTreeSet<u64>,
}

fn text(number: u8) -> String {
    format!("{}{number}", "k".repeat(usize::from(number % 20)))
}

pub fn build(store: &Store) -> Result<()> {
    store.write(|tx| {
        let all = tx.create("/collections", Collections::default())?;
        all.at(|it| &it.set).extend(tx, (0..9).map(|n| text(2 * n).into_bytes()))?;
        for n in 0..12 {
            all.at(|it| &it.red_black)
                .insert(tx, &n.into(), PString::new())?
                .set(tx, &text(2 * n))?;
            all.at(|it| &it.deque).push_front(tx, PString::new())?.set(tx, &text(2 * n))?;
            all.at(|it| &it.tree).insert(tx, &text(2 * n), true)?;
        }
        all.at(|it| &it.deque).push_back(tx, PString::new())?;
        (0..70).try_for_each(|n| all.at(|it| &it.tree_set).insert(tx, &(2 * n)).map(drop))
    })
}

pub fn read(tx: &ReadTx) -> Vec<Result<()>> {
    let all = match tx.open::<Collections>("/collections") {
        Ok(all) => all,
        Err(error) => return vec![Err(error)],
    };
    let (set, red_black) = (all.at(|it| &it.set), all.at(|it| &it.red_black));
    let (tree, tree_set) = (all.at(|it| &it.tree), all.at(|it| &it.tree_set));
    vec![
        set.iter().try_for_each(|key| set.contains(key?).map(drop)),
        all.at(|it| &it.deque).iter().rev().try_for_each(|item| item?.as_str().map(drop)),
        red_black.keys().try_for_each(|key| red_black.get(key?).map(drop)),
        red_black.range(3..9).rev().try_for_each(|entry| entry?.1.as_str().map(drop)),
        tree.iter().try_for_each(|entry| tree.get(entry?.0).map(drop)),
        tree_set.range(100..).rev().try_for_each(|key| tree_set.contains(key?).map(drop)),
    ]
}

pub fn write(tx: &mut WriteTx, random: &mut fastrand::Rng) -> Result<()> {
    let all = tx.open::<Collections>("/collections")?.handle();
    let (set, deque) = (all.at(|it| &it.set), all.at(|it| &it.deque));
    let (red_black, tree) = (all.at(|it| &it.red_black), all.at(|it| &it.tree));
    let (tree_set, number) = (all.at(|it| &it.tree_set), random.u8(..24));
    match random.u8(..14) {
        0 => set.extend(tx, (number..number + 9).map(|n| [n])),
        1 => set.retain(tx, |key| Ok(key.len() > number.into())),
        2 => deque.extend(tx, (0..3 * number).map(|_| PString::new())),
        3 => deque.push_front(tx, PString::new()).map(drop),
        4 => (0..number).try_for_each(|_| deque.pop_front_with(tx, |_| Ok(())).map(drop)),
        5 => deque.retain(tx, |item| Ok(item.len() > number.into())),
        6 => red_black.extend(tx, (0..4).map(|n| (n + i16::from(number) - 4, PString::new()))),
        7 => red_black.retain(tx, |key, _| Ok(key % 3 == i16::from(number))),
        8 => red_black.pop_last_with(tx, |_, _| Ok(())).map(drop),
        9 => tree.insert(tx, &text(number), false).map(drop),
        10 => tree.remove(tx, &text(number)).map(drop),
        11 => tree_set.insert(tx, &number.into()).map(drop),
        12 => tree_set.retain(tx, |key| Ok(*key > 6 * u64::from(number))),
        _ => tx.set(all, Collections::default()),
    }
}
