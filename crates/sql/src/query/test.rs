//! One comparison of a column with values.
//!
//! SQLite converts the two sides by their affinities, and does not say what the other side's is. A
//! numeric column makes the other side a number if it can be, whatever that is, so its tests are
//! exact. Any other column's text may be taken for a number. Such a test has *doubts*: it passes all
//! text that looks like one, and leaves the last word to SQLite.

use super::plan::Term;
use crate::ffi::Argument;
use crate::{Cell, Outcome};
use perdure::table::raw::{Affinity, Collation};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operator {
    Equal,
    In,
    /// Like `Equal`, but null is null.
    Is,
    Less {
        or_equal: bool,
    },
    Greater {
        or_equal: bool,
    },
}

impl Operator {
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::In | Self::Is)
    }
}

enum Kept {
    Plain(Cell<'static>),
    Text(Box<[u8]>),
    Bytes(Box<[u8]>),
}

impl Kept {
    #[inline]
    fn of(cell: Cell<'_>) -> Self {
        match cell {
            Cell::Null => Self::Plain(Cell::Null),
            Cell::Int(number) => Self::Plain(Cell::Int(number)),
            Cell::Float(number) => Self::Plain(Cell::Float(number)),
            Cell::Text(text) => Self::Text(text.into()),
            Cell::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }

    #[inline(always)]
    fn cell(&self) -> Cell<'_> {
        match self {
            Self::Plain(cell) => *cell,
            Self::Text(text) => Cell::Text(text),
            Self::Bytes(bytes) => Cell::Bytes(bytes),
        }
    }
}

pub struct Test {
    pub column: u32,
    pub operator: Operator,
    pub collation: Collation,
    /// In order, each once. With none, no row passes.
    values: Vec<Kept>,
    pub has_doubts: bool,
    /// Whether its value is a literal or a parameter.
    pub is_plain: bool,
    /// It can tell nothing, and passes every row.
    pub is_idle: bool,
    /// The path gives only rows that pass.
    pub is_served: bool,
}

impl Test {
    pub fn new(term: &Term, affinity: Affinity, argument: &mut Argument) -> Outcome<Self> {
        let Term { column, operator, collation, .. } = *term;
        let is_numeric = matches!(affinity, Affinity::Numeric | Affinity::Real);
        let (mut values, is_plain) = (Vec::new(), term.is_literal || argument.is_bound());
        let mut keep =
            |value: &mut Argument| match if is_numeric { value.numeric() } else { value.cell() } {
                Cell::Null if operator != Operator::Is => {}
                cell => values.push(Kept::of(cell)),
            };
        if operator == Operator::In {
            argument.each_member(keep)?;
            values.sort_unstable_by(|one, other| one.cell().compare(other.cell(), collation));
            values.dedup_by(|one, other| one.cell().compare(other.cell(), collation).is_eq());
        } else {
            keep(argument);
        }
        let (mut has_doubts, mut is_idle) = (false, false);
        for value in values.iter().filter(|_| !is_numeric) {
            match value.cell() {
                // Against a text column the number may become text instead, as infinity does `Inf`.
                number @ (Cell::Int(_) | Cell::Float(_)) => {
                    let is_infinite = matches!(number, Cell::Float(it) if it.is_infinite());
                    has_doubts = true;
                    is_idle |=
                        affinity == Affinity::Text && (is_infinite || !operator.is_equality());
                }
                // Any number is less than the text that a numeric column may hold.
                Cell::Text(_) => {
                    has_doubts |= !is_plain && matches!(operator, Operator::Less { .. })
                }
                _ => {}
            }
        }
        Ok(Self {
            column,
            operator,
            collation,
            values,
            has_doubts,
            is_plain,
            is_idle,
            is_served: false,
        })
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        self.values.iter().map(Kept::cell)
    }

    #[inline(always)]
    pub fn passes(&self, cell: Cell<'_>) -> bool {
        let order = |value: &Kept| cell.compare(value.cell(), self.collation);
        let is_met = match (self.operator, &self.values[..]) {
            (Operator::Less { or_equal }, [value]) => {
                cell != Cell::Null && (order(value) as i8) < i8::from(or_equal)
            }
            (Operator::Greater { or_equal }, [value]) => order(value) as i8 > -i8::from(or_equal),
            // SQLite does not say if the list has a collation of its own.
            (Operator::In, [_, ..]) if matches!(cell, Cell::Text(_)) => true,
            (_, [value]) => order(value).is_eq(),
            (_, values) => values.binary_search_by(|value| order(value).reverse()).is_ok(),
        };
        is_met || self.is_idle || self.has_doubts && cell.numeral().is_some()
    }
}
