//! Just enough of SQL's spelling to tell statements apart. SQLite does the parsing.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl Token<'_> {
    /// Whether it is this keyword or mark, and not in quotes.
    pub fn is(self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    /// The name that it spells, in any of SQLite's quotes or none.
    pub fn name(self) -> Option<String> {
        let (first, rest) = self.text.split_at_checked(1).unwrap_or_default();
        match first {
            "[" => rest.strip_suffix(']').map(String::from),
            "\"" | "'" | "`" => Some(rest.strip_suffix(first)?.replace(&first.repeat(2), first)),
            _ => self.text.bytes().all(is_in_word).then(|| self.text.into()),
        }
    }
}

/// What is not closed runs to the end of the text.
pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = &sql[at..];
            let through = |from: usize, end: &str| {
                rest[from..].find(end).map_or(rest.len(), |found| from + found + end.len())
            };
            let (length, counts) = match *rest.as_bytes() {
                [] => return None,
                [b' ' | b'\t'..=b'\r', ..] => (1, false),
                [0xef, 0xbb, 0xbf, ..] => (3, false),
                [b'-', b'-', ..] => (through(2, "\n"), false),
                [b'/', b'*', ..] => (through(2, "*/"), false),
                [b'[', ..] => (through(1, "]"), true),
                [b'"' | b'\'' | b'`', ..] => {
                    let (quote, mut end) = (&rest[..1], 0);
                    while rest[end..].starts_with(quote) {
                        end = through(end + 1, quote);
                    }
                    (end, true)
                }
                _ => (rest.bytes().take_while(|byte| is_in_word(*byte)).count().max(1), true),
            };
            at += length;
            if counts {
                return Some(Token { text: &rest[..length], start: at - length });
            }
        }
    })
}

/// Where the first statement starts, and where it ends if it has its semicolon. `None` if the text
/// has nothing but comments.
pub fn split(text: &str) -> Option<(usize, Option<usize>)> {
    let mut tokens = tokens(text).skip_while(|token| token.is(";")).peekable();
    let (first, mut is_trigger, mut latest) = (*tokens.peek()?, false, ["", ""]);
    for (count, token) in tokens.enumerate() {
        is_trigger |= count < 3 && first.is("CREATE") && token.is("TRIGGER");
        if token.is(";")
            && (!is_trigger || latest[0] == ";" && latest[1].eq_ignore_ascii_case("END"))
        {
            return Some((first.start, Some(token.end())));
        }
        latest = [latest[1], token.text];
    }
    Some((first.start, None))
}
