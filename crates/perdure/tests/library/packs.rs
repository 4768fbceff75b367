use crate::common::{MEDIA, Scratch, scaled};
use crate::copies::{get, id, make_ring, ring, sound, with_damage};
use crate::fails;
use perdure::{ErrorKind, Lifetime, Medium, Result, Store, UnpackOptions};
use serde_json::json;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{fs, thread};

fn pack(store: &Store, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    store.pack(name, &mut bytes).map(|()| bytes).unwrap()
}

fn unpack(store: &Store, pack: &[u8], name: &str) -> Result<()> {
    store.unpack(pack, name, UnpackOptions::new())
}

fn fresh(medium: Medium) -> (Scratch, Store) {
    let scratch = Scratch::new(medium);
    let store = scratch.open();
    (scratch, store)
}

/// What lies in the frame. This and `forge` follow `docs/backup.md`.
fn body(pack: &[u8]) -> Vec<u8> {
    zstd::decode_all(&pack[16..pack.len() - 32]).unwrap()
}

fn forge(body: &[u8]) -> Vec<u8> {
    let start =
        [&b"PERDUREP\x01\0\0\0\0\0\0\0"[..], &zstd::bulk::compress(body, 1).unwrap()].concat();
    [&start[..], blake3::hash(&start).as_bytes()].concat()
}

fn replaced(body: &[u8], from: usize, old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = from + body[from..].windows(old.len()).position(|it| it == old).unwrap();
    [&body[..at], new, &body[at + old.len()..]].concat()
}

fn first_object(body: &[u8]) -> usize {
    body.windows(8).position(|it| it == b"PERDUREO").unwrap()
}

/// Every file that holds an object or a draft, and its bytes.
fn files(scratch: &Scratch) -> std::collections::BTreeMap<std::path::PathBuf, Vec<u8>> {
    let listed = ["objects", "drafts"].map(|it| fs::read_dir(scratch.path().join(it)).unwrap());
    let paths = listed.into_iter().flatten().map(|file| file.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn make_project(store: &Store) {
    let made = store.write(|tx| {
        tx.put("/outside", "", &["out"])?;
        tx.put("/p/x", "", &["in"])?;
        tx.put("/p/y", "", &json!({}))?;
        tx.link("/p/y", "/id", "/p/x", "")?;
        tx.link_late("/p/y", "/in", "/p/x", "")?;
        tx.link_late("/p/y", "/out", "/outside", "")
    });
    made.unwrap();
}

#[test]
fn a_store_is_restored_at_the_top_of_an_empty_one() {
    for medium in MEDIA {
        let ((_from, source), (_to, store)) = (fresh(medium), fresh(medium));
        unpack(&store, &pack(&source, "/"), "/").unwrap();
        make_project(&source);
        make_ring(&source, "/ring", 3);
        let numbers: Vec<_> = (0..40_000).map(|n| format!("number {n}")).collect();
        source.write(|tx| tx.put("/large", "", &numbers)).unwrap();
        source.write(|tx| (0..50).try_for_each(|_| tx.unset("/large", "/39000"))).unwrap();
        let backup = pack(&source, "/");
        unpack(&store, &backup, "/").unwrap();
        assert_eq!(sound(&store), sound(&source));
        assert!(["/p/y", "/large"].iter().all(|name| get(&store, name) == get(&source, name)));
        assert_eq!(ring(&store, "/ring/0")[2], id(&store, "/ring/2"));

        store.write(|tx| tx.put("/newer", "", &1)).unwrap();
        fails(ErrorKind::AlreadyExists, unpack(&store, &backup, "/"));
        store.unpack(&*backup, "/", UnpackOptions::new().replace(true)).unwrap();
        assert!(!store.read(|tx| tx.exists("/newer")).unwrap());
        fails(ErrorKind::InvalidInput, unpack(&store, &pack(&source, "/large"), "/"));
        sound(&store);
    }
}

#[test]
fn late_links_move_with_their_directory_and_leave_the_pack_only_if_allowed() {
    let (_scratch, store) = fresh(Medium::Memory);
    make_project(&store);
    let project = pack(&store, "/p");
    unpack(&store, &project, "/q").unwrap();
    store.unpack(&*project, "/r", UnpackOptions::new().keep_late_links(true)).unwrap();
    store.write(|tx| tx.put("/q/x", "", &[1]).and(tx.put("/outside", "", &[2]))).unwrap();
    assert_eq!(get(&store, "/p/y"), r#"{"id":["in"],"in":["in"],"out":[2]}"#);
    assert_eq!(get(&store, "/q/y"), r#"{"id":["in"],"in":[1],"out":["out"]}"#);
    assert_eq!(get(&store, "/r/y"), r#"{"id":["in"],"in":["in"],"out":[2]}"#);

    store.write(|tx| tx.link_late("/p/y", "/later", "/secret", "")).unwrap();
    let dangling = pack(&store, "/p");
    unpack(&store, &dangling, "/s").unwrap();
    store.write(|tx| tx.put("/secret", "", &0)).unwrap();
    assert!(
        fails(ErrorKind::PermissionDenied, unpack(&store, &dangling, "/t")).contains("/secret")
    );
    sound(&store);
}

#[test]
fn a_pack_taken_during_transfers_has_the_right_total() {
    let balance = |tx: &perdure::ReadTx, account: u64| -> Result<i64> {
        Ok(tx.to_json(&format!("/bank/{account}"), "/0")?.parse().unwrap())
    };
    for medium in MEDIA {
        let ((_from, source), (_to, store)) = (fresh(medium), fresh(Medium::Memory));
        source
            .write(|tx| (0..8).try_for_each(|n| tx.put(&format!("/bank/{n}"), "", &[100])))
            .unwrap();
        let (is_done, commits) = (AtomicBool::new(false), AtomicU64::new(0));
        let transfer = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            while !is_done.load(SeqCst) {
                let changes = [(random.u64(..8), -7), (random.u64(..8), 7)];
                let moved = source.write(|tx| {
                    changes.iter().try_for_each(|&(account, change)| {
                        tx.put(&format!("/bank/{account}"), "/0", &(balance(tx, account)? + change))
                    })
                });
                moved.unwrap();
                commits.fetch_add(1, SeqCst);
            }
        };
        let packs: Vec<_> = thread::scope(|scope| {
            let writers = [1, 2, 3].map(|seed| scope.spawn(move || transfer(seed)));
            let take = |_| {
                let (before, mut bytes) = (commits.load(SeqCst), Vec::new());
                while commits.load(SeqCst) == before && !writers[0].is_finished() {
                    thread::yield_now();
                }
                source.pack("/bank", &mut bytes).map(|()| bytes)
            };
            let packs = (0..scaled(10)).map(take).collect();
            is_done.store(true, SeqCst);
            packs
        });
        for taken in packs {
            store.unpack(&*taken.unwrap(), "/bank", UnpackOptions::new().replace(true)).unwrap();
            assert_eq!(
                store.read(|tx| (0..8).map(|n| balance(tx, n)).sum::<Result<i64>>()),
                Ok(800)
            );
        }
        sound(&store);
    }
}

#[test]
fn a_writer_commits_in_the_middle_of_a_pack_which_does_not_show_it() {
    /// Commits each time that the pack gives it bytes.
    struct Meddler<'s>(&'s Store, Vec<u8>);
    impl std::io::Write for Meddler<'_> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.write(|tx| tx.put("/p/x", "/-", &0)).unwrap();
            self.1.write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    for medium in MEDIA {
        let (_scratch, store) = fresh(medium);
        make_project(&store);
        let mut out = Meddler(&store, Vec::new());
        store.pack("/p", &mut out).unwrap();
        unpack(&store, &out.1, "/q").unwrap();
        assert_eq!(get(&store, "/q/x"), r#"["in"]"#);
        assert!(get(&store, "/p/x").starts_with(r#"["in",0"#));
    }
}

#[test]
fn unpacks_that_contend_for_one_directory_all_arrive() {
    let (_scratch, store) = fresh(Medium::Memory);
    make_ring(&store, "/ring", 3);
    let (rings, store) = (&pack(&store, "/ring"), &store);
    let names = |thread| (0..20).map(move |n| format!("/into/{thread}-{n}"));
    thread::scope(|scope| {
        for thread in 0..4 {
            scope
                .spawn(move || names(thread).for_each(|name| unpack(store, rings, &name).unwrap()));
        }
    });
    assert!((0..4).flat_map(names).all(|name| ring(store, &format!("{name}/0")).len() == 3));
    assert_eq!(sound(store), 2 + 81 * 4);
}

#[test]
fn damage_is_refused_and_freed_bytes_stay_behind() {
    let (_scratch, store) = with_damage();
    assert!(fails(ErrorKind::Damaged, store.pack("/", Vec::new())).contains("checksum"));
    let values = json!([
        vec!["kept value"; 999],
        "hunter2 ".repeat(9),
        "hunter2 ".repeat(99),
        vec!["kept value"; 999]
    ]);
    store.write(|tx| tx.put("/b", "", &values)).unwrap();
    let has_secret = || body(&pack(&store, "/b")).windows(7).any(|it| it == b"hunter2");
    assert!(has_secret());
    store.write(|tx| tx.unset("/b", "/1").and(tx.unset("/b", "/1"))).unwrap();
    assert!(!has_secret());
}

#[test]
fn no_truncation_and_no_changed_byte_changes_the_store() {
    let (scratch, store) = fresh(Medium::Memory);
    make_project(&store);
    let (whole, before) = (pack(&store, "/p"), files(&scratch));
    for at in 0..whole.len() {
        assert!(unpack(&store, &whole[..at], "/q").is_err(), "cut at {at}");
        let mut altered = whole.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(unpack(&store, &altered, "/q").is_err(), "changed at {at}");
    }
    fails(ErrorKind::Damaged, unpack(&store, &[&whole[..], &[0]].concat(), "/q"));
    assert!(files(&scratch) == before);
    unpack(&store, &forge(&body(&whole)), "/q").unwrap();
}

#[test]
fn a_hostile_pack_cannot_expand_or_pass_with_a_broken_structure() {
    let (scratch, store) = fresh(Medium::Memory);
    make_project(&store);
    let (plain, before) = (body(&pack(&store, "/p")), files(&scratch));
    let with_word = |at: usize, word: u64| {
        forge(&[&plain[..at], &word.to_le_bytes(), &plain[at + 8..]].concat())
    };
    let refused = |kind, pack: Vec<u8>| fails(kind, unpack(&store, &pack, "/q"));
    refused(ErrorKind::TooLarge, with_word(0, 1 << 40));
    let object = first_object(&plain);
    // The counts, the name's length, the first size, and that object's size and heap.
    for at in [8, 16, 32, 42 + 32, object + 96, object + 104] {
        refused(ErrorKind::Damaged, with_word(at, 1 << 39));
    }
    refused(ErrorKind::Damaged, forge(&[&plain[..], &[0; 4096]].concat()));
    let [directory, x] = ["/p", "/p/x"].map(|name| id(&store, name).to_bytes());
    let entry = |id: [u8; 16], is_directory: u8| [&id[..], &[is_directory]].concat();
    for planted in [entry(directory, 1), entry(x, 1), entry(id(&store, "/").to_bytes(), 1)] {
        refused(ErrorKind::Damaged, forge(&replaced(&plain, object, &entry(x, 0), &planted)));
    }
    let mut wide = zstd::Encoder::new(b"PERDUREP\x01\0\0\0\0\0\0\0".to_vec(), 1).unwrap();
    wide.window_log(24).and_then(|()| std::io::Write::write_all(&mut wide, &plain)).unwrap();
    let wide = wide.finish().unwrap();
    refused(ErrorKind::Damaged, [&wide[..], blake3::hash(&wide).as_bytes()].concat());
    let small = UnpackOptions::new().limit_bytes(20_000);
    fails(ErrorKind::TooLarge, store.unpack(&*forge(&plain), "/q", small));
    assert!(files(&scratch) == before);
}

#[test]
fn planted_pointers_names_and_ties_reach_nothing() {
    let ((_from, source), (_to, store)) = (fresh(Medium::Memory), fresh(Medium::Memory));
    make_project(&source);
    store.write(|tx| tx.put("/victim", "", &["safe"])).unwrap();
    let (victim, x) = (id(&store, "/victim"), id(&source, "/p/x"));
    let tied = source.write(|tx| tx.create_object(Lifetime::TiedTo(x))).unwrap();
    let plant = |packed: &str, old: perdure::ObjectId, name: &str| {
        let plain = body(&pack(&source, packed));
        let hostile = replaced(&plain, first_object(&plain), &old.to_bytes(), &victim.to_bytes());
        unpack(&store, &forge(&hostile), name).unwrap();
    };
    plant("/p/y", x, "/pointer");
    fails(ErrorKind::NotFound, store.write(|tx| tx.put("/pointer", "/id/0", &"changed")));
    plant("/p", x, "/names");
    fails(ErrorKind::NotFound, store.read(|tx| tx.lookup("/names/x")));
    plant("/p/x", tied, "/tie");
    store.write(|tx| tx.delete_object(tx.lookup("/tie")?).and(tx.remove("/tie"))).unwrap();
    assert_eq!(get(&store, "/victim"), r#"["safe"]"#);
    sound(&store);
}

#[test]
fn a_forged_pack_is_refused_or_leaves_a_sound_store() {
    let (_from, source) = fresh(Medium::Memory);
    make_project(&source);
    make_ring(&source, "/p/ring", 2);
    let (plain, mut random) = (body(&pack(&source, "/p")), fastrand::Rng::with_seed(1));
    let places: Vec<_> = (0..plain.len()).filter(|at| plain[*at] != 0).collect();
    let mut outcomes = [0, 0];
    for _ in 0..scaled(15) {
        let (_to, store) = fresh(Medium::Memory);
        for round in 0..100 {
            let mut hostile = plain.clone();
            hostile[(places[random.usize(..places.len())] + random.usize(..3)) % plain.len()] ^=
                1 << random.u8(..8);
            outcomes
                [usize::from(unpack(&store, &forge(&hostile), &format!("/{round}")).is_ok())] += 1;
        }
        sound(&store);
    }
    assert!(outcomes.iter().all(|count| *count > 50), "{outcomes:?}");
}
