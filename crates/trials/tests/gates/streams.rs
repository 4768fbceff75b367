//! Bytes through a stream, and what each end sees when the other goes.

use crate::fails;
use crate::site::{DISK, Site};
use perdure::ErrorKind::{AlreadyExists, Disconnected, Timeout, TooLarge, TypeMismatch};
use perdure::stream::{self, Reader, Writer};
use perdure::{CopyOptions, Result, UnpackOptions};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::time::Duration;

const CAPACITY: usize = 4096;

crate::both_ways!(
    bytes_wrap_around_in_order,
    a_full_stream_holds_its_writer_back,
    a_dead_writer_is_not_the_end_of_the_stream,
    a_killed_writer_leaves_whole_messages,
    a_dead_reader_is_an_error_once_the_stream_is_full,
    each_end_has_one_owner,
    a_file_that_is_cut_at_any_moment_gives_a_reader_no_signal,
    upkeep_leaves_an_open_stream_alone,
);

fn create(site: &Site) -> Result<()> {
    site.store.write(|tx| stream::create(tx, "/stream", CAPACITY).map(drop))
}

fn take(reader: &mut Reader) -> Result<String> {
    let mut bytes = [0; 64];
    reader.receive(&mut bytes).map(|count| String::from_utf8_lossy(&bytes[..count]).into())
}

fn are_records(bytes: &[u8]) -> bool {
    bytes.chunks(100).enumerate().all(|(number, record)| record == [number as u8; 100])
}

fn bytes_wrap_around_in_order(site: Site) -> Result<()> {
    create(&site)?;
    let (_writer, mut bytes) = (site.ready("", &["records", "10000"]), Vec::new());
    Reader::open(&site.store, "/stream")?.read_to_end(&mut bytes).unwrap();
    assert!(bytes.len() == 1_000_000 && are_records(&bytes));
    Ok(())
}

#[test]
fn a_stream_works_on_disk() -> Result<()> {
    for test in [bytes_wrap_around_in_order, upkeep_leaves_an_open_stream_alone] {
        test(Site::embedded(DISK))?;
        test(Site::served(DISK))?;
    }
    Ok(())
}

fn a_full_stream_holds_its_writer_back(site: Site) -> Result<()> {
    create(&site)?;
    let mut writer = Writer::open(&site.store, "/stream")?;
    let mut reader = Reader::open(&site.store, "/stream")?;
    writer.set_timeout(Duration::from_millis(5));
    reader.set_timeout(Duration::ZERO);
    fails(Timeout, take(&mut reader));
    writer.send(&[1; CAPACITY - 1])?;
    fails(Timeout, writer.send(&[2; 2]));
    assert_eq!(reader.receive(&mut [0])?, 1);
    writer.send(&[3; 2])?;
    let mut bytes = [0; CAPACITY + 1];
    assert_eq!(reader.receive(&mut bytes)?, CAPACITY);
    assert_eq!(bytes[CAPACITY - 3..], [1, 3, 3, 0]);
    Ok(())
}

fn a_dead_writer_is_not_the_end_of_the_stream(site: Site) -> Result<()> {
    create(&site)?;
    let mut reader = Reader::open(&site.store, "/stream")?;
    drop(site.ready("", &["write", "last words"]));
    assert_eq!(take(&mut reader)?, "last words");
    fails(Disconnected, take(&mut reader));
    let mut writer = site.ready("", &["write", "successor"]);
    assert_eq!(take(&mut reader)?, "successor");
    writer.go_on();
    assert_eq!(take(&mut reader)?, "");
    Ok(())
}

fn a_killed_writer_leaves_whole_messages(site: Site) -> Result<()> {
    create(&site)?;
    let (writer, mut bytes) = (site.ready("", &["records", "1000000000"]), vec![0; 54_321]);
    let mut reader = Reader::open(&site.store, "/stream")?;
    reader.read_exact(&mut bytes).unwrap();
    drop(writer);
    let error = reader.read_to_end(&mut bytes).unwrap_err();
    assert!(error.kind() == std::io::ErrorKind::BrokenPipe && are_records(&bytes), "{error}");
    Ok(())
}

fn a_dead_reader_is_an_error_once_the_stream_is_full(site: Site) -> Result<()> {
    create(&site)?;
    let mut writer = Writer::open(&site.store, "/stream")?;
    drop(site.ready("", &["hold-reader"]));
    writer.send(&[1; CAPACITY])?;
    fails(Disconnected, writer.send(&[2]));
    assert_eq!(Reader::open(&site.store, "/stream")?.receive(&mut [0; CAPACITY])?, CAPACITY);
    writer.send(&[2])
}

fn each_end_has_one_owner(site: Site) -> Result<()> {
    create(&site)?;
    let _ends = [site.ready("", &["hold-reader"]), site.ready("", &["write", ""])];
    fails(AlreadyExists, Reader::open(&site.store, "/stream"));
    fails(AlreadyExists, Writer::open(&site.store, "/stream"));
    site.store.write(|tx| tx.create("/number", 4096u64))?;
    fails(TypeMismatch, Reader::open(&site.store, "/number"));
    fails(TooLarge, site.store.write(|tx| stream::create(tx, "/vast", usize::MAX)));
    Ok(())
}

fn a_file_that_is_cut_at_any_moment_gives_a_reader_no_signal(site: Site) -> Result<()> {
    create(&site)?;
    Writer::open(&site.store, "/stream")?.send(b"sound")?;
    let id = site.store.read(|tx| tx.lookup("/stream"))?;
    let path = site.path.with_file_name(format!("store/objects/{id}"));
    let whole = std::fs::read(&path).unwrap();
    let file = std::fs::File::options().write(true).open(path).unwrap();
    let read = || take(&mut Reader::open_object(&site.store, id).map(impatient)?);
    std::thread::scope(|scope| {
        let reading = scope.spawn(|| (0..1000).for_each(|_| drop(read())));
        while !reading.is_finished() {
            file.set_len(0).and_then(|()| file.write_all_at(&whole, 0)).unwrap();
            std::thread::sleep(Duration::from_micros(20));
        }
    });
    file.write_all_at(&whole, 0).unwrap();
    assert_eq!(read()?, "sound");
    Ok(())
}

fn impatient(mut reader: Reader) -> Reader {
    reader.set_timeout(Duration::ZERO);
    reader
}

fn upkeep_leaves_an_open_stream_alone(site: Site) -> Result<()> {
    create(&site)?;
    let (store, mut pack) = (&site.store, Vec::new());
    let (mut writer, mut reader) =
        (Writer::open(store, "/stream")?, Reader::open(store, "/stream")?);
    writer.send(b"waiting")?;
    store.write(|tx| tx.copy("/stream", "/copy", CopyOptions::new()))?;
    store.pack("/stream", &mut pack)?;
    store.unpack(&pack[..], "/unpacked", UnpackOptions::new())?;
    for name in ["/copy", "/unpacked"] {
        Writer::open(store, name)?.send(b"fresh")?;
        assert_eq!(take(&mut Reader::open(store, name)?)?, "fresh");
    }
    store.gc()?;
    assert_eq!(store.check()?.problems.first().map(|it| &it.message), None);
    assert_eq!(take(&mut reader)?, "waiting");

    // Its ends keep it, with no name.
    let id = store.read(|tx| tx.lookup("/stream"))?;
    store.write(|tx| tx.remove("/stream"))?;
    store.gc()?;
    writer.send(b"nameless")?;
    drop(reader);
    assert_eq!(take(&mut Reader::open_object(store, id)?)?, "nameless");
    Ok(())
}
