//! What a client gets, and what it cannot get however it asks.

use super::{DENIED, PROTOCOLS, WRITE, forgery};
use crate::rig::{MEDIA, Served, eventually, require_root, run};
use perdure::Medium;
use std::process::Command;

const SECRET: &str = "the-launch-code";

#[test]
fn with_no_grant_a_client_gets_nothing_of_an_object() {
    for medium in PROTOCOLS {
        let served = Served::new(
            medium,
            &[
                &format!("put /secret {SECRET}"),
                "put /open/note the-open-note",
                "link /open/link /secret",
                "grant spies /open rw",
            ],
        );
        let [(secret, _), (note, _)] = ["/secret", "/open/note"].map(|name| served.place_of(name));
        let mut spy = served.client("spies");
        for name in ["/secret", &format!("id:{secret}"), "/open/link"] {
            spy.refuses(&format!("json-in-snapshot {name}"), DENIED);
            spy.refuses(&format!("json {name} /0"), DENIED);
        }
        spy.refuses("copy /secret /open/copy", DENIED);
        spy.refuses(&format!("bind /open/mine {secret}"), DENIED);
        spy.ask("link /open/own-link /secret");
        spy.refuses("json-in-snapshot /open/own-link", DENIED);
        assert!(served.owner().ask("json-in-snapshot /open/own-link").contains(SECRET));

        let mut raw = served.raw("spies");
        let pin = raw.ask("raw pin");
        let mut owner = served.owner();
        owner.ask(&format!("put id:{secret} {SECRET}-changed"));
        raw.ask(&format!("raw join {note} 0 rw"));
        for request in [
            format!("join {secret} 1 r"),
            format!("open {secret} r"),
            format!("open-past {secret}"),
            format!("read objects/{secret}"),
            format!("remove {secret}"),
            "read redo".into(),
        ] {
            raw.refuses(&format!("raw {request}"), DENIED);
        }
        for rights in ["r", "rw"] {
            raw.refuses(&format!("raw open-side {pin} {secret} {rights}"), &[]);
        }
        assert_eq!(raw.ask("raw has-seen the-open-note"), "true");
        assert_eq!(raw.ask(&format!("raw has-seen {SECRET}")), "false");
        eventually("the refusals are logged", || {
            served.log().contains(&format!("may not read object id:{secret}"))
        });
    }
}

#[test]
#[ignore = "needs root"]
fn a_reader_cannot_make_its_descriptors_writable_or_go_around_the_daemon() {
    require_root("run clients as other users");
    for medium in PROTOCOLS {
        let served = Served::prepare(medium);
        served.run(&["set /n 1"]);
        run(Command::new("chmod").args(["-R", "a+rwX"]).arg(served.store()));
        let served = served.with(&["grant readers /n r"]);
        let ((n, _), mut owner, mut raw) =
            (served.place_of("/n"), served.owner(), served.raw("readers"));
        owner.ask("set /n 2");
        raw.ask("raw pin");
        for request in [format!("open-past {n}"), format!("join {n} 0 r"), "peers-slots".into()] {
            raw.ask(&format!("raw {request}"));
        }
        raw.refuses("raw mprotect", &["Permission denied"]);
        raw.refuses("raw truncate", &[]);
        assert_eq!(raw.ask("raw count-writable"), "0");

        let mut intruder = served.start(&[]);
        intruder.ask(&format!("become-user {}", Served::user("readers")));
        intruder.refuses("open", DENIED);
        let mut stranger = served.visitor("strangers");
        stranger.refuses("raw attach readers", DENIED);
        stranger.opened().refuses("get /n", DENIED);
    }
}

#[test]
fn a_forged_log_or_record_changes_only_what_its_writer_could() {
    for medium in MEDIA {
        let served = Served::new(
            medium,
            &[
                "set /n 1",
                "set /own 1",
                "grant forgers /n r",
                "grant forgers /own rw",
                "grant readers /n r",
            ],
        );
        let [(n, at), (own, own_at)] = ["/n", "/own"].map(|name| served.place_of(name));
        let mut raw = served.raw("readers");
        raw.ask(&format!("raw join {n} 0 r"));
        for request in [
            format!("join {n} 0 rw"),
            format!("open {n} rw"),
            format!("log {n} {at} 666"),
            format!("commit {n} {at} 666"),
        ] {
            raw.refuses(&format!("raw {request}"), DENIED);
        }
        raw.ask(&format!("raw flag 0 {WRITE}"));
        raw.refuses(&format!("raw evict {n}"), DENIED);
        assert_eq!(
            served.client("readers").ask("get /n"),
            "1",
            "a reader's claim to write is ignored"
        );
        raw.kill();

        for (round, (object, offset)) in
            (2..).zip([(&n, &at), (&own, &own_at), (&n, &at), (&own, &own_at)])
        {
            let mut raw = served.raw("forgers");
            raw.ask(&format!("raw join {n} 0 r"));
            raw.ask(&format!("raw join {own} 1 rw"));
            raw.ask(&format!("raw flag 1 {WRITE}"));
            let forged = raw.attempt(&format!("raw {} {object} {offset} {round}", forgery(medium)));
            assert_eq!(forged.is_ok(), medium != Medium::Disk || *object == own);
            if round >= 4 {
                served.kill_daemon();
            }
            raw.kill();
            if round >= 4 {
                served.start_daemon();
            }
            let mut owner = served.owner();
            assert_eq!(owner.number::<u32>("get /own"), round - u32::from(*object == n));
            assert_eq!(owner.ask("get /n"), "1");
        }
    }
}

#[test]
fn one_index_leads_to_public_and_private_values() {
    const LARGE: usize = 1 << 20;
    for medium in PROTOCOLS {
        let [large, private_large] = [
            format!("kv-put /kv large {LARGE}"),
            format!("kv-put /kv private-large {LARGE} staff"),
        ];
        let served = Served::new(
            medium,
            &[
                "kv-put /kv public 3",
                "kv-put /kv private 4 staff",
                &large,
                &private_large,
                "grant guests /kv r",
            ],
        );
        let mut guest = served.client("guests");
        assert_eq!(
            [guest.ask("kv-get /kv public"), guest.ask("kv-get /kv large")],
            ["3x7".into(), format!("{LARGE}x7")]
        );
        guest.refuses("kv-get /kv private", DENIED);
        guest.refuses("kv-get /kv private-large", DENIED);

        let mut owner = served.owner();
        let staff = owner.ask("kv-partition /kv staff");
        owner.ask(&format!("grant guests id:{staff} r"));
        assert_eq!(
            [guest.ask("kv-get /kv private"), guest.ask("kv-get /kv private-large")],
            ["4x7".into(), format!("{LARGE}x7")]
        );
        owner.ask("revoke guests /kv");
        guest.refuses(&format!("get id:{staff}"), DENIED);
    }
}

#[test]
fn grants_masks_and_defaults_reach_all_under_a_directory() {
    let served = Served::new(
        Medium::Memory,
        &["set /a/b/n 1", "set /a/m 1", "set /other/n 1", "grant team /a rw", "grant idle /a/m r"],
    );
    let (mut owner, mut team, mut idle) =
        (served.owner(), served.client("team"), served.client("idle"));
    team.ask("set /a/b/c/new 2");
    owner.ask("set /a/later 3");
    assert_eq!([team.ask("get /a/b/c/new"), team.ask("get /a/later")], ["2", "3"]);
    for refused in [
        "get /other/n",
        "set /top 1",
        "rename /a/m /m",
        "create mine",
        "grant team /other rw",
        "gc",
    ] {
        team.refuses(refused, DENIED);
    }
    idle.refuses("set /a/mine 1", DENIED);
    served.raw("team").refuses("raw commit-policy", DENIED);

    owner.ask("mask team /a/b r");
    team.refuses("set /a/b/c/new 4", DENIED);
    assert_eq!(team.ask("get /a/b/c/new"), "2");
    team.ask("set /a/m 4");
    owner.ask("default /other r");
    assert_eq!([team.ask("get /other/n"), idle.ask("get /other/n")], ["1", "1"]);
    owner.ask("mask team / none");
    team.refuses("get /other/n", DENIED);
    owner.ask("mask team / rw");
    owner.ask("revoke team /a/m");
    team.refuses("get /a/m", DENIED);

    served.stop_daemon();
    served.run(&["set /a/offline 5"]);
    served.start_daemon();
    assert_eq!(
        [team.ask("get /a/offline"), team.ask("get /a/b/c/new"), idle.ask("get /a/m")],
        ["5", "2", "4"]
    );
    team.refuses("get /a/m", DENIED);
}

#[test]
fn naming_a_deleted_object_gives_no_right_to_what_snapshots_keep_of_it() {
    let served = Served::new(Medium::Disk, &["set /secret 1", "set /own/m 1", "grant sly /own rw"]);
    let ([secret, own], mut raw) =
        (["/secret", "/own"].map(|it| served.place_of(it).0), served.raw("sly"));
    let mut pinner = served.owner();
    pinner.ask("hold-snapshot-of /secret");
    served.owner().ask("delete /secret");
    for request in [format!("join {own} 0 rw"), format!("commit-name {own} {secret}"), "pin".into()]
    {
        raw.ask(&format!("raw {request}"));
    }
    raw.refuses(&format!("raw open-past {secret}"), &["NotFound"]);
    assert_eq!(pinner.ask("end"), "1");
}

#[test]
fn a_forged_name_or_tie_gives_no_right() {
    for medium in PROTOCOLS {
        let served = Served::new(
            medium,
            &[
                "set /secret 1",
                "set /shown 1",
                "set /own/moved 1",
                "grant forgers /own rw",
                "grant forgers /shown r",
            ],
        );
        let [secret, shown, moved, own] =
            ["/secret", "/shown", "/own/moved", "/own"].map(|it| served.place_of(it).0);
        let (mut forger, mut owner) = (served.client("forgers"), served.owner());
        forger.ask("set /own/honest 1");
        owner.ask("rename /own/moved /moved");
        for (step, id) in [("secret", &secret), ("shown", &shown), ("moved", &moved)] {
            forger.ask(&format!("forge-name /own {step} {id}"));
        }
        forger.refuses(&format!("bind /own/second {shown}"), DENIED);
        let mut raw = served.raw("forgers");
        raw.ask(&format!("raw join {own} 0 rw"));
        raw.refuses(&format!("raw commit-name {own} {secret}"), DENIED);
        owner.ask("rename /own/secret /own/laundered");
        for _ in 0..2 {
            for refused in ["get /own/laundered", "set /own/shown 2", "get /own/moved"] {
                forger.refuses(refused, DENIED);
            }
            assert_eq!(forger.ask("get /own/honest"), "1");
            served.kill_daemon();
            served.start_daemon();
        }

        forger.ask(&format!("forge-tie /own/trap {secret}"));
        assert_eq!(owner.ask("copy /own/trap /own/copy"), "0");
        owner.ask("delete /own/trap");
        assert_eq!(owner.ask("get /secret"), "1");
    }
}
