//! Streams, and waiting on a word.

use crate::border::{Buffer, Handle, Out, Room, Text, given, milliseconds, offer};
use crate::error::{Status, dispose, guard, guard_or, invalid};
use crate::store::Store;
use crate::tx::{Tx, act};
use perdure::dynamic;
use perdure::stream::{self, Reader, Word, Writer};

#[unsafe(no_mangle)]
extern "C" fn perdure_stream_create(tx: Option<&mut Tx>, name: Text, capacity: usize) -> Status {
    act(tx, |tx| stream::create(tx.writer()?, name.get("name")?, capacity).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_writer_open(store: Option<&Store>, name: Text) -> Option<Box<Writer>> {
    guard_or(None, || {
        Ok(Some(Box::new(Writer::open(&given(store, "store")?.inner, name.get("name")?)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_writer_close(writer: Option<Box<Writer>>) {
    dispose(writer);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_writer_send(
    writer: Option<&mut Writer>,
    data: Buffer,
    size: usize,
    timeout_ms: u64,
) -> Status {
    guard(|| {
        let writer = given(writer, "writer")?;
        writer.set_timeout(milliseconds(timeout_ms));
        writer.send(data.get(size, "data")?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_reader_open(store: Option<&Store>, name: Text) -> Option<Box<Reader>> {
    guard_or(None, || {
        Ok(Some(Box::new(Reader::open(&given(store, "store")?.inner, name.get("name")?)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_reader_close(reader: Option<Box<Reader>>) {
    dispose(reader);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_reader_receive(
    reader: Option<&mut Reader>,
    mut room: Room,
    size: usize,
    timeout_ms: u64,
    count: Out<'_, usize>,
) -> Status {
    guard(|| {
        let (reader, count) = (given(reader, "reader")?, given(count, "count")?.write(0));
        reader.set_timeout(milliseconds(timeout_ms));
        reader.receive(room.get(size, "room")?).map(|received| *count = received)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_word_open(store: Option<&Store>, place: Handle) -> Option<Box<Word>> {
    guard_or(None, || {
        if !place.offset.is_multiple_of(4) {
            return Err(invalid("`place` is not aligned for a uint32_t"));
        }
        let place = dynamic::handle(place.object.into(), place.offset);
        Ok(Some(Box::new(Word::new(&given(store, "store")?.inner, place))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_word_close(word: Option<Box<Word>>) {
    dispose(word);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_word_wait(
    word: Option<&mut Word>,
    seen: u32,
    timeout_ms: u64,
    value: Out<'_, u32>,
) -> Status {
    guard(|| given(word, "word")?.wait(seen, milliseconds(timeout_ms)).map(|now| offer(value, now)))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_word_wake(word: Option<&mut Word>) -> Status {
    guard(|| given(word, "word")?.wake())
}
