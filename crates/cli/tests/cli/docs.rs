//! Runs the `console` blocks of `README.md` and `docs/*.md`.
//!
//! The lines of a page that start with `$ ` run in order, in one shell, in a scratch directory with
//! a store of its own. The lines after each are all that it prints, messages included. `...` stands
//! for any text, and on a line of its own for any number of lines. A command must succeed unless
//! its last line of output is a message from `perdure`.

use crate::support::{PROGRAM, Place, run};
use std::{fs, path::Path, path::PathBuf};

const SEPARATOR: char = '\u{1e}';

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each command, and what it should print.
fn examples(page: &str) -> Vec<(&str, String)> {
    let mut examples = Vec::new();
    for block in page.split("```console\n").skip(1) {
        assert!(block.starts_with("$ "), "a console block starts with a command: {block}");
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => examples.push((command, String::new())),
                None => examples.last_mut().unwrap().1 += &format!("{line}\n"),
            }
        }
    }
    examples
}

fn matches(expected: &str, printed: &str) -> bool {
    let expected = format!("\n{expected}").replace("\n...\n", "\n...");
    let (mut parts, printed) =
        (Vec::from_iter(expected.split("...")).into_iter(), format!("\n{printed}"));
    let Some(rest) = printed.strip_prefix(parts.next().unwrap()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[test]
fn only_dots_match_other_text() {
    assert!(matches("a ... c\n...\nz\n", "a b c\nz\n") && matches("...\n", "a\nb\n"));
    assert!(!matches("a\n", "a\nb\n") && !matches("a...c\n", "a b\n") && !matches("", "a\n"));
}

#[test]
fn every_console_example_prints_what_it_says() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|file| file.unwrap().path());
    let (programs, mut count) = (Path::new(PROGRAM).parent().unwrap(), 0);
    let search_path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    for path in pages.chain([repository().join("README.md")]) {
        // Those of python.md lie between Python programs, and the package's tests run them.
        if path.extension().is_none_or(|it| it != "md") || path.ends_with("python.md") {
            continue;
        }
        let (page, place) = (fs::read_to_string(&path).unwrap(), Place::on_disk());
        let examples = examples(&page);
        let mut script = String::from("exec 2>&1\n");
        for (command, _) in &examples {
            script += &format!("{command}\nprintf '{SEPARATOR}%s{SEPARATOR}' $?\n");
        }
        let mut bash = place.program("bash");
        bash.args(["-c", &script]).env("PATH", &search_path);
        if page.contains("$ perdure boot") {
            bash.env("PERDURE_KERNEL", crate::boot::built("perdure-kernel"));
        }
        let ran = run(bash.env("LD_LIBRARY_PATH", programs.join("deps")), b"");
        let mut results = ran.out.split(SEPARATOR);
        for (command, expected) in &examples {
            let (printed, status) = (results.next().unwrap(), results.next());
            let may_fail = expected.lines().last().is_some_and(|it| it.starts_with("perdure: "));
            assert!(
                matches(expected, printed) && (status == Some("0") || may_fail),
                "{}: `{command}` ended with {status:?}, and printed\n{printed}not\n{expected}",
                path.display()
            );
            count += 1;
        }
    }
    assert!(count >= 20, "only {count} examples were found");
}

#[test]
fn the_pages_cover_every_command_and_option() {
    let place = Place::in_memory();
    let read = |page| fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let pages =
        ["commands.md", "import.md", "security.md", "sql.md", "boot.md", "linux.md", "remote.md"]
            .map(read)
            .concat();
    let help = place.ok(&["--help"]);
    let listed = help
        .split_once("Commands:\n")
        .unwrap()
        .1
        .lines()
        .map_while(|it| it.split_whitespace().next());
    for command in listed.filter(|command| *command != "help") {
        assert!(pages.contains(&format!("perdure {command}")), "{command}");
        let help = place.ok(&[command, "--help"]);
        let words = help.split(|letter: char| !letter.is_alphabetic() && letter != '-');
        for option in words.filter(|word| word.starts_with("--")) {
            assert!(pages.contains(option), "{command} {option}");
        }
    }
}
