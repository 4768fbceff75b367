//! Readers that may not write to the store's directory at all.

use crate::rig::{MEDIA, Mount, Site, Tellers, Worker, is_root, require_root, run, scaled};
use perdure::Medium;
use std::path::{Path, PathBuf};
use std::{collections::BTreeMap, fs, process::Command, time::SystemTime};

const NOBODY: u32 = 65534;

fn snapshot(directory: &Path) -> BTreeMap<PathBuf, (SystemTime, Vec<u8>)> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        if path.is_dir() {
            files.extend(snapshot(&path));
            files.insert(path, (modified, Vec::new()));
        } else {
            files.insert(path.clone(), (modified, fs::read(path).unwrap()));
        }
    }
    files
}

fn chmod(site: &Site, mode: &str) {
    run(Command::new("chmod").args(["-R", mode]).arg(site.directory()));
}

/// Leaves objects that are wrong without the logs: ahead in memory, and behind on disk.
fn crash(site: &Site) {
    let checkpointed = snapshot(&site.store().join("objects"));
    let mut victim = site.open();
    for command in ["transfer 0", "transfer 1", "set /value 2", "append /bytes 9000 2"] {
        victim.ask(command);
    }
    let committed = snapshot(&site.store().join("objects"));
    victim.ask("hold-writing /value 3");
    victim.kill();
    if site.medium == Medium::Disk {
        // As a power loss may: only the growth of a file was synced.
        for (path, (_, mut bytes)) in checkpointed {
            bytes.resize(committed[&path].1.len(), 0);
            fs::write(path, bytes).unwrap();
        }
    }
    let left = snapshot(&site.store().join("objects"));
    assert!(left.iter().any(|(path, (_, bytes))| *bytes != committed[path].1));
}

/// `confine` starts a reader, and gives whatever must live as long as it.
fn reads_and_changes_nothing<Kept>(confine: impl Fn(&Site) -> (Worker, Kept)) {
    for medium in MEDIA {
        for (has_crashed, expected) in
            [(false, ["1", "0 0 0 0", "10x1"]), (true, ["2", "1 1 0 0", "10x1 9000x2"])]
        {
            let site = Site::new(medium);
            site.run(&["found-bank", "set /value 1", "append /bytes 10 1"]);
            if has_crashed {
                crash(&site);
            }
            let look = |it: &mut Worker| ["get /value", "audit", "bytes /bytes"].map(|c| it.ask(c));
            let before = snapshot(&site.store());
            let (reader, _kept) = confine(&site);
            let mut reader = reader.opened();
            assert_eq!(look(&mut reader), expected);
            reader.refuses("set /value 9", &["PermissionDenied", "may only read"]);
            reader.ask("close");
            assert!(snapshot(&site.store()) == before, "the reader changed a file");

            reader.ask("open");
            assert_eq!(look(&mut reader), expected);
            chmod(&site, "u+w");
            assert_eq!(look(&mut site.open()), expected);
            site.run(&["set /value 4"]);
            assert_eq!(reader.ask("get /value"), "4");
            site.check();
        }
    }
}

fn as_another_user(site: &Site, directory: &Path) -> Worker {
    require_root("change to another user");
    chmod(site, "a+rX,go-w");
    let mut reader = site.start_in(directory, &[]);
    reader.ask(&format!("become-user {NOBODY}"));
    reader
}

#[test]
fn a_read_only_mount_reads_also_after_a_crash() {
    reads_and_changes_nothing(|site| {
        let mount = Mount::read_only(site.directory());
        (site.start_in(&mount.path, &[]), mount)
    });
}

#[test]
fn a_directory_without_write_permission_reads_also_after_a_crash() {
    reads_and_changes_nothing(|site| {
        chmod(site, "a-w");
        // Permission bits bind root too, once it has no capabilities.
        let powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"];
        (site.start(if is_root() { &powerless } else { &[] }), ())
    });
}

#[test]
#[ignore = "needs root"]
fn another_user_reads_also_after_a_crash() {
    reads_and_changes_nothing(|site| (as_another_user(site, site.directory()), ()));
}

fn audits_while_writers_work_and_die(start_reader: impl Fn(&Site, &Path) -> Worker) {
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank"]);
        let mount = Mount::read_only(site.directory());
        // Two, so that between them some object is nearly always being read.
        let mut auditors = [(); 2].map(|()| start_reader(&site, &mount.path).opened());
        for auditor in &mut auditors {
            auditor.refuses("transfer 3", &["PermissionDenied"]);
            auditor.ask("start-auditor");
        }
        let mut tellers = Tellers::start(&site, 2, |_| site.open());
        for _ in 0..scaled(10) {
            (0..5).for_each(|_| tellers.kill_at_random());
            tellers.all_make_progress();
            auditors.iter_mut().for_each(Worker::makes_progress);
        }
        let [auditor, _] = auditors;
        tellers.kill_and_audit(|| auditor);
        site.check();
    }
}

#[test]
fn a_reader_on_a_read_only_mount_sees_only_whole_commits() {
    audits_while_writers_work_and_die(|site, directory| site.start_in(directory, &[]));
}

#[test]
#[ignore = "needs root"]
fn another_user_on_a_read_only_mount_sees_only_whole_commits() {
    audits_while_writers_work_and_die(as_another_user);
}
