//! `boot.tar.gz` has a store whose `perdure boot` was killed. Its NVDIMM has commits that have not
//! landed, and an earlier boot has left a persistent thread.

use super::{At, archive, extracted, here};
use crate::support::{Place, run};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{env, fs, os::unix::fs::FileExt, time::Duration};

const ARCHIVE: &str = "boot.tar.gz";
const BEFORE: [&str; 3] = ["/codes\n/gone\n/old", "[0]", "no\tNorway"];
const AFTER: [&str; 3] = ["/codes\n/new\n/old", "[1]", "no\tNorway\nse\tSweden"];

fn contents(store: At<'_>) -> [String; 3] {
    store.check();
    ["ls", "get /old", "kv scan /codes"].map(|command| store.ok(command))
}

/// The manifest's first line ends in the boot of the host that the kernel ran in.
fn set_host_boot(place: &Place, boot: u128) {
    let manifest = fs::read_to_string(place.store().join("boot/manifest")).unwrap();
    let (first, rest) = manifest.split_once('\n').unwrap();
    let (start, _) = first.rsplit_once(' ').unwrap();
    place.write("store/boot/manifest", format!("{start} {boot}\n{rest}"));
}

/// As if this machine had run the kernel, and had not restarted since.
fn just_killed(place: Place) -> Place {
    let place = extracted(ARCHIVE, place);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    set_host_boot(&place, u128::from_str_radix(&boot.trim().replace('-', ""), 16).unwrap());
    place
}

/// Gives the directory that the kernel's version went to.
#[track_caller]
fn assert_set_aside(place: &Place, cause: &str) -> String {
    let ran = place.run(&["ls"]);
    assert!(ran.err.contains(cause), "{ran:?}");
    assert_eq!(contents(At(place, "store")), BEFORE);
    let all = fs::read_dir(place.store().join("boot")).unwrap().map(|it| it.unwrap().path());
    let mut aside = all.filter(|path| path.join("nvdimm").exists());
    aside.next().unwrap().to_str().unwrap().into()
}

fn launcher(place: &Place, arguments: &[&str]) -> Command {
    let kernel = env::var_os("PERDURE_KERNEL");
    let mut launcher = place.command(&[&["boot", "--space", "2"], arguments].concat());
    launcher.env(
        "PERDURE_KERNEL",
        kernel.unwrap_or_else(|| crate::boot::built("perdure-kernel").into()),
    );
    launcher
}

#[test]
fn the_kernels_commits_land() {
    for place in [Place::in_memory(), Place::on_disk()].map(just_killed) {
        let store = At(&place, "store");
        assert_eq!(contents(store), AFTER);
        store.ok("set /new /- 3");
        assert_eq!(store.ok("get /new"), "[2,3]");
        store.check();
    }
}

#[test]
fn after_a_restart_they_are_in_a_store_of_their_own() {
    let place = extracted(ARCHIVE, Place::on_disk());
    let aside = assert_set_aside(&place, "this machine restarted");
    assert_eq!(contents(At(&place, &format!("{aside}/returned"))), AFTER);
}

#[test]
fn an_image_of_a_later_format_is_refused_and_kept() {
    let place = just_killed(Place::on_disk());
    let image = fs::File::options().write(true).open(place.store().join("boot/nvdimm"));
    image.unwrap().write_all_at(&[2], 8).unwrap();
    assert_set_aside(&place, "has format 2: upgrade Perdure");
}

#[test]
fn the_persistent_thread_is_resumed_from_either_image() {
    for has_landed in [false, true] {
        let place = just_killed(Place::on_disk());
        let other = if has_landed { "boot/nvdimm" } else { "boot/residents" };
        fs::remove_file(place.store().join(other)).unwrap();
        let ran = run(&mut launcher(&place, &["--", "threads"]), b"");
        assert!(ran.code == Some(0) && ran.out.ends_with(" spin for ever\n"), "{ran:?}");
    }
}

/// An ELF file whose one instruction jumps to itself. A compiled one would hold its source's paths.
fn spinning_program() -> Vec<u8> {
    let (base, code_at) = (perdure_abi::program::BASE, 64 + 56);
    let header = [0x0001_0102_464c_457f, 0, 0x1_003e_0002, base + code_at, 64, 0];
    let sizes = [0x0038_0040_0000_0000, 1];
    let segment = [0x5_0000_0001, 0, base, base, code_at + 2, code_at + 2, 4096];
    let words = [&header[..], &sizes, &segment].concat();
    words.into_iter().flat_map(u64::to_le_bytes).chain([0xeb, 0xfe]).collect()
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() {
    archive::refuse_if_frozen(&here(ARCHIVE));
    let place = Place::in_memory();
    for command in ["set /old  [0]", "set /gone  0", "kv put /codes no Norway"] {
        At(&place, "store").ok(command);
    }
    place.write("spin", spinning_program());
    let ran = run(&mut launcher(&place, &["--program", "spin"]), b"persist spin for ever\n");
    assert_eq!((ran.code, &*ran.err), (Some(0), ""));

    let mut launcher = launcher(&place, &[]);
    let mut child = launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let script = "set /old /0 1\nset /new '' [2]\nrm /gone\nkv put /codes se Sweden\necho over\n";
    child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "over");
    child.kill().and_then(|()| child.wait()).unwrap();
    // This waits for the emulator to end.
    perdure_boot::Harbour::take(&place.store(), Duration::from_secs(30)).unwrap().unwrap();
    set_host_boot(&place, 1);
    // It has the shell's program, and every boot writes it anew.
    fs::remove_file(place.store().join("boot/bundle")).unwrap();
    archive::save(place.path(), &["store"], &here(ARCHIVE));
}
