use crate::common::{MEDIA, Scratch};
use crate::fails;
use perdure::{CopyOptions, ErrorKind, Lifetime, Medium, ObjectId, Persistent, Ptr, Store};
use serde_json::json;
use std::{fs, path::PathBuf};

#[derive(Persistent, Default)]
#[repr(C)]
pub struct Ring {
    pub value: u64,
    pub next: Ptr<Ring>,
}

pub fn get(store: &Store, name: &str) -> String {
    store.read(|tx| tx.to_json(name, "")).unwrap()
}

pub fn id(store: &Store, name: &str) -> ObjectId {
    store.read(|tx| tx.lookup(name)).unwrap()
}

/// How many objects the store has.
#[track_caller]
pub fn sound(store: &Store) -> u64 {
    let report = store.check().unwrap();
    assert!(report.problems.is_empty(), "{:?}", report.problems);
    report.objects
}

pub fn file_of(scratch: &Scratch, id: ObjectId) -> PathBuf {
    scratch.path().join(format!("objects/{id}"))
}

/// Objects named `{directory}/0` and so on, each of which points to the next.
pub fn make_ring(store: &Store, directory: &str, length: u64) {
    let made = store.write(|tx| {
        let create =
            |value| tx.create(&format!("{directory}/{value}"), Ring { value, ..Ring::default() });
        let nodes = (0..length).map(create).collect::<Result<Vec<_>, _>>()?;
        let mut pairs = nodes.iter().zip(nodes.iter().cycle().skip(1));
        pairs.try_for_each(|(node, next)| tx.point(node.at(|ring| &ring.next), *next))
    });
    made.unwrap();
}

/// The objects on the way round, whose values must count up.
pub fn ring(store: &Store, name: &str) -> Vec<ObjectId> {
    let walked = store.read(|tx| {
        let (mut node, mut ids) = (tx.open::<Ring>(name)?, Vec::new());
        while ids.first() != Some(&node.handle().object()) {
            assert_eq!(node.value, ids.len() as u64);
            ids.push(node.handle().object());
            node = node.follow(|ring| &ring.next)?.unwrap();
        }
        Ok(ids)
    });
    walked.unwrap()
}

/// Makes a store with a document `/a`, and changes a letter of it on the disk.
pub fn with_damage() -> (Scratch, Store) {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    store.write(|tx| tx.put("/a", "", &json!({"text": "an unmistakable string"}))).unwrap();
    let path = file_of(&scratch, id(&store, "/a"));
    drop(store);
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(12).position(|it| it == b"unmistakable").unwrap();
    bytes[at] = b'U';
    fs::write(path, bytes).unwrap();
    let store = scratch.open();
    (scratch, store)
}

fn deep() -> CopyOptions {
    CopyOptions::new().deep(true)
}

#[test]
fn a_shallow_copy_is_independent_but_shares_what_it_links_to() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        store.write(|tx| tx.put("/far", "", &[1])).unwrap();
        let linked = store.write(|tx| {
            tx.put("/a", "", &json!({"n": 1}))?;
            tx.link("/a", "/far", "/far", "")?;
            tx.link("/a", "/me", "/a", "")
        });
        linked.unwrap();
        store.write(|tx| tx.copy("/a", "/b", CopyOptions::new())).unwrap();
        sound(&store);
        store.write(|tx| tx.put("/b", "/me/n", &2).and(tx.put("/a", "/far/0", &7))).unwrap();
        // An abort must leave the copy alone, though its draft's mapping wrote through to the file.
        let aborted = store.write(|tx| tx.put("/b", "/n", &3).and(tx.lookup("/none")));
        fails(ErrorKind::NotFound, aborted);
        for (name, n) in [("/a", 1), ("/b", 2)] {
            let me = id(&store, name);
            assert_eq!(
                get(&store, name),
                format!(r#"{{"n":{n},"far":[7],"me":{{"$ref":"id:{me}#"}}}}"#)
            );
        }
        assert_eq!(sound(&store), 4);
        fails(ErrorKind::AlreadyExists, store.write(|tx| tx.copy("/far", "/b", deep())));
        store.write(|tx| tx.copy("/far", "/b", deep().replace(true))).unwrap();
        assert_eq!(get(&store, "/b"), "[7]");
    }
}

#[test]
fn a_deep_copy_of_a_cycle_is_a_cycle_of_copies() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.options().mappings(16).open(scratch.path()).unwrap();
        make_ring(&store, "/ring", 70);
        store.write(|tx| tx.copy("/ring/0", "/one", deep())).unwrap();
        store.write(|tx| tx.copy("/ring", "/all", deep())).unwrap();
        let rings = ["/ring/0", "/one", "/all/0"].map(|name| ring(&store, name));
        assert_eq!(rings[2][69], id(&store, "/all/69"));
        assert_eq!(std::collections::BTreeSet::from_iter(rings.concat()).len(), 210);
        assert_eq!(sound(&store), 213);
    }
}

#[test]
fn a_directory_is_copied_deep_and_late_links_keep_their_names() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    let made = store.write(|tx| {
        tx.put("/d/e/x", "", &[1])?;
        tx.put("/dropped", "", &[0])?;
        tx.put("/d/y", "", &json!({}))?;
        tx.link("/d/y", "/id", "/dropped", "")?;
        tx.link("/d/y", "/id", "/d/e/x", "")?;
        tx.link_late("/d/y", "/late", "/d/e/x", "")
    });
    made.unwrap();
    let shallow = store.write(|tx| tx.copy("/d", "/c", CopyOptions::new()));
    assert!(fails(ErrorKind::InvalidInput, shallow).contains("deep"));
    store.write(|tx| tx.copy("/d", "/c", deep())).unwrap();
    assert_eq!(sound(&store), 6 + 4, "what only an unused table entry leads to is not copied");
    store.write(|tx| tx.put("/c/e/x", "/0", &2)).unwrap();
    assert_eq!(get(&store, "/c/y"), r#"{"id":[2],"late":[1]}"#);
    fails(ErrorKind::InvalidInput, store.write(|tx| tx.copy("/d/y", "/c", deep().replace(true))));
    store.write(|tx| tx.copy("/", "/c", deep().replace(true))).unwrap();
    assert_eq!(get(&store, "/c/c/e/x"), "[2]");
    sound(&store);
}

#[test]
fn a_copy_sees_its_own_transaction_and_can_be_changed_in_it() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        store.write(|tx| tx.put("/a", "", &[1])).unwrap();
        let copied = store.write(|tx| {
            tx.copy("/a", "/b", deep())?;
            tx.copy("/b", "/c", deep())?;
            tx.put("/b", "/-", &"x".repeat(9000))?;
            tx.copy("/b", "/d", deep())?;
            tx.put("/a", "/-", &2)?;
            tx.copy("/a", "/e", deep())
        });
        copied.unwrap();
        assert_eq!(["/c", "/e"].map(|name| get(&store, name)), ["[1]", "[1,2]"]);
        assert_eq!(get(&store, "/d"), json!([1, "x".repeat(9000)]).to_string());
        let aborted = store.write(|tx| tx.copy("/a", "/f", deep()).and(tx.lookup("/none")));
        fails(ErrorKind::NotFound, aborted);
        assert_eq!(sound(&store), 6);
        assert_eq!(store.status().unwrap().draft_bytes, 0);
    }
}

#[test]
fn a_copy_is_persistent_and_owns_only_copies() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let made = store.write(|tx| {
        let owner = tx.create_object(Lifetime::Process)?;
        let dependent = tx.create_object(Lifetime::TiedTo(owner))?;
        let (from, to) =
            (tx.set_root(owner, Ring::default())?, tx.set_root(dependent, Ring::default())?);
        tx.point(from.at(|ring| &ring.next), to)?;
        Ok(owner)
    });
    let owner = made.unwrap();
    let shallow = store.write(|tx| tx.copy_object(owner)).unwrap();
    assert!(file_of(&scratch, shallow).exists());
    assert_eq!(sound(&store), 5, "what is tied to an object is copied with it");
    store.write(|tx| tx.delete_object(shallow)).unwrap();
    assert_eq!(sound(&store), 3);
    let whole = store.write(|tx| tx.copy_all(owner)).unwrap();
    store.write(|tx| tx.delete_object(owner)).unwrap();
    assert_eq!(sound(&store), 3);
    store.write(|tx| tx.delete_object(whole)).unwrap();
    assert_eq!(sound(&store), 1);
}

#[test]
fn copying_does_not_hide_damage() {
    let (_scratch, store) = with_damage();
    let changed_after = store.write(|tx| tx.copy("/a", "/b", deep()).and(tx.put("/b", "/n", &1)));
    fails(ErrorKind::Damaged, changed_after);
    let changed_before = store.write(|tx| tx.put("/a", "/n", &1).and(tx.copy("/a", "/b", deep())));
    fails(ErrorKind::Damaged, changed_before);
    store.write(|tx| tx.copy("/a", "/b", deep())).unwrap();
    let mut names: Vec<_> =
        store.check().unwrap().problems.into_iter().flat_map(|it| it.names).collect();
    names.sort();
    assert_eq!(names, ["/a", "/b"]);
}
