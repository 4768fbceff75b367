//! The examples that end each command's help and manual page.
//!
//! The tests run them in this order, in one store, and each must succeed.

const EXAMPLES: &[(&str, &[&str])] = &[
    ("demo", &["perdure demo"]),
    (
        "import",
        &[
            r"printf 'name,population\nOslo,717710\nVilnius,607404\n' > cities.csv",
            "perdure import cities.csv /cities --key name --infer",
        ],
    ),
    ("get", &["perdure get /cities", "perdure get /cities /Oslo/name --raw"]),
    (
        "set",
        &[
            "perdure set /cities /Oslo/population 724290",
            r#"perdure set /trip '' '{"stops": [], "budget": 900}'"#,
            r#"perdure set /trip /stops/- '"Riga"'"#,
        ],
    ),
    ("unset", &["perdure unset /trip /budget"]),
    (
        "link",
        &["perdure link /trip /start /cities /Oslo", "perdure link /trip /atlas /cities --late"],
    ),
    (
        "kv put",
        &["perdure kv put /codes no Norway", "printf Lithuania | perdure kv put /codes lt -"],
    ),
    ("kv get", &["perdure kv get /codes no"]),
    ("kv del", &["perdure kv del /codes lt"]),
    ("kv scan", &["perdure kv scan /codes --from m --to p"]),
    ("kv load", &["perdure kv scan /codes | perdure kv load /more-codes -"]),
    ("kv info", &["perdure kv info /codes"]),
    (
        "sql",
        &[
            "perdure sql 'SELECT name FROM cities WHERE population > ?' 700000",
            "perdure sql 'CREATE TABLE visits (city TEXT, day TEXT)'",
        ],
    ),
    ("fs create", &["perdure fs create /work"]),
    ("fs mount", &["perdure fs mount /work work &", "fusermount3 -u work"]),
    ("fs run", &["mkdir -p work", "perdure fs run /work work -- cp cities.csv work/"]),
    ("ls", &["perdure ls", "perdure ls --long /"]),
    ("mv", &["perdure mv /trip /plans/summer"]),
    ("rm", &["perdure rm /more-codes"]),
    ("cp", &["perdure cp --deep /cities /plans/winter"]),
    ("pack", &["perdure pack /cities cities.pack"]),
    ("unpack", &["perdure unpack cities.pack /restored"]),
    ("push", &[r#"perdure push /cities "file://$PWD/shared""#]),
    ("pull", &[r#"perdure --store elsewhere pull "file://$PWD/shared" /cities"#]),
    ("versions", &[r#"perdure versions "file://$PWD/shared""#]),
    ("prune", &[r#"perdure prune "file://$PWD/shared" --keep 1"#]),
    ("inspect", &["perdure inspect /cities", "perdure inspect /cities --dot > graph.dot"]),
    ("status", &["perdure status"]),
    ("check", &["perdure check"]),
    ("gc", &["perdure gc"]),
    (
        "serve",
        &[
            "perdure serve --socket store.sock &",
            "until [ -S store.sock ]; do sleep 0.1; done",
            "perdure --store store.sock get /cities",
            "kill $! && wait $!",
        ],
    ),
    ("ctx create", &["perdure ctx create guests"]),
    ("ctx allow", &["perdure ctx allow guests --uid 1001 --uid 1002"]),
    ("ctx deny", &["perdure ctx deny guests --uid 1002"]),
    ("ctx grant", &["perdure ctx grant guests /plans rw"]),
    ("ctx revoke", &["perdure ctx revoke guests /plans/winter"]),
    ("ctx mask", &["perdure ctx mask guests /plans/summer r"]),
    ("ctx default", &["perdure ctx default /cities r"]),
    ("ctx show", &["perdure ctx show guests"]),
    ("ctx ls", &["perdure ctx ls"]),
    ("ctx rm", &["perdure ctx rm guests"]),
    ("boot", &["perdure boot --cpus 4 --nodes 2 -- get /cities /Oslo"]),
    ("completions", &["source <(perdure completions bash)"]),
    ("manual", &["perdure manual pages", "man -l pages/perdure-get.1"]),
];

pub fn add(command: clap::Command) -> clap::Command {
    add_below(command, "")
}

fn add_below(parent: clap::Command, path: &str) -> clap::Command {
    parent.mut_subcommands(|command| {
        let path = format!("{path}{}", command.get_name());
        match EXAMPLES.iter().find(|(name, _)| *name == path) {
            Some((_, lines)) => command.after_help(format!("Examples:\n  {}", lines.join("\n  "))),
            None => add_below(command, &format!("{path} ")),
        }
    })
}
