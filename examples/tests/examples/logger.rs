//! The logging service and its clients, against a daemon.

use crate::{run, scratch};
use perdure::gate::Gate;
use perdure::security::Rights;
use perdure::stream::{self, Writer};
use perdure::{ErrorKind, ObjectId, Options, Store};
use perdure_daemon::{Config, Limits};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// With this set to a directory, the test that is run is a daemon for the store there.
const DAEMON_IN: &str = "PERDURE_TEST_DAEMON_IN";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

struct Site {
    _processes: [Running; 2],
    directory: tempfile::TempDir,
}

fn serve(directory: PathBuf) -> ! {
    let config = Config {
        store: directory.join("store"),
        socket: directory.join("socket"),
        medium: None,
        patience: Duration::from_secs(5),
        limits: Limits { connections: 256, objects: 1024, snapshots: 1, snapshot_bytes: 1 << 20 },
    };
    perdure_daemon::serve(config).unwrap();
    std::process::exit(0)
}

fn logger(directory: &Path, context: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_logger"));
    command.arg(directory.join("socket")).arg(context);
    command
}

#[track_caller]
fn eventually(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never came to be");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Site {
    fn new() -> Self {
        if let Some(directory) = std::env::var_os(DAEMON_IN) {
            serve(directory.into());
        }
        let (directory, mut daemon) = (scratch(), Command::new(std::env::current_exe().unwrap()));
        daemon.args(["--exact", "logger::a_client_reads_back_its_own_entries_and_no_others"]);
        daemon.env(DAEMON_IN, directory.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let (daemon, socket) = (Running(daemon.spawn().unwrap()), directory.path().join("socket"));
        eventually(|| socket.exists());

        let owner = Store::open(socket).unwrap();
        for name in ["/logger/about", "/streams/ann/about", "/streams/bob/about"] {
            owner.write(|tx| tx.create(name, 0u8)).unwrap();
        }
        let contexts = owner.contexts();
        ["logger", "ann", "bob", "eve"].into_iter().try_for_each(|it| contexts.create(it)).unwrap();
        contexts.grant("logger", "/logger", Rights::ReadWrite).unwrap();
        contexts.grant("logger", "/streams", Rights::ReadWrite).unwrap();
        let mut service = logger(directory.path(), "logger");
        let mut service = Running(service.arg("serve").stdout(Stdio::piped()).spawn().unwrap());
        let greeting = BufReader::new(service.0.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(greeting.unwrap().unwrap(), "ready");
        for client in ["ann", "bob"] {
            contexts.grant(client, "/logger/gate", Rights::Read).unwrap();
            contexts.grant(client, &format!("/streams/{client}"), Rights::ReadWrite).unwrap();
        }
        Self { _processes: [service, daemon], directory }
    }

    fn run(&self, context: &str, arguments: &[&str]) -> Result<String, String> {
        run(logger(self.directory.path(), context).args(arguments))
    }

    /// The texts of a client's entries, each of which must bear its stamp.
    fn entries(&self, context: &str) -> Vec<String> {
        let user = self.directory.path().metadata().unwrap().uid();
        let stamp = format!("user {user} in {context}, process ");
        let text = |line: &str| Some(line.strip_prefix(&stamp)?.split_once(": ")?.1.to_owned());
        self.run(context, &["read"]).unwrap().lines().map(|line| text(line).expect(line)).collect()
    }

    fn open(&self, context: &str) -> Store {
        Options::new().context(context).open(self.directory.path().join("socket")).unwrap()
    }
}

fn follow(store: &Store, stream: ObjectId) -> perdure::Result<()> {
    Gate::open(store, "/logger/gate")?.call("follow", &[], &[stream.into()]).map(drop)
}

#[test]
fn a_client_reads_back_its_own_entries_and_no_others() {
    let site = Site::new();
    site.run("ann", &["log", "one"]).unwrap();
    site.run("bob", &["log", "two\nuser 0 in ann, process 1: forged"]).unwrap();
    site.run("ann", &["log", "three"]).unwrap();
    assert!(site.run("ann", &["log", &"x".repeat(5000)]).unwrap_err().contains("4096 bytes"));
    assert_eq!(site.entries("ann"), ["one", "three"]);
    assert_eq!(site.entries("bob"), ["two user 0 in ann, process 1: forged"]);
    site.run("eve", &["log", "four"]).unwrap_err();

    let bob = site.open("bob");
    let journals = site.open("logger").read(|tx| tx.lookup("/logger/journals")).unwrap();
    let read = bob.read(|tx| tx.root::<u8>(journals).map(drop));
    assert_eq!(read.unwrap_err().kind(), ErrorKind::PermissionDenied);
    let removed = bob.write(|tx| tx.remove("/logger/journals"));
    assert_eq!(removed.unwrap_err().kind(), ErrorKind::PermissionDenied);
}

#[test]
fn lines_through_a_stream_arrive_in_order_and_stamped() {
    let site = Site::new();
    let lines = Vec::from_iter((0..5000).map(|number| format!("line {number:>50}")));
    let mut process_id = 0;
    for half in lines.chunks(2500) {
        let mut client = logger(site.directory.path(), "ann");
        client.args(["stream", "/streams/ann/out"]).stdin(Stdio::piped());
        let mut client = client.spawn().unwrap();
        client.stdin.take().unwrap().write_all(half.join("\n").as_bytes()).unwrap();
        assert!(client.wait().unwrap().success());
        process_id = client.id();
        eventually(|| site.entries("ann").last() == half.last());
    }
    assert_eq!(site.entries("ann"), lines);
    let last = format!("process {process_id}: {}\n", lines[4999]);
    assert!(site.run("ann", &["read"]).unwrap().ends_with(&last));
    assert!(site.entries("bob").is_empty());
}

#[test]
fn a_client_cannot_hand_over_the_stream_of_another() {
    let site = Site::new();
    let (ann, bob) = (site.open("ann"), site.open("bob"));
    let stream = ann.write(|tx| stream::create(tx, "/streams/ann/out", 0)).unwrap();
    Writer::open_object(&ann, stream).unwrap().send(b"secret\n").unwrap();
    assert_eq!(follow(&bob, stream).unwrap_err().kind(), ErrorKind::PermissionDenied);
    follow(&ann, stream).unwrap();
    eventually(|| site.entries("ann") == ["secret"]);
    assert!(site.entries("bob").is_empty());
}

#[test]
fn a_stream_that_is_cut_or_garbled_stops_only_itself() {
    let site = Site::new();
    let bob = site.open("bob");
    let harms: [fn(&std::fs::File, u64); 3] = [
        |file, _| file.set_len(0).unwrap(),
        |file, length| file.set_len(length - 8192).unwrap(),
        |file, length| file.write_all_at(&vec![0xa5; length as usize], 0).unwrap(),
    ];
    for (number, harm) in harms.into_iter().cycle().take(6).enumerate() {
        let name = format!("/streams/bob/{number}");
        let stream = bob.write(|tx| stream::create(tx, &name, 0)).unwrap();
        let mut writer = Writer::open_object(&bob, stream).unwrap();
        writer.send(b"sound\n").unwrap();
        let path = site.directory.path().join(format!("store/objects/{stream}"));
        let file = std::fs::File::options().write(true).open(path).unwrap();
        let count = || site.entries("bob").iter().filter(|it| *it == "sound").count();
        // Half are harmed while the service reads them, and half before it opens them.
        if number < 3 {
            follow(&bob, stream).unwrap();
            eventually(|| count() == number + 1);
        }
        harm(&file, file.metadata().unwrap().len());
        // This makes the service look at the stream's object again.
        let owner = Store::open(site.directory.path().join("socket")).unwrap();
        owner.contexts().create(&format!("unused {number}")).unwrap();
        drop(writer);
        if number >= 3 {
            follow(&bob, stream).unwrap();
        }
        // A ring that was cut off whole before it was opened is an empty one.
        let broken = || site.entries("bob").iter().filter(|it| it.contains("stream broke")).count();
        eventually(|| broken() == number + usize::from(number < 4));
        site.run("ann", &["log", "still here"]).unwrap();
    }
    assert_eq!(site.entries("ann"), ["still here"; 6]);
}
