//! `perdure unpack`

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output};
use perdure::{Error, ErrorKind, UnpackOptions};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Unpack {
    /// What `pack` wrote; `-` is standard input
    file: PathBuf,
    /// The name to give the copy; / restores a packed directory as the whole store
    name: String,
    /// Take NAME from whatever has it. Only a directory replaces a directory, whose names all go
    #[arg(long)]
    replace: bool,
    /// Let late links to names outside the pack follow those names in this store
    #[arg(long)]
    keep_late_links: bool,
    /// Refuse a pack that unpacks to more than this
    #[arg(long, value_name = "BYTES[K|M|G|T]", value_parser = bytes, default_value = "16G")]
    limit: u64,
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    let mut units = [('K', 10), ('M', 20), ('G', 30), ('T', 40)].into_iter();
    let scaled = units.find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)));
    let (digits, shift) = scaled.unwrap_or((text, 0));
    let bytes = digits.parse().ok().and_then(|count: u64| count.checked_mul(1 << shift));
    bytes.ok_or("expected a size such as 500M or 2T")
}

impl Unpack {
    pub fn run(self, location: &Location) -> Outcome {
        let path = Some(self.file.as_path()).filter(|path| path.as_os_str() != "-");
        let source = path.map_or("standard input".into(), |path| path.display().to_string());
        let unreadable = |error| Failure::new(format!("cannot read {source}: {error}"));
        let mut input: Box<dyn Read> = match path {
            Some(path) => Box::new(File::open(path).map_err(unreadable)?),
            None => Box::new(io::stdin().lock()),
        };
        let mut start = Vec::new();
        input.by_ref().take(16).read_to_end(&mut start).map_err(unreadable)?;
        perdure::check_pack_start(&start).map_err(|it| Failure::new(format!("{source}: {it}")))?;
        let is_top = !self.name.is_empty() && self.name.bytes().all(|byte| byte == b'/');
        let store =
            if is_top { location.open_or_make() } else { location.open_to_make(&self.name) }?;
        let options = UnpackOptions::new().replace(self.replace).limit_bytes(self.limit);
        let options = options.keep_late_links(self.keep_late_links);
        let progress = output::progress(None, "{spinner} {bytes} read");
        let unpacked = store.unpack(progress.wrap_read(start.chain(input)), &self.name, options);
        progress.finish_and_clear();
        unpacked.map_err(explain)
    }
}

fn explain(error: Error) -> Failure {
    let is_about_trust = error.to_string().ends_with("trust the pack");
    match error.kind() {
        ErrorKind::TooLarge if is_about_trust => Failure::new(format!("{error} (--limit)")),
        _ if is_about_trust => Failure::new(format!("{error} (--keep-late-links)")),
        // The damage is the pack's, so checking the store would not help.
        ErrorKind::Damaged => Failure::new(error),
        _ => Failure::offering_replace(error),
    }
}
