//! `--help`, and the completions and manual pages that are made with it.

use crate::support::{PROGRAM, Place, run};
use std::path::Path;

/// The commands that have none under them, as their words, with their help.
fn leaves(place: &Place, words: &[&str]) -> Vec<(String, String)> {
    let help = place.ok(&[words, &["--help"]].concat());
    let Some((_, listed)) = help.split_once("Commands:\n") else {
        return vec![(words.join(" "), help)];
    };
    let names = listed.lines().map_while(|line| line.split_whitespace().next());
    let below = names.filter(|name| *name != "help");
    below.flat_map(|name| leaves(place, &[words, &[name]].concat())).collect()
}

fn shell(place: &Place, program: &str, script: &str) -> String {
    let programs = Path::new(PROGRAM).parent().unwrap();
    let search_path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut shell = place.program(program);
    shell.args(["-c", script]).env("PATH", search_path).env("MANPAGER", "cat");
    shell.env("LD_LIBRARY_PATH", programs.join("deps"));
    if script.contains("perdure boot") {
        shell.env("PERDURE_KERNEL", crate::boot::built("perdure-kernel"));
    }
    let ran = run(&mut shell, b"");
    assert_eq!(ran.code, Some(0), "{}", ran.err);
    ran.out
}

#[test]
fn every_command_has_examples_that_work() {
    let place = Place::on_disk();
    let mut all = leaves(&place, &[]);
    assert!(all.len() > 40);
    // The other examples need the context that this one removes.
    all.sort_by_key(|(command, _)| command == "ctx rm");
    let mut script = String::from("set -exo pipefail\n");
    for (command, help) in all {
        let (_, examples) = help.split_once("\nExamples:\n").expect(&command);
        assert!(examples.contains(&format!(" {command}")), "{command}");
        // That takes root, and `fs::mount` does the same.
        if command != "fs mount" {
            script += &format!("{examples}\n");
        }
    }
    assert!(shell(&place, "bash", &script).contains(r#"{"name":"Oslo","population":724290}"#));
}

#[test]
fn shells_complete_commands_options_and_values() {
    let place = Place::in_memory();
    let in_bash = |words: &str, last: &str, before: &str| {
        let script = format!(
            "source <(perdure completions bash); COMP_WORDS=(perdure {words}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _perdure perdure {last} {before}; echo $COMPREPLY"
        );
        shell(&place, "bash", &script)
    };
    assert_eq!(in_bash("insp", "insp", "perdure"), "inspect\n");
    assert_eq!(in_bash("kv scan --rev", "--rev", "scan"), "--reverse\n");
    assert_eq!(in_bash("ls --medium pm", "pm", "--medium"), "pmem\n");
    assert_eq!(in_bash("import --ragged p", "p", "--ragged"), "pad\n");
    assert!(place.ok(&["completions", "zsh"]).starts_with("#compdef perdure\n"));
    assert!(place.ok(&["completions", "fish"]).contains("-l max-expansion"));
}

#[test]
fn every_command_has_a_manual_page_with_its_options_and_examples() {
    let place = Place::in_memory();
    place.change(&["manual", "pages"]);
    let read = |page: &str| shell(&place, "sh", &format!("MANWIDTH=999 man -l pages/{page}.1"));
    assert!(read("perdure").contains("perdure-import(1)"));
    for (command, help) in leaves(&place, &[]) {
        let page = read(&format!("perdure-{}", command.replace(' ', "-")));
        let (options, examples) = help.split_once("\nExamples:\n").unwrap();
        let words = options.split(|letter: char| !letter.is_alphabetic() && letter != '-');
        for part in words.filter(|word| word.starts_with("--")).chain(examples.lines()) {
            assert!(page.contains(part), "{command}: {part} is not in\n{page}");
        }
    }
    place.write("file", "");
    place.fails(&["manual", "file"], "cannot write to file");
}

#[test]
fn a_mistyped_word_suggests_the_near_one() {
    let place = Place::in_memory();
    for (arguments, near) in [(&["imprt"][..], "'import'"), (&["ls", "--jsno"], "'--json'")] {
        let ran = place.run(arguments);
        assert!(ran.code == Some(2) && ran.err.contains(near), "{ran:?}");
    }
    place.change(&["set", "/data/cities", "", r#"{"Oslo": {"population": 1}}"#]);
    place.fails(&["get", "/data/citeis"], "did you mean /data/cities?");
    place.fails(&["rm", "/data/citeis"], "did you mean /data/cities?");
    place.fails(&["get", "/data/cities", "/Olso/population"], "did you mean");
    place.fails(&["unset", "/data/cities", "/Oslo/populaton"], "did you mean");
    assert!(!place.run(&["get", "/data/rivers"]).err.contains("did you mean"));
}
