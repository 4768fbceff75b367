//! Choosing the key to go by. Costs are in rows of a plain scan, like those of SQLite's own tables.

use super::plan::Term;
use super::{BY_ROWID, Key, KeyKind, Layout, Operator, ROWID};
use perdure::table::raw::{Collation, Part};

/// A table that is empty when a statement is compiled may not stay so.
const FEWEST_ROWS: u64 = 16;
/// What is assumed where the values are not known yet.
const LIST_MEMBERS: f64 = 10.0;
const PASSING_AN_EQUALITY: f64 = 0.1;
const PASSING_A_BOUND: f64 = 0.25;
/// The cost of handing a row to SQLite, and of one comparison in a sort.
const GIVING: f64 = 2.0;
const COMPARING: f64 = 0.3;

/// The numbers are those of a key and of terms.
#[derive(Clone, PartialEq, Default)]
pub struct Path {
    pub key: usize,
    /// For the key's first parts.
    pub equal: Vec<usize>,
    /// For the part after those.
    pub lower: Option<usize>,
    pub upper: Option<usize>,
    pub is_reverse: bool,
    pub is_ordered: bool,
    pub is_single: bool,
    pub rows: f64,
    pub cost: f64,
}

impl Path {
    /// `can_seek` says which terms a key may be used for.
    pub fn choose(
        layout: &Layout,
        terms: &[Term],
        can_seek: &dyn Fn(usize) -> bool,
        order: &[Part],
        limit: Option<u64>,
    ) -> Self {
        let paths = layout.keys.iter().enumerate().filter_map(|(number, key)| {
            let mut path = Self::along(number, key, terms, can_seek);
            let direction = path.direction(key, terms, order);
            (path.is_ordered, path.is_reverse) = (direction.is_some(), direction == Some(true));
            path.estimate(key, layout.rows.max(FEWEST_ROWS) as f64, terms, limit);
            (key.kind != KeyKind::Hash || !path.equal.is_empty()).then_some(path)
        });
        let better = |one: &Self, other: &Self| {
            other.is_single.cmp(&one.is_single).then(one.cost.total_cmp(&other.cost))
        };
        paths.min_by(better).unwrap_or_default()
    }

    fn along(number: usize, key: &Key, terms: &[Term], can_seek: &dyn Fn(usize) -> bool) -> Self {
        let mut path = Self { key: number, ..Self::default() };
        for part in &key.parts {
            let find = |is_wanted: &dyn Fn(Operator) -> bool| {
                (0..terms.len()).find(|&at| {
                    let Term { column, operator, collation, .. } = terms[at];
                    let is_alike = column == ROWID || collation == part.collation;
                    column == part.column && is_alike && is_wanted(operator) && can_seek(at)
                })
            };
            let equal = find(&|it| it == Operator::Equal).or_else(|| find(&Operator::is_equality));
            if equal.is_none() && key.kind != KeyKind::Hash {
                path.lower = find(&|it| matches!(it, Operator::Greater { .. }));
                path.upper = find(&|it| matches!(it, Operator::Less { .. }));
            }
            let Some(equal) = equal else { return path };
            path.equal.push(equal);
        }
        let is_one_value = |at: &usize| terms[*at].operator == Operator::Equal;
        path.is_single = key.is_unique && path.equal.iter().all(is_one_value);
        path
    }

    /// Whether the key must be gone through backwards to give an order, if it can give it.
    fn direction(&self, key: &Key, terms: &[Term], order: &[Part]) -> Option<bool> {
        if order.is_empty() || self.is_single {
            return Some(false);
        } else if key.kind == KeyKind::Hash {
            return None;
        }
        let is_fixed =
            |at: usize| self.equal.get(at).is_some_and(|it| terms[*it].operator != Operator::In);
        let is_constant = |wanted: &Part| {
            key.parts.iter().enumerate().any(|(at, part)| {
                let is_as_strict = [wanted.collation, Collation::Binary].contains(&part.collation);
                is_fixed(at) && part.column == wanted.column && is_as_strict
            })
        };
        let varying = key.parts.iter().enumerate().filter(|(at, _)| !is_fixed(*at)).map(|it| it.1);
        let mut given = varying.chain((key.kind == KeyKind::Index).then_some(&BY_ROWID));
        let mut direction = None;
        for wanted in order.iter().filter(|wanted| !is_constant(wanted)) {
            let part = given.next().filter(|part| part.column == wanted.column)?;
            let is_reverse = part.is_descending != wanted.is_descending;
            if *direction.get_or_insert(is_reverse) != is_reverse {
                return None;
            } else if part.column == ROWID {
                break;
            } else if part.collation != wanted.collation {
                return None;
            }
        }
        Some(direction.unwrap_or(false))
    }

    /// Those that it goes by.
    pub fn terms(&self) -> impl Iterator<Item = usize> {
        self.equal.iter().copied().chain(self.lower).chain(self.upper)
    }

    pub fn is_whole_table(&self) -> bool {
        self.key == 0 && self.terms().next().is_none()
    }

    fn estimate(&mut self, key: &Key, rows: f64, terms: &[Term], limit: Option<u64>) {
        let members =
            |at: usize| if terms[at].operator == Operator::In { LIST_MEMBERS } else { 1.0 };
        let seeks: f64 = self.equal.iter().map(|at| members(*at)).product();
        let per_seek =
            self.equal.len().checked_sub(1).map_or(rows, |last| key.rows_per_value[last]);
        let bounds = self.lower.iter().chain(&self.upper).count() as i32;
        let visited = (seeks * per_seek).min(rows) * PASSING_A_BOUND.powi(bounds);
        let passing =
            (0..terms.len()).filter(|at| self.terms().all(|used| used != *at)).map(|at| {
                let is_equality = terms[at].operator.is_equality();
                if is_equality { PASSING_AN_EQUALITY * members(at).sqrt() } else { PASSING_A_BOUND }
            });
        self.rows = (visited * passing.product::<f64>()).max(1.0);
        let seeking = match key.kind {
            _ if self.equal.is_empty() && bounds == 0 => 0.0,
            KeyKind::Hash => seeks,
            _ => seeks.min(rows.sqrt()) * rows.log2() / 2.0,
        };
        let visiting = visited * if key.kind == KeyKind::Index { 2.0 } else { 1.0 };
        let wanted = limit.map_or(1.0, |limit| (limit as f64 / self.rows).min(1.0));
        self.cost = seeking
            + wanted * GIVING * self.rows
            + match self.is_ordered {
                true => wanted * visiting,
                false => visiting + COMPARING * self.rows * (wanted * self.rows + 2.0).log2(),
            };
    }

    /// For `EXPLAIN QUERY PLAN`, as in `by_name (=,>) sorted`.
    pub fn describe(&self, layout: &Layout, terms: &[Term]) -> String {
        let signs = Vec::from_iter(self.terms().map(|at| match terms[at].operator {
            Operator::Equal => "=",
            Operator::In => "IN",
            Operator::Is => "IS",
            Operator::Less { .. } => "<",
            Operator::Greater { .. } => ">",
        }));
        let name = &layout.keys[self.key].name;
        let sorting = if self.is_ordered { "" } else { ", then sort" };
        match &signs[..] {
            [] => format!("all by {name}{sorting}"),
            signs => format!("{name} ({}){sorting}", signs.join(",")),
        }
    }
}
