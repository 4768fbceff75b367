//! The commands through a daemon's socket.

use crate::support::{Daemon, Place};
use std::fs;

const SECRET: &str = "the-launch-code";

fn words<'a>(options: &'a str, command: &'a str) -> Vec<&'a str> {
    options.split_whitespace().chain(command.split(' ')).collect()
}

/// What each command prints, where that has no ID or size in it.
fn transcript(place: &Place, options: &str) -> Vec<String> {
    place.write("rows.csv", "city,people\nOslo,717710\n");
    let commands = [
        "import rows.csv /d/rows",
        "set /d/a  {\"gone\":1,\"list\":[1]}",
        "set /d/a /list/- 2",
        "unset /d/a /gone",
        "link /d/a /first /d/rows /0",
        "get /d/a",
        "kv put /d/kv key value",
        "kv put /d/kv other value",
        "kv del /d/kv other",
        "kv scan /d/kv",
        "cp --deep /d/a /d/b",
        "mv /d/b /d/moved/b",
        "pack /d/a a.pack",
        "unpack a.pack /d/c",
        "set /d/rows /0/people 0",
        "rm /d/rows",
        "get /d/a",
        "get /d/moved/b",
        "get /d/c",
        "sql CREATE\tTABLE\"/d/t\"(a\tUNIQUE);INSERT\tINTO\"/d/t\"SELECT\tvalue\tFROM\"/d/kv\"",
        "get /d/t",
    ];
    let printed = commands.map(|command| place.ok(&words(options, command)));
    let listed = place.ok(&words(options, "ls /d")).lines().count();
    assert!(place.ok(&words(options, "inspect /d/a")).contains("first"));
    let is_stable = |command: &&str| command.starts_with("get") || command.starts_with("kv");
    let kept = commands.iter().zip(printed).filter(|it| is_stable(it.0)).map(|it| it.1);
    kept.chain([listed.to_string()]).collect()
}

#[test]
fn each_gives_what_it_gives_with_no_daemon() {
    for new in [Place::in_memory, Place::on_disk] {
        let expected = transcript(&new(), "");
        assert!(expected[0].contains("717710"), "{expected:?}");
        for options in ["--store d.sock", "--store d.sock --context team"] {
            let place = new();
            let _daemon = Daemon::start(&place, "store");
            let owner = |command| place.ok(&words("--store d.sock", command));
            owner("ctx create team");
            owner("ctx grant team / rw");
            assert_eq!(transcript(&place, options), expected, "{options}");
            for command in ["gc", "status", "check"] {
                owner(command);
                place.fails(&words("--store d.sock --context team", command), "owner");
            }
        }
    }
}

#[test]
fn none_gives_a_byte_of_what_is_not_granted() {
    for place in [Place::in_memory(), Place::on_disk()] {
        place.change(&["set", "/secret", "", &format!("[\"{SECRET}\"]")]);
        for command in [
            "set /open/plain  1",
            "set /open/linked  {}",
            "link /open/linked /it /secret",
            "ctx create spies",
            "ctx grant spies /open rw",
        ] {
            place.change(&words("", command));
        }
        let id = format!("id:{}", place.id("/secret"));
        let _daemon = Daemon::start(&place, "store");
        let spy = "--store d.sock --context spies";
        place.ok(&words(spy, "pack /open/plain plain.pack"));
        for name in ["/secret", &id, "/open/linked", "/open", "/"] {
            let [pack, copy] = [format!("pack {name} x.pack"), format!("cp --deep {name} /open/x")];
            place.fails(&words(spy, &pack), "permission denied");
            assert!(fs::metadata(place.path().join("x.pack")).is_err(), "{name}");
            if !["/open", "/"].contains(&name) {
                place.fails(&words(spy, &copy), "permission denied");
            }
            for command in ["get", "inspect", "ls"] {
                let ran = place.run(&words(spy, &format!("{command} {name}")));
                assert!(!(ran.out + &ran.err).contains(SECRET), "{command} {name}");
            }
        }
        place.fails(&words(spy, "sql SELECT*FROM\"/secret\""), "permission denied");
        assert!(place.ok(&words("--store d.sock", "inspect /secret")).contains(SECRET));
    }
}

#[test]
fn only_the_owner_pushes() {
    for place in [Place::in_memory(), Place::on_disk()] {
        for command in ["set /note  1", "ctx create team", "ctx grant team / rw"] {
            place.change(&words("", command));
        }
        let _daemon = Daemon::start(&place, "store");
        let url = format!("file://{}/remote", place.path().display());
        let push = format!("push /note {url}");
        place.fails(&words("--store d.sock --context team", &push), "owner");
        assert!(!place.path().join("remote/journal").exists());
        // The first push makes the record of pushes, and the second needs it.
        for value in ["2", "3"] {
            place.ok(&words("--store d.sock", &format!("set /note  {value}")));
            place.ok(&words("--store d.sock", &push));
            place.ok(&words("--store other", &format!("pull {url} /note")));
            assert_eq!(place.ok(&words("--store other", "get /note")), value);
        }
    }
}
