//! glibc's calls do on a volume what they do on tmpfs.

use super::Served;
use crate::support::{Place, run, scaled};

const FORTIFIED: [&str; 3] = ["-O1", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"];
const STEPS: &str = "6000";

/// Root changes between three users on the way.
#[test]
fn random_calls_agree_with_the_kernel() {
    let tools = Served::new(Place::in_memory());
    let builds = [tools.compile("random", &[]), tools.compile("random", &FORTIFIED)];
    let mut printed = String::new();
    for seed in 0..scaled(6) {
        let served = Served::new(Place::in_memory());
        // The store's last files are made when the volume is first used.
        served.run(&["ls", &served.dir]);
        run(served.place.program("chmod").args(["-R", "a+rwX", "."]), b"");
        printed = served.agree(&[&builds[seed % 2], &served.dir, &seed.to_string(), STEPS]);
    }
    for outcome in [") = 0 ", "EACCES", "EEXIST", "EISDIR", "ENOTDIR", "ENOENT", "EBADF"] {
        assert!(printed.matches(outcome).count() > 3, "hardly any call gave {outcome}");
    }
}

fn play(scenes: &[&str], flags: &[&str]) {
    let tools = Served::new(Place::in_memory());
    let program = tools.compile("scenes", flags);
    for scene in scenes {
        let served = Served::new(Place::in_memory());
        served.agree(&["timeout", "100", &program, &served.dir, scene]);
    }
}

#[test]
fn descriptors_offsets_and_mappings_pass_to_other_processes() {
    play(&["inheritance", "spawning", "mappings"], &[]);
}

#[test]
fn what_glibc_does_for_itself_is_served() {
    play(&["streams", "listings"], &[]);
    play(&["streams", "listings"], &FORTIFIED);
}

#[test]
fn threads_and_signal_handlers_make_calls_at_once() {
    play(&["threads", "signals"], &[]);
}

#[test]
fn common_calls_do_not_enter_the_kernel() {
    let served = Served::new(Place::in_memory());
    let count = |rounds: u32| {
        let script = format!(
            "import os\nos.chdir('{}')\nfor _ in range({rounds}):\n \
             fd = os.open('a', os.O_CREAT | os.O_RDWR); os.write(fd, b'x'); os.pread(fd, 1, 0)\n \
             os.close(fd); os.rename('a', 'b'); os.stat('b'); os.unlink('b')",
            served.dir
        );
        let ran = served.run(&["strace", "/usr/bin/python3", "-IS", "-c", &script]);
        assert_eq!(ran.code, Some(0), "{}", ran.err);
        ran.err.lines().count()
    };
    let (few, many) = (count(10), count(5000));
    assert!(few > 10 && many < few + 200, "{few} system calls, and then {many}");
}

#[test]
fn what_cannot_be_served_fails_and_leaves_nothing_underneath() {
    let served = Served::new(Place::in_memory());
    let script = r#"
import ctypes, errno, os, socket, sys
os.chdir(sys.argv[1])
unseen, seen = ctypes.CDLL("libc.so.6", use_errno=True), ctypes.CDLL(None, use_errno=True)
def show(result): print(errno.errorcode[ctypes.get_errno()] if result < 0 else result)
show(unseen.mkdir(b"relative", 0o777))
fd = os.open("file", os.O_CREAT | os.O_RDWR)
for fd in fd, os.dup(os.open("file", os.O_RDWR)): show(unseen.write(fd, b"x", 1))
show(unseen.mkdirat(os.open(".", os.O_RDONLY), b"below", 0o777))
show(seen.inotify_add_watch(seen.inotify_init(), b"file", 2))
try: socket.socket(socket.AF_UNIX).bind(sys.argv[1] + "/socket")
except OSError as error: print(errno.errorcode[error.errno])
print(os.listdir(), os.path.getsize("file"))"#;
    let ran = served.run(&["/usr/bin/python3", "-I", "-c", script, &served.dir]);
    let expected = "ENOENT\nEBADF\nEBADF\nENOTDIR\nENOTSUP\nENOTSUP\n['file'] 0\n";
    assert_eq!(ran.out, expected, "{}", ran.err);
}
