//! Which objects go, and which stay.

use super::{collect, exists, get, id};
use crate::common::{MEDIA, Scratch, scaled};
use perdure::{ErrorKind, Lifetime, Medium, PString, PVec, Persistent, Ptr};
use serde_json::json;
use std::{fs, os::unix::fs::FileExt, time::Duration};

#[derive(Persistent, Default)]
#[repr(C)]
struct Item {
    next: Ptr<Item>,
    label: PString,
    numbers: PVec<u64>,
}

#[test]
fn what_no_name_reaches_goes_with_its_cycles_and_directories() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let made = store.write(|tx| {
            for name in ["/kept", "/linked", "/late", "/old/a", "/old/b"] {
                tx.put(name, "", &json!({"name": name}))?;
            }
            tx.link("/old/a", "/to", "/old/b", "")?;
            tx.link("/old/b", "/to", "/old/a", "")?;
            tx.link("/kept", "/to", "/linked", "")?;
            tx.link_late("/kept", "/late", &format!("{:?}", tx.lookup("/late")?), "")?;
            ["/old", "/linked", "/late"].into_iter().try_for_each(|name| tx.remove_all(name))
        });
        made.unwrap();
        assert_eq!(collect(&store).objects_freed, 3);
        assert_eq!(get(&store, "/kept", "/to/name"), r#""/linked""#);
        assert_eq!(get(&store, "/kept", "/late/name"), r#""/late""#);
        store.write(|tx| tx.unset("/kept", "/to").and(tx.unset("/kept", "/late"))).unwrap();
        let report = collect(&store);
        assert_eq!((report.objects_freed, report.entries_freed), (2, 2));
        assert_eq!(fs::read_dir(scratch.path().join("objects")).unwrap().count(), 2);
    }
}

#[test]
fn freed_table_entries_are_used_again() {
    let scratch = Scratch::new(Medium::Memory);
    let (store, mut random) = (scratch.open(), fastrand::Rng::with_seed(1));
    store.write(|tx| tx.put("/holder", "", &[(); 12])).unwrap();
    let mut expected = vec![json!(null); 12];
    for round in 0..60 {
        for at in [random.usize(..12), random.usize(..12)] {
            let linked = store.write(|tx| {
                tx.put("/target", "", &[round])?;
                tx.link("/holder", &format!("/{at}"), "/target", "")
            });
            linked.unwrap();
            expected[at] = json!([round]);
        }
        collect(&store);
        assert_eq!(get(&store, "/holder", ""), json!(expected).to_string());
    }
    let table = store.read(|tx| tx.inspect(tx.lookup("/holder")?, 0)).unwrap().foreign;
    assert!(table.len() <= 14, "{table:?}");
}

#[test]
fn holds_are_counted_and_share_a_descriptor() {
    let scratch = Scratch::new(Medium::Memory);
    let (store, collector) = (scratch.open(), scratch.open());
    let holds = store.write(|tx| {
        let target = tx.create("/target", Item::default())?;
        tx.remove("/target")?;
        let made = (0..1100).map(|_| {
            let object = tx.create_object(Lifetime::Persistent)?;
            let root = tx.set_root(object, Item::default())?;
            tx.point(root.at(|item| &item.next), target)?;
            tx.hold(object)
        });
        made.collect::<perdure::Result<Vec<_>>>()
    });
    let holds = holds.unwrap();
    let is_control = |it: &fs::DirEntry| {
        fs::read_link(it.path()).is_ok_and(|to| to == scratch.path().join("control"))
    };
    assert!(fs::read_dir("/proc/self/fd").unwrap().flatten().filter(is_control).count() < 8);
    assert_eq!(collect(&collector).objects_spared, 1101);
    let again = store.read(|tx| tx.hold(holds[0].object())).unwrap();
    drop((holds, store));
    assert_eq!(collect(&collector).objects_freed, 1099);
    drop(again);
    assert_eq!(collect(&collector).objects_freed, 2);
}

#[test]
fn running_transactions_keep_what_they_have_locked_and_all_it_reaches() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    let collector = scratch.options().timeout(Duration::from_millis(200)).open(scratch.path());
    let collector = collector.unwrap();
    let made = store.write(|tx| {
        ["/a", "/b", "/c"].into_iter().try_for_each(|name| tx.put(name, "", &[1]))?;
        tx.link("/a", "/-", "/b", "")?;
        let a = tx.lookup("/a")?;
        ["/a", "/b", "/c"].into_iter().try_for_each(|name| tx.remove(name))?;
        Ok(format!("{a:?}"))
    });
    let a = made.unwrap();
    let written = store.write(|tx| {
        tx.put(&a, "/0", &2)?;
        let report = collector.gc()?;
        assert_eq!((report.objects_freed, report.obstacles[0].1.kind()), (0, ErrorKind::Timeout));
        Ok(())
    });
    written.unwrap();
    let read = store.read(|tx| {
        tx.document(&a)?;
        assert_eq!(collector.gc()?.objects_freed, 1);
        tx.to_json(&a, "")
    });
    assert_eq!(read.unwrap(), "[2,[1]]");
    assert_eq!(collect(&store).objects_freed, 2);
}

#[test]
fn tied_objects_live_by_their_tie() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    let made = store.write(|tx| {
        let owner = tx.create("/owner", 0u8)?.object();
        let lifetimes = [Lifetime::TiedTo(owner), Lifetime::Process, Lifetime::Volatile];
        lifetimes.into_iter().map(|it| tx.create_object(it)).collect::<perdure::Result<Vec<_>>>()
    });
    let made = made.unwrap();
    let alive = || made.iter().map(|id| exists(&store, *id)).collect::<Vec<_>>();
    collect(&store);
    assert_eq!(alive(), [true, true, false]);
    let hold = store.write(|tx| tx.remove("/owner").and(tx.hold(made[0]))).unwrap();
    assert_eq!(collect(&store).objects_freed, 0);
    drop(hold);
    assert_eq!(collect(&store).objects_freed, 2);
    assert_eq!(alive(), [false, true, false]);
}

#[test]
fn files_that_a_crash_left_go_but_damage_keeps_everything_else() {
    let scratch = Scratch::new(Medium::Disk);
    let names = ["/unborn", "/deleted", "/damaged", "/unnamed"];
    let store = scratch.open();
    store.write(|tx| names.iter().try_for_each(|name| tx.put(name, "", &[1]))).unwrap();
    let [unborn, deleted, damaged, unnamed] = names.map(|name| id(&store, name));
    store.write(|tx| [0, 1, 3].into_iter().try_for_each(|at| tx.remove(names[at]))).unwrap();
    drop(store);
    for (id, offset, bytes) in
        [(unborn, 72, b"unborn.."), (deleted, 72, b"deleted."), (damaged, 4000, b"scribble")]
    {
        let file =
            fs::File::options().write(true).open(scratch.path().join(format!("objects/{id}")));
        file.unwrap().write_all_at(bytes, offset).unwrap();
    }
    let store = scratch.open();
    let report = store.gc().unwrap();
    assert_eq!((report.leftovers_removed, report.objects_freed), (2, 0));
    assert!(report.obstacles.iter().map(|it| it.0).eq([damaged]) && exists(&store, unnamed));
    store.write(|tx| tx.remove("/damaged")).unwrap();
    assert_eq!(collect(&store).objects_freed, 2);
}

#[test]
fn more_objects_than_one_transaction_can_map_or_change_are_freed() {
    let (scratch, count) = (Scratch::new(Medium::Disk), scaled(1000));
    let made = scratch.open().write(|tx| {
        let mut last = tx.create("/chain", Item::default())?;
        for _ in 1..count {
            let object = tx.create_object(Lifetime::Persistent)?;
            let next = tx.set_root(object, Item::default())?;
            tx.point(last.at(|item| &item.next), next)?;
            last = next;
        }
        Ok(())
    });
    made.unwrap();
    let options = scratch.options().mappings(count / 2).transaction_bytes(count as u64 * 2048);
    let store = options.open(scratch.path()).unwrap();
    assert_eq!(collect(&store).objects_freed, 0);
    store.write(|tx| tx.remove("/chain")).unwrap();
    assert_eq!(collect(&store).objects_freed, count as u64);
}

#[test]
fn leaks_are_found_and_not_freed() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let made = store.write(|tx| {
        let (root, other) = (tx.create("/a", Item::default())?, tx.create("/b", Item::default())?);
        let items = [(); 4].map(|()| tx.alloc(root.object(), Item::default()).unwrap());
        for item in items {
            item.at(|item| &item.label).set(tx, "a label too long to lie in place")?;
        }
        items[0].at(|item| &item.numbers).push(tx, 1)?;
        for (from, to) in [(root, 0), (other, 1), (items[2], 3), (items[3], 2)] {
            tx.point(from.at(|item| &item.next), items[to])?;
        }
        Ok(root.object())
    });
    let object = made.unwrap();
    collect(&store);
    let leaks = store.leaks(object).unwrap();
    let mut types: Vec<_> = leaks.iter().map(|leak| &*leak.type_name).collect();
    types.sort_unstable();
    assert_eq!(types, ["Item", "Item", "u8", "u8"]);
    store.write(|tx| tx.remove("/b")).unwrap();
    collect(&store);
    assert_eq!(store.leaks(object).unwrap().len(), 6);
}
