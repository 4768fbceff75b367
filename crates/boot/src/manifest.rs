//! What went onto the NVDIMM: a line for the boot, one for each object, and a last that says so.

use perdure::ObjectId;
use perdure::shipment::Digest;
use std::collections::BTreeMap;
use std::fmt::Write;

const FIRST: &str = "perdure boot 1";
const LAST: &str = "end";

pub struct Manifest {
    /// When, in milliseconds since 1970.
    pub stamp: u64,
    /// Which boot of the host it was.
    pub host_boot: u128,
    pub objects: BTreeMap<ObjectId, Digest>,
}

impl Manifest {
    pub fn encode(&self) -> String {
        let mut text = format!("{FIRST} {} {}\n", self.stamp, self.host_boot);
        for (id, digest) in &self.objects {
            let halves = digest.as_chunks().0.iter().map(|half| ObjectId::from_bytes(*half));
            let _ =
                writeln!(text, "{id}{}", String::from_iter(halves.map(|half| format!(" {half}"))));
        }
        text + LAST
    }

    pub fn decode(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix(FIRST)?.strip_suffix(LAST)?.split_whitespace();
        let (stamp, host_boot) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let ids = words.map(ObjectId::from_hex).collect::<Option<Vec<_>>>()?;
        let entry = |[id, first, second]: &[ObjectId; 3]| {
            Some((*id, [first.to_bytes(), second.to_bytes()].concat().try_into().ok()?))
        };
        Some(Self {
            stamp,
            host_boot,
            objects: ids.as_chunks().0.iter().map(entry).collect::<Option<_>>()?,
        })
    }
}
