//! `golden/volumes` is a store of its own. `/logged` lacks lines that only its sync log has, and
//! `/interrupted` those that a lane's log has. Each has a file that was open with no name.

use crate::common::{MEDIA, Scratch};
use crate::{archive, copy_of, files, here, second_reader, write};
use perdure::{Medium, Store, native};
use perdure_format::files::object;
use perdure_fs::{Allocate, Caller, Changes, Node, Place, Rename, SetAttribute, Time};
use perdure_fs::{Volume, mode, open};
use serde_json::{Map, Value, json};
use std::fs;

const OWNER: Caller<'static> = Caller::trusted(1000, 100);
const FAR: u64 = 1 << 40;
const MODIFIED_NS: i64 = -1_234_567_890_123;
const FIRST_LINE: usize = 8192 + 4096 + 16_384;

fn at<'p>(volume: &Volume, path: &'p str) -> Place<'p> {
    Place { start: volume.root(), path: path.as_bytes(), follows: false }
}

fn long_name(number: usize) -> String {
    format!("{number:0>width$}", width = 20 * number + 1)
}

fn expected() -> Value {
    let file = |bits: u32, links: u32, holds: Value| json!({"is": [bits, links, 1000, 100, MODIFIED_NS], "attributes": {}, "holds": holds});
    let mut sparse = file(0o100_640, 2, json!([FAR + 3, {"0": "near", FAR.to_string(): "far"}]));
    sparse["attributes"] = json!({"user.note": "n".repeat(150)});
    let many =
        Map::from_iter((0..12).map(|number| (long_name(number), file(0o010_600, 1, json!(0)))));
    let top = json!({
        "sparse": sparse, "again": sparse,
        "small": file(0o100_640, 1, json!([5, {"0": "small"}])),
        "link": file(0o120_777, 1, json!("../".repeat(30))),
        "null": file(0o020_666, 1, json!(0x0103)),
        "many": file(0o041_777, 2, many.into()),
    });
    file(0o040_755, 3, top)
}

fn read(volume: &Volume, node: Node) -> Value {
    let status = volume.status(&OWNER, node.into()).unwrap();
    let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
    let mut parts = Map::new();
    let holds = match status.mode & mode::KIND {
        mode::DIRECTORY => {
            let add = |it: perdure_fs::Entry<'_>| {
                parts.insert(text(it.name), read(volume, it.node)).is_none()
            };
            volume.list(node, 2, add).unwrap();
            parts.into()
        }
        mode::REGULAR => {
            let (handle, mut block) =
                (volume.open(&OWNER, node.into(), 0, 0).unwrap().handle, [0; 4096]);
            let mut from = 0;
            while let Ok(start) = volume.seek(handle, perdure_fs::Seek::Data, from) {
                let count = volume.read(handle, None, &mut block).unwrap();
                parts.insert(start.to_string(), text(&block[..count]).trim_matches('\0').into());
                from = start as i64 + 4096;
            }
            json!([status.size_bytes, parts])
        }
        mode::SYMLINK => text(&volume.read_link(&OWNER, node.into()).unwrap()).into(),
        _ => status.device.into(),
    };
    let names = text(&volume.attributes(&OWNER, node.into()).unwrap());
    let value = |name: &str| text(&volume.attribute(&OWNER, node.into(), name.as_bytes()).unwrap());
    let attributes =
        Map::from_iter(names.split_terminator('\0').map(|it| (it.into(), value(it).into())));
    let is = json!([status.mode, status.links, status.uid, status.gid, status.modified_ns]);
    json!({"is": is, "attributes": attributes, "holds": holds})
}

pub fn golden(medium: Medium) -> Scratch {
    copy_of("golden/volumes", medium)
}

/// It takes and frees lines and blocks, and finds names by their stored hashes.
fn change(volume: &Volume) -> perdure_fs::Result<()> {
    let new = volume.open(&OWNER, at(volume, "new"), open::CREATE | open::READ_WRITE, 0o640)?;
    volume.write(&OWNER, new.handle, Some(4096), b"new")?;
    volume.rename(&OWNER, at(volume, "new"), at(volume, "small"), Rename::Replace)?;
    volume.unlink(&OWNER, at(volume, &format!("many/{}", long_name(11))))?;
    backdate(volume, volume.root());
    volume.sync()
}

pub fn read_and_change(store: &Store, directory: &str) {
    let mut changed = expected();
    changed["holds"]["small"]["holds"] = json!([4099, {"4096": "new"}]);
    changed["holds"]["many"]["holds"].as_object_mut().unwrap().remove(&long_name(11));
    for name in ["logged", "interrupted"].map(|name| format!("{directory}/{name}")) {
        let volume = native::volume(store, &name).unwrap();
        assert_eq!(read(&volume, volume.root()), expected(), "{name}");
        let usage = volume.usage().unwrap();
        assert_eq!(usage.blocks - usage.free_blocks, 1 + 4, "the file with no name is freed");
        assert!(store.check().unwrap().problems.is_empty());
        change(&volume).unwrap();
        assert_eq!(read(&volume, volume.root()), changed, "{name}");
    }
    assert!(store.check().unwrap().problems.is_empty());
}

#[test]
fn the_library_reads_and_changes_the_golden_volumes_on_every_medium() {
    MEDIA.into_iter().for_each(|medium| read_and_change(&golden(medium).open(), ""));
}

#[test]
fn the_second_reader_reads_them_unless_one_is_in_use() {
    let scratch = golden(Medium::Disk);
    let names = &second_reader::report(&scratch).unwrap()["names"];
    assert_eq!(*names, json!({"/logged": expected(), "/interrupted": expected()}));
    let _volume = native::volume(&scratch.open(), "/logged").unwrap();
    assert!(second_reader::report(&scratch).unwrap_err().contains("a volume is in use"));
}

/// All but the last step, which is to rename `draft`.
fn furnish(volume: &Volume) -> perdure_fs::Result<()> {
    let create =
        |name| volume.open(&OWNER, at(volume, name), open::CREATE | open::READ_WRITE, 0o640);
    let [sparse, small, gone] =
        [create("sparse")?, create("draft")?, create("gone")?].map(|it| it.handle);
    for (handle, offset, text) in
        [(sparse, 0, "near"), (sparse, FAR, "far"), (small, 0, "small"), (gone, 0, "x")]
    {
        volume.write(&OWNER, handle, Some(offset), text.as_bytes())?;
    }
    volume.allocate(&OWNER, sparse, Allocate::KeepSize, 8192, 1)?;
    volume.unlink(&OWNER, at(volume, "gone"))?;
    volume.set_attribute(
        &OWNER,
        at(volume, "sparse"),
        b"user.note",
        &[b'n'; 150],
        SetAttribute::Create,
    )?;
    volume.link(&OWNER, at(volume, "sparse"), at(volume, "again"))?;
    volume.symlink(&OWNER, at(volume, "link"), "../".repeat(30).as_bytes())?;
    volume.make(&OWNER, at(volume, "null"), 0o020_666, 0x0103)?;
    volume.make(&OWNER, at(volume, "many"), 0o041_777, 0)?;
    (0..12).try_for_each(|it| {
        volume.make(&OWNER, at(volume, &format!("many/{}", long_name(it))), 0o010_600, 0).map(drop)
    })
}

fn backdate(volume: &Volume, node: Node) {
    let changes = Changes { modified: Some(Time::Nanoseconds(MODIFIED_NS)), ..Changes::default() };
    volume.change(&OWNER, node.into(), &changes).unwrap();
    let _ = volume.list(node, 2, |entry| {
        backdate(volume, entry.node);
        true
    });
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() {
    archive::refuse_if_frozen(&here("golden/volumes"));
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.options().redo_bytes(4096).open(scratch.path()).unwrap();
    for name in ["/logged", "/interrupted"] {
        store
            .write(|tx| native::create_volume(tx, (1000, 100), 1).and_then(|it| tx.bind(name, it)))
            .unwrap();
        let volume = native::volume(&store, name).unwrap();
        let [head, lines] =
            [volume.parts().head, volume.parts().lines].map(|id| scratch.path().join(object(id)));
        furnish(&volume).and(volume.sync()).unwrap();
        let (mut old, old_head) = (fs::read(&lines).unwrap(), fs::read(&head).unwrap());
        volume.rename(&OWNER, at(&volume, "draft"), at(&volume, "small"), Rename::Replace).unwrap();
        backdate(&volume, volume.root());
        volume.sync().unwrap();
        if name == "/interrupted" {
            let (new, log) = (fs::read(&lines).unwrap(), 8192 + 4096);
            let line =
                |bytes: &[u8], number: usize| bytes[FIRST_LINE + 64 * number..][..64].to_vec();
            let changed = Vec::from_iter((0..512).filter(|it| line(&old, *it) != line(&new, *it)));
            old[log..][..8].copy_from_slice(&changed.len().to_le_bytes());
            for (index, number) in changed.into_iter().enumerate() {
                old[log + 64 + 8 * index..][..8].copy_from_slice(&number.to_le_bytes());
                old[log + 2048 + 64 * index..][..64].copy_from_slice(&line(&new, number));
            }
            write(&head, &old_head[..8192]);
        }
        write(&lines, &old);
    }
    drop(store);
    for file in
        files(&scratch.path()).iter().filter(|it| it.starts_with("objects") || it.ends_with("meta"))
    {
        write(&here("golden/volumes").join(file), &fs::read(scratch.path().join(file)).unwrap());
    }
}
