//! Keys and values as the command lines print them.

use alloc::string::String;
use core::fmt::Write;

/// Backslashes, control characters and whatever is not UTF-8 become `\xHH`.
pub fn escaped(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let escape = |text: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    };
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            // A byte order mark would be lost at the start of a file.
            if letter.is_control() || matches!(letter, '\\' | '\u{feff}') {
                escape(&mut text, letter.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(letter);
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}
