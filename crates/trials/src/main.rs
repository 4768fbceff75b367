//! A process for the tests to drive: `perdure-worker STORE MEDIUM`.
//!
//! It reads one command a line, and answers each with `ok ANSWER` or `error KIND: MESSAGE`.

#![deny(unsafe_code)]

mod background;
mod bank;
mod data;
mod protection;
mod raw;
#[allow(unsafe_code)]
mod system;
mod volume;

use background::Background;
use perdure::{Error, Lifetime, Medium, Options, Result, Store};
use std::{fmt::Debug, io::Write, path::PathBuf, str::FromStr, time::Duration};

struct Worker {
    path: PathBuf,
    medium: Medium,
    options: Options,
    store: Option<Store>,
    background: Background,
    raw: raw::Raw,
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, medium] = &arguments[..] else { panic!("usage: perdure-worker STORE MEDIUM") };
    let media = [Medium::Memory, Medium::Pmem, Medium::Disk];
    let medium = media.into_iter().find(|it| it.to_string() == *medium).expect("a medium");
    let (options, background) = (Options::new().medium(medium), Background::default());
    Worker {
        path: path.into(),
        medium,
        options,
        store: None,
        background,
        raw: raw::Raw::default(),
    }
    .serve();
}

fn reply(outcome: Result<String>) {
    let line = match outcome {
        Ok(answer) => format!("ok {answer}"),
        Err(error) => format!("error {error:?}"),
    };
    let line = line.replace('\n', " ") + "\n";
    if std::io::stdout().write_all(line.as_bytes()).is_err() {
        std::process::exit(1);
    }
}

fn number<T: FromStr<Err: Debug>>(word: &str) -> T {
    word.parse().expect("a number")
}

fn done<T>(_: T) -> String {
    String::new()
}

impl Worker {
    /// Answers commands until `end`, which ends the transaction that is held, or else the process.
    fn serve(&mut self) {
        loop {
            let mut line = String::new();
            if std::io::stdin().read_line(&mut line).unwrap_or(0) == 0 {
                std::process::exit(1);
            }
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["end"] => return,
                ["exit"] => std::process::exit(0),
                ref command => reply(self.run(command)),
            }
        }
    }

    fn run(&mut self, command: &[&str]) -> Result<String> {
        match *command {
            ["open"] => self.store = Some(self.options.open(&self.path)?),
            ["close"] => self.store = None,
            ["timeout-ms", time] => {
                self.options = self.options.clone().timeout(Duration::from_millis(number(time)));
            }
            ["use-socket"] => self.path.set_file_name("socket"),
            ["context", name] => self.options = self.options.clone().context(name),
            ["serve", patience_ms, connections] => {
                protection::serve(&self.path, self.medium, number(patience_ms), number(connections))
            }
            ["raw", ref command @ ..] => return self.raw.run(&self.path, command),
            ["become-user", id] => system::become_user(number(id)).map_err(Error::other)?,
            ["take-addresses"] => _ = std::hint::black_box(vec![0u8; 64 << 20].leak()),
            ["fork"] => return system::fork_and_wait().map_err(Error::other),
            ["pid"] => return Ok(std::process::id().to_string()),
            ["libc"] => return Ok(if cfg!(target_env = "musl") { "musl" } else { "glibc" }.into()),
            ["page-faults"] => return Ok(system::page_faults().to_string()),
            ["progress"] => return Ok(self.background.progress().to_string()),
            ["defer"] => self.background.defers = true,
            ["stop"] => self.background.stop(),
            _ => {
                let store = self.store.clone().ok_or_else(|| Error::other("no store is open"))?;
                return self.run_on(&store, command);
            }
        }
        Ok(String::new())
    }

    fn run_on(&mut self, store: &Store, command: &[&str]) -> Result<String> {
        match *command {
            ["get", name] => store.read(|tx| Ok(tx.open::<u64>(name)?.to_string())),
            ["set", name, value] => store.write(|tx| data::set(tx, name, number(value))).map(done),
            ["count-up", name, times] => data::count_up(store, name, number(times)).map(done),
            ["set-mortal", name, tied] => data::set_mortal(store, name, tied).map(done),
            ["set-volatile", name] => {
                store.write(|tx| data::create(tx, name, Lifetime::Volatile)).map(done)
            }
            ["check"] => store.check().map(|report| format!("{:?}", report.problems)),
            ["gc"] => store.gc().map(|report| report.objects_freed.to_string()),
            ["exists", name] => store.read(|tx| Ok(tx.exists(name)?.to_string())),
            ["id", name] => store.read(|tx| Ok(tx.lookup(name)?.to_string())),
            ["remove", name] => store.write(|tx| tx.remove(name)).map(done),
            ["delete", name] => data::delete(store, name).map(done),

            ["hold-writing", name, value] => {
                store.write(|tx| data::set(tx, name, number(value)).map(|()| self.hold())).map(done)
            }
            ["hold-reading", name] => store.read(|tx| {
                let value = tx.open::<u64>(name)?;
                self.hold();
                Ok(value.to_string())
            }),
            ["hold-reading-then", name, other] => store.read(|tx| {
                let value = tx.open::<u64>(name)?;
                self.hold();
                Ok(format!("{} {}", *value, *tx.open::<u64>(other)?))
            }),
            ["hold-snapshot-of", name] => {
                let snapshot = store.snapshot()?;
                self.hold();
                Ok(snapshot.open::<u64>(name)?.to_string())
            }
            ["hold-adding", name] => {
                let mut is_first = true;
                let add = |tx: &mut perdure::WriteTx| {
                    tx.update(tx.open::<u64>(name)?.handle(), |value| *value += 1)?;
                    Ok(std::mem::take(&mut is_first).then(|| self.hold()))
                };
                store.write(add).map(|held| if held.is_some() { "once" } else { "again" }.into())
            }
            ["hold-bytes", name] => store.read(|tx| {
                let bytes = data::bytes(tx, name)?;
                self.hold();
                Ok(data::runs(bytes))
            }),

            ["bytes", name] => store.read(|tx| data::bytes(tx, name).map(data::runs)),
            ["append", name, count, byte] => {
                data::append(store, name, number(count), number(byte)).map(done)
            }
            ["overwrite", name, byte] => data::overwrite(store, name, number(byte)).map(done),
            ["make-large", name, bytes] => data::make_large(store, name, number(bytes)).map(done),
            ["load", name, count] => data::load(store, name, number(count)).map(done),
            ["json", name, pointer] => store.read(|tx| tx.to_json(name, pointer)),
            ["make-chain", count] => data::make_chain(store, number(count)).map(done),
            ["walk"] => data::walk(store).map(|count| count.to_string()),
            ["walk-releasing"] => data::walk_releasing(store).map(|count| count.to_string()),

            ["found-bank"] => bank::found(store).map(done),
            ["transfer", teller] => bank::transfer(store, number(teller), self.background.defers)
                .map(|it| it.to_string()),
            ["audit"] => store.read(|tx| bank::audit_history(tx)),
            ["hold-snapshot"] => {
                let snapshot = store.snapshot()?;
                self.hold();
                bank::audit_history(&snapshot)
            }
            ["snapshots"] => Ok(store.status()?.snapshots.map_or(0, |all| all.len()).to_string()),
            ["start-snapshot-auditor"] => {
                self.background.start_snapshot_auditor(store);
                Ok(String::new())
            }
            ["count-up-together", times, ref names @ ..] => std::thread::scope(|scope| {
                let count_up =
                    |name| scope.spawn(move || data::count_up(store, name, number(times)));
                let threads: Vec<_> = names.iter().copied().map(count_up).collect();
                threads.into_iter().try_for_each(|it| it.join().expect("no panic")).map(done)
            }),
            ["branches"] => bank::branches(store),
            ["start-teller", teller] => {
                self.background.start_teller(store, number(teller), &self.path).map(done)
            }
            ["start-auditor"] => {
                self.background.start_auditor(store);
                Ok(String::new())
            }
            ["volume", ref command @ ..] => volume::run(store, command, &mut self.background),
            _ => protection::run(store, command),
        }
    }

    /// Answers from inside a transaction. The answer to `end` is then that transaction's outcome.
    fn hold(&mut self) {
        reply(Ok(String::new()));
        self.serve();
    }
}
