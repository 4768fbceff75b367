//! The flags of `perdure import`. Every value type parses from the flag's text with `FromStr`.

use std::str::FromStr;

/// One field for each flag. Those after `encoding` apply to CSV only.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--format`: else taken from the file's name, else from its content.
    pub format: Option<Format>,
    /// `--key FIELD`: make a map from this field to its record.
    pub key: Option<String>,
    /// `--encoding`: for text with no byte-order mark that is neither UTF-8 nor UTF-16.
    pub encoding: Option<Encoding>,
    /// `--infer`: convert the cells that would print back as they were written.
    pub infer: bool,
    /// `--infer-decimals`: `--infer`, and also convert forms such as `1.50` and `2e-3`.
    pub infer_decimals: bool,
    /// `--delimiter`: else taken from a `sep=` line, else from the first rows.
    pub delimiter: Option<Delimiter>,
    /// `--skip-rows N`: drop N lines, and trust that the header comes next.
    pub skip_rows: Option<u64>,
    /// `--no-header`: the first row is data; columns are named `column_1` and so on.
    pub no_header: bool,
    /// `--no-quotes`: a quotation mark is an ordinary character.
    pub no_quotes: bool,
    /// `--keep-line-breaks`: leave CRLF and CR inside quoted cells as they are.
    pub keep_line_breaks: bool,
    /// `--spaces`
    pub spaces: Option<Spaces>,
    /// `--ragged`
    pub ragged: Option<Ragged>,
    /// `--repeated-columns`
    pub repeated_columns: Option<RepeatedColumns>,
    /// `--repeated-header`
    pub repeated_header: Option<RepeatedHeader>,
}

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($(#[$item_doc:meta])* $item:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$item_doc])* $item,)+
        }

        impl $name {
            /// What it parses from.
            pub const WORDS: &[&str] = &[$($word),+];
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$item),)+
                    _ => Err(format!("expected one of: {}", Self::WORDS.join(", "))),
                }
            }
        }
    };
}

choices! {
    /// The syntax of the input.
    Format {
        Json = "json",
        JsonLines = "jsonl",
        Csv = "csv",
    }
}

choices! {
    /// What to do with spaces around cells and column names.
    Spaces {
        /// Drop those outside quotes.
        Trim = "trim",
        /// They are data.
        Keep = "keep",
    }
}

choices! {
    /// What to do with rows that are not as wide as the header.
    Ragged {
        /// Fill short rows with empty cells.
        Pad = "pad",
        /// Also keep the extra cells of long rows, as `column_N`.
        Keep = "keep",
    }
}

choices! {
    /// What to do with columns that share a name.
    RepeatedColumns {
        /// Call the later ones `name_2`, `name_3` and so on.
        Rename = "rename",
        First = "first",
        Last = "last",
    }
}

choices! {
    /// What to do with a row that equals the header, as joined files have.
    RepeatedHeader {
        Skip = "skip",
        Keep = "keep",
    }
}

/// The ASCII character between cells, or the word `tab`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !matches!(byte, b'"' | b'\r' | b'\n' | 0) => Ok(Self(byte)),
            _ => {
                Err("expected `tab`, or one ASCII character that is no quote or line break".into())
            }
        }
    }
}

/// A text encoding, by any of its WHATWG labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        let find = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        // Python spells some labels with an extra hyphen, as in latin-1.
        find(label).or_else(|| find(&label.replace('-', ""))).map(Self).ok_or_else(|| {
            "expected an encoding such as utf-8, utf-16le, windows-1252 or shift_jis".into()
        })
    }
}
