//! Seeded JSON documents, made once and kept under the target directory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use fastrand::Rng;
use perdure_format::checksum::key_hash;

use crate::scratch::{bench_dir, write_whole};

/// Seeds the generators and names their files. Change it whenever a generator changes.
const SEED: u64 = 1;

/// A string in every records document of 100 MB or more, and the same one in each.
pub const RECORD_POINTER: &str = "/639-3/1000000/name";

/// Turns the string that a lookup found into a round's result.
pub fn fingerprint(text: &str) -> u64 {
    text.bytes().fold(0, |value: u64, byte| value.wrapping_mul(257).wrapping_add(byte.into()))
}

/// Compact JSON shaped like `iso_639-3.json`: the same fields, about as frequent and as long.
pub fn records(size_mb: usize) -> Result<PathBuf> {
    cached_list("records", "639-3", size_mb, language_record)
}

/// Compact JSON of rows that each hold three integers and three decimal fractions.
pub fn numbers(size_mb: usize) -> Result<PathBuf> {
    cached_list("numbers", "rows", size_mb, numeric_row)
}

/// One map of `count` keys. Crafted keys all fall in a 64th of its index
/// under our own hash with a known seed, which would make filling the map quadratic.
pub fn keys(count: u64, crafted: bool) -> Result<PathBuf> {
    cached(&format!("keys-{count}-{}", if crafted { "crafted" } else { "plain" }), |file| {
        let index_bits = (2 * count).next_power_of_two().ilog2();
        let collides =
            |key: &String| key_hash(key.as_bytes(), 0) >> (32 + index_bits - 6) & 63 == 0;
        let keys = (0u64..)
            .map(|number| format!("key {number:012}"))
            .filter(|key| !crafted || collides(key));
        for (value, key) in (0..count).zip(keys) {
            write!(file, r#"{}"{key}":{value}"#, if value == 0 { '{' } else { ',' })?;
        }
        file.write_all(b"}")
    })
}

/// A file of `{"KEY":[ITEM,…]}` that ends with the item which takes it past its size.
fn cached_list(
    name: &str,
    key: &str,
    size_mb: usize,
    make_item: fn(&mut Rng) -> String,
) -> Result<PathBuf> {
    cached(&format!("{name}-{size_mb}mb"), |file| {
        let mut random = Rng::with_seed(SEED);
        write!(file, r#"{{"{key}":["#)?;
        let mut written_bytes = 0;
        while written_bytes < size_mb * 1_000_000 {
            let separator = if written_bytes == 0 { "" } else { "," };
            let item = make_item(&mut random);
            write!(file, "{separator}{item}")?;
            written_bytes += separator.len() + item.len();
        }
        file.write_all(b"]}")
    })
}

fn cached(
    name: &str,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<PathBuf> {
    let path = bench_dir()?.join(format!("{name}-seed{SEED}.json"));
    if path.exists() {
        return Ok(path);
    }
    eprintln!("generating {}", path.display());
    write_whole(&path, fill).map(|()| path)
}

fn language_record(random: &mut Rng) -> String {
    let mut record = String::with_capacity(128);
    let mut field = |key: &str, value: &str| {
        let opening = if record.is_empty() { "{\"" } else { ",\"" };
        record.extend([opening, key, "\":\"", value, "\""]);
    };
    if random.u32(..1000) < 23 {
        field("alpha_2", &code(random, 2));
    }
    field("alpha_3", &code(random, 3));
    if random.u32(..1000) < 3 {
        field("bibliographic", &code(random, 3));
    }
    let mut name = word(random);
    if random.u32(..100) < 18 {
        let qualifier = word(random);
        field("inverted_name", &format!("{name}, {qualifier}"));
        name = format!("{qualifier} {name}");
    }
    field("name", &name);
    field("scope", if random.u32(..100) < 1 { "M" } else { "I" });
    let kind = match random.u32(..100) {
        0..89 => "L",
        89..97 => "E",
        97..99 => "A",
        _ => "H",
    };
    field("type", kind);
    record + "}"
}

fn code(random: &mut Rng, letter_count: usize) -> String {
    (0..letter_count).map(|_| random.lowercase()).collect()
}

/// A capitalised word, now and then with a letter from outside ASCII.
fn word(random: &mut Rng) -> String {
    const ACCENTED: [char; 6] = ['á', 'é', 'í', 'ë', 'ñ', 'ā'];
    let mut word = String::from(random.uppercase());
    for _ in 0..random.u32(2..=11) {
        word.push(if random.u32(..128) == 0 {
            ACCENTED[random.u32(..ACCENTED.len() as u32) as usize]
        } else {
            random.lowercase()
        });
    }
    word
}

fn numeric_row(random: &mut Rng) -> String {
    let integers = [100, 100_000, 2_000_000_000].map(|limit| random.u32(..limit));
    let [small, medium, large] = integers;
    let [price, longitude, fraction] = [(); 3].map(|()| random.f64());
    let (price, longitude) = (price * 1000.0, longitude * 360.0 - 180.0);
    format!("[{small},{medium},{large},{price:.2},{longitude:.6},{fraction}]")
}
