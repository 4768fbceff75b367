//! SQL on mutated tables.

use super::specimens::Specimen;
use super::{Bench, mutate, seed, watchdog};
use crate::support::scaled;
use perdure::{Options, Result, Store};
use perdure_format::header;
use perdure_sql::{Location, Shell};

const STATEMENTS: [&str; 9] = [
    "SELECT * FROM t",
    "SELECT * FROM t WHERE x < 0 ORDER BY x COLLATE RTRIM, n DESC",
    "SELECT count(*) FROM t a JOIN t b ON a.n = b.n WHERE a.name > 'É7'",
    "SELECT * FROM t ORDER BY n, name",
    "BEGIN",
    "INSERT OR REPLACE INTO t (name, n) VALUES ('É5', 1), ('new', 2)",
    "UPDATE t SET x = name || name WHERE id % 9 = 0",
    "DELETE FROM t WHERE id > 60",
    "CREATE INDEX by_n ON t (n)",
];

/// `Bench` gives only a store, and SQL opens one by its path.
fn nothing(_: &Store) -> Result<()> {
    Ok(())
}

#[test]
fn mutated_tables_give_only_errors() {
    let (read, write) = (|_: &_| Vec::new(), |_: &mut _, _: &mut _| Ok(()));
    let specimen = Specimen {
        name: "tables",
        rounds: 1500,
        build: nothing,
        read,
        write,
        is_fully_checked: true,
    };
    let place = crate::support::Place::in_memory();
    place.change(&["sql", crate::sql::GOLDEN_SCRIPT]);
    let (bench, mut random) = (Bench::of(place, &specimen), fastrand::Rng::with_seed(seed()));
    let (victim, watchdog) = (bench.originals.last().unwrap(), watchdog("tables".into()));
    // With so few mappings none outlasts its transaction, so files may change between them.
    let options = Options::new().mappings(1);
    let store = options.open(bench.place.store()).unwrap();
    let location = Location { path: Some(bench.place.store()), options, is_deferred: false };
    let mut noticed = 0;
    for round in 0..scaled(specimen.rounds) {
        let mut bytes = victim.bytes.clone();
        victim.anatomy.mutate(&mut bytes, &mut random);
        mutate::put(&mut bytes, header::SUM_STATE, header::SUM_DROPPED);
        watchdog.send(round).unwrap();
        bench.install(victim.id, &bytes);
        bench.guard(&perdure_format::files::object(victim.id), &bytes, || {
            let is_found = !store.check().unwrap().problems.is_empty();
            let _ = store.read(|tx| tx.to_json("/t", ""));
            let shell = Shell::open(location.clone()).unwrap();
            for failure in STATEMENTS.iter().filter_map(|sql| shell.execute(sql).err()) {
                let is_damage = failure.message().contains("damaged");
                assert!(
                    !failure.message().contains("a bug") && (is_found || !is_damage),
                    "{failure}"
                );
                noticed += usize::from(is_damage);
            }
        });
    }
    assert!(noticed > scaled(specimen.rounds) / 4, "SQL met damage only {noticed} times");
}
