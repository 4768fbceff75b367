//! The bounds that keep the heap under 256 MB whatever the input.

/// Lists and maps open at once in one JSON text.
pub const MAX_DEPTH: usize = 10_000;

/// Text held at once: one string, integer, CSV row, or record of a `--key` import.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// Text of one float. Far past this, the standard library clamps exponents and rounds wrongly.
pub const MAX_FLOAT_BYTES: usize = 64 << 10;

/// One value of the `--key` field.
pub const MAX_KEY_BYTES: usize = 64 << 10;

/// Cells in one CSV row.
pub const MAX_COLUMNS: usize = 100_000;

/// The header row of a CSV file.
pub const MAX_HEADER_BYTES: usize = 4 << 20;

/// The history that a zstd frame may ask its reader to keep.
pub const MAX_ZSTD_WINDOW_BYTES: usize = 64 << 20;
