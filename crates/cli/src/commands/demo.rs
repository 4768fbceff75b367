//! `perdure demo`: a shop's stock and an order that links into it, and a sale that is cut short.

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output::Output};
use perdure::{Error, ReadTx, Result, Store, WriteTx};
use serde_json::json;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const ITEMS: u32 = 100_000;
const STOCK: &str = "/shop/stock";
const ORDER: &str = "/shop/order";
const ITEM: &str = "/item-4242";

#[derive(clap::Args)]
pub struct Demo {
    /// The part that a child process plays. Neither commits anything.
    #[arg(long, hide = true)]
    role: Option<Role>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Role {
    Writer,
    Reader,
}

impl Demo {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        match self.role {
            None => direct(out),
            Some(Role::Writer) => location.open_to_change()?.try_write(|tx| {
                sell(tx, 40)?;
                out.line(counts(tx)?).and_then(|()| out.flush())?;
                let _ = io::stdin().read(&mut [0]);
                Err(Failure::new("the demo ended before it killed its writer"))
            }),
            Some(Role::Reader) => {
                let start = Instant::now();
                let store = location.open_to_read()?;
                let seen = store.read(|tx| counts(tx))?;
                let elapsed = start.elapsed();
                out.line(seen).and_then(|()| out.line(format_args!("{elapsed:.1?}")))
            }
        }
    }
}

fn number(tx: &ReadTx, pointer: &str) -> Result<i64> {
    let value = tx.document(ORDER)?.at(pointer)?.as_i64();
    value.ok_or_else(|| Error::other(format!("{pointer} in {ORDER} is not a number")))
}

fn counts(tx: &ReadTx) -> Result<String> {
    Ok(format!("{} in stock, {} ordered", number(tx, "/item/count")?, number(tx, "/quantity")?))
}

/// Changes both objects: the count through the order's link.
fn sell(tx: &mut WriteTx, quantity: i64) -> Result<()> {
    tx.put(ORDER, "/item/count", &(number(tx, "/item/count")? - quantity))?;
    tx.put(ORDER, "/quantity", &(number(tx, "/quantity")? + quantity))
}

fn build(store: &Store) -> Result<()> {
    store.load(STOCK, false, |stock| {
        stock.begin_map()?;
        for number in 0..ITEMS {
            stock.key(&format!("item-{number}"))?;
            stock.value(&json!({"count": 100, "shelf": number % 97}))?;
        }
        stock.end()
    })?;
    store.write(|tx| {
        tx.put(ORDER, "", &json!({"customer": "corner cafe", "quantity": 0}))?;
        tx.link(ORDER, "/item", STOCK, ITEM)
    })
}

fn failed(error: io::Error) -> Failure {
    Failure::new(format!("cannot run the demo: {error}"))
}

fn direct(out: &mut Output) -> Outcome {
    let (program, leading) = match crate::LAUNCHER.get().and_then(|words| words.split_first()) {
        Some((program, leading)) => (program.into(), leading),
        None => (std::env::current_exe().map_err(failed)?, &[][..]),
    };
    let directory = tempfile::Builder::new().prefix("perdure-demo-").tempdir().map_err(failed)?;
    let (path, mut say) =
        (directory.path(), |text: &str| out.line(text).and_then(|()| out.flush()));
    let child = |role| {
        let mut command = Command::new(&program);
        command
            .args(leading)
            .args(["demo", "--role", role, "--store"])
            .arg(path)
            .stderr(Stdio::inherit());
        command
    };

    let store = Store::open(path)?;
    say(&format!("A new store, on {}, at {}", store.medium(), path.display()))?;
    let start = Instant::now();
    build(&store)?;
    let elapsed = start.elapsed();
    say(&format!(
        "1. Built {STOCK} with {ITEMS} items, and {ORDER} with a link to one: {elapsed:.1?}"
    ))?;

    let start = Instant::now();
    store.write(|tx| sell(tx, 3))?;
    let (elapsed, committed) = (start.elapsed(), store.read(|tx| counts(tx))?);
    say(&format!("2. Sold 3, changing both objects in one transaction: {elapsed:.1?}"))?;
    say(&format!("   Committed: {committed}"))?;
    drop(store);

    let (process, halfway, signal) = kill_halfway(child("writer")).map_err(failed)?;
    say(&format!("3. Process {process} began to sell 40 more, and saw: {halfway}"))?;
    say(&format!("   It was killed by signal {signal} before it could commit"))?;

    let report = child("reader").output().map_err(failed)?;
    let report = String::from_utf8_lossy(&report.stdout);
    let (seen, elapsed) = (report.trim_end().split_once('\n'))
        .ok_or_else(|| Failure::new("the demo's reader failed"))?;
    say(&format!("4. A new process opened the store and followed the link: {elapsed}"))?;
    say(&format!("   It saw: {seen}"))?;
    if seen != committed {
        return Err(Failure::new("that is not what was committed: please report this"));
    }
    say("   The committed sale is whole, and the killed one left no trace")?;

    say("")?;
    say("Try next, and remove the store when you are done:")?;
    let run = format!("  {} --store {}", shell_word(&program), shell_word(path));
    say(&format!("{run} get {ORDER}"))?;
    say(&format!("{run} set {ORDER} /item/shelf 7"))?;
    say(&format!("{run} get {STOCK} {ITEM}"))?;
    say(&format!("{run} inspect {ORDER}"))?;
    say(&format!("{run} check"))?;
    say(&format!("  rm -r {}", shell_word(path)))?;
    let _ = directory.keep();
    Ok(())
}

/// The writer's process ID, what it said from inside its transaction, and the signal it died of.
fn kill_halfway(mut writer: Command) -> io::Result<(u32, String, i32)> {
    let mut child = writer.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let said = child.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next());
    child.kill()?;
    match (said.transpose()?, child.wait()?.signal()) {
        (Some(said), Some(signal)) => Ok((child.id(), said, signal)),
        _ => Err(io::Error::other("its writer ended by itself")),
    }
}

fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
