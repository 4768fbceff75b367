//! Reading and writing files of [`Fact`]s.

use crate::Result;
use crate::error::if_found;
use crate::platform::{File, Open, Platform};
use alloc::{format, vec, vec::Vec};
use perdure_format::ledger::{Fact, RECORD_BYTES};

/// Empty if there is no such file.
pub fn read(platform: &dyn Platform, path: &str) -> Result<Vec<Fact>> {
    let Some(file) = if_found(platform.open(path, Open::Read))? else { return Ok(Vec::new()) };
    let mut bytes = vec![0; file.length()? as usize];
    file.read_at(0, &mut bytes)?;
    Ok(bytes.as_chunks().0.iter().filter_map(Fact::decode).collect())
}

/// Call as the file's only writer. A record that a crash cut short is overwritten.
pub fn append(file: &dyn File, facts: impl IntoIterator<Item = Fact>) -> Result<()> {
    let bytes: Vec<_> = facts.into_iter().flat_map(Fact::encode).collect();
    file.write_at(file.length()? / RECORD_BYTES as u64 * RECORD_BYTES as u64, &bytes)
}

/// Replaces the file, atomically and durably.
pub fn rewrite(
    platform: &dyn Platform,
    path: &str,
    facts: impl IntoIterator<Item = Fact>,
) -> Result<()> {
    let new = format!("{path}.new");
    let file = platform.open(&new, Open::Create)?;
    file.truncate(0)?;
    append(&*file, facts)?;
    file.sync()?;
    platform.rename(&new, path)?;
    platform.sync_directory(path.rsplit_once('/').map_or("", |(directory, _)| directory))
}
