//! Remembers the line of each record, to report where a repeated key first appeared.
//!
//! The table holds runs of equal steps between lines. Evenly spaced records cost nothing, and
//! others about a byte each.

const MAX_TABLE_BYTES: usize = 32 << 20;
const MAX_RUN_BYTES: usize = 20;

#[derive(Default)]
pub(crate) struct LineTable {
    /// Varints: twice the step, plus one if a count other than 1 follows.
    closed_runs: Vec<u8>,
    step_lines: u64,
    step_count: u64,
    last_line: u64,
    is_full: bool,
}

impl LineTable {
    /// Adds the next record. Lines never decrease.
    pub fn push(&mut self, line: u64) {
        let step_lines = line - self.last_line;
        self.last_line = line;
        self.is_full |= self.closed_runs.len() + MAX_RUN_BYTES > MAX_TABLE_BYTES;
        if self.is_full {
            return;
        }
        if step_lines != self.step_lines {
            self.push_varint(self.step_lines << 1 | u64::from(self.step_count != 1));
            if self.step_count != 1 {
                self.push_varint(self.step_count);
            }
            (self.step_lines, self.step_count) = (step_lines, 0);
        }
        self.step_count += 1;
    }

    /// `None` if the table was full before that record came.
    pub fn line_of(&self, ordinal: u64) -> Option<u64> {
        let mut bytes = self.closed_runs.iter();
        let closed_runs = std::iter::from_fn(|| {
            let head = next_varint(&mut bytes)?;
            Some((head >> 1, if head & 1 == 1 { next_varint(&mut bytes)? } else { 1 }))
        });
        let (mut line, mut records_before) = (0, ordinal);
        for (step_lines, count) in closed_runs.chain([(self.step_lines, self.step_count)]) {
            if records_before < count {
                return Some(line + step_lines * (records_before + 1));
            }
            line += step_lines * count;
            records_before -= count;
        }
        None
    }

    fn push_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.closed_runs.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.closed_runs.push(value as u8);
    }
}

fn next_varint(bytes: &mut std::slice::Iter<u8>) -> Option<u64> {
    let mut value = 0;
    for (index, byte) in bytes.enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    // Through the public interface this would take gigabytes of input.
    #[test]
    fn a_full_table_forgets_later_lines_but_gives_no_wrong_one() {
        let line_of = |ordinal: u64| 1 + ordinal * 1000 + ordinal % 2;
        let mut table = LineTable::default();
        (0..17_000_000).for_each(|ordinal| table.push(line_of(ordinal)));
        assert!(table.closed_runs.len() <= MAX_TABLE_BYTES);
        assert_eq!(table.line_of(16_000_001), Some(line_of(16_000_001)));
        assert_eq!(table.line_of(16_999_999), None);
    }
}
