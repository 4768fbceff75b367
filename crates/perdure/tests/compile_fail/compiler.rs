//! Asking `rustc` about a program.

use serde_json::Value;
use std::{cmp::Reverse, env, fs, path::Path, path::PathBuf, process::Command, sync::LazyLock};

const PRELUDE: &str = "#![forbid(unsafe_code)]
use perdure::*;
#[derive(Persistent, Default)]
#[repr(C)]
struct Node { value: u64, next: Ptr<Node>, name: PString, row: PVec<u64> }
";

/// What every error of a refused program must have.
#[derive(Clone, Copy, Debug)]
pub enum Reason {
    Code(&'static str),
    /// No code, and these words.
    Says(&'static str),
    /// The words are Perdure's own.
    CodeAndSays(&'static str, &'static str),
}

/// Cargo keeps builds of older sources, other features and other compilers beside this test. It
/// has just brought ours up to date, so the newest that works is of today's source.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = fs::read_dir(env::current_exe().unwrap().parent().unwrap()).unwrap();
    let mut builds: Vec<_> = directory.map(|entry| entry.unwrap().path()).collect();
    builds.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libperdure-") && name.ends_with(".rlib")
    });
    builds.sort_by_cached_key(|path| Reverse(path.metadata().unwrap().modified().unwrap()));
    let works = |build: &PathBuf| errors(build, "fn case() { Store::open(\"\"); }").is_empty();
    builds.into_iter().find(works).expect("rustc accepts no build of the library: set RUSTC")
});

/// What it makes lands beside `source`.
fn rustc(library: &Path, source: &Path) -> Command {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.arg("--edition=2024").arg(format!("--extern=perdure={}", library.display()));
    rustc.arg(format!("-Ldependency={}", library.parent().unwrap().display()));
    rustc.arg("--out-dir").args([source.parent().unwrap(), source]);
    rustc
}

fn errors(library: &Path, program: &str) -> Vec<Value> {
    let scratch = tempfile::tempdir().unwrap();
    let source = scratch.path().join("case.rs");
    fs::write(&source, [PRELUDE, program].concat()).unwrap();
    let output = rustc(library, &source)
        .args(["--crate-type=lib", "--emit=metadata", "--error-format=json", "-Awarnings"])
        .output()
        .unwrap();
    let lines = str::from_utf8(&output.stderr).unwrap().lines();
    let errors: Vec<_> = (lines.map(|line| serde_json::from_str::<Value>(line).expect(line)))
        // The closing count of errors points nowhere.
        .filter(|found| found["level"] == "error" && found["spans"][0].is_object())
        .collect();
    assert_eq!(errors.is_empty(), output.status.success(), "{output:?}");
    errors
}

fn rendered(errors: &[Value]) -> String {
    errors.iter().filter_map(|error| error["rendered"].as_str()).collect()
}

/// With `right` for its `GAP` the program compiles, and with `wrong` it fails for this reason alone.
#[track_caller]
pub fn refuses(program: &str, wrong: &str, right: &str, reason: Reason) {
    let [wrong, right] = [wrong, right].map(|filling| program.replace("GAP", filling));
    let found = errors(&LIBRARY, &right);
    assert!(found.is_empty(), "this should compile:\n{right}\n{}", rendered(&found));

    let (code, words) = match reason {
        Reason::Code(code) => (Some(code), ""),
        Reason::Says(words) => (None, words),
        Reason::CodeAndSays(code, words) => (Some(code), words),
    };
    let is_expected = |error: &Value| {
        error["code"]["code"].as_str() == code && error["message"].as_str().unwrap().contains(words)
    };
    let found = errors(&LIBRARY, &wrong);
    assert!(!found.is_empty(), "this should not compile:\n{wrong}");
    assert!(found.iter().all(is_expected), "expected {reason:?}:\n{wrong}\n{}", rendered(&found));
}

/// Builds a whole program in `directory`.
pub fn build(program: &str, directory: &Path) -> PathBuf {
    let source = directory.join("program.rs");
    fs::write(&source, program).unwrap();
    let output = rustc(&LIBRARY, &source).arg("-Dwarnings").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    directory.join("program")
}
