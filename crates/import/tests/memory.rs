//! The memory bound. One test, because the peak is that of the whole process.

mod common;

use std::io::{self, Read, Write};

use perdure_import::limits::MAX_VALUE_BYTES;
use perdure_import::{Sink, import};

/// Counts the bytes of string values.
struct Counter(usize);

#[rustfmt::skip]
impl Sink for Counter {
    type Error = &'static str;

    fn string(&mut self, v: &str) -> Result<(), Self::Error> { self.0 += v.len(); Ok(()) }
    fn null(&mut self) -> Result<(), Self::Error> { Ok(()) }
    fn bool(&mut self, _: bool) -> Result<(), Self::Error> { Ok(()) }
    fn int(&mut self, _: i64) -> Result<(), Self::Error> { Ok(()) }
    fn big_int(&mut self, _: &str) -> Result<(), Self::Error> { Ok(()) }
    fn float(&mut self, _: f64) -> Result<(), Self::Error> { Ok(()) }
    fn begin_list(&mut self) -> Result<(), Self::Error> { Ok(()) }
    fn begin_map(&mut self) -> Result<(), Self::Error> { Ok(()) }
    fn key(&mut self, _: &str) -> Result<(), Self::Error> { Ok(()) }
    fn end(&mut self) -> Result<(), Self::Error> { Ok(()) }
    fn unique_key(&mut self, _: &str) -> Result<Option<u64>, Self::Error> { Ok(None) }
}

fn string_bytes(line: &str, input: impl Read) -> Result<usize, String> {
    let (name, options) = common::arguments(line);
    let mut counter = Counter(0);
    import(input, name, &options, &mut counter).map_err(|error| error.to_string())?;
    Ok(counter.0)
}

fn peak_mb() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kib.parse::<usize>().unwrap() * 1024 / 1_000_000
}

#[test]
fn memory_is_bounded_whatever_the_input() {
    // One line of 300 MB, from zstd frames so that the test holds little of it.
    let record = format!(r#"{{"id":1,"text":"{}"}},"#, "x".repeat(981));
    let frames = common::zstd(record.repeat(1000).as_bytes()).repeat(300);
    let long_line = [common::zstd(b"["), frames, common::zstd(br#"{"id":1}]"#)].concat();
    assert_eq!(string_bytes("- --key id", &long_line[..]), Ok(981 * 300_000));
    assert!(peak_mb() < 40, "{} MB", peak_mb());

    for (line, opening, filler) in [
        ("a.json", "\n[\"", b'x'),
        ("a.json", "\n[", b'1'),
        ("a.jsonl --key id", "\n{", b' '),
        ("a.csv", "a,b\n1,\"", b'x'),
    ] {
        let message = string_bytes(line, opening.as_bytes().chain(io::repeat(filler))).unwrap_err();
        assert!(message.starts_with("line 2,") && message.contains("64 MiB"), "{message}");
    }

    // The worst case: the longest string, with an escape, behind the widest zstd window.
    let length_bytes = MAX_VALUE_BYTES - 4;
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(26).unwrap();
    encoder.write_all(b"\"\\n").unwrap();
    io::copy(&mut io::repeat(b'x').take(length_bytes as u64), &mut encoder).unwrap();
    encoder.write_all(b"\"").unwrap();
    assert_eq!(string_bytes("a.json", &encoder.finish().unwrap()[..]), Ok(length_bytes + 1));
    assert!(peak_mb() < 256, "{} MB", peak_mb());
}
