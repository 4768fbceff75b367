//! Every operation that changes a volume, and what a volume holds.

use perdure_fs::{Allocate, Caller, Changes, Handle, Node, Place, Rename, Result};
use perdure_fs::{SetAttribute, Time, Volume, mode, open};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

const ROOT: Caller<'static> = Caller::trusted(0, 0);

/// One that changes what [`contents`] sees at most once, atomically.
pub type Step = (&'static str, fn(&Volume) -> Result<()>);
/// Each path's status and attributes, and its bytes.
pub type Contents = BTreeMap<String, (String, Vec<u8>)>;

fn at<'p>(volume: &Volume, path: &'p str) -> Place<'p> {
    Place { start: volume.root(), path: path.as_bytes(), follows: false }
}

fn with(volume: &Volume, path: &str, flags: u32, act: impl Fn(Handle) -> Result<()>) -> Result<()> {
    let handle = volume.open(&ROOT, at(volume, path), flags | open::READ_WRITE, 0o644)?.handle;
    act(handle).and(volume.close(handle))
}

fn write(volume: &Volume, path: &str, offset: u64, bytes: &[u8]) -> Result<()> {
    with(volume, path, open::CREATE, |it| volume.write(&ROOT, it, Some(offset), bytes).map(drop))
}

fn make(volume: &Volume, path: &str, kind: u32) -> Result<()> {
    volume.make(&ROOT, at(volume, path), kind | 0o755, 0x0103).map(drop)
}

fn rename(volume: &Volume, from: &str, to: &str, how: Rename) -> Result<()> {
    volume.rename(&ROOT, at(volume, from), at(volume, to), how)
}

fn set_attribute(volume: &Volume, name: &str, value: &[u8]) -> Result<()> {
    volume.set_attribute(&ROOT, at(volume, "f"), name.as_bytes(), value, SetAttribute::Either)
}

fn change(volume: &Volume, changes: Changes) -> Result<()> {
    volume.change(&ROOT, at(volume, "g"), &changes).map(drop)
}

fn allocate(volume: &Volume, how: Allocate, offset: u64, length: u64) -> Result<()> {
    with(volume, "f", 0, |it| volume.allocate(&ROOT, it, how, offset, length))
}

pub fn furnish(volume: &Volume) -> Result<()> {
    ["d", "d/e", "empty", "full"].iter().try_for_each(|it| make(volume, it, mode::DIRECTORY))?;
    // One more bursts its bucket.
    (0..8).try_for_each(|number| make(volume, &format!("full/{number}"), mode::FIFO))?;
    write(volume, "f", 0, &[1; 8292])?;
    write(volume, "g", 0, &[2; 300])?;
    write(volume, "h", 0, &[3; 4096])?;
    volume.link(&ROOT, at(volume, "h"), at(volume, "d/h"))?;
    volume.symlink(&ROOT, at(volume, "s"), b"d/e")?;
    set_attribute(volume, "user.old", b"value")?;
    // Free blocks that are not zeros.
    write(volume, "litter", 0, &[0xee; 5 * 4096])?;
    volume.unlink(&ROOT, at(volume, "litter"))?;
    volume.sync()
}

/// More lines than the first group and the log have room for.
fn make_many(volume: &Volume) -> Result<()> {
    let handle =
        volume.open(&ROOT, at(volume, ""), open::UNNAMED | open::READ_WRITE, 0o600)?.handle;
    let node = volume.opened(handle)?.status.node;
    for number in 0..6 {
        let name = format!("user.{number}");
        volume.set_attribute(
            &ROOT,
            node.into(),
            name.as_bytes(),
            &[5; 4096],
            SetAttribute::Create,
        )?;
    }
    volume.link(&ROOT, node.into(), at(volume, "many")).and(volume.close(handle))
}

/// It stores one byte, which is atomic too.
fn store_through_a_mapping(volume: &Volume, length: u64) -> Result<()> {
    with(volume, "g", 0, |handle| {
        let mapped = volume.map(handle, 0, length, true)?;
        volume.bytes(mapped.runs[0].data_offset, 1)?[0].store(9, Relaxed);
        volume.close(mapped.handle)
    })
}

/// A change that applies whatever came before it, and takes lines that may just have been freed.
pub fn follow_up(volume: &Volume) -> Result<()> {
    make(volume, "later", mode::DIRECTORY)
}

pub const STEPS: [Step; 34] = [
    ("create", |it| with(it, "new", open::CREATE | open::EXCLUSIVE, |_| Ok(()))),
    ("create-bursting", |it| make(it, &format!("full/{:0>200}", 8), mode::REGULAR)),
    ("mkdir", |it| make(it, "d/new", mode::DIRECTORY)),
    ("mknod", |it| make(it, "null", mode::CHARACTER)),
    ("symlink", |it| it.symlink(&ROOT, at(it, "t"), &[b't'; 130]).map(drop)),
    ("link", |it| it.link(&ROOT, at(it, "g"), at(it, "d/g")).map(drop)),
    ("link-unnamed", make_many),
    ("unlink", |it| it.unlink(&ROOT, at(it, "f"))),
    ("unlink-one-of-two", |it| it.unlink(&ROOT, at(it, "h"))),
    ("unlink-symlink", |it| it.unlink(&ROOT, at(it, "s"))),
    ("unlink-open", |it| with(it, "f", 0, |_| it.unlink(&ROOT, at(it, "f")).and(it.sync()))),
    ("rmdir", |it| it.remove_directory(&ROOT, at(it, "d/e"))),
    ("rename", |it| rename(it, "g", "d/moved", Rename::NoReplace)),
    ("rename-over", |it| rename(it, "g", "f", Rename::Replace)),
    ("rename-directory", |it| rename(it, "full", "d/e/full", Rename::Replace)),
    ("rename-over-directory", |it| rename(it, "d/e", "empty", Rename::Replace)),
    ("exchange", |it| rename(it, "d/e", "g", Rename::Exchange)),
    ("chmod", |it| change(it, Changes { mode: Some(0o400), ..Changes::default() })),
    ("chown", |it| change(it, Changes { owner: Some((Some(5), Some(6))), ..Changes::default() })),
    ("utimes", |it| {
        change(it, Changes { accessed: Some(Time::Nanoseconds(-7)), ..Changes::default() })
    }),
    ("setxattr", |it| set_attribute(it, "user.new", &[4; 200])),
    ("replace-xattr", |it| set_attribute(it, "user.old", b"other")),
    ("removexattr", |it| it.remove_attribute(&ROOT, at(it, "f"), b"user.old")),
    ("append", |it| {
        with(it, "g", open::APPEND, |file| it.write(&ROOT, file, None, &[6; 4200]).map(drop))
    }),
    ("write-past-end", |it| {
        with(it, "h", 0, |file| it.write(&ROOT, file, Some(70_000), &[7; 99]).map(drop))
    }),
    ("write-growing", |it| {
        with(it, "h", open::APPEND, |file| it.write(&ROOT, file, None, &[8; 28 * 4096]).map(drop))
    }),
    ("truncate", |it| it.truncate(&ROOT, at(it, "f"), 100).map(drop)),
    ("truncate-on-open", |it| with(it, "f", open::TRUNCATE, |_| Ok(()))),
    ("extend", |it| it.truncate(&ROOT, at(it, "f"), 20_000).map(drop)),
    ("fallocate", |it| allocate(it, Allocate::Extend, 8000, 9000)),
    ("fallocate-keeping-size", |it| allocate(it, Allocate::KeepSize, 16_384, 5000)),
    ("punch", |it| allocate(it, Allocate::PunchHole, 4096, 4096)),
    ("mmap", |it| store_through_a_mapping(it, 4096)),
    ("mmap-past-end", |it| store_through_a_mapping(it, 3 * 4096)),
];

pub fn contents(volume: &Volume) -> Result<Contents> {
    let mut contents = Contents::new();
    add(volume, volume.root(), "", &mut contents).map(|()| contents)
}

fn add(volume: &Volume, node: Node, path: &str, out: &mut Contents) -> Result<()> {
    let (status, names) =
        (volume.status(&ROOT, node.into())?, volume.attributes(&ROOT, node.into())?);
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    let attributes = names.map(|name| Ok((name, volume.attribute(&ROOT, node.into(), name)?)));
    let attributes: Vec<_> = attributes.collect::<Result<_>>()?;
    let mut bytes = Vec::new();
    match status.mode & mode::KIND {
        mode::REGULAR => {
            let handle = volume.open(&ROOT, node.into(), open::READ_ONLY, 0)?.handle;
            bytes.resize(status.size_bytes.min(1 << 20) as usize, 0);
            volume.read(handle, None, &mut bytes).and(volume.close(handle))?;
        }
        mode::SYMLINK => bytes = volume.read_link(&ROOT, node.into())?,
        mode::DIRECTORY => {
            let mut entries = Vec::new();
            volume.list(node, 2, |it| {
                entries.push((format!("{path}/{}", it.name.escape_ascii()), it.node));
                true
            })?;
            entries.iter().try_for_each(|(path, node)| add(volume, *node, path, out))?;
        }
        _ => {}
    }
    // The clock and the numbers of inodes differ from one run to the next.
    let perdure_fs::Status { mode, links, uid, gid, size_bytes, device, accessed_ns, .. } = status;
    let facts = (mode, links, uid, gid, size_bytes, device, accessed_ns.min(0), attributes);
    out.insert(path.into(), (format!("{facts:?}"), bytes));
    Ok(())
}
