//! Processes that have little in common but the store.

use crate::rig::{MEDIA, Mount, Site, Tellers, Worker, eventually, run, scaled, unshare};
use std::{path::Path, process::Command};

#[test]
fn pointers_lead_to_the_same_values_at_different_addresses() {
    for medium in MEDIA {
        let site = Site::new(medium);
        let (mut first, mut second) = (site.open(), site.start(&[]));
        // This moves its mappings even where addresses are not random.
        second.ask("take-addresses");
        second.ask("open");
        first.ask("found-bank");
        for _ in 0..3 {
            first.ask("transfer 0");
            second.ask("transfer 1");
            let (one, other) = (first.ask("branches"), second.ask("branches"));
            assert_eq!([one.split(' ').count(), other.split(' ').count()], [5, 5]);
            for (one, other) in one.split(' ').zip(other.split(' ')) {
                let (one, other) = (one.split_once('=').unwrap(), other.split_once('=').unwrap());
                assert_ne!(one.0, other.0, "the addresses");
                assert_eq!(one.1, other.1, "the places and their values");
            }
        }
        assert_eq!(second.ask("audit"), "3 3 0 0");
        site.check();
    }
}

#[test]
fn an_object_grows_a_thousandfold_under_its_readers() {
    for medium in MEDIA {
        let site = Site::new(medium);
        let mut writer = site.open();
        writer.ask("append /bytes 10000 0");
        let mount = Mount::read_only(site.directory());
        let guest = site.start_in(&mount.path, &[]).opened();
        let (mut readers, mut idler) = ([site.open(), guest], site.open());
        let mut expected = idler.ask("bytes /bytes");
        for (byte, count) in [(1, 90_000), (2, 900_000), (3, 9_000_000)] {
            readers.iter_mut().for_each(|reader| drop(reader.ask("hold-bytes /bytes")));
            writer.send(&format!("append /bytes {count} {byte}"));
            readers.iter_mut().for_each(|reader| assert_eq!(reader.ask("end"), expected));
            writer.receive().unwrap();
            expected += &format!(" {count}x{byte}");
        }
        for reader in readers.iter_mut().chain([&mut idler]) {
            assert_eq!(reader.ask("bytes /bytes"), "10000x0 90000x1 900000x2 9000000x3");
        }
        site.check();
    }
}

#[test]
fn processes_with_one_id_in_different_pid_namespaces_tell_each_other_apart() {
    let wrapper = unshare(&["--pid", "--fork", "--kill-child"]);
    for medium in MEDIA {
        let site = Site::new(medium);
        site.run(&["found-bank", "set /value 1"]);
        let [mut one, mut other, mut impatient] = [(); 3].map(|()| site.start(&wrapper));
        impatient.ask("timeout-ms 50");
        for worker in [&mut one, &mut other, &mut impatient] {
            assert_eq!(worker.ask("pid"), "1");
            worker.ask("open");
        }
        one.ask("start-teller 0");
        other.ask("start-teller 1");
        for _ in 0..20 {
            [&mut one, &mut other].into_iter().for_each(Worker::makes_progress);
        }
        one.ask("stop");
        other.ask("stop");

        one.ask("set-mortal /mortal /tied");
        one.ask("hold-writing /value 2");
        impatient.refuses("get /value", &["Timeout"]);
        assert_eq!(other.ask("get /mortal"), "1");
        one.kill();
        assert_eq!(other.ask("get /value"), "1");
        eventually("the object goes with its process", || other.ask("exists /mortal") == "false");
        other.ask("audit");
        site.check();
    }
}

/// Builds the worker for musl, and says where it is.
fn build_for_musl() -> String {
    let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    println!("this test needs `rustup target add {target}`");
    run(Command::new("timeout")
        .args(["1200", env!("CARGO"), "build", "--offline", "--package", "perdure-trials"])
        .args(["--config", "profile.dev.opt-level=0", "--target", &target, "--target-dir"])
        .arg(target_dir));
    format!("{}/{target}/debug/perdure-worker", target_dir.display())
}

#[test]
fn a_musl_and_a_glibc_build_share_a_store() {
    let musl_worker = build_for_musl();
    for medium in MEDIA {
        let site = Site::new(medium);
        let musl = || site.start_program(&[&musl_worker], site.directory()).opened();
        musl().ask("found-bank");
        assert_eq!([musl().ask("libc"), site.open().ask("libc")], ["musl", "glibc"]);
        let hire = |teller| if teller % 2 == 0 { musl() } else { site.open() };
        let mut tellers = Tellers::start(&site, 4, hire);
        for _ in 0..scaled(4) {
            (0..8).for_each(|_| tellers.kill_at_random());
            tellers.all_make_progress();
        }
        tellers.kill_and_audit(musl);

        let mut parent = musl();
        parent.ask("hold-writing /bank/teller-0 0");
        parent.ask("fork");
        parent.kill();
        site.open().ask("audit");
        site.check();
    }
}
