//! YCSB's own table: a key of text, and ten fields of 100 bytes. A read gives all fields, an update
//! sets one, and each operation is a transaction. The mixes follow each other on the same rows.

use anyhow::Result;
use perdure_sql::{Cell, Statement};

use super::engines::{CLUSTERED, EXCLUSIVE, Engine, Field, ROWID, SHARED_PEERS, digest};
use super::{PERDURE, Scale, judge_mean};
use crate::harness::{Goal, Race, Round};
use crate::records::{Action, Mix, Records, Script, Step, mix};
use crate::suite::Suite;
use crate::workloads::field::shared;

const FIELDS: usize = 10;
const TMPFS_BYTES_PER_ROW: u64 = 10_000;

struct Client {
    rows: u32,
    read: Statement,
    scan: Statement,
    insert: Statement,
    updates: Vec<Statement>,
    begin: Statement,
    commit: Statement,
}

/// Keys are scattered, and so are not loaded in their order.
fn key(number: u32) -> Vec<u8> {
    format!("user{}", mix(number.into()) >> 1).into()
}

impl Client {
    fn new(engine: &Engine, rows: u32) -> Result<Self> {
        let update =
            |field| engine.prepare(&format!("UPDATE users SET field{field} = ? WHERE key = ?"));
        Ok(Self {
            rows,
            read: engine.prepare("SELECT * FROM users WHERE key = ?")?,
            scan: engine.prepare("SELECT * FROM users WHERE key >= ? ORDER BY key LIMIT ?")?,
            insert: engine
                .prepare(&format!("INSERT INTO users VALUES (?1{})", ", ?2".repeat(FIELDS)))?,
            updates: (0..FIELDS).map(update).collect::<Result<_>>()?,
            begin: engine.prepare("BEGIN IMMEDIATE")?,
            commit: engine.prepare("COMMIT")?,
        })
    }

    fn run(&mut self, step: Step, key: &[u8]) -> Result<u64> {
        let (key, field) = (Cell::Text(key), [b'a' + (step.version / 10 % 26) as u8; 100]);
        let (field, update) =
            (Cell::Text(&field), &mut self.updates[step.version as usize % FIELDS]);
        match step.action {
            Action::Get => digest(&mut self.read, &[key]),
            Action::Range => digest(&mut self.scan, &[key, Cell::Int(step.length.into())]),
            Action::Put if step.number >= self.rows => digest(&mut self.insert, &[key, field]),
            Action::Put => digest(update, &[field, key]),
            Action::Modify => {
                self.begin.run()?;
                let read = digest(&mut self.read, &[key])?;
                digest(update, &[field, key])?;
                Ok(self.commit.run().map(|()| read)?)
            }
        }
    }
}

fn fill(engine: &Engine, options: &str, rows: u32) -> Result<()> {
    let fields = String::from_iter((0..FIELDS).map(|field| format!(", field{field} TEXT")));
    engine.execute(&format!("CREATE TABLE users (key TEXT PRIMARY KEY{fields}) {options}"))?;
    let mut client = Client::new(engine, 0)?;
    let step = |number| Step { action: Action::Put, number, length: 1, version: 0 };
    (0..rows).try_for_each(|number| client.run(step(number), &key(number)).map(drop))
}

/// Gives each engine the same steps.
fn enter(
    race: &mut Race,
    field: &Field,
    script: &mut Script,
    mix: Mix,
    scale: Scale,
    factor: f64,
) -> Result<()> {
    let steps = mix.steps(scale.steps);
    let keyed = |steps: Vec<Step>| Vec::from_iter(steps.into_iter().map(|it| (it, key(it.number))));
    let rounds = Vec::from_iter((0..=scale.rounds).map(|_| keyed(script.draw(mix, steps))));
    race.per_round(steps.into(), "operation");
    race.rounds(scale.rounds);
    for (name, engine) in &field.engines {
        let (mut client, rounds) = (Client::new(engine, scale.rows)?, rounds.clone());
        race.add_counting(name, move |round| {
            let add = |sum: u64, (step, key): &(_, Vec<u8>)| {
                Ok(sum.wrapping_add(client.run(*step, key)?))
            };
            Round::time(|| rounds[round].iter().try_fold(0, add))
        });
    }
    SHARED_PEERS.into_iter().for_each(|peer| race.goal(Goal::times_as_fast(PERDURE, factor, peer)));
    Ok(())
}

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    let (engines, records) = ([PERDURE, ROWID, CLUSTERED, EXCLUSIVE], Records::new(scale.rows));
    let fill = |engine: &Engine, options: &str| fill(engine, options, scale.rows);
    let (mut field, mut script) = (None, Script::new(records));
    let names = Mix::YCSB.map(|(letter, _)| format!("sql/ycsb/{letter}"));
    for (name, (_, mix)) in names.iter().zip(Mix::YCSB) {
        suite.race(name, |race, scratch| {
            let field = shared(&mut field, || {
                scratch.need_memory(TMPFS_BYTES_PER_ROW * u64::from(scale.rows))?;
                Field::new(scratch, &engines, false, fill)
            })?;
            enter(race, field, &mut script, mix, scale, 1.1)
        })?;
    }
    judge_mean(suite, "sql/ycsb/mean", &names.each_ref().map(String::as_str), 1.5)?;
    field = None;
    suite.race("sql/disk/a", |race, scratch| {
        let field = field.insert(Field::new(scratch, &engines, true, fill)?);
        // Syncs are slow while the loads are still being written out.
        rustix::fs::sync();
        let scale = Scale { steps: scale.steps / 10, rounds: 2 * scale.rounds - 1, ..scale };
        enter(race, field, &mut Script::new(records), Mix::YcsbA, scale, 1.3)
    })
}
