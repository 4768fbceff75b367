//! The mount beside `fs run` on the same volume.

use crate::fs::mounted::{Actor, Mounted};
use crate::fs::with_volume;
use crate::support::{Place, wait_until};

/// Gives `test` a program on the mount, and one under `fs run`.
fn beside(test: impl Fn(&Mounted, &Actor, &Actor)) {
    for place in [Place::in_memory(), Place::on_disk()].map(with_volume) {
        let mounted = Mounted::start(&place, "m");
        test(&mounted, &mounted.actor(), &Actor::preloaded(&place));
        mounted.stop();
        place.ok(&["check"]);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn each_sees_the_others_change_at_once() {
    beside(|_, inside, outside| {
        for (reader, writer) in [(inside, outside), (outside, inside)] {
            reader.sees("stat('a')", "ENOENT");
            writer.does("put('a', 'one')");
            reader
                .sees("f = os.open('a', O_RDONLY); (listdir(), pread(f, 9, 0))", "(['a'], b'one')");
            // With the old time, nothing tells a cache that the bytes are new.
            writer.does("t = stat('a').st_mtime_ns; put('a', 'two'); utime('a', ns=(t, t))");
            reader.sees("pread(f, 9, 0)", "b'two'");
            writer.does("truncate('a', 5); chmod('a', 0o600)");
            reader.sees("(lseek(f, 0, SEEK_END), oct(fstat(f).st_mode))", "(5, '0o100600')");
            writer
                .does("g = os.open('a', O_RDWR); m = mmap.mmap(g, 0); m[:] = b'three'; m.flush()");
            reader.sees("(pread(f, 9, 0), mmap.mmap(f, 0, prot=1)[:])", "(b'three', b'three')");
            writer.does("m.close(); close(g); put('b', 'four'); rename('b', 'a')");
            reader.sees("(get('a'), pread(f, 9, 0))", "('four', b'three')");
            writer.does("unlink('a'); mkdir('a')");
            reader.sees("close(f); rmdir('a'); listdir()", "[]");
        }
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn appends_never_overwrite_each_other() {
    beside(|_, inside, outside| {
        for (actor, letter) in [(inside, 'i'), (outside, 'o')] {
            actor.does(&format!(
                "f = os.open('log', O_CREAT | O_WRONLY | O_APPEND); me = b'{letter}'"
            ));
        }
        [inside, outside, inside].iter().for_each(|actor| actor.does("write(f, me)"));
        outside.sees("get('log')", "ioi");
        [inside, outside]
            .iter()
            .for_each(|it| it.begin("sum(write(f, me * 10) for _ in range(500))"));
        assert_eq!([inside, outside].map(Actor::answer), ["5000"; 2]);
        inside.sees("[get('log').count(it) for it in 'io']", "[5002, 5001]");
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_name_that_is_replaced_is_never_missing() {
    beside(|_, inside, outside| {
        outside.does("put('a', 'whole')");
        outside.begin("any(put('b', 'whole') or rename('b', 'a') for _ in iter(lambda: access('stop', 0), True))");
        let read = inside.ask("{get('a') for _ in range(500)}");
        inside.does("put('stop', '')");
        assert_eq!([read, outside.answer()], ["{'whole'}", "False"]);
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_file_that_another_removes_gives_its_space_back() {
    beside(|_, inside, outside| {
        outside.does("put('a', 'x' * 1000000)");
        inside.does("f = os.open('a', O_PATH)");
        outside.does("unlink('a')");
        // The kernel still knows the file, and the volume has let it go.
        wait_until(|| inside.ask("fstat(f).st_nlink") == "ESTALE");
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn locks_exclude_each_other_and_waiting_holds_nobody_up() {
    const KINDS: [[&str; 3]; 3] = [
        ["flock(f, LOCK_EX | LOCK_NB)", "flock(f, LOCK_EX)", "flock(f, LOCK_UN)"],
        [
            "lock(f, F_SETLK, F_WRLCK)",
            "lock(f, F_SETLKW, F_WRLCK)",
            "close(os.open('a', O_RDONLY))",
        ],
        [
            "lock(f, F_OFD_SETLK, F_WRLCK)",
            "lock(f, F_OFD_SETLKW, F_WRLCK)",
            "lock(f, F_OFD_SETLK, F_UNLCK)",
        ],
    ];
    beside(|mounted, inside, outside| {
        let (open, bystander) = ("f = os.open('a', O_CREAT | O_RDWR)", mounted.actor());
        for [attempt, wait, unlock] in KINDS {
            for (first, second) in [(inside, outside), (outside, inside), (inside, &bystander)] {
                first.does(&format!("{open}; {wait}"));
                second.sees(&format!("{open}; {attempt}"), "EAGAIN");
                second.blocks(wait);
                first.sees("put('b', 'alive'); get('b')", "alive");
                first.does(unlock);
                assert_eq!(second.answer(), "", "{wait}");
                first.sees(attempt, "EAGAIN");
                second.does("close(f)");
                first.does(&format!("{wait}; close(f)"));
            }
        }
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_lock_is_reported_and_a_signal_ends_the_wait_for_it() {
    beside(|mounted, inside, outside| {
        outside.does("f = os.open('a', O_CREAT | O_RDWR); lock(f, F_SETLK, F_RDLCK, 10)");
        let holder = outside.ask("getpid()");
        inside.sees(
            "f = os.open('a', O_RDWR); lock(f, F_GETLK, F_WRLCK)",
            &format!("(0, 10, 0, {holder})"),
        );
        inside.does("lock(f, F_SETLK, F_WRLCK, 0, 10); lock(f, F_SETLK, F_RDLCK, 10, 5)");
        outside
            .sees("lock(f, F_GETLK, F_RDLCK)", &format!("(1, 0, 10, {})", inside.ask("getpid()")));

        inside.blocks("lock(f, F_SETLKW, F_WRLCK, 20)");
        inside.signal("USR1");
        assert_eq!(inside.answer(), "EINTR");
        let killed = mounted.actor();
        killed.does("g = os.open('a', O_RDWR)");
        killed.blocks("lock(g, F_SETLKW, F_WRLCK, 20)");
        killed.signal("KILL");
        drop(killed);
        outside.does("lock(f, F_SETLK, F_UNLCK)");
        inside.sees("lock(f, F_GETLK, F_WRLCK)[0] == F_UNLCK", "True");
    });
}
