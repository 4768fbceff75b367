use crate::{run, scratch};
use std::{path::Path, process::Command};

fn list(store: &Path, arguments: &str) -> Result<String, String> {
    run(Command::new(env!("CARGO_BIN_EXE_list")).arg(store).args(arguments.split_whitespace()))
}

#[test]
fn nodes_come_and_go_at_the_ends_and_in_the_middle_across_objects() {
    let store = scratch();
    for (arguments, forward, backward) in [
        ("", "", ""),
        ("push 1 2 3 4", " 1 2 3 | 4", " 4 | 3 2 1"),
        ("push 5 6 7", " 1 2 3 | 4 5 6 | 7", " 7 | 6 5 4 | 3 2 1"),
        ("remove 4 2", " 1 3 | 5 6 | 7", " 7 | 6 5 | 3 1"),
        ("remove 1 7", " 3 | 5 6", " 6 5 | 3"),
        ("", " 3 | 5 6", " 6 5 | 3"),
        ("remove 5 6 3", "", ""),
        ("push -8", " -8", " -8"),
    ] {
        let expected = format!("forward:{forward}\nbackward:{backward}\n");
        assert_eq!(list(store.path(), arguments), Ok(expected), "after `{arguments}`");
    }
}

#[test]
fn a_run_that_fails_half_way_changes_nothing() {
    let store = scratch();
    let before = list(store.path(), "push 1 2 3");
    assert!(list(store.path(), "remove 2 9").unwrap_err().contains("9 is not in the list"));
    assert!(list(store.path(), "push 4 five").unwrap_err().contains("\"five\" is not"));
    assert!(list(store.path(), "pop").unwrap_err().contains("usage"));
    assert_eq!(list(store.path(), ""), before);
}
