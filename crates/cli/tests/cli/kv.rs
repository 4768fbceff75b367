//! `perdure kv`

use crate::support::{PROGRAM, Place, run, scaled};
use perdure::kv::Kv;
use serde_json::json;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::{collections::BTreeMap, thread, time::Instant};

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

fn entries(place: &Place, name: &str) -> Entries {
    let all = place.open().read(|tx| {
        let entries = Kv::open(tx, name)?.scan(tx, ..)?;
        entries.map(|it| it.and_then(|it| Ok((it.key().to_vec(), it.value()?.to_vec())))).collect()
    });
    all.unwrap()
}

#[track_caller]
fn shell(place: &Place, script: &str) {
    let ran = run(place.program("bash").args(["-eo", "pipefail", "-c", script, PROGRAM]), b"");
    assert_eq!(ran.code, Some(0), "{script}: {}{}", ran.out, ran.err);
}

#[track_caller]
fn warns(place: &Place, arguments: &[&str], doubt: &str) {
    let ran = place.run(arguments);
    assert!(ran.code == Some(0) && ran.err.matches(doubt).count() == 1, "{ran:?}");
}

fn random_entries(least_key_bytes: usize) -> Entries {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = |least| Vec::from_iter((0..random.usize(least..30)).map(|_| random.u8(..)));
    (0..2000).map(|_| (bytes(least_key_bytes), bytes(0))).collect()
}

#[test]
fn single_keys_and_ranges() {
    let place = Place::in_memory();
    place.fails(&["kv", "get", "/kv", "a"], "store");
    place.fails(&["kv", "put", "/kv", "a\\q", "1", "--escaped"], "backslash");
    assert!(!place.store().exists());
    for (key, value) in [("b", "-2"), ("ab", "x\ty\\é\n"), ("a", ""), ("-1", "1"), ("b", "2")] {
        place.change(&["kv", "put", "/kv", key, value]);
    }
    place.change(&["kv", "put", "/kv", "a\\xff\\x00", "\\xfe", "--escaped"]);
    assert_eq!(place.run(&["kv", "get", "/kv", "b"]).out, "2");
    let scan = |options: &[&str]| place.ok(&[&["kv", "scan", "/kv"], options].concat());
    assert_eq!(
        scan(&["--from", "a", "--to", "b"]),
        "a\t\nab\tx\\x09y\\x5cé\\x0a\na\\xff\\x00\t\\xfe"
    );
    assert_eq!(scan(&["--prefix", "a", "--reverse", "--limit", "2", "--keys"]), "a\\xff\\x00\nab");
    assert_eq!(scan(&["--prefix", "a\\xff", "--escaped", "--keys"]), "a\\xff\\x00");
    assert_eq!(
        (scan(&["--from", "b", "--to", "a"]), scan(&["--limit", "0", "--json"])),
        ("".into(), "[]".into())
    );
    assert_eq!(
        place.json(&["kv", "scan", "/kv", "--from", "ab", "--limit", "2", "--json"]),
        json!([{"key": "ab", "value": "x\ty\\é\n"}, {"key_hex": "61ff00", "value_hex": "fe"}])
    );
    place.change(&["kv", "del", "/kv", "b"]);
    place.fails(&["kv", "del", "/kv", "b"], "/kv has no key \"b\"");
    place.fails(&["kv", "get", "/kv", "b"], "/kv has no key \"b\"");
    place.fails(&["kv", "put", "/kv", "a", "", "--index", "i=x", "--unindex", "i"], "both name");
    warns(&place, &["kv", "put", "/kv", "a", "", "--unindex", "i"], "no secondary index");
    place.change(&["set", "/doc", "", "1"]);
    place.fails(&["kv", "put", "/doc", "a", "1"], "/doc is not a key-value store");
    assert_eq!(place.json(&["kv", "info", "/kv", "--json"])["keys"], 4);
    assert!(place.ok(&["inspect", "/kv"]).contains("KvIndex"));
}

#[test]
fn values_pass_through_files_and_pipes_of_the_same_store() {
    let (place, mut random) = (Place::on_disk(), fastrand::Rng::with_seed(2));
    place.write("value", Vec::from_iter((0..5 << 20).map(|_| random.u8(..))));
    shell(
        &place,
        r#"$0 kv put /kv a - < value; $0 kv get /kv a | $0 kv put /kv b -; $0 kv get /kv b | cmp - value
           $0 kv scan /kv --to b | $0 kv load /kv - --replace; $0 kv get /kv a | cmp - value
           $0 kv get /kv a | head -c 1 > /dev/null; $0 check"#,
    );
}

/// A large value is an object of its own, which is made, entered and dropped in one commit.
#[test]
fn a_killed_put_of_a_large_value_leaves_the_old_value_or_the_new() {
    for place in [Place::on_disk(), Place::in_memory()] {
        let mut random = fastrand::Rng::with_seed(3);
        let start_put = |round: usize| {
            let value = format!("{round:09}").repeat((1 << 17) + round % 3 * 50_000).into_bytes();
            place.write("value", &value);
            let input = File::open(place.path().join("value")).unwrap();
            let child = place.command(&["kv", "put", "/kv", "large", "-"]).stdin(input).spawn();
            (child.unwrap(), Instant::now(), value)
        };
        place.change(&["kv", "put", "/kv", "small", "stays"]);
        let (mut child, start, mut old) = start_put(0);
        assert!(child.wait().unwrap().success());
        let (mut delay, objects) = (start.elapsed(), place.open().check().unwrap().objects);
        let (mut round, mut kept, mut replaced) = (0, 0, 0);
        while kept.min(replaced) < scaled(20) {
            round += 1;
            assert!(round < scaled(2000), "{kept} kills came before the commit, {replaced} after");
            let (mut child, _, new) = start_put(round);
            thread::sleep(delay.mul_f64(0.5 + random.f64()));
            child.kill().unwrap();
            let code = child.wait().unwrap().code();
            let mut found = entries(&place, "/kv");
            let value = found.remove(&b"large"[..]).unwrap();
            assert_eq!(found, [(b"small".into(), b"stays".into())].into());
            // The moments home in on the commit, however fast the machine is.
            if value == new {
                assert!(matches!(code, None | Some(0)), "round {round}: {code:?}");
                (old, replaced, delay) = (new, replaced + 1, delay.mul_f64(0.8));
            } else {
                assert!(value == old && code.is_none(), "round {round}: {code:?}");
                (kept, delay) = (kept + 1, delay.mul_f64(1.25));
            }
            let report = place.open().check().unwrap();
            assert!(report.problems.is_empty() && report.objects == objects, "{report:?}");
        }
    }
}

#[test]
fn a_scan_goes_on_past_a_value_that_cannot_be_read() {
    let place = Place::in_memory();
    place.change(&["kv", "put", "/kv", "a", "1", "--partition", "secret"]);
    place.change(&["kv", "put", "/kv", "b", "2"]);
    let secret = place.open().read(|tx| Kv::open(tx, "/kv")?.partitions(tx)).unwrap()[1].1;
    fs::remove_file(place.file_of(secret)).unwrap();
    assert_eq!(place.ok(&["kv", "scan", "/kv", "--keys"]), "a\nb");
    let ran = place.run(&["kv", "scan", "/kv"]);
    assert!(ran.code == Some(1) && ran.out == "b\t2\n" && ran.err.contains("key \"a\""), "{ran:?}");
}

#[test]
fn a_large_value_has_the_rights_of_its_partition() {
    let place = Place::in_memory();
    place.change(&["kv", "put", "/kv", "a", "1", "--partition", "secret"]);
    let secret = place.open().read(|tx| Kv::open(tx, "/kv")?.partitions(tx)).unwrap()[1].1;
    let secret = place.file_of(secret);
    fs::set_permissions(&secret, fs::Permissions::from_mode(0o620)).unwrap();
    shell(&place, "head -c 2000000 /dev/zero | $0 kv put /kv a -");
    let files = fs::read_dir(secret.parent().unwrap()).unwrap();
    let large = files.map(|it| it.unwrap().metadata().unwrap()).filter(|it| it.len() > 2_000_000);
    assert_eq!(Vec::from_iter(large.map(|it| it.permissions().mode() & 0o777)), [0o620]);
}

#[test]
fn any_bytes_survive_a_scan_and_a_load_however_the_file_was_saved() {
    let (place, mut expected) = (Place::in_memory(), random_entries(0));
    expected.insert("\u{feff}long".into(), "é€".repeat(60_000).into());
    expected.extend([("\"quoted\"".into(), "\"too\"".into()), (Vec::new(), "no key".into())]);
    let loaded = Kv::load(&place.open(), "/kv", false, |loader| {
        expected.iter().try_for_each(|(key, value)| loader.put(key, value).map(drop))
    });
    loaded.unwrap();
    let text = place.ok(&["kv", "scan", "/kv"]);
    let reversed = place.ok(&["kv", "scan", "/kv", "--reverse"]);
    for saved in
        [format!("{text}\n"), reversed, format!("\u{feff}\r\n{}", text.replace('\n', "\r\n \r\n"))]
    {
        place.write("saved", saved);
        place.change(&["kv", "load", "/copy", "saved", "--replace"]);
        assert!(entries(&place, "/copy") == expected);
    }
    place.fails(&["kv", "load", "/copy", "saved"], "--replace");
}

#[test]
fn both_formats_of_mdb_dump_load() {
    let (place, mut expected) = (Place::in_memory(), random_entries(1));
    expected.insert(b" ".into(), Vec::new());
    // Some versions of `mdb_dump -p` do not escape backslashes.
    expected.retain(|key, value| !key.contains(&b'\\') && !value.contains(&b'\\'));
    let line =
        |bytes: &Vec<u8>| bytes.iter().map(|it| format!("\\{it:02x}")).collect::<String>() + "\n";
    place.write(
        "pairs",
        expected.iter().map(|(key, value)| line(key) + &line(value)).collect::<String>(),
    );
    shell(
        &place,
        r#"mdb_load -n -T -f pairs one; mdb_dump -n one | $0 kv load /hex -
           mdb_dump -n -p one | sed 's/$/\r/' | $0 kv load /print -
           for name in a b; do printf 'k\nv\n' | mdb_load -n -T -s $name two; done
           mdb_dump -n -a two > several; mdb_dump -n -s b two | $0 kv load /named -"#,
    );
    assert!(entries(&place, "/hex") == expected && entries(&place, "/print") == expected);
    assert_eq!(place.ok(&["kv", "scan", "/named"]), "k\tv");
    place.fails(&["kv", "load", "/all", "several"], "a second database");
    place.fails(&["kv", "load", "/all", "one"], "this is an LMDB database");
}

#[test]
fn a_fault_names_its_line_and_changes_nothing() {
    let place = Place::in_memory();
    let dump = |format, data| {
        format!("VERSION=3\nformat={format}\ndupsort=1\nHEADER=END\n{data}").into_bytes()
    };
    let faults = [
        (b"a\t1\n\nb 2\n".to_vec(), "line 3: expected a key, a tab"),
        (b"a\t1\t2".into(), "line 1: it has a second tab"),
        (b"a\t1\nb\tc:\\new".into(), "line 2: a backslash"),
        (b"a\t1\na\t2".into(), "line 2: the key \"a\" comes again"),
        (b"a\t1\rb\t2\r".into(), "line 1: it holds a carriage return"),
        (b"\xff\xfea\0\t\0".into(), "UTF-16"),
        (b"a\0\t\0b\0".into(), "UTF-16"),
        (b"a\t1\ncaf\xe9\t2".into(), "line 2: it is not UTF-8"),
        (b"\"a\"\t\"1\"".into(), "line 1: the key starts with a quote"),
        (b"Cities\t\n\t\na\t1".into(), "line 2: a lone tab"),
        (b"a,1".into(), "CSV"),
        (b"[{\"key\":\"a\"}]".into(), "without --json"),
        (dump("bytevalue", " 61\n 31\n 61\n 32\nDATA=END\n"), "line 8: the key \"a\" comes again"),
        (dump("bytevalue", " 61\n 3\nDATA=END\n"), "line 6: expected pairs of hex"),
        (dump("bytevalue", " 61\n 31\n"), "cut short"),
        (dump("bytevalue", " 61\n\n 62\n\nDATA=END\n"), "line 6: a value is due"),
        (dump("bytevalue", " 61\nDATA=END\n"), "line 6: the last key has no value"),
        (dump("print", " a\n c:\\new\nDATA=END\n"), "line 6: a backslash is not escaped"),
    ];
    for (text, cause) in faults {
        place.write("bad", text);
        place.fails(&["kv", "load", "/kv", "bad"], cause);
        assert!(!place.store().exists());
    }
    place.write("good", dump("print", " a\n 1\n a\n \\\\\\0a\nDATA=END"));
    warns(&place, &["kv", "load", "/kv", "good", "--keep-last"], "dump without -p");
    place.write("empty", "\n");
    place.fails(&["kv", "load", "/kv", "empty", "--replace"], "is empty");
    place.fails(&["kv", "load", "/kv", "-", "--replace"], "is empty");
    place.change(&["kv", "load", "/none", "empty"]);
    for (text, doubt) in [("a\t\"5\"\" nail\"", "keeps its quotes"), ("a\t1\n\t", "a lone tab")] {
        place.write("doubtful", text);
        warns(&place, &["kv", "load", "/none", "doubtful", "--replace"], doubt);
    }
    place.write(
        "long",
        (0..100_000).map(|key| format!("{key}\tvalue\n")).collect::<String>() + "bad",
    );
    place.fails(&["kv", "load", "/kv", "long", "--replace"], "line 100001");
    assert_eq!(place.ok(&["kv", "scan", "/kv"]), "a\t\\x5c\\x0a");
}
