//! The stored graph, and building it.

use crate::source::{Entry, PARTS};
use perdure::{Error, PMap, PString, PVec, Persistent, Ptr, ReadTx, Ref, Result, WriteTx};
use std::collections::HashMap;

/// The directory that names the four objects.
pub const HOME: &str = "/wordnet";

/// The root of the object that holds one part of speech.
#[derive(Persistent, Default)]
#[repr(C)]
pub struct PartOfSpeech {
    pub synsets: PVec<Synset>,
    /// The meanings of each word, which is in lower case.
    pub senses: PMap<PString, PVec<Ptr<Synset>>>,
}

/// One meaning, and the words that have it.
#[derive(Persistent, Default)]
#[repr(C)]
pub struct Synset {
    pub words: PString,
    pub definition: PString,
    pub edges: PVec<Edge>,
}

#[derive(Persistent)]
#[repr(C)]
pub struct Edge {
    /// In any of the four objects.
    pub to: Ptr<Synset>,
    /// WordNet's symbol for it, padded with a space.
    pub relation: [u8; 2],
}

pub fn parts(tx: &ReadTx) -> Result<Vec<Ref<'_, PartOfSpeech>>> {
    PARTS.iter().map(|part| tx.open(&format!("{HOME}/{part}"))).collect()
}

/// Replaces any earlier graph. Other processes see all of the old one, or all of the new.
pub fn build(tx: &mut WriteTx, source: &[Vec<Entry>]) -> Result<()> {
    if tx.exists(HOME)? {
        for old in tx.list(HOME)? {
            tx.remove(&old.name)?;
            tx.delete_object(old.object)?;
        }
    }
    let mut places = HashMap::new();
    for (name, entries) in PARTS.iter().zip(source) {
        let part = tx.create(&format!("{HOME}/{name}"), PartOfSpeech::default())?;
        let (synsets, senses) = (part.at(|part| &part.synsets), part.at(|part| &part.senses));
        // A vector that grew would move its items from under the pointers to them.
        synsets.reserve(tx, entries.len())?;
        for entry in entries {
            let synset = synsets.push(tx, Synset::default())?;
            synset.at(|synset| &synset.words).set(tx, &entry.words.join(", "))?;
            synset.at(|synset| &synset.definition).set(tx, &entry.definition)?;
            for word in &entry.words {
                let meanings = senses.get_or_insert(tx, &word.to_lowercase(), PVec::new())?;
                let meaning = meanings.push(tx, Ptr::null())?;
                tx.point(meaning, synset)?;
            }
            places.insert(entry.key, synset);
        }
    }
    for entry in source.iter().flatten() {
        let edges = places[&entry.key].at(|synset| &synset.edges);
        edges.reserve(tx, entry.edges.len())?;
        for &(relation, key @ (part, number)) in &entry.edges {
            let missing = || Error::other(format!("data.{} has no synset {number}", PARTS[part]));
            let edge = edges.push(tx, Edge { to: Ptr::null(), relation })?;
            tx.point(edge.at(|edge| &edge.to), *places.get(&key).ok_or_else(missing)?)?;
        }
    }
    Ok(())
}

/// Visits every node, and follows every edge.
pub fn count(tx: &ReadTx) -> Result<String> {
    let (mut nodes, mut edges, mut crossings) = (0, 0, 0);
    for part in parts(tx)? {
        for synset in part.at(|part| &part.synsets).iter()? {
            nodes += 1;
            for edge in synset.at(|synset| &synset.edges).iter()? {
                let Some(to) = edge.follow(|edge| &edge.to)? else { continue };
                edges += 1;
                crossings += u64::from(to.handle().object() != part.handle().object());
            }
        }
    }
    Ok(format!("{nodes} nodes and {edges} edges, of which {crossings} cross objects"))
}
