//! Seeded statements whose results SQL defines: none depends on the order that rows are met in.

use fastrand::Rng;
use perdure_sql::Cell;

const COLUMNS: [&str; 4] = ["a", "b", "c", "d"];
const TYPES: [&str; 9] =
    ["INTEGER", "INT", "TEXT", "VARCHAR(9)", "REAL", "NUMERIC", "BLOB", "", "DATE"];
const COLLATIONS: [&str; 3] = [" COLLATE BINARY", " COLLATE NOCASE", " COLLATE RTRIM"];
const WORDS: [&str; 14] =
    ["", " ", "a", "A", "a ", "ab", "aB", "b", "é", "!", "Inf", "2020-01-02", "a\0b", "a\0C"];
const NUMERALS: [&str; 9] = ["1", "01", "1.0", " 2", "3 ", "-1", "1e1", ".5", "9007199254740993"];
const FLOATS: [f64; 9] =
    [0.5, 1.0, 2.0, -1.5, 10.0, 1e300, 9007199254740992.0, 1e19, f64::INFINITY];
const LARGE: [i64; 5] = [1 << 53, (1 << 53) + 1, i64::MAX - 1, i64::MIN + 1, -70_000];
const LONG: &str = "a long text, whose first hundred and thirty bytes say nothing about its order, \
                    so that a sort has to look at every one of them, to the end: ";

/// The tables that are documents in the store. They have no types, keys or rowids.
pub const LIST: &str = "list";
pub const MAP: &str = "map";

#[derive(Clone)]
struct Table {
    name: String,
    /// What tells its rows apart.
    key: &'static str,
    has_id: bool,
    /// Whether a constraint says `ON CONFLICT`.
    has_clauses: bool,
    is_autoincrement: bool,
}

#[derive(Default)]
pub struct Generated {
    pub sql: String,
    pub parameters: Vec<Cell<'static>>,
    pub is_ordered: bool,
    /// Whether it may fail on any of several rows.
    pub has_many_faults: bool,
    /// Whether `changes()` is to agree. The manual says where it counts rows that were skipped.
    pub counts: bool,
}

pub struct Generator {
    random: Rng,
    tables: Vec<Table>,
    has_numerals: bool,
    next_key: u32,
    next_index: u32,
    out: Generated,
}

impl Generator {
    /// Gives the statements that make its tables too.
    pub fn new(seed: u64) -> (Self, Vec<String>) {
        let (random, out) = (Rng::with_seed(seed), Generated::default());
        let has_numerals = !seed.is_multiple_of(3);
        let mut generator =
            Self { random, tables: vec![], has_numerals, next_key: 0, next_index: 0, out };
        let definitions = (0..3).map(|number| generator.table(number)).collect();
        for (name, key) in [(LIST, "id"), (MAP, "key")] {
            generator.tables.push(Table {
                name: name.into(),
                key,
                has_id: true,
                has_clauses: false,
                is_autoincrement: false,
            });
        }
        (generator, definitions)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn maybe(&mut self, one_in: u32, choices: &[&'static str]) -> &'static str {
        if self.one_in(one_in) { self.pick(choices) } else { "" }
    }

    fn table(&mut self, number: u32) -> String {
        let has_clauses = self.one_in(4);
        let clause = |it: &mut Self| match has_clauses {
            true => {
                it.pick(&["", " ON CONFLICT IGNORE", " ON CONFLICT REPLACE", " ON CONFLICT ABORT"])
            }
            false => "",
        };
        let (id, key, options) = self.pick(&[
            ("", "rowid", ""),
            ("id INTEGER PRIMARY KEY#", "id", ""),
            ("id INTEGER PRIMARY KEY# AUTOINCREMENT", "id", ""),
            ("id INT PRIMARY KEY#", "rowid", ""),
            ("id INTEGER PRIMARY KEY#", "id", " WITHOUT ROWID"),
        ]);
        let mut parts = Vec::from_iter((!id.is_empty()).then(|| id.replace('#', clause(self))));
        for column in COLUMNS {
            let (kind, collation) = (self.pick(&TYPES), self.maybe(3, &COLLATIONS));
            let rule = match self.random.u32(..12) {
                0 => format!(" NOT NULL{}", clause(self)),
                1 => format!(" UNIQUE{}", clause(self)),
                2 => format!(" CHECK ({column} <> {})", self.pick(&["1", "'a'", "'1'"])),
                _ => String::new(),
            };
            parts.push(format!("{column} {kind}{collation}{rule}"));
        }
        parts.push("z".into());
        if self.one_in(3) {
            parts.push(format!(
                "UNIQUE ({}, c){}",
                self.pick(&["a", "b COLLATE NOCASE", "d DESC"]),
                clause(self)
            ));
        }
        parts.extend(self.one_in(4).then(|| "CONSTRAINT apart CHECK (a IS NULL OR a <> b)".into()));
        let name = format!("t{number}");
        self.tables.push(Table {
            name: name.clone(),
            key,
            has_id: !id.is_empty(),
            has_clauses,
            is_autoincrement: id.contains("AUTO"),
        });
        format!("CREATE TABLE {name} ({}){options}", parts.join(", "))
    }

    fn cell(&mut self) -> Cell<'static> {
        match self.random.u32(..20) {
            0..2 => Cell::Null,
            2..8 if self.has_numerals => Cell::Int(self.random.i64(-2..12)),
            8 if self.has_numerals => Cell::Int(self.pick(&LARGE)),
            9..11 if self.has_numerals => Cell::Float(self.pick(&FLOATS)),
            11..13 if self.has_numerals => Cell::Text(self.pick(&NUMERALS).as_bytes()),
            13 => Cell::Bytes(self.pick(&[&b""[..], b"\0", b"a", b"1", b"\xff\0"])),
            _ => Cell::Text(self.pick(&WORDS).as_bytes()),
        }
    }

    /// A literal, a parameter or an expression.
    fn value(&mut self) -> String {
        let cell = self.cell();
        match (cell, self.random.u32(..40)) {
            (_, 0) => format!("('{LONG}' || '{}')", self.pick(&["a", "b", "B"])),
            (_, 1..12) | (Cell::Text([.., 0, _]) | Cell::Float(f64::INFINITY), _) => {
                self.out.parameters.push(cell);
                format!("?{}", self.out.parameters.len())
            }
            (Cell::Null, _) => "NULL".into(),
            (Cell::Int(number), _) => number.to_string(),
            (Cell::Float(number), _) => format!("{number:?}"),
            (Cell::Text(text), _) => format!("'{}'", String::from_utf8_lossy(text)),
            (Cell::Bytes(it), _) => {
                format!("x'{}'", String::from_iter(it.iter().map(|it| format!("{it:02x}"))))
            }
        }
    }

    /// What a column is compared with. It may be a number where no stored value is.
    fn operand(&mut self) -> String {
        match self.random.u32(..12) {
            0 => format!("CAST({} AS {})", self.value(), self.pick(&["INTEGER", "TEXT", "REAL"])),
            1..3 => self.random.i64(-1..40).to_string(),
            _ => self.value(),
        }
    }

    fn column(&mut self, alias: &str, table: &Table) -> String {
        format!("{alias}{}", if self.one_in(5) { table.key } else { self.pick(&COLUMNS) })
    }

    fn condition(&mut self, alias: &str, table: &Table, depth: u32) -> String {
        let (column, operator) = (
            self.column(alias, table),
            self.pick(&["=", "=", "=", "<", "<=", ">", ">=", "IS", "<>"]),
        );
        match self.random.u32(..20) {
            0..6 if depth < 2 => {
                let joint = self.pick(&["AND", "AND", "AND", "OR"]);
                let [one, other] = [(); 2].map(|()| self.condition(alias, table, depth + 1));
                format!("({one} {joint} {other})")
            }
            6 => format!("{column} IS {}NULL", self.maybe(2, &["NOT "])),
            7 => format!("{column} BETWEEN {} AND {}", self.operand(), self.operand()),
            8..10 => format!("{column} IN ({})", [(); 4].map(|()| self.value()).join(", ")),
            10 => {
                // SQLite 3.40 reads its own table here while it is half way through changing it.
                let mut others = self.tables.clone();
                others.retain(|other| other.name != table.name || !alias.is_empty());
                let other = self.pick(&others);
                format!("{column} IN (SELECT {} FROM {} s)", self.column("s.", &other), other.name)
            }
            // In SQLite 3.40, LIKE by one of its own indexes loses the rows of a LEFT JOIN.
            11 if alias != "y." => {
                format!("{column} {}", self.pick(&["LIKE 'a%'", "GLOB 'a*'", "GLOB '20*'"]))
            }
            12 => {
                let (other, operator) = (self.column(alias, table), self.pick(&["<", ">=", "="]));
                format!("({column}, {other}) {operator} ({}, {})", self.value(), self.value())
            }
            _ => {
                // SQLite 3.40 turns equalities under OR into an IN, and its indexes lose the collation.
                let (operand, collation) = (self.operand(), self.maybe(8, &COLLATIONS));
                let collation = if depth > 0 && operator == "=" { "" } else { collation };
                format!("{column} {operator} {operand}{collation}")
            }
        }
    }

    fn order(&mut self, alias: &str, table: &Table) -> String {
        let term = |_| {
            let (column, collation) = (self.column(alias, table), self.maybe(12, &COLLATIONS));
            format!(
                "{column}{collation}{}{}, ",
                self.maybe(2, &[" DESC"]),
                self.maybe(12, &[" NULLS LAST"])
            )
        };
        let terms = Vec::from_iter((0..2).map(term));
        let terms = terms[..self.pick(&[0, 1, 1, 1, 2])].concat();
        self.out.is_ordered = true;
        format!("ORDER BY {terms}{alias}{}{}", table.key, self.maybe(2, &[" DESC"]))
    }

    fn select(&mut self, table: &Table) -> String {
        let Table { name, key, .. } = table;
        let filter = if self.one_in(5) { "1".into() } else { self.condition("x.", table, 0) };
        let (other, column) = (self.pick(&self.tables.clone()), self.column("x.", table));
        let operator = self.pick(&["=", "=", "=", "=", "IS", "<", ">="]);
        let [left, right] = [column.clone(), self.column("y.", &other)];
        let on = if self.one_in(2) {
            format!("{left} {operator} {right}")
        } else {
            format!("{right} {operator} {left}")
        };
        let Table { name: other_name, key: other_key, .. } = &other;
        // SQLite 3.40 neither sorts nor groups by a column that equals a CAST, though 1 and '1' both may.
        let sorted = if filter.contains("CAST") { "+x." } else { "x." };
        let grouped = column.replace("x.", sorted);
        match self.random.u32(..14) {
            0..3 => format!("SELECT {key}, * FROM {name} x WHERE {filter}"),
            3..7 => {
                let limit =
                    self.maybe(2, &[" LIMIT 1", " LIMIT 3", " LIMIT 4 OFFSET 2", " LIMIT 40"]);
                format!(
                    "SELECT {key}, a, b, c FROM {name} x WHERE {filter} {}{limit}",
                    self.order(sorted, table)
                )
            }
            7 => format!(
                "SELECT count(*), min({key}) FROM {name} x WHERE {filter} GROUP BY {grouped}"
            ),
            8 => format!(
                "SELECT count(*) FROM (SELECT DISTINCT {grouped}, {sorted}d FROM {name} x WHERE {filter})"
            ),
            9 => format!(
                "SELECT {key}, (SELECT count(*) FROM {other_name} y WHERE {on}) FROM {name} x WHERE {filter}"
            ),
            choice => {
                let (kind, more) =
                    (self.maybe(2, &["LEFT ", "CROSS "]), self.condition("y.", &other, 2));
                let more = if self.one_in(2) { format!(" AND {more}") } else { String::new() };
                let order =
                    (choice == 10).then(|| format!("{}, y.{other_key}", self.order(sorted, table)));
                format!(
                    "SELECT x.{key}, y.{other_key} FROM {name} x {kind}JOIN {other_name} y ON {on}{more} \
                     WHERE {filter} {}",
                    order.unwrap_or_default()
                )
            }
        }
    }

    fn conflict(&mut self) -> &'static str {
        self.maybe(
            2,
            &[" OR IGNORE", " OR REPLACE", " OR REPLACE", " OR FAIL", " OR ABORT", " OR ROLLBACK"],
        )
    }

    fn row_key(&mut self) -> String {
        let number = self.random.i64(-3..60);
        match self.random.u32(..10) {
            0 => format!("'{number}'"),
            1 => format!("{number}.0"),
            _ => number.to_string(),
        }
    }

    fn insert(&mut self, table: &Table) -> String {
        let is_document = [LIST, MAP].contains(&&*table.name);
        let key = if table.has_id && table.key == "rowid" { "id" } else { table.key };
        // After OR FAIL, SQLite forgets the rowids that it has given, and gives them again. We do not.
        let is_wanted = |it: &&str| !is_document && (*it != " OR FAIL" || !table.is_autoincrement);
        let conflict = Some(self.conflict()).filter(is_wanted).unwrap_or_default();
        let start = format!("INSERT{conflict} INTO {} ({key}, a, b, c, d)", table.name);
        if !is_document && self.one_in(10) {
            let other = self.pick(&self.tables.clone());
            let (filter, order) = (self.condition("", &other, 1), self.order("", &other));
            return format!(
                "{start} SELECT NULL, d, a, b, c FROM {} WHERE {filter} {order} LIMIT 5",
                other.name
            );
        }
        let rows = (0..self.pick(&[1, 1, 2, 4])).map(|_| {
            self.next_key += 1;
            let key = match self.one_in(2) {
                _ if is_document => self.next_key.to_string(),
                true => self.row_key(),
                false => "NULL".into(),
            };
            format!("({key}, {})", COLUMNS.map(|_| self.value()).join(", "))
        });
        format!("{start} VALUES {}", Vec::from_iter(rows).join(", "))
    }

    fn update(&mut self, table: &Table) -> String {
        let Table { name, key, .. } = table;
        let (column, is_document) = (self.pick(&COLUMNS), [LIST, MAP].contains(&&**name));
        let (first, conflict) = (self.random.i64(-3..60), self.conflict());
        let existing = format!("(SELECT min({key}) FROM {name} WHERE {key} >= {first})");
        match self.random.u32(..6) {
            0 => format!("UPDATE {name} SET z = {column} WHERE {}", self.condition("", table, 0)),
            1 | 2 if !table.has_clauses => {
                self.out.has_many_faults = true;
                format!(
                    "UPDATE {name} SET {column} = {} WHERE {}",
                    self.value(),
                    self.condition("", table, 0)
                )
            }
            3 if !is_document => {
                let new = if self.one_in(12) {
                    self.pick(&["NULL", "'x'", "1.5"]).into()
                } else {
                    self.row_key()
                };
                format!("UPDATE{conflict} {name} SET {key} = {new} WHERE {key} = {existing}")
            }
            _ => {
                self.out.counts &= conflict != " OR REPLACE";
                let (source, last) = (self.pick(&COLUMNS), first + self.pick(&[0, 0, 3]));
                let value = if self.one_in(2) { source.into() } else { self.value() };
                let filter = match last == first {
                    true => format!("{key} = {existing}"),
                    false => format!("+{key} BETWEEN {first} AND {last}"),
                };
                format!("UPDATE{conflict} {name} SET {column} = {value} WHERE {filter}")
            }
        }
    }

    fn index(&mut self, table: &Table) -> String {
        if self.one_in(2) {
            let number = self.next_index.saturating_sub(self.random.u32(..8));
            return format!("DROP INDEX {}i{number}", self.maybe(2, &["IF EXISTS "]));
        }
        let mut columns =
            if table.has_id { vec!["a", "b", "c", "d", "id"] } else { COLUMNS.into() };
        self.random.shuffle(&mut columns);
        columns.truncate(self.pick(&[1, 1, 2, 3]));
        let part =
            |column| format!("{column}{}{}", self.maybe(5, &COLLATIONS), self.maybe(3, &[" DESC"]));
        let parts = Vec::from_iter(columns.into_iter().map(part)).join(", ");
        self.next_index += 1;
        format!(
            "CREATE {}INDEX i{} ON {} ({parts})",
            self.maybe(5, &["UNIQUE "]),
            self.next_index,
            table.name
        )
    }

    pub fn next(&mut self) -> Generated {
        let table = self.pick(&self.tables.clone());
        let (choice, savepoint) = (self.random.u32(..100), self.pick(&["p", "q", "r"]));
        self.out.counts = choice < 42 && !table.has_clauses;
        self.out.sql = match choice {
            0..24 => self.insert(&table),
            24..37 => self.update(&table),
            // A document's columns are those that its records have, so the first of those stays.
            37..42 => format!(
                "DELETE FROM {} WHERE {} AND {} <> 0",
                table.name,
                self.condition("", &table, 0),
                table.key
            ),
            42..45 if ![LIST, MAP].contains(&&*table.name) => self.index(&table),
            45 => "BEGIN".into(),
            46..48 => self.pick(&["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]).into(),
            48..51 => format!("SAVEPOINT {savepoint}"),
            51..53 => format!("ROLLBACK TO {savepoint}"),
            53 => format!("RELEASE {savepoint}"),
            _ => self.select(&table),
        };
        std::mem::take(&mut self.out)
    }

    /// Statements that read all there is.
    pub fn dumps(&self) -> Vec<String> {
        self.tables.iter().map(|it| format!("SELECT {}, * FROM {}", it.key, it.name)).collect()
    }
}
