//! The grammar, as a state machine that can stop before any token and resume there.

use super::token::{self, Fault, Number, Problem};
use crate::Sink;
use crate::limits::MAX_DEPTH;

pub(super) enum Stop<E> {
    Fault(Fault),
    Sink(E),
}

impl<E> From<Fault> for Stop<E> {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Value,
    ValueOrEnd,
    Key,
    KeyOrEnd,
    Colon,
    CommaOrEnd,
}

#[derive(Clone, Copy, PartialEq)]
enum Container {
    List,
    Map,
}

pub(super) struct Parser {
    open: Vec<Container>,
    expect: Expect,
    unescaped: String,
    /// A line break inside the value is an error.
    one_line: bool,
}

impl Parser {
    pub fn new(one_line: bool) -> Self {
        Self { open: Vec::new(), expect: Expect::Value, unescaped: String::new(), one_line }
    }

    /// Parses to the end of one value. After `Fault::OutOfText`, `cursor` is at the start of the
    /// unfinished token, and a call with more text goes on from there.
    pub fn resume<S: Sink>(
        &mut self,
        text: &str,
        cursor: &mut usize,
        is_complete: bool,
        sink: &mut S,
    ) -> Result<(), Stop<S::Error>> {
        // Local copies stay in registers.
        let (mut at, mut expect) = (*cursor, self.expect);
        let result = self.run(text, &mut at, &mut expect, is_complete, sink);
        (*cursor, self.expect) = (at, expect);
        result
    }

    /// The steps are in the order of a map entry, so one pass of the loop reads a whole entry.
    #[inline(always)]
    fn run<S: Sink>(
        &mut self,
        text: &str,
        at: &mut usize,
        expect: &mut Expect,
        is_complete: bool,
        sink: &mut S,
    ) -> Result<(), Stop<S::Error>> {
        let bytes = text.as_bytes();
        loop {
            if matches!(*expect, Expect::Key | Expect::KeyOrEnd) {
                match self.peek(bytes, at)? {
                    b'"' => {
                        let key = token::string(text, at, &mut self.unescaped)?;
                        sink.key(key).map_err(Stop::Sink)?;
                        *expect = Expect::Colon;
                    }
                    b'}' if *expect == Expect::KeyOrEnd => *expect = Expect::CommaOrEnd,
                    _ => return Err(Fault::At(*at, Problem::ExpectedKey).into()),
                }
            }
            if *expect == Expect::Colon {
                if self.peek(bytes, at)? != b':' {
                    return Err(Fault::At(*at, Problem::ExpectedColon).into());
                }
                *at += 1;
                *expect = Expect::Value;
            }
            if matches!(*expect, Expect::Value | Expect::ValueOrEnd) {
                *expect = match self.peek(bytes, at)? {
                    b']' if *expect == Expect::ValueOrEnd => Expect::CommaOrEnd,
                    first => self.value(first, text, at, is_complete, sink)?,
                };
            }
            while *expect == Expect::CommaOrEnd {
                let Some(&container) = self.open.last() else {
                    *expect = Expect::Value;
                    return Ok(());
                };
                match (self.peek(bytes, at)?, container) {
                    (b',', Container::Map) => *expect = Expect::Key,
                    (b',', Container::List) => *expect = Expect::Value,
                    (b'}', Container::Map) | (b']', Container::List) => {
                        self.open.pop();
                        sink.end().map_err(Stop::Sink)?;
                    }
                    (_, Container::Map) => {
                        return Err(Fault::At(*at, Problem::ExpectedMapEnd).into());
                    }
                    (_, Container::List) => {
                        return Err(Fault::At(*at, Problem::ExpectedListEnd).into());
                    }
                }
                *at += 1;
            }
        }
    }

    /// Reads a scalar or opens a container, and says what comes next.
    #[inline(always)]
    fn value<S: Sink>(
        &mut self,
        first: u8,
        text: &str,
        at: &mut usize,
        is_complete: bool,
        sink: &mut S,
    ) -> Result<Expect, Stop<S::Error>> {
        match first {
            b'"' => sink.string(token::string(text, at, &mut self.unescaped)?),
            b'-' | b'0'..=b'9' => match token::number(text, at, is_complete)? {
                Number::Int(value) => sink.int(value),
                Number::BigInt(decimal) => sink.big_int(decimal),
                Number::Float(value) => sink.float(value),
            },
            b'{' => {
                self.enter(Container::Map, at)?;
                return sink.begin_map().map(|()| Expect::KeyOrEnd).map_err(Stop::Sink);
            }
            b'[' => {
                self.enter(Container::List, at)?;
                return sink.begin_list().map(|()| Expect::ValueOrEnd).map_err(Stop::Sink);
            }
            b't' => token::word(text, at, "true").map(|()| sink.bool(true))?,
            b'f' => token::word(text, at, "false").map(|()| sink.bool(false))?,
            b'n' => token::word(text, at, "null").map(|()| sink.null())?,
            _ => return Err(Fault::At(*at, Problem::ExpectedValue).into()),
        }
        .map(|()| Expect::CommaOrEnd)
        .map_err(Stop::Sink)
    }

    #[inline(always)]
    fn enter(&mut self, container: Container, at: &mut usize) -> Result<(), Fault> {
        if self.open.len() == MAX_DEPTH {
            return Err(Fault::At(*at, Problem::TooDeep));
        }
        self.open.push(container);
        *at += 1;
        Ok(())
    }

    /// Skips white space and returns the first byte of the next token.
    #[inline(always)]
    fn peek(&self, bytes: &[u8], at: &mut usize) -> Result<u8, Fault> {
        loop {
            let &byte = bytes.get(*at).ok_or(Fault::OutOfText)?;
            if byte > b' ' || !token::is_space(byte) {
                return Ok(byte);
            }
            if self.one_line && matches!(byte, b'\n' | b'\r') {
                return Err(Fault::At(*at, Problem::LineEndsEarly));
            }
            *at += 1;
        }
    }
}
