//! Commits on disk that do not have a sync to themselves.

use crate::rig::{Site, Tellers, scaled};
use perdure::Medium;

#[test]
fn deferred_commits_survive_the_death_of_their_process() {
    let site = Site::new(Medium::Disk);
    site.run(&["found-bank"]);
    let hire = |_| {
        let mut worker = site.open();
        worker.ask("defer");
        worker
    };
    let mut tellers = Tellers::start(&site, 4, hire);
    for _ in 0..scaled(6) {
        (0..8).for_each(|_| tellers.kill_at_random());
        tellers.all_make_progress();
    }
    tellers.kill_and_audit(|| site.open());
    site.check();
}

#[test]
fn durable_commits_that_wait_together_share_a_sync() {
    let (site, names) = (Site::new(Medium::Disk), ["/a", "/b", "/c", "/d", "/e", "/f", "/g", "/h"]);
    names.iter().for_each(|name| site.run(&[&format!("set {name} 0")]));
    // Slow syncs leave every thread time to commit during another's.
    let log = site.scratch().join("syncs");
    let slowly = "--inject=fdatasync:delay_exit=50000";
    let strace = ["strace", "-f", "--trace=fdatasync", slowly, "-o", log.to_str().unwrap()];
    let mut worker = site.start(&strace).opened();
    worker.ask(&format!("count-up-together 10 {}", names.join(" ")));
    names.iter().for_each(|name| assert_eq!(worker.ask(&format!("get {name}")), "10"));
    worker.finish();
    let syncs = std::fs::read_to_string(log).unwrap().matches("fdatasync(").count();
    assert!((10..60).contains(&syncs), "{syncs} syncs for 80 commits");
}
