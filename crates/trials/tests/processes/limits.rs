//! Limits on descriptors, address space and file size.

use crate::rig::{MEDIA, Site, scaled, take_turns};
use perdure::Medium;

/// Pmem takes the same files and mappings as memory, and these tests are long.
const LIMITED_MEDIA: [Medium; 2] = [Medium::Disk, Medium::Memory];

#[test]
fn a_hundred_thousand_linked_objects_need_only_1024_descriptors() {
    let _turn = take_turns();
    for medium in LIMITED_MEDIA {
        let site = Site::roomy(medium);
        let open = || site.start(&["prlimit", "--nofile=1024"]).opened();
        // So many files can take a disk minutes, which only a soak has.
        let count = if medium == Medium::Disk { scaled(5000).min(100_000) } else { 100_000 };
        open().ask(&format!("make-chain {count}"));
        assert_eq!(site.files("objects").len(), count + 1);
        assert_eq!(open().ask("walk"), count.to_string());
        assert_eq!(open().ask("walk-releasing"), count.to_string());
        site.check();
    }
}

#[test]
fn two_gib_of_address_space_serve_all_but_a_larger_object() {
    let _turn = take_turns();
    for medium in LIMITED_MEDIA {
        let site = Site::roomy(medium);
        let mut worker = site.start(&["prlimit", "--as=2147483648"]).opened();
        for command in ["found-bank", "start-teller 0", "start-auditor", "load /document 100000"] {
            worker.ask(command);
        }
        worker.makes_progress();
        worker.ask("stop");
        worker.refuses("make-large /large 2147483648", &["TooLarge", "ulimit -v"]);

        site.run(&["make-large /large 2147483648"]);
        let id = worker.ask("id /large");
        worker.refuses("get /large", &["TooLarge", "/large", &id, "ulimit -v"]);
        worker.refuses("set /large 2", &["TooLarge", "/large", &id, "ulimit -v"]);
        for command in ["transfer 1", "audit", "json /document /99999", "set /small 1"] {
            worker.ask(command);
        }
        assert_eq!(site.open().ask("get /large"), "1");
        worker.ask("remove /large");
        site.check();
    }
}

#[test]
fn a_limit_on_file_size_gives_errors_and_no_signal() {
    const TOO_LARGE: [&str; 2] = ["NoSpace", "ulimit -f"];
    for medium in MEDIA {
        let site = Site::new(medium);
        for limit in ["--fsize=0", "--fsize=5000", "--fsize=100000"] {
            site.start(&["prlimit", limit]).refuses("open", &TOO_LARGE);
        }
        site.run(&["set /value 1", "append /small 10 1", "append /large 2000000 1"]);
        site.run(&["append /large 10 1"]);

        let mut worker = site.start(&["prlimit", "--fsize=1000000"]).opened();
        worker.refuses("append /small 2000000 2", &TOO_LARGE);
        worker.refuses("load /document 20000", &TOO_LARGE);
        // The limit is on writes, even within a file, and not on stores through a mapping.
        if medium == Medium::Disk {
            worker.refuses("append /large 10 1", &TOO_LARGE);
            site.run(&["append /large 10 1"]);
        } else {
            worker.ask("append /large 10 1");
        }
        worker.ask("set /value 2");
        assert_eq!([worker.ask("bytes /small"), worker.ask("bytes /large")], ["10x1", "2000020x1"]);
        worker.finish();
        site.check();

        let mut reader = site.start(&["prlimit", "--fsize=1000"]).opened();
        assert_eq!(reader.ask("get /value"), "2");
        reader.refuses("set /new 3", &TOO_LARGE);
        assert_eq!(site.open().ask("exists /new"), "false");
        site.check();
    }
}
