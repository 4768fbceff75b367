//! What C programs can count on, on every medium.

use crate::rig::{MEDIA, Program, Site, run};

#[test]
fn a_commit_outlasts_its_process() {
    let program = Program::new("hello.c");
    for site in MEDIA.map(Site::new) {
        assert_eq!([0, 0].map(|_| run(&mut program.command(&site))), ["1\n", "2\n"]);
        site.check();
    }
}
