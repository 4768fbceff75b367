//! Breadth-first search on the stored graph. Only the pages that it visits are read.

use crate::graph::{self, Synset};
use alloc::{collections::VecDeque, format, string::String, vec::Vec};
use hashbrown::{HashMap, hash_map::Entry};
use perdure::{Error, Handle, ReadTx, Ref, Result};

/// For each synset that was reached, the one before it and their relation. A start has none.
type Trail = HashMap<Handle<Synset>, Option<(Handle<Synset>, [u8; 2])>>;

fn meanings<'t>(tx: &'t ReadTx, word: &str) -> Result<Vec<Ref<'t, Synset>>> {
    let (key, mut found) = (word.to_lowercase().replace('_', " "), Vec::new());
    for part in graph::parts(tx)? {
        if let Some(senses) = part.at(|part| &part.senses).get(&key)? {
            for sense in senses.iter()? {
                found.extend(sense.get()?);
            }
        }
    }
    if found.is_empty() {
        let hint = "try its base form, such as \"dog\" for \"dogs\"";
        return Err(Error::other(format!("{word:?} is not in WordNet: {hint}")));
    }
    Ok(found)
}

/// A shortest path along the edges' direction, from any meaning of one word to any of the other.
pub fn path(tx: &ReadTx, from: &str, to: &str) -> Result<String> {
    let mut queue = VecDeque::from(meanings(tx, from)?);
    let goals: Vec<_> = meanings(tx, to)?.into_iter().map(Ref::handle).collect();
    let mut trail: Trail = queue.iter().map(|start| (start.handle(), None)).collect();
    while let Some(synset) = queue.pop_front() {
        if goals.contains(&synset.handle()) {
            return describe(tx, &trail, synset.handle());
        }
        for edge in synset.at(|synset| &synset.edges).iter()? {
            if let Some(next) = edge.follow(|edge| &edge.to)?
                && let Entry::Vacant(unseen) = trail.entry(next.handle())
            {
                unseen.insert(Some((synset.handle(), edge.relation)));
                queue.push_back(next);
            }
        }
    }
    Err(Error::other(format!("no path leads from {from:?} to {to:?}")))
}

fn describe(tx: &ReadTx, trail: &Trail, goal: Handle<Synset>) -> Result<String> {
    let (mut lines, mut next) = (VecDeque::new(), Some(goal));
    while let Some(place) = next {
        let (synset, step) = (tx.get(place)?, trail[&place]);
        let relation = step.map_or("", |(_, relation)| phrase(relation));
        let words = synset.at(|synset| &synset.words).as_str()?;
        let definition = synset.at(|synset| &synset.definition).as_str()?;
        lines.push_front(format!("{relation:>14}  {words}: {definition}"));
        next = step.map(|(previous, _)| previous);
    }
    let steps = lines.len() - 1;
    lines.push_back(format!("{steps} step{}", if steps == 1 { "" } else { "s" }));
    Ok(Vec::from(lines).join("\n"))
}

fn phrase(relation: [u8; 2]) -> &'static str {
    match &relation {
        b"@ " => "is a kind of",
        b"@i" => "is a",
        [b'~', _] => "includes",
        [b'#', _] => "is part of",
        [b'%', _] => "has",
        [b';', _] => "is a term of",
        [b'-', _] => "has the term",
        b"! " => "opposes",
        b"& " | b"$ " => "is like",
        b"* " => "entails",
        b"> " => "causes",
        _ => "is related to",
    }
}
