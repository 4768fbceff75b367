//! The stored graph.

use alloc::{format, string::String, vec::Vec};
use perdure::{PMap, PString, PVec, Persistent, Ptr, ReadTx, Ref, Result};

/// The directory that names the four objects.
pub const HOME: &str = "/wordnet";
pub const PARTS: [&str; 4] = ["noun", "verb", "adj", "adv"];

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
