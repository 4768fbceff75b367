//! `gc` beside other threads and processes.

use super::{assert_sound, collect, disk_bytes, exists, get, id};
use crate::common::{MEDIA, Scratch, scaled};
use perdure::{Error, Medium, Store};
use serde_json::json;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, io, thread};

/// This program again, running [`neighbour`].
struct Neighbour(Child);

impl Neighbour {
    /// Returns once it has read `/document`.
    fn start(scratch: &Scratch, role: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        let name = format!("{}::neighbour", module_path!().split_once("::").unwrap().1);
        command.args(["--ignored", "--exact", &name, "--nocapture"]);
        command.env("NEIGHBOUR_ROLE", role).env("NEIGHBOUR_STORE", scratch.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("ready")));
        Self(child)
    }

    fn finish(mut self) {
        drop(self.0.stdin.take());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Runs `beside` over and over in threads of its own, for as long as `main` runs.
fn while_running(threads: usize, beside: impl Fn(usize) + Sync, main: impl FnOnce() + Send) {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for number in 0..threads {
            let (is_done, beside) = (&is_done, &beside);
            scope.spawn(move || {
                while !is_done.load(SeqCst) {
                    beside(number);
                    thread::yield_now();
                }
            });
        }
        let outcome = scope.spawn(main).join();
        is_done.store(true, SeqCst);
        outcome.unwrap();
    });
}

/// Once by name, and once more under a hold, when the name may be another's.
fn read_twice(store: &Store) {
    let first =
        store.read(|tx| Ok((tx.to_json("/document", "")?, tx.hold(tx.lookup("/document")?)?)));
    let (text, hold) = first.unwrap();
    thread::sleep(std::time::Duration::from_micros(500));
    assert_eq!(get(store, &format!("{:?}", hold.object()), ""), text);
}

#[test]
#[ignore = "the other process of the tests below"]
fn neighbour() {
    let Ok(role) = env::var("NEIGHBOUR_ROLE") else { return };
    let store = Store::open(env::var("NEIGHBOUR_STORE").unwrap()).unwrap();
    get(&store, "/document", "/0");
    let _hold =
        (role == "holder").then(|| store.read(|tx| tx.hold(tx.lookup("/document")?)).unwrap());
    println!("ready");
    let wait = || assert_eq!(io::stdin().read(&mut [0]).unwrap(), 0);
    while_running(usize::from(role == "reader"), |_| read_twice(&store), wait);
}

#[test]
fn a_hold_ends_with_its_process() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| tx.put("/document", "", &[1])).unwrap();
    let (holder, object) = (Neighbour::start(&scratch, "holder"), id(&store, "/document"));
    store.write(|tx| tx.remove("/document")).unwrap();
    assert!(collect(&store).objects_spared == 1 && exists(&store, object));
    drop(holder);
    assert_eq!(collect(&store).objects_freed, 1);
}

#[test]
fn readers_keep_answering_while_their_document_is_replaced_and_collected() {
    for medium in [Medium::Memory, Medium::Disk] {
        let scratch = Scratch::new(medium);
        let (store, mut freed) = (scratch.open(), 0);
        let replace = |round: usize| {
            let replaced = store.write(|tx| {
                tx.put("/part", "", &json!({"inner": [round]}))?;
                tx.put("/document", "", &[round])?;
                tx.link("/document", "/-", "/part", "/inner").and(tx.remove("/part"))
            });
            replaced.unwrap();
        };
        replace(0);
        let reader = Neighbour::start(&scratch, "reader");
        while_running(
            2,
            |_| read_twice(&store),
            || {
                for round in 1..=scaled(100) {
                    replace(round);
                    freed += store.gc().unwrap().objects_freed;
                }
            },
        );
        reader.finish();
        assert!(freed > 0);
        assert_eq!(freed + collect(&store).objects_freed, 2 * scaled(100) as u64);
    }
}

/// Each treasure is reached by one link alone, which never stays where it is.
#[test]
fn nothing_is_lost_while_writers_move_the_only_links_to_it() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let (store, mut freed) = (scratch.open(), 0);
        let made = store.write(|tx| {
            (0..6).try_for_each(|at| tx.put(&format!("/{at}"), "", &json!({})))?;
            for key in ["/0", "/1"] {
                tx.put("/treasure", "", &json!({"inner": ["gold"]}))?;
                tx.link("/0", key, "/treasure", "/inner")?;
                tx.unset("/treasure", "/inner").and(tx.remove("/treasure"))?;
            }
            Ok(())
        });
        made.unwrap();
        let move_link = |writer: usize| {
            let key = format!("/{writer}");
            let mut names = (0..6).map(|at| format!("/{at}"));
            let from = names.find(|name| store.read(|tx| tx.to_json(name, &key)).is_ok());
            let (from, to) = (from.expect("a link is lost"), format!("/{}", fastrand::usize(..6)));
            let moved = store.write(|tx| {
                assert_eq!(tx.to_json(&from, &key)?, r#"["gold"]"#);
                tx.put(&to, "/rubbish", &json!([]))?;
                tx.link(&to, "/rubbish/-", &to, "/rubbish")?;
                tx.link(&to, &key, &from, &key)?;
                if from == to { Ok(()) } else { tx.unset(&from, &key) }
            });
            moved.unwrap();
        };
        while_running(2, move_link, || {
            for _ in 0..scaled(60) {
                thread::sleep(std::time::Duration::from_millis(1));
                let report = store.gc().unwrap();
                assert_eq!(report.objects_freed, 0);
                freed += report.values_freed;
            }
        });
        (0..2).for_each(move_link);
        assert!(freed > 0);
        assert_sound(&store);
    }
}

#[test]
fn a_removed_document_gives_its_blocks_back_while_another_process_has_it_mapped() {
    let scratch = Scratch::new(Medium::Disk);
    let (store, text) = (scratch.open(), "x".repeat(50_000));
    let count = if env::var_os("PERDURE_SOAK").is_some() { 20_000 } else { 2_000 };
    let loaded =
        store.load::<Error>("/document", false, |builder| builder.value(&vec![&text; count]));
    let file = std::fs::File::open(scratch.path().join(format!("objects/{}", loaded.unwrap())));
    let (idle, before) = (Neighbour::start(&scratch, "idle"), disk_bytes(&scratch.path()));
    assert!(before > (count * text.len()) as u64);
    store.write(|tx| tx.remove("/document")).unwrap();
    collect(&store);
    // A file that is unlinked but mapped keeps its blocks, where no directory shows them.
    let unlinked = std::os::unix::fs::MetadataExt::blocks(&file.unwrap().metadata().unwrap()) * 512;
    let after = disk_bytes(&scratch.path()) + unlinked;
    assert!(after < before / 50, "{after} of {before} bytes are left");
    idle.finish();
}
