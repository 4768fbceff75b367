//! The columns of a list or map: every key that any of its records has, in the order they appear.

use crate::{Cell, lexer::quoted};
use perdure::Result;
use perdure::doc::Value;
use perdure::doc::raw::{Body, Container, Slot};
use perdure_engine::Scope;
use perdure_format::document::{Class, Meaning, Word};
use std::collections::{HashMap, HashSet};

/// Maps with more different keys than this are not records, and are shown whole.
const MOST_FIELDS: usize = 1000;

#[derive(PartialEq)]
pub enum Role {
    /// The item's key, in a map.
    Key,
    Field(String),
    /// An item that is no record.
    Item,
}

/// What all the values of a column are, if they are not null. New ones are made the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unknown,
    Bool,
    Nested,
    Other,
}

#[derive(PartialEq)]
pub struct Column {
    pub name: String,
    pub role: Role,
    pub kind: Kind,
    /// Whether some record lacks the key.
    pub is_optional: bool,
}

#[derive(PartialEq)]
pub struct Columns {
    pub all: Vec<Column>,
    pub has_fields: bool,
    /// Whether it is a map, all of whose keys are strings or integers.
    pub has_plain_keys: bool,
    /// Whether some key is text such as `05`, which looks like a number that is spelt otherwise.
    pub has_odd_numerals: std::cell::Cell<bool>,
}

pub fn is_set(container: &Container) -> bool {
    matches!(container.node.class, Class::Set | Class::FrozenSet)
}

impl Kind {
    pub fn of(word: Word) -> Self {
        match word.meaning() {
            Meaning::Null => Self::Unknown,
            Meaning::Bool(_) => Self::Bool,
            Meaning::List(_) | Meaning::Map(_) | Meaning::Link(_) => Self::Nested,
            _ => Self::Other,
        }
    }

    fn add(&mut self, word: Word) {
        *self = match (*self, Self::of(word)) {
            (Self::Unknown, kind) | (kind, Self::Unknown) => kind,
            (old, new) => Some(old).filter(|_| old == new).unwrap_or(Self::Other),
        };
    }
}

#[derive(Default)]
struct Survey<'t> {
    /// Each key, what it holds, and how many records have it.
    fields: Vec<(&'t str, Kind, u64)>,
    numbers: HashMap<&'t str, usize>,
    /// The latest shape, and the numbers of its keys.
    shape: (Option<(perdure::ObjectId, u64)>, Vec<usize>),
    records: u64,
    is_irregular: bool,
}

impl<'t> Survey<'t> {
    fn add(&mut self, scope: Scope<'t>, record: &Container) -> Result<()> {
        let shape =
            if let Body::Record { shape } = record.body { Some((scope.id(), shape)) } else { None };
        if shape.is_none() || shape != self.shape.0 {
            self.shape.0 = shape;
            self.shape.1.clear();
            for position in 0..record.positions() {
                let number = self.number_of(record.key(scope, position)?)?;
                self.shape.1.push(number);
                if self.is_irregular {
                    return Ok(());
                }
            }
        }
        for (position, number) in (0..).zip(&self.shape.1) {
            if let Some((_, kind, count)) = self.fields.get_mut(*number) {
                kind.add(record.value(scope, position)?.word);
                *count += 1;
            }
        }
        self.records += 1;
        Ok(())
    }

    /// That of no field, for a key that was removed.
    fn number_of(&mut self, key: Option<Slot<'t>>) -> Result<usize> {
        let Some(key) = key.filter(|key| key.word != Word::REMOVED) else { return Ok(usize::MAX) };
        let name = key.value()?.as_str();
        let number = *self.numbers.entry(name.unwrap_or_default()).or_insert(self.fields.len());
        if number == self.fields.len() {
            self.fields.push((name.unwrap_or_default(), Kind::Unknown, 0));
        }
        self.is_irregular |= name.is_none() || self.fields.len() > MOST_FIELDS;
        Ok(number)
    }
}

pub fn is_odd_numeral(text: &str) -> bool {
    Cell::Text(text.as_bytes()).numeral().is_some()
        && !text.parse().is_ok_and(|number: i64| number.to_string() == text)
}

fn as_record(item: Slot<'_>) -> Result<Option<Container>> {
    Ok(item.container()?.filter(|it| !it.node.is_list() && !is_set(it)))
}

impl Columns {
    /// This reads every item.
    pub fn of(scope: Scope<'_>, container: &Container) -> Result<Self> {
        let (is_map, mut survey) = (!container.node.is_list(), Survey::default());
        let (mut items, mut has_others, mut has_plain_keys) = (Kind::Unknown, false, is_map);
        let mut has_odd_numerals = false;
        for position in 0..container.positions() {
            match container.key(scope, position)? {
                Some(key) if key.word == Word::REMOVED => continue,
                Some(key) if matches!(key.word.meaning(), Meaning::Alias(_)) => {
                    has_plain_keys &= matches!(key.value()?, Value::Bool(_));
                }
                Some(key) => has_odd_numerals |= key.value()?.as_str().is_some_and(is_odd_numeral),
                None => {}
            }
            // A link that cannot be followed is an error only for the rows that are read.
            let Ok(item) = container.value(scope, position)?.followed() else { continue };
            match as_record(item)? {
                Some(record) if !survey.is_irregular => survey.add(item.scope, &record)?,
                Some(_) => {}
                None => has_others = true,
            }
            items.add(item.word);
        }
        let has_fields = !survey.is_irregular && !survey.fields.is_empty();
        let fields =
            survey.fields.iter().filter(|_| has_fields).map(|&(name, kind, count)| Column {
                name: name.replace('\0', "\u{fffd}"),
                role: Role::Field(name.into()),
                kind,
                is_optional: count < survey.records,
            });
        let own =
            |name: &str, role, kind| Column { name: name.into(), role, kind, is_optional: true };
        let key = is_map.then(|| own("key", Role::Key, Kind::Other));
        let has_items = (has_others || !has_fields) && !is_set(container);
        let item = has_items.then(|| own("value", Role::Item, items));
        let mut all = Vec::from_iter(key.into_iter().chain(fields).chain(item));
        name_apart(&mut all);
        Ok(Self { all, has_fields, has_plain_keys, has_odd_numerals: has_odd_numerals.into() })
    }

    /// The item as a record, if its keys are columns.
    pub fn record(&self, item: Slot<'_>) -> Result<Option<Container>> {
        if self.has_fields { as_record(item) } else { Ok(None) }
    }

    pub fn declaration(&self) -> String {
        let names = Vec::from_iter(self.all.iter().map(|column| quoted(&column.name)));
        match self.all[0].role {
            Role::Key => format!(
                "CREATE TABLE x({}, PRIMARY KEY({})) WITHOUT ROWID",
                names.join(","),
                names[0]
            ),
            _ => format!("CREATE TABLE x({})", names.join(",")),
        }
    }
}

/// SQL's names ignore case. The records' own come first, and later ones get `:1`, `:2` and so on.
fn name_apart(columns: &mut [Column]) {
    let mut taken = HashSet::new();
    let (fields, others): (Vec<_>, Vec<_>) =
        columns.iter_mut().partition(|column| matches!(column.role, Role::Field(_)));
    for column in fields.into_iter().chain(others) {
        let numbered = (1..).map(|number| format!("{}:{number}", column.name));
        let mut names = [column.name.clone()].into_iter().chain(numbered);
        column.name =
            names.find(|name| taken.insert(name.to_ascii_lowercase())).unwrap_or_default();
    }
}
