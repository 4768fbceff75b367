//! pjdfstest and fsx, which `cargo xtask posix` installs and runs.

use super::mounted::{Mounted, PRELOADED_DIR, preloaded};
use super::with_volume;
use crate::support::{Place, run};
use std::os::unix::fs::PermissionsExt;
use std::{fs, path::Path, path::PathBuf, process::Command};

const PJDFSTEST_SETTINGS: &str = r#"
[features]
posix_fallocate = {}
rename_ctime = {}
utime_now = {}
utimensat = {}

[dummy_auth]
entries = [["nobody", "nogroup"], ["daemon", "daemon"]]

[settings]
naptime = 0.02
expected_failures = []
"#;

const FSX_SETTINGS: &str = "
flen = 1048576
nomsyncafterwrite = false
nosizechecks = false

[weights]
close_open = 1
read = 10
write = 10
mapread = 10
mapwrite = 10
invalidate = 1
truncate = 2
fsync = 1
fdatasync = 1
posix_fallocate = 1
punch_hole = 1
sendfile = 1
posix_fadvise = 1
copy_file_range = 1
";
const FSX_SEEDS: [&str; 3] = ["1", "2", "3"];
const FSX_OPERATIONS: &str = "20000";

fn program(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../posix-suites/bin").join(name);
    path.canonicalize().expect("`cargo xtask posix` installs the suites")
}

fn places() -> [(&'static str, Place); 2] {
    [("tmpfs", with_volume(Place::in_memory())), ("disk", with_volume(Place::on_disk()))]
}

#[test]
#[ignore = "`cargo xtask posix` runs it"]
fn pjdfstest_passes_on_the_mount() {
    for (medium, place) in places() {
        // Other users must reach the mount, and the checkout may be closed to them.
        let (open, other_system) = (Place::in_memory(), Place::in_memory());
        fs::set_permissions(open.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let mounted = Mounted::start(&place, open.path().join("m").to_str().unwrap());
        // It remounts read-only with `mount`, whose helper for FUSE would start a new server.
        place.write("mount", "#!/bin/sh\nexec /bin/mount --internal-only \"$@\"\n");
        fs::set_permissions(place.path().join("mount"), fs::Permissions::from_mode(0o755)).unwrap();
        // Other cases leave files open for writing, which bars that on any file system.
        for (remounts, cases, passes) in [(false, "", 384), (true, "erofs", 13)] {
            place.write("settings.toml", format!("{PJDFSTEST_SETTINGS}allow_remount = {remounts}"));
            let mut suite = place.program(program("pjdfstest").to_str().unwrap());
            suite.env("PATH", format!("{}:/usr/bin:/bin", place.path().display()));
            suite.args(["-c", "settings.toml", cases, "-p"]).arg(&mounted.dir).arg("-s");
            let ran = run(suite.arg(other_system.path()), b"");
            let has_passed = ran.code == Some(0) && ran.out.contains(&format!(" {passes} passed"));
            assert!(has_passed, "store on {medium}: {}{}", ran.out, ran.err);
        }
        mounted.stop();
        place.ok(&["check"]);
    }
}

fn exercise(place: &Place, fsx: impl Fn() -> Command, file: &Path) {
    place.write("fsx.toml", FSX_SETTINGS);
    for seed in FSX_SEEDS {
        let mut fsx = fsx();
        fsx.args(["-f", "fsx.toml", "-P", ".", "-N", FSX_OPERATIONS, "-S", seed]).arg(file);
        let ran = run(&mut fsx, b"");
        assert!(ran.code == Some(0) && ran.out.contains("A-OK"), "seed {seed}: {ran:?}");
    }
    place.ok(&["check"]);
}

#[test]
#[ignore = "`cargo xtask posix` runs it"]
fn fsx_passes_on_the_mount() {
    for (_, place) in places() {
        let mounted = Mounted::start(&place, "m");
        let fsx = || place.program(program("fsx").to_str().unwrap());
        exercise(&place, fsx, &mounted.dir.join("file"));
        mounted.stop();
    }
}

#[test]
#[ignore = "`cargo xtask posix` runs it"]
fn fsx_passes_under_fs_run() {
    for (_, place) in places() {
        let dir = place.path().join(PRELOADED_DIR);
        exercise(&place, || preloaded(&place, program("fsx").to_str().unwrap()), &dir.join("file"));
        assert_eq!(fs::read_dir(dir).unwrap().count(), 0);
    }
}
