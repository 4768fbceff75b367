//! Splitting a line of the shell's into words.

use alloc::{string::String, vec::Vec};

/// The words, and whether the line ends in `&`. Quotes and backslashes are as in a Unix shell.
pub fn split(line: &str) -> Result<(Vec<String>, bool), &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let (mut letters, mut is_background) = (line.chars().peekable(), false);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, '#') if word.is_none() => break,
            (None, _) if letter.is_whitespace() => words.extend(word.take()),
            _ if is_background => return Err("& ends a line"),
            (Some(open), _) if letter == open => quote = None,
            (None, '\'' | '"') => (quote, _) = (Some(letter), word.get_or_insert_default()),
            (None, '\\') => word.get_or_insert_default().extend(letters.next()),
            (Some('"'), '\\') => word
                .get_or_insert_default()
                .push(letters.next_if(|it| "\"\\".contains(*it)).unwrap_or('\\')),
            (None, '&') => is_background = true,
            (None, '|' | '<' | '>' | ';') => {
                return Err("a line has one command, with no pipe or redirection");
            }
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("a quote is not closed") } else { Ok((words, is_background)) }
}
