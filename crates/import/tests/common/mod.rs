//! A sink that prints compact JSON, and ways to call the importer with it.

// Each test program uses its own share of these.
#![allow(dead_code)]

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::Path;

use perdure_import::{Error, Options, Sink, import};

pub const SINK_FULL: &str = "the sink is full";

/// Panics if the calls do not spell exactly one value.
#[derive(Default)]
pub struct Printer {
    pub text: String,
    /// Fail once `text` is longer than this.
    pub capacity_bytes: Option<usize>,
    closers: Vec<char>,
    ordinals: HashMap<String, u64>,
}

type Outcome = Result<(), &'static str>;

impl Printer {
    fn value(&mut self, text: &str) -> Outcome {
        match self.closers.last() {
            Some('}') => assert!(self.text.ends_with(':'), "a value without a key"),
            Some(_) if self.text.ends_with('[') => {}
            Some(_) => self.text.push(','),
            None => assert_eq!(self.text, "", "a second document"),
        }
        self.push(text)
    }

    fn push(&mut self, text: &str) -> Outcome {
        self.text.push_str(text);
        if self.capacity_bytes.is_some_and(|capacity| self.text.len() > capacity) {
            Err(SINK_FULL)
        } else {
            Ok(())
        }
    }

    pub fn finish(self) -> String {
        assert!(self.closers.is_empty() && !self.text.is_empty(), "an unfinished document");
        self.text
    }
}

impl Sink for Printer {
    type Error = &'static str;

    fn null(&mut self) -> Outcome {
        self.value("null")
    }
    fn bool(&mut self, v: bool) -> Outcome {
        self.value(&v.to_string())
    }
    fn int(&mut self, v: i64) -> Outcome {
        self.value(&v.to_string())
    }
    fn big_int(&mut self, decimal: &str) -> Outcome {
        assert!(decimal.parse::<i64>().is_err(), "{decimal} is not big");
        self.value(decimal)
    }
    fn float(&mut self, v: f64) -> Outcome {
        self.value(&format!("{v:?}"))
    }
    fn string(&mut self, v: &str) -> Outcome {
        self.value(&serde_json::to_string(v).unwrap())
    }
    fn begin_list(&mut self) -> Outcome {
        self.value("[").map(|()| self.closers.push(']'))
    }
    fn begin_map(&mut self) -> Outcome {
        self.value("{").map(|()| self.closers.push('}'))
    }
    fn key(&mut self, k: &str) -> Outcome {
        assert!(self.closers.last() == Some(&'}') && !self.text.ends_with(':'), "a stray key");
        let comma = if self.text.ends_with('{') { "" } else { "," };
        self.push(&format!("{comma}{}:", serde_json::to_string(k).unwrap()))
    }
    fn end(&mut self) -> Outcome {
        assert!(!self.text.ends_with(':'), "a key without a value");
        let closer = self.closers.pop().expect("a stray end");
        self.push(&closer.to_string())
    }
    fn unique_key(&mut self, k: &str) -> Result<Option<u64>, &'static str> {
        assert_eq!(self.closers.len(), 1);
        if let Some(&ordinal) = self.ordinals.get(k) {
            return Ok(Some(ordinal));
        }
        self.ordinals.insert(k.into(), self.ordinals.len() as u64);
        self.key(k).map(|()| None)
    }
}

/// Parses a command line such as `a.csv --key id`.
pub fn arguments(line: &str) -> (Option<&Path>, Options) {
    let (mut name, mut options) = (None, Options::default());
    let mut words = line.split_whitespace();
    while let Some(word) = words.next() {
        let mut value = || words.next().unwrap();
        match word {
            "--format" => options.format = Some(value().parse().unwrap()),
            "--key" => options.key = Some(value().into()),
            "--encoding" => options.encoding = Some(value().parse().unwrap()),
            "--delimiter" => options.delimiter = Some(value().parse().unwrap()),
            "--skip-rows" => options.skip_rows = Some(value().parse().unwrap()),
            "--spaces" => options.spaces = Some(value().parse().unwrap()),
            "--ragged" => options.ragged = Some(value().parse().unwrap()),
            "--repeated-columns" => options.repeated_columns = Some(value().parse().unwrap()),
            "--repeated-header" => options.repeated_header = Some(value().parse().unwrap()),
            "--infer" => options.infer = true,
            "--infer-decimals" => options.infer_decimals = true,
            "--no-header" => options.no_header = true,
            "--no-quotes" => options.no_quotes = true,
            "--keep-line-breaks" => options.keep_line_breaks = true,
            "-" => {}
            _ if word.starts_with('-') => panic!("unknown flag {word}"),
            _ => name = Some(Path::new(word)),
        }
    }
    (name, options)
}

pub fn run(line: &str, input: impl Read) -> Result<String, String> {
    let (name, options) = arguments(line);
    let mut printer = Printer::default();
    match import(input, name, &options, &mut printer) {
        Ok(_) => Ok(printer.finish()),
        Err(Error::Input(error)) => Err(error.to_string()),
        Err(Error::Sink(error)) => panic!("{error}"),
    }
}

/// Gives at most `step_bytes` for each read, and is interrupted before every other one.
pub struct Trickle<'a> {
    bytes: &'a [u8],
    step_bytes: usize,
    interrupts: bool,
}

pub fn trickle(bytes: &[u8], step_bytes: usize) -> Trickle<'_> {
    Trickle { bytes, step_bytes, interrupts: false }
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.interrupts = !self.interrupts;
        if self.interrupts {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let length = buffer.len().min(self.step_bytes);
        self.bytes.read(&mut buffer[..length])
    }
}

/// Runs on the whole input and again byte by byte, which must make no difference.
#[track_caller]
fn run_both_ways(line: &str, input: &[u8]) -> Result<String, String> {
    let result = run(line, input);
    assert_eq!(run(line, trickle(input, 1)), result, "byte by byte");
    result
}

#[track_caller]
pub fn reads(line: &str, input: impl AsRef<[u8]>, expected: &str) {
    assert_eq!(run_both_ways(line, input.as_ref()).as_deref(), Ok(expected));
}

#[track_caller]
pub fn refuses(line: &str, input: impl AsRef<[u8]>, phrases: &[&str]) {
    let message = run_both_ways(line, input.as_ref()).expect_err("the input was accepted");
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in {message:?}");
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

pub fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}
