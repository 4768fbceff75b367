//! Finds the delimiter and the start of the table by trying each candidate on the first rows.

use super::row::Rows;
use crate::format::{self, Choice};
use crate::window::Window;
use crate::{Delimiter, InputError, Options, Position};

const CANDIDATES: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLE_ROWS: usize = 100;

/// Leaves the window before the table's first row, and returns the delimiter.
pub(super) fn find(
    window: &mut Window,
    choice: Choice,
    options: &Options,
) -> Result<u8, InputError> {
    let declared = declared_delimiter(window)?;
    let skipped_lines = options.skip_rows.unwrap_or(0).max(declared.is_some().into());
    for _ in 0..skipped_lines {
        if window.skip_while(|byte| !matches!(byte, b'\n' | b'\r'))?.is_none() {
            break;
        }
        window.cursor += if window.look_ahead(2)? == "\r\n" { 2 } else { 1 };
    }
    let sample = match options.delimiter.or(declared) {
        Some(Delimiter(delimiter)) => Sample::take(window, delimiter, options)?,
        None => best_sample(window, choice, options)?,
    };
    if options.skip_rows.is_none() && !options.no_header {
        sample.refuse_title()?;
    }
    Ok(sample.delimiter)
}

/// Reads a first line such as `sep=;`, which Excel understands.
fn declared_delimiter(window: &mut Window) -> Result<Option<Delimiter>, InputError> {
    let line = window.look_ahead(16)?.split(['\n', '\r']).next().unwrap_or("");
    let line = line.trim_matches('"').to_ascii_lowercase();
    Ok(line.strip_prefix("sep=").and_then(|delimiter| delimiter.parse().ok()))
}

fn best_sample(
    window: &mut Window,
    choice: Choice,
    options: &Options,
) -> Result<Sample, InputError> {
    let usual = if choice.is_named_tsv { b'\t' } else { b',' };
    let mut samples = Vec::new();
    for delimiter in CANDIDATES {
        let sample = Sample::take(window, delimiter, options)?;
        if choice.is_named_tsv && delimiter == usual && sample.splits_first_row() {
            return Ok(sample);
        }
        if sample.is_plausible() {
            samples.push(sample);
        }
    }
    samples.sort_by(|a, b| b.fit().total_cmp(&a.fit()));
    match &samples[..] {
        // Nearly any text is a table of one column, broken JSON included.
        [] if choice.is_guess => Err(format::unknown()),
        [] => Sample::take(window, usual, options),
        [best, second, ..] if best.fit() == second.fit() => {
            let (best, second) = (spelled(best.delimiter), spelled(second.delimiter));
            Err(window.error_here(format!(
                "the first rows split equally well in two ways; pass --delimiter {best} or --delimiter {second}"
            )))
        }
        _ => Ok(samples.swap_remove(0)),
    }
}

/// The delimiter as it is typed in a shell.
pub(super) fn spelled(delimiter: u8) -> String {
    match delimiter {
        b'\t' => "tab".into(),
        _ => format!("{:?}", char::from(delimiter)),
    }
}

struct Shape {
    position: Position,
    width: usize,
    used_width: usize,
}

/// The first rows, as one delimiter splits them.
struct Sample {
    delimiter: u8,
    rows: Vec<Shape>,
    /// The last row is malformed, and only the cells up to the fault are counted.
    ends_in_fault: bool,
}

impl Sample {
    fn take(window: &mut Window, delimiter: u8, options: &Options) -> Result<Self, InputError> {
        let mut sample = Self { delimiter, rows: Vec::new(), ends_in_fault: false };
        let mut rows = Rows::new(delimiter, options);
        window.track_to(window.cursor);
        window.mark();
        while sample.rows.len() < SAMPLE_ROWS && !sample.ends_in_fault {
            let (offset, width, used_width) = match rows.advance(window) {
                Ok(true) => (rows.start, rows.cells.len(), rows.used_width(&window.text)),
                Ok(false) => break,
                Err(error) if window.is_broken() => return Err(error),
                Err(_) => {
                    sample.ends_in_fault = true;
                    (window.cursor, rows.cells.len() + 1, 0)
                }
            };
            sample.rows.push(Shape { position: window.position_at(offset), width, used_width });
        }
        window.rewind();
        Ok(sample)
    }

    fn split_widths(&self) -> Vec<usize> {
        self.rows.iter().map(|row| row.width).filter(|&width| width > 1).collect()
    }

    fn splits_first_row(&self) -> bool {
        self.rows.first().is_some_and(|row| row.width > 1)
    }

    fn is_plausible(&self) -> bool {
        self.splits_first_row() || 2 * self.split_widths().len() > self.rows.len()
    }

    /// Highest when every row is split, and all into the same number of cells.
    fn fit(&self) -> f64 {
        let widths = self.split_widths();
        let (_, agreeing) = commonest(&widths);
        (widths.len() + agreeing) as f64
            / (self.rows.len() + usize::from(self.ends_in_fault)) as f64
    }

    /// A narrow first row may be a title, or the header of one column whose cells hold the
    /// delimiter. Nothing in the file tells which.
    fn refuse_title(&self) -> Result<(), InputError> {
        let widths: Vec<usize> = self.rows.iter().map(|row| row.used_width).collect();
        let (usual_width, _) = commonest(&widths);
        let index = widths.iter().position(|&width| width >= usual_width).unwrap_or(0);
        if index == 0 {
            return Ok(());
        }
        let (first, line) = (self.rows[0].position, self.rows[index].position.line);
        Err(InputError::at(
            first,
            format!(
                "this row is narrower than those below it, like a title; pass --skip-rows {} if the \
                 header is on line {line}, or --skip-rows {} if it is this row (the delimiter was \
                 taken to be {}; --delimiter changes that)",
                line - 1,
                first.line - 1,
                spelled(self.delimiter)
            ),
        ))
    }
}

/// The most frequent width and its count. The earliest wins a tie.
fn commonest(widths: &[usize]) -> (usize, usize) {
    let counted = |&width: &usize| (width, widths.iter().filter(|&&other| other == width).count());
    widths.iter().rev().map(counted).max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}
