//! The queries of the Twizzler paper, on a table of a rowid, a random number and a short name.

use anyhow::Result;
use perdure_sql::Cell;

use super::engines::{EXCLUSIVE, Engine, Field, ROWID, digest};
use super::{PERDURE, Scale, judge_mean};
use crate::harness::{Goal, Round};
use crate::records::mix;
use crate::suite::Suite;
use crate::workloads::field::shared;

const INDEX: &str = "CREATE INDEX IF NOT EXISTS by_value ON t (value)";
const NO_INDEX: &str = "DROP INDEX IF EXISTS by_value";
const BY_VALUE: &str = "SELECT name FROM t WHERE value = ?";

/// The last is not the paper's. SQLite counts pages, and a virtual table must hand over every row.
const QUERIES: [(&str, &str); 7] = [
    ("sql/queries/sort", "SELECT * FROM t ORDER BY value"),
    ("sql/queries/mean", "SELECT avg(value) FROM t"),
    ("sql/queries/median", "SELECT value FROM t ORDER BY value LIMIT 1 OFFSET ?"),
    ("sql/queries/index", INDEX),
    ("sql/queries/find", BY_VALUE),
    ("sql/queries/probe", BY_VALUE),
    ("sql/queries/count", "SELECT count(*) FROM t"),
];

/// No two rows have the same, and the sum of a million is exact as a float.
fn value(row: u32) -> Cell<'static> {
    Cell::Int(row.wrapping_mul(0x9e37_79b1).rotate_left(15).wrapping_mul(0x85eb_ca6b).into())
}

fn fill(engine: &Engine, rows: u32) -> Result<()> {
    engine.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, value INTEGER, name TEXT)")?;
    let mut insert = engine.prepare("INSERT INTO t (value, name) VALUES (?, ?)")?;
    (0..rows).try_for_each(|row| {
        let name = format!("{:016x}", mix(row.into()));
        digest(&mut insert, &[value(row), Cell::Text(name.as_bytes())]).map(drop)
    })
}

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    let mut field = None;
    for (name, sql) in QUERIES {
        suite.race(name, |race, scratch| {
            let fill = |engine: &Engine, _: &str| fill(engine, scale.rows);
            let engines = [PERDURE, ROWID, EXCLUSIVE];
            let field = shared(&mut field, || Field::new(scratch, &engines, false, fill))?;
            let is_probe = name.ends_with("probe");
            let times = if is_probe { scale.steps } else { 1 };
            race.per_round(times.into(), "query");
            race.rounds(scale.rounds);
            if !name.ends_with("count") {
                race.goal(Goal::times_as_fast(PERDURE, 1.0, ROWID));
            }
            for (contestant, engine) in field.engines.iter().cloned() {
                let mut random = fastrand::Rng::with_seed(1);
                race.add(contestant, move || {
                    engine.execute(if is_probe { INDEX } else { NO_INDEX })?;
                    engine.settle()?;
                    if sql == INDEX {
                        return Round::time(|| engine.execute(sql).map(|()| 0));
                    }
                    let mut statement = engine.prepare(sql)?;
                    let count = statement.parameters();
                    let mut parameter = || match sql {
                        BY_VALUE => value(random.u32(..scale.rows)),
                        _ => Cell::Int((scale.rows / 2).into()),
                    };
                    let add =
                        |sum: u64, _| Ok(sum ^ digest(&mut statement, &[parameter()][..count])?);
                    Round::time(|| (0..times).try_fold(0, add))
                });
            }
            Ok(())
        })?;
    }
    judge_mean(suite, "sql/queries/all", &QUERIES.map(|(name, _)| name)[..6], 1.3)
}
