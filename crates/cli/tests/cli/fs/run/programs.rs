//! Real programs print the same on a volume as on tmpfs.

use super::{Served, source};
use crate::support::Place;

fn agree(part: &str, place: Place) {
    let served = Served::new(place);
    served.agree(&["bash", source("programs.sh").to_str().unwrap(), &served.dir, part]);
}

#[test]
fn bash_agrees() {
    agree("shell", Place::in_memory());
}

#[test]
fn coreutils_agree() {
    agree("coreutils", Place::in_memory());
}

#[test]
fn find_agrees() {
    agree("finding", Place::in_memory());
}

#[test]
fn tar_agrees() {
    agree("archives", Place::on_disk());
}

#[test]
fn git_agrees() {
    agree("versions", Place::on_disk());
}

#[test]
fn make_and_cc_agree() {
    agree("building", Place::in_memory());
}

#[test]
fn sqlite3_agrees() {
    agree("databases", Place::in_memory());
}

#[test]
fn python_agrees() {
    agree("python", Place::in_memory());
}

#[test]
fn every_way_in_and_out_is_followed() {
    agree("borders", Place::in_memory());
}
