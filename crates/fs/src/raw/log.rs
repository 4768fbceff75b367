//! The logs, as files: the sync log in the head's tail, and what lanes held when the power failed.
//!
//! The sync log starts with an epoch, and only records that were summed with it count. A record is
//! a checksum, a count, that many line numbers of 4 bytes, and the lines.

use super::state::VOLATILE;
use crate::layout::*;
use alloc::{vec, vec::Vec};
use perdure_engine::Result;
use perdure_engine::platform::{File, Platform};
use perdure_format::{checksum, word_at};

pub(crate) const FIRST_RECORD: u64 = TAIL_START + 512;
const HEADER_BYTES: usize = 16;
const ENTRY_BYTES: usize = 4 + LINE_BYTES;

#[derive(Default)]
pub(crate) struct Batch {
    pub numbers: Vec<u32>,
    pub lines: Vec<Line>,
}

/// The log starts again once it has passed this.
pub(crate) fn usual_end(superblock: Superblock) -> u64 {
    FIRST_RECORD + superblock.lanes as u64 * (8 << 10)
}

/// Room for a record of every line, so that a full disk can still be synced, and so be emptied.
pub(crate) fn capacity(superblock: Superblock, groups: u64) -> u64 {
    usual_end(superblock) + 512 + groups * u64::from(GROUP) * ENTRY_BYTES as u64
}

pub(crate) fn epoch(head: &dyn File) -> Result<u64> {
    let mut epoch = [0; 8];
    head.read_at(TAIL_START, &mut epoch).map(|_| u64::from_le_bytes(epoch))
}

impl Batch {
    /// The record that belongs at `offset`.
    pub fn encode(&self, epoch: u64, offset: u64) -> Vec<u8> {
        let mut record = bytemuck::bytes_of(&[0, self.numbers.len() as u64]).to_vec();
        record.extend_from_slice(bytemuck::cast_slice(&self.numbers));
        record.extend_from_slice(bytemuck::cast_slice(&self.lines));
        let sum = checksum::of(&record[8..], epoch ^ offset);
        record[..8].copy_from_slice(&sum.to_le_bytes());
        record
    }

    fn decode(numbers: &[u8], number_bytes: usize, lines: &[u8]) -> Self {
        let numbers = numbers.chunks_exact(number_bytes).map(|it| &it[..4]);
        let all = numbers.map(bytemuck::pod_read_unaligned::<u32>).zip(lines.chunks_exact(64));
        let stored = all.filter(|(number, _)| number & VOLATILE == 0);
        let (numbers, lines) = stored
            .map(|(number, line)| (number, bytemuck::pod_read_unaligned::<Line>(line)))
            .unzip();
        Self { numbers, lines }
    }

    /// Neighbours go in one write.
    pub fn write_to(&self, object: &dyn File, superblock: Superblock) -> Result<()> {
        let mut done = 0;
        self.numbers.chunk_by(|one, next| one + 1 == *next).try_for_each(|run| {
            let lines = bytemuck::cast_slice(&self.lines[done..][..run.len()]);
            done += run.len();
            object.write_at(superblock.line_offset(run[0]) as u64, lines)
        })
    }
}

/// Offers every batch that is committed and may not be in the object, in order. Gives the end of
/// the sync log.
pub(crate) fn replay(
    head: &dyn File,
    object: &dyn File,
    superblock: Superblock,
    mut apply: impl FnMut(Batch) -> Result<()>,
) -> Result<u64> {
    let (epoch, length, mut at) = (epoch(head)?, head.length()?, FIRST_RECORD);
    loop {
        let mut header = [0; HEADER_BYTES];
        head.read_at(at, &mut header)?;
        let [sum, count]: [u64; 2] = bytemuck::cast(header);
        let bytes = count.saturating_mul(ENTRY_BYTES as u64).saturating_add(HEADER_BYTES as u64);
        if count == 0 || bytes > length.saturating_sub(at) {
            break;
        }
        let mut record = vec![0; bytes as usize];
        head.read_at(at, &mut record)?;
        if checksum::of(&record[8..], epoch ^ at) != sum {
            break;
        }
        let (numbers, lines) = record[HEADER_BYTES..].split_at(count as usize * 4);
        let batch = Batch::decode(numbers, 4, lines);
        // The log grows before the lines do, and the sync of a record covers that.
        let last_group = batch.numbers.iter().max().map_or(0, |line| line / GROUP);
        if capacity(superblock, u64::from(last_group) + 1) > length {
            break;
        }
        apply(batch)?;
        at += bytes;
    }
    // Two lanes never hold the same line, so their order does not matter.
    let (mut log, end) = (vec![0; LANE_LOG_BYTES], object.length()?);
    for lane in 0..superblock.lanes {
        let start = superblock.lane_log(lane) as u64;
        object.read_at(start, &mut log[..8])?;
        let count = word_at(&log, 0).unwrap_or(0).min(BATCH_LINES as u64) as usize;
        if count != 0 {
            object.read_at(start, &mut log)?;
            let batch = Batch::decode(&log[LOG_NUMBERS..][..count * 8], 8, &log[LOG_LINES..]);
            if batch.numbers.iter().all(|line| (superblock.line_offset(*line) as u64) < end) {
                apply(batch)?;
            }
        }
    }
    Ok(at)
}

/// Brings the object up to date with the logs, durably, and empties them. It can be cut short at
/// any point, and run again.
pub(crate) fn recover(
    platform: &dyn Platform,
    head: &dyn File,
    object: &dyn File,
    superblock: Superblock,
) -> Result<()> {
    // The last record's sync may have failed, or never come. Only a new write makes it durable.
    let mut records =
        vec![0; (replay(head, object, superblock, |_| Ok(()))? - TAIL_START) as usize];
    head.read_at(TAIL_START, &mut records)?;
    head.write_at(TAIL_START, &records)?;
    head.sync()?;
    replay(head, object, superblock, |batch| batch.write_to(object, superblock))?;
    object.reserve(superblock.lines_end(superblock.groups_in(object.length()?)))?;
    restart(platform, head, object)?;
    let mut was_logged = false;
    for start in (0..superblock.lanes).map(|lane| superblock.lane_log(lane) as u64) {
        let mut count = [0; 8];
        object.read_at(start, &mut count)?;
        if count != [0; 8] {
            object.write_at(start, &[0; 8])?;
            was_logged = true;
        }
    }
    if was_logged { object.sync() } else { Ok(()) }
}

/// Voids every record. The object must have them all.
pub(crate) fn restart(platform: &dyn Platform, head: &dyn File, object: &dyn File) -> Result<()> {
    object.sync()?;
    // Torn, it is just another epoch. It must be durable before a new record overwrites an old one.
    head.write_at(TAIL_START, &(platform.random()? as u64).to_le_bytes())?;
    head.sync()
}
