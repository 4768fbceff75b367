//! Values within documents, and objects that shrink.

use super::{assert_sound, collect, disk_bytes, get, id};
use crate::common::{MEDIA, Scratch, scaled};
use crate::used_bytes;
use perdure::Medium;
use serde_json::{Map, json};
use std::fs;

#[test]
fn cycles_go_within_and_across_documents_but_a_link_keeps_its_target() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let made = store.write(|tx| {
            tx.put("/a", "", &json!({"loop": [[], "some long text"], "far": {}, "shared": [1]}))?;
            tx.put("/b", "", &json!({"far": {"n": 7}}))?;
            tx.put("/c", "", &json!({}))?;
            tx.link("/a", "/loop/0/-", "/a", "/loop")?;
            tx.link("/a", "/loop/-", "/a", "/shared")?;
            tx.link("/a", "/far/to", "/b", "/far")?;
            tx.link("/b", "/far/to", "/a", "/far")?;
            tx.link("/c", "/to", "/a", "/far")?;
            tx.unset("/a", "/loop").and(tx.unset("/a", "/far")).and(tx.unset("/b", "/far"))
        });
        made.unwrap();
        assert_eq!(collect(&store).values_freed, 2);
        assert_eq!(get(&store, "/c", "/to/to/to/to/n"), "7");
        store.write(|tx| tx.unset("/c", "/to")).unwrap();
        assert_eq!(collect(&store).values_freed, 2);
        assert_eq!(get(&store, "/a", ""), r#"{"shared":[1]}"#);
    }
}

#[test]
fn a_pin_that_no_link_needs_becomes_a_count_again() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    let made = store.write(|tx| {
        tx.put("/a", "", &json!({"one": ["x".repeat(9000)]}))?;
        tx.link("/a", "/two", "/a", "/one")?;
        tx.link("/holder", "", "/a", "/one")
    });
    made.unwrap();
    assert_eq!(collect(&store).values_unpinned, 0);
    store.write(|tx| tx.remove("/holder")).unwrap();
    assert_eq!(collect(&store).values_unpinned, 1);
    store.write(|tx| tx.unset("/a", "/one")).unwrap();
    assert!(used_bytes(&store, id(&store, "/a")) > 9000);
    store.write(|tx| tx.unset("/a", "/two")).unwrap();
    assert!(used_bytes(&store, id(&store, "/a")) < 9000);
}

#[test]
fn a_huge_value_is_freed_in_transactions_under_the_limit() {
    let scratch = Scratch::new(Medium::Disk);
    let records = (0..6000).map(|n| (format!("a long key {n}"), json!({"text": "x".repeat(300)})));
    let big = json!({"map": Map::from_iter(records), "list": vec![1; 20_000]});
    let made = scratch.open().write(|tx| {
        tx.put("/a", "", &json!({}))?;
        tx.put("/a", "/big", &big)?;
        tx.link("/a", "/big/self", "/a", "/big")?;
        tx.unset("/a", "/big")
    });
    made.unwrap();
    let store = scratch.options().transaction_bytes(1 << 20).open(scratch.path()).unwrap();
    assert!(used_bytes(&store, id(&store, "/a")) > 2 << 20);
    assert_eq!(collect(&store).values_freed, 6003);
    assert!(used_bytes(&store, id(&store, "/a")) < 50_000);
}

#[test]
fn random_changes_read_the_same_with_and_without_gc() {
    for seed in 0..scaled(6) as u64 {
        let scratches = [Medium::Memory; 2].map(Scratch::new);
        let (stores, mut random) =
            (scratches.each_ref().map(Scratch::open), fastrand::Rng::with_seed(seed));
        let (names, mut freed) = (["/a", "/b", "/c"], 0);
        for store in &stores {
            store
                .write(|tx| names.iter().try_for_each(|name| tx.put(name, "", &json!({}))))
                .unwrap();
        }
        for step in 0..1500 {
            let [(name, at), (target, to)] = [(); 2].map(|()| {
                let steps = (0..random.usize(1..4)).map(|_| format!("/{}", random.usize(..2)));
                let pointer = steps.collect::<String>();
                (names[random.usize(..3)], pointer)
            });
            let choice = random.usize(..10);
            let outcomes = stores.each_ref().map(|store| {
                let changed = store.write(|tx| match choice {
                    0..4 => tx.put(name, &at, &json!({"step": step, "0": {"step": step}})),
                    4..9 => tx.link(name, &at, target, &to),
                    _ => tx.unset(name, &at),
                });
                let read = store.read(|tx| tx.to_json(target, &format!("{to}/step")));
                (changed.map_err(|it| it.kind()), read.map_err(|it| it.kind()))
            });
            assert_eq!(outcomes[0], outcomes[1], "seed {seed}, step {step}");
            if step % 50 == 49 {
                freed += collect(&stores[0]).values_freed;
            }
        }
        assert!(freed > 0);
        for name in names {
            stores[0].write(|tx| tx.put(&format!("{:?}", tx.lookup(name)?), "", &0)).unwrap();
        }
        collect(&stores[0]);
        for name in names {
            let types = stores[0].read(|tx| tx.inspect(tx.lookup(name)?, 0)).unwrap().types;
            assert!(types.iter().all(|it| it.name != "DocumentNode" || it.allocations == 0));
        }
    }
}

#[test]
fn a_free_tail_is_cut_off_and_can_grow_again() {
    let big: Vec<_> = (0..4000).map(|n| json!({"n": n, "text": "x".repeat(1000)})).collect();
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let options = scratch.options().redo_bytes(16 << 20);
        let [store, idle] = [(); 2].map(|()| options.open(scratch.path()).unwrap());
        store.write(|tx| tx.put("/a", "", &json!({"big": 0, "kept": [1]}))).unwrap();
        let file = scratch.path().join(format!("objects/{}", id(&store, "/a")));
        for is_cut in [true, false, true] {
            idle.write(|tx| tx.put("/a", "/big", &big[is_cut as usize * 500..])).unwrap();
            assert_eq!(get(&store, "/a", "/big/3000/text").len(), 1002);
            assert_sound(&store);
            store.write(|tx| tx.put("/a", "/big", &0)).unwrap();
            let before = fs::read(&file).unwrap();
            let (returned, left) = (collect(&store).bytes_returned, disk_bytes(&file));
            assert!(returned > 3 << 20 && left < 100_000, "{medium}: {returned} back, {left} left");
            if !is_cut {
                // What a crash between lowering the size and cutting the file leaves.
                let after = fs::read(&file).unwrap();
                let mut end = fs::File::options().append(true).open(&file).unwrap();
                std::io::Write::write_all(&mut end, &before[after.len()..]).unwrap();
            }
            assert_eq!(get(&idle, "/a", ""), r#"{"big":0,"kept":[1]}"#);
        }
        store.write(|tx| tx.put("/a", "/big", &big[..300])).unwrap();
        drop((store, idle));
        assert_sound(&scratch.open());
    }
}

#[test]
fn no_file_is_cut_under_a_snapshot() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    store.write(|tx| tx.put("/a", "", &[0])).unwrap();
    store.write(|tx| tx.put("/a", "/0", &"x".repeat(1 << 20))).unwrap();
    let snapshot = store.snapshot().unwrap();
    store.write(|tx| tx.put("/a", "/0", &0)).unwrap();
    assert_eq!(collect(&store).bytes_returned, 0);
    assert_eq!(snapshot.to_json("/a", "/0").unwrap().len(), (1 << 20) + 2);
    drop(snapshot);
    assert!(collect(&store).bytes_returned >= 1 << 20);
}
