//! Decides between JSON, JSON Lines and CSV.

use std::path::Path;

use crate::window::Window;
use crate::{Document, Format, InputError, Options, parse_json};

const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub format: Format,
    /// Only the content speaks for the format.
    pub is_guess: bool,
    pub is_named_tsv: bool,
}

pub(crate) fn choose(
    window: &mut Window,
    file_name: Option<&Path>,
    options: &Options,
) -> Result<Choice, InputError> {
    let name = file_name.unwrap_or(Path::new("")).to_string_lossy().to_ascii_lowercase();
    let mut extensions = name.rsplit('.').take(name.matches('.').count());
    let extension = extensions.find(|part| !matches!(*part, "gz" | "gzip" | "zst" | "zstd"));
    let stated = options.format.or(match extension {
        Some("json" | "geojson") => Some(Format::Json),
        Some("jsonl" | "ndjson") => Some(Format::JsonLines),
        Some("csv" | "tsv" | "tab") => Some(Format::Csv),
        _ => None,
    });
    let format = match stated {
        Some(format) => format,
        None => sniff(window.look_ahead(SAMPLE_BYTES)?, options)?,
    };
    Ok(Choice {
        format,
        is_guess: stated.is_none(),
        is_named_tsv: matches!(extension, Some("tsv" | "tab")),
    })
}

fn sniff(sample: &str, options: &Options) -> Result<Format, InputError> {
    let sample = sample.trim_ascii();
    let (first_line, later_lines) = sample.split_once(['\n', '\r']).unwrap_or((sample, ""));
    let line_is_json = parse_json(first_line, &mut Document(None)).is_ok();
    let has_more = !later_lines.is_empty();
    Ok(match sample.bytes().next() {
        _ if options.delimiter.is_some() || options.skip_rows.is_some() => Format::Csv,
        _ if first_line.starts_with("\"sep=") && has_more => Format::Csv,
        Some(b'{') if line_is_json && options.key.is_some() => Format::JsonLines,
        Some(b'{' | b'[') if line_is_json && has_more => Format::JsonLines,
        Some(b'{' | b'[') | None => Format::Json,
        _ if line_is_json && has_more => return Err(unknown()),
        _ if line_is_json => Format::Json,
        _ => Format::Csv,
    })
}

pub(crate) fn unknown() -> InputError {
    InputError::new("cannot tell the format from the content; pass --format json, jsonl or csv")
}
