//! File-system volumes. Calls that only the preload library and the mount offer go through `native`.

mod contents;
mod copies;
mod damage;
mod sharing;

use crate::common::{MEDIA, Scratch};
use crate::fails;
use perdure::fs::{Volume, VolumeSnapshot};
use perdure::{ErrorKind, Medium, Store};
use perdure_fs::{Caller, Errno, Handle, Place, SetAttribute, open};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

const ROOT: Caller<'static> = Caller::trusted(0, 0);

struct Rig {
    volume: Volume,
    calls: perdure_fs::Volume,
    store: Store,
    scratch: Scratch,
}

impl Rig {
    fn new(medium: Medium) -> Self {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let volume = Volume::create(&store, "/v").unwrap();
        Self { volume, calls: perdure::native::volume(&store, "/v").unwrap(), store, scratch }
    }

    fn at<'p>(&self, path: &'p str) -> Place<'p> {
        Place { start: self.calls.root(), path: path.as_bytes(), follows: true }
    }

    fn open(&self, path: &str) -> Handle {
        self.calls
            .open(&ROOT, self.at(path), open::CREATE | open::READ_WRITE, 0o644)
            .unwrap()
            .handle
    }

    /// Lines and blocks.
    fn taken(&self) -> (u64, u64) {
        let usage = self.calls.usage().unwrap();
        (
            usage.lines / 64 * 61 - usage.free_lines - 61,
            (usage.blocks - usage.free_blocks).max(1) - 1,
        )
    }

    #[track_caller]
    fn check(&self) {
        let problems = self.store.check().unwrap().problems;
        assert!(problems.is_empty(), "{problems:?}");
    }
}

#[test]
fn files_directories_and_links_outlast_their_process() {
    for medium in MEDIA {
        let Rig { volume, calls, store, scratch } = Rig::new(medium);
        volume.create_dir("/a").unwrap();
        volume.write("a/one", b"first").unwrap();
        volume.symlink("/a/one", "link").unwrap();
        volume.write("draft", b"second").unwrap();
        volume.rename("draft", "a/../a/one").unwrap();
        drop((volume, calls, store));
        // As a restart would have it.
        let companions = std::fs::read_dir(scratch.path().join("volatile")).unwrap();
        companions.for_each(|file| std::fs::write(file.unwrap().path(), b"").unwrap());

        let volume = Volume::open(&scratch.open(), "/v").unwrap();
        assert_eq!(volume.list("/").unwrap(), ["a", "link"]);
        assert_eq!(volume.read("link").unwrap(), b"second");
        assert_eq!(volume.read_link("link").unwrap().to_str(), Some("/a/one"));
        assert!(
            volume.metadata("link").unwrap().is_symlink() && volume.metadata("a").unwrap().is_dir()
        );
    }
}

#[test]
fn errors_name_the_path_and_the_cause() {
    let Rig { volume, store, scratch, .. } = Rig::new(Medium::Memory);
    volume.create_dir("a").unwrap();
    volume.write("a/f", b"").unwrap();
    assert!(fails(ErrorKind::NotFound, volume.read("b/f")).contains("\"b/f\""));
    assert!(fails(ErrorKind::InvalidInput, volume.remove("a")).contains("not empty"));
    assert!(fails(ErrorKind::InvalidInput, volume.rename("a", "a/b")).contains("rename"));
    assert!(
        fails(ErrorKind::InvalidInput, volume.write("n".repeat(256), b"")).contains("too long")
    );
    fails(ErrorKind::InvalidInput, volume.write("a\0b", b""));
    fails(ErrorKind::AlreadyExists, Volume::create(&store, "/v"));
    store.write(|tx| tx.put("/document", "", &1)).unwrap();
    assert!(
        fails(ErrorKind::TypeMismatch, Volume::open(&store, "/document")).contains("not a volume")
    );
    let reader = scratch.options().read_only(true).open(scratch.path()).unwrap();
    fails(ErrorKind::PermissionDenied, Volume::open(&reader, "/v"));
    assert!(Volume::replace(&store, "/v").unwrap().list("").unwrap().is_empty());
    assert_eq!(volume.list("a").unwrap(), ["f"]);
}

#[test]
fn a_listing_has_each_lasting_name_once_while_the_directory_changes() {
    let rig = Rig::new(Medium::Memory);
    let name = |number: usize| format!("{number:0>width$}", width = 1 + number % 255);
    (0..3000).for_each(|number| rig.volume.write(name(number), b"").unwrap());
    let (mut seen, mut cookie) = (BTreeSet::new(), 0);
    for round in 0..1000 {
        let (before, from) = (seen.len(), cookie);
        let take_some = |entry: perdure_fs::Entry<'_>| {
            assert!(seen.insert(String::from_utf8(entry.name.into()).unwrap()));
            cookie = entry.cookie;
            seen.len() < before + 40
        };
        rig.calls.list(rig.calls.root(), from, take_some).unwrap();
        if seen.len() == before {
            break;
        }
        rig.volume.remove(name(round)).unwrap();
        (0..20).for_each(|at| rig.volume.write(name(3000 + round * 20 + at), b"").unwrap());
    }
    assert!((1000..3000).all(|number| seen.contains(&name(number))));
    rig.check();
    rig.volume.list("").unwrap().iter().for_each(|name| rig.volume.remove(name).unwrap());
    assert_eq!(rig.taken(), (0, 0));
}

#[test]
fn a_listing_that_has_reached_its_end_stays_there() {
    for count in 1..70 {
        let rig = Rig::new(Medium::Memory);
        (0..count).for_each(|number| rig.volume.write(format!("old{number}"), b"").unwrap());
        let (mut seen, mut cookie) = (0, 0);
        let take = |entry: perdure_fs::Entry<'_>| {
            (seen, cookie) = (seen + 1, entry.cookie);
            true
        };
        rig.calls.list(rig.calls.root(), 0, take).unwrap();
        assert_eq!(seen, count + 2);
        (0..20).for_each(|number| rig.volume.write(format!("new{number}"), b"").unwrap());
        rig.calls.list(rig.calls.root(), cookie, |_| panic!("after {count} names")).unwrap();
    }
}

#[test]
fn an_open_file_outlives_its_name_and_then_frees_all_that_it_had() {
    for medium in MEDIA {
        let rig = Rig::new(medium);
        let file = rig.volume.create_file("f").unwrap();
        // More than one batch can free.
        (0..300).for_each(|at| file.write_at(at << 30, b"far").unwrap());
        for number in 0..40 {
            let (name, value) = (format!("user.{number}"), [number; 4096]);
            rig.calls
                .set_attribute(&ROOT, rig.at("f"), name.as_bytes(), &value, SetAttribute::Create)
                .unwrap();
        }
        assert_eq!(rig.calls.attribute(&ROOT, rig.at("f"), b"user.7").unwrap(), [7; 4096]);
        let node = rig.calls.status(&ROOT, rig.at("f")).unwrap().node;
        rig.volume.remove("f").unwrap();
        rig.check();
        let mut bytes = [1; 5];
        assert_eq!(file.read_at((7 << 30) - 1, &mut bytes).unwrap(), 5);
        assert_eq!((&bytes, file.metadata().unwrap().links), (b"\0far\0", 0));
        drop(file);
        assert_eq!(rig.calls.status(&ROOT, node.into()), Err(Errno::NOENT));
        assert_eq!(rig.taken(), (0, 0));
        rig.check();
    }
}

#[test]
fn a_mapping_shows_the_file_itself_and_never_another() {
    let rig = Rig::new(Medium::Memory);
    let file = rig.volume.create_file("f").unwrap();
    file.write_at(0, &[1; 10_000]).unwrap();
    let mapping = file.map().unwrap();
    let bytes = || Vec::from_iter(mapping.runs().flat_map(|run| run.1).map(|it| it.load(Relaxed)));
    assert_eq!(bytes(), [1; 10_000]);
    file.write_at(9_999, &[2]).unwrap();
    mapping.runs().next().unwrap().1[0].store(3, Relaxed);
    assert_eq!((bytes()[9_999], rig.volume.read("f").unwrap()[0]), (2, 3));
    file.set_len(1).unwrap();
    drop(file);
    rig.volume.remove("f").unwrap();
    rig.volume.write("other", &[9; 50_000]).unwrap();
    assert_eq!(bytes()[1..], [0; 9_999]);
    drop(mapping);
    assert_eq!(rig.taken().1, 13);
    rig.check();
}

#[test]
fn the_collector_takes_a_volume_only_when_nobody_has_it_open() {
    let Rig { volume, calls, store, scratch } = Rig::new(Medium::Disk);
    volume.write("f", b"kept").unwrap();
    assert_eq!(store.gc().unwrap().objects_freed, 0);
    let snapshot = store.snapshot().unwrap();
    store.write(|tx| tx.remove("/v")).unwrap();
    assert_eq!(store.gc().unwrap().objects_freed, 0);
    assert_eq!(volume.read("f").unwrap(), b"kept");
    let head = calls.parts().head;
    drop((volume, calls));
    assert_eq!(store.gc().unwrap().objects_freed, 0);
    assert_eq!(VolumeSnapshot::open(&snapshot, "/v").unwrap().read("f").unwrap(), b"kept");
    let volume = Volume::open(&store, &format!("{head:?}")).unwrap();
    drop(snapshot);
    assert_eq!(store.gc().unwrap().objects_freed, 0);
    drop(volume);
    assert_ne!(store.gc().unwrap().objects_freed, 0);
    let files = |directory| std::fs::read_dir(scratch.path().join(directory)).unwrap().count();
    assert_eq!((files("objects"), files("volatile")), (1, 0));
}
