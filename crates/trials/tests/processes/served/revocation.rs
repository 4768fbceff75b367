//! Taking rights from clients that keep their mappings.

use super::{DENIED, PROTOCOLS, READ, WRITE, forgery};
use crate::rig::{MEDIA, Served, Tellers, eventually, is_root, scaled};
use perdure::Medium;

const COUNTER: &[&str] =
    &["set /d/n 1", "grant readers /d r", "grant writers /d rw", "grant others /d rw"];

/// `between` runs once both have mapped the object, and `revoke` must then cut both off.
fn cuts_off(medium: Medium, between: impl Fn(&Served), revoke: impl Fn(&Served)) {
    let served = Served::new(medium, COUNTER);
    let ((n, at), mut other) = (served.place_of("/d/n"), served.client("others"));
    let (mut reader, mut writer) = (served.raw("readers"), served.raw("writers"));
    reader.ask(&format!("raw join {n} 0 r"));
    writer.ask(&format!("raw join {n} 0 rw"));
    writer.ask(&format!("raw store {at} 2"));
    assert_eq!([reader.ask(&format!("raw load {at}")), other.ask("get /d/n")], ["2", "2"]);
    between(&served);
    revoke(&served);

    other.ask("count-up /d/n 1");
    assert_eq!(reader.ask(&format!("raw load {at}")), "2");
    writer.ask(&format!("raw store {at} 666"));
    assert_eq!([other.ask("get /d/n"), served.client("others").ask("get /d/n")], ["3", "3"]);
    for mut cut_off in [reader, writer] {
        cut_off.refuses(&format!("raw open {n} r"), &[]);
    }
}

fn revoke_both(served: &Served) {
    served.run(&["revoke readers /d/n", "revoke writers /d"]);
}

#[test]
fn a_kept_mapping_neither_changes_the_object_nor_sees_it_change() {
    MEDIA.into_iter().for_each(|medium| cuts_off(medium, |_| {}, revoke_both));
}

#[test]
fn also_one_that_an_earlier_daemon_gave_out() {
    let restart = |served: &Served| {
        served.kill_daemon();
        served.start_daemon();
    };
    PROTOCOLS.into_iter().for_each(|medium| cuts_off(medium, restart, revoke_both));
}

#[test]
fn also_while_no_daemon_runs() {
    let revoke = |served: &Served| {
        // One that has the old file mapped, and must let go of it.
        let mut bystander = served.open();
        assert_eq!(bystander.ask("get /d/n"), "2");
        revoke_both(served);
        bystander.ask("set /d/n 7");
        assert_eq!(served.open().ask("get /d/n"), "7");
        bystander.ask("set /d/n 2");
        bystander.finish();
        served.start_daemon();
    };
    PROTOCOLS.into_iter().for_each(|medium| cuts_off(medium, Served::stop_daemon, revoke));
}

#[test]
fn masks_and_removed_contexts_revoke_too() {
    cuts_off(
        Medium::Memory,
        |_| {},
        |served| served.run(&["dissolve readers", "mask writers / none"]),
    );
    if is_root() {
        let [readers, writers] =
            ["readers", "writers"].map(|it| format!("deny {it} {}", Served::user(it)));
        cuts_off(Medium::Memory, |_| {}, |served| served.run(&[&readers, &writers]));
    }
}

#[test]
fn moving_an_object_out_of_a_granted_directory_revokes_soon() {
    let served = Served::new(Medium::Memory, COUNTER);
    let ((n, at), mut reader, mut owner) =
        (served.place_of("/d/n"), served.raw("readers"), served.owner());
    reader.ask(&format!("raw join {n} 0 r"));
    owner.ask("rename /d/n /n");
    eventually("the reader is cut off", || {
        owner.ask("count-up /n 1");
        reader.ask(&format!("raw load {at}")) != owner.ask("get /n")
    });
}

#[test]
fn a_writer_that_holds_the_lock_loses_it_and_its_transaction() {
    for medium in MEDIA {
        let served = Served::new(medium, COUNTER);
        let (mut writer, mut owner) = (served.client("writers"), served.owner());
        writer.ask("hold-adding /d/n");
        owner.ask("grant writers /d r");
        assert_eq!(owner.ask("get /d/n"), "1");
        writer.refuses("end", DENIED);
        assert_eq!([writer.ask("get /d/n"), owner.ask("get /d/n")], ["1", "1"]);
        served.check();
    }
}

#[test]
fn a_revoked_writers_log_is_not_replayed_when_it_dies() {
    let served = Served::new(Medium::Memory, COUNTER);
    let ((n, at), mut raw, mut owner) =
        (served.place_of("/d/n"), served.raw("writers"), served.owner());
    raw.ask(&format!("raw join {n} 0 rw"));
    raw.ask(&format!("raw log {n} {at} 666"));
    owner.ask("revoke writers /d");
    raw.ask(&format!("raw flag 0 {WRITE}"));
    raw.refuses(&format!("raw log {n} {at} 666"), &["ended"]);
    assert_eq!(owner.ask("get /d/n"), "1");
    raw.kill();
    served.stop_daemon();
    assert_eq!(served.open().ask("get /d/n"), "1");
}

#[test]
fn a_writer_that_was_evicted_is_revoked_too() {
    for medium in PROTOCOLS {
        let served = Served::new(medium, COUNTER);
        let ((n, at), mut owner) = (served.place_of("/d/n"), served.owner());
        let mut pair = [served.raw("writers"), served.raw("writers")];
        for (raw, flag) in pair.iter_mut().zip([READ, WRITE]) {
            raw.ask(&format!("raw join {n} 0 rw"));
            raw.ask(&format!("raw flag 0 {flag}"));
        }
        eventually("it is evicted", || pair[1].attempt(&format!("raw evict {n}")).is_ok());
        owner.ask("revoke writers /d");
        pair[0].refuses(&format!("raw {} {n} {at} 666", forgery(medium)), &["ended"]);
    }
}

#[test]
fn a_second_name_keeps_no_right_even_if_only_the_daemon_knows_it() {
    let served = Served::new(
        Medium::Disk,
        &["set /n 1", "set /own/m 1", "grant sly /n rw", "grant sly /own rw"],
    );
    let ([n, own], mut raw) = (["/n", "/own"].map(|it| served.place_of(it).0), served.raw("sly"));
    raw.ask(&format!("raw join {own} 0 rw"));
    raw.ask(&format!("raw commit-name {own} {n}"));
    served.owner().ask("revoke sly /n");
    raw.refuses(&format!("raw open {n} r"), DENIED);
}

#[test]
fn a_change_of_nothing_does_not_bring_old_rights_back() {
    let served = Served::new(Medium::Memory, COUNTER);
    let mut first = served.owner();
    first.ask("deny readers 12345");
    served.owner().ask("revoke readers /d");
    first.ask("set /d/n 2");
    served.client("readers").refuses("get /d/n", DENIED);
}

#[test]
fn a_snapshot_of_what_is_revoked_expires() {
    let served = Served::new(Medium::Memory, COUNTER);
    let (mut reader, mut owner) = (served.client("readers"), served.owner());
    owner.ask("revoke readers /d/n");
    reader.ask("hold-snapshot-of /d/n");
    // Nothing is saved for a reader with no right, so it must not get the object later.
    owner.ask("set /d/n 2");
    owner.ask("grant readers /d/n r");
    reader.refuses("end", &["Expired"]);
}

#[test]
fn others_work_on_while_rights_come_and_go() {
    for medium in MEDIA {
        let grants = [
            "found-bank",
            "grant tellers /bank rw",
            "grant auditors /bank r",
            "grant passers /bank rw",
        ];
        let served = Served::new(medium, &grants);
        let (mut auditor, mut passer, mut owner) =
            (served.client("auditors"), served.client("passers"), served.owner());
        auditor.ask("start-auditor");
        let tellers = Tellers::start(&served, 2, |_| served.client("tellers"));
        for _ in 0..scaled(10) {
            passer.ask("transfer 3");
            owner.ask("revoke passers /bank");
            passer.refuses("transfer 3", DENIED);
            owner.ask("grant passers /bank rw");
        }
        auditor.makes_progress();
        std::fs::write(
            served.directory().join("acknowledged-3"),
            (scaled(10) as u64).to_le_bytes(),
        )
        .unwrap();
        tellers.kill_and_audit(|| served.client("auditors"));
        served.check();
    }
}
