//! Building the stored graph.

use crate::graph::{Edge, HOME, PARTS, PartOfSpeech, Synset};
use crate::source::Entry;
use perdure::{Error, PVec, Ptr, Result, WriteTx};
use std::collections::HashMap;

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
