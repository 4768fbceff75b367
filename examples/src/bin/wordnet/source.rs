//! Reading WordNet's `data.*` files, as `man 5 wndb` describes them. Nothing here uses a store.

use crate::graph::PARTS;
use perdure::{Error, Result};

/// A place in [`PARTS`], and a synset's number within that part of speech.
pub type Key = (usize, u32);

pub struct Entry {
    pub key: Key,
    pub words: Vec<String>,
    pub definition: String,
    pub edges: Vec<([u8; 2], Key)>,
}

/// The entries of each of [`PARTS`].
pub fn read(directory: &str) -> Result<Vec<Vec<Entry>>> {
    PARTS.iter().map(|part| read_file(&format!("{directory}/data.{part}"))).collect()
}

fn read_file(path: &str) -> Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        let hint = "install Debian's wordnet-base, or give the directory after `build`";
        Error::other(format!("cannot read {path}: {error}; {hint}"))
    })?;
    let malformed = |number| Error::other(format!("line {number} of {path} is not a synset"));
    // The licence at the top is indented.
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.starts_with(' '));
    lines.map(|(number, line)| parse(line).ok_or_else(|| malformed(number))).collect()
}

fn parse(line: &str) -> Option<Entry> {
    let (fields, gloss) = line.split_once('|')?;
    let mut fields = fields.split(' ');
    let mut next = || fields.next();
    let (number, _topic, part) = (next()?, next()?, next()?);
    let (mut words, mut edges) = (Vec::new(), Vec::new());
    for _ in 0..u8::from_str_radix(next()?, 16).ok()? {
        let (word, _sense) = (next()?, next()?);
        // An adjective may end in a note on its position, such as `(p)`.
        words.push(word.split('(').next()?.replace('_', " "));
    }
    for _ in 0..next()?.parse::<u16>().ok()? {
        let (symbol, number, part, _words) = (next()?, next()?, next()?, next()?);
        edges.push((format!("{symbol:2}").as_bytes().try_into().ok()?, key(part, number)?));
    }
    let definition = gloss.split("; \"").next()?.trim().into();
    Some(Entry { key: key(part, number)?, words, definition, edges })
}

fn key(part: &str, number: &str) -> Option<Key> {
    let part = match part {
        "n" => 0,
        "v" => 1,
        "a" | "s" => 2,
        "r" => 3,
        _ => return None,
    };
    Some((part, number.parse().ok()?))
}
