//! `perdure import`

use crate::failure::{Failure, Outcome};
use crate::{choice::among, location::Location, output};
use perdure_import::{
    Delimiter, Document, Encoding, Format, Options, Ragged, RepeatedColumns, RepeatedHeader,
    Spaces, explain, import,
};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

/// Input shorter than this is checked before a store is made for it.
const TRIAL_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Import {
    /// The file, plain, gzip or zstd; `-` is standard input
    file: PathBuf,
    /// The name to give the document
    name: String,
    /// Take NAME from any object that has it
    #[arg(long)]
    replace: bool,
    /// The syntax [default: by the file's name, else by its content]
    #[arg(long, value_name = "SYNTAX", value_parser = among::<Format>(Format::WORDS))]
    format: Option<Format>,
    /// Make a map from this field to its record
    #[arg(long, value_name = "FIELD")]
    key: Option<String>,
    /// For text that is neither UTF-8 nor UTF-16, such as windows-1252
    #[arg(long, value_name = "LABEL")]
    encoding: Option<Encoding>,
    #[command(flatten)]
    csv: Csv,
}

#[derive(clap::Args)]
#[command(next_help_heading = "CSV")]
struct Csv {
    /// Convert the cells that would print back as they were written
    #[arg(long)]
    infer: bool,
    /// As --infer, and also convert forms such as 1.50 and 2e-3
    #[arg(long)]
    infer_decimals: bool,
    /// One ASCII character, or `tab` [default: judged from the first rows]
    #[arg(long, value_name = "C")]
    delimiter: Option<Delimiter>,
    /// Drop N lines, and trust that the header comes next
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,
    /// The first row is data; name the columns column_1 and so on
    #[arg(long)]
    no_header: bool,
    /// A quotation mark is an ordinary character
    #[arg(long)]
    no_quotes: bool,
    /// Leave CRLF and CR inside quoted cells as they are
    #[arg(long)]
    keep_line_breaks: bool,
    /// What to do with spaces around cells and column names
    #[arg(long, value_name = "HOW", value_parser = among::<Spaces>(Spaces::WORDS))]
    spaces: Option<Spaces>,
    /// What to do with rows that are not as wide as the header
    #[arg(long, value_name = "HOW", value_parser = among::<Ragged>(Ragged::WORDS))]
    ragged: Option<Ragged>,
    /// What to do with columns that share a name
    #[arg(long, value_name = "HOW", value_parser = among::<RepeatedColumns>(RepeatedColumns::WORDS))]
    repeated_columns: Option<RepeatedColumns>,
    /// What to do with a row that equals the header
    #[arg(long, value_name = "HOW", value_parser = among::<RepeatedHeader>(RepeatedHeader::WORDS))]
    repeated_header: Option<RepeatedHeader>,
}

impl Import {
    pub fn run(self, location: &Location) -> Outcome {
        let path = Some(self.file.as_path()).filter(|path| path.as_os_str() != "-");
        let source = path.map_or("standard input".into(), |path| path.display().to_string());
        let unreadable = |error| Failure::new(format!("cannot read {source}: {error}"));
        let (mut input, length): (Box<dyn Read>, _) = match path {
            Some(path) => {
                let file = File::open(path).map_err(unreadable)?;
                let status = file.metadata().map_err(unreadable)?;
                (Box::new(file), status.is_file().then_some(status.len()))
            }
            None => (Box::new(io::stdin().lock()), None),
        };
        let (options, mut start) = (self.options(), Vec::new());
        if location.path()?.read_dir().map_or(true, |mut files| files.next().is_none()) {
            let read = input.by_ref().take(TRIAL_BYTES).read_to_end(&mut start);
            if (read.map_err(unreadable)? as u64) < TRIAL_BYTES {
                input = Box::new(io::empty());
                import(&*start, path, &options, &mut Document(None))
                    .map_err(|error| explain(error, &source))?;
            }
        }
        let store = location.open_to_make(&self.name)?;
        let template = match length {
            Some(_) => "{wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "{spinner} {bytes} read",
        };
        let (input, mut notes) = (start.chain(input), Vec::new());
        let progress = output::progress(length, template);
        let loaded = store.load(&self.name, self.replace, |builder| {
            import(progress.wrap_read(input), path, &options, &mut Document(Some(builder)))
                .map(|summary| notes = summary.notes)
                .map_err(|error| explain(error, &source))
        });
        progress.finish_and_clear();
        loaded.map_err(Failure::offering_replace)?;
        notes.iter().for_each(output::note);
        Ok(())
    }

    fn options(&self) -> Options {
        let csv = &self.csv;
        Options {
            format: self.format,
            key: self.key.clone(),
            encoding: self.encoding,
            infer: csv.infer,
            infer_decimals: csv.infer_decimals,
            delimiter: csv.delimiter,
            skip_rows: csv.skip_rows,
            no_header: csv.no_header,
            no_quotes: csv.no_quotes,
            keep_line_breaks: csv.keep_line_breaks,
            spaces: csv.spaces,
            ragged: csv.ragged,
            repeated_columns: csv.repeated_columns,
            repeated_header: csv.repeated_header,
        }
    }
}
