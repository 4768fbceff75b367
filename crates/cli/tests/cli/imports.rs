//! `import`.

use crate::support::{Place, run, wait_until};
use serde_json::{Value, json};
use std::{fs, io::Write, process::Stdio};

#[test]
fn every_iso_codes_file_comes_back_equal() {
    let (place, mut count) = (Place::on_disk(), 0);
    for file in fs::read_dir("/usr/share/iso-codes/json").expect("install iso-codes") {
        let path = file.unwrap().path();
        let name = format!("/iso/{}", path.file_stem().unwrap().display());
        place.change(&["import", path.to_str().unwrap(), &name]);
        let original: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        // As text, so that the order of keys counts.
        assert!(place.ok(&["get", &name]) == serde_json::to_string(&original).unwrap(), "{name}");
        count += 1;
    }
    assert!(count >= 8);
    assert_eq!(place.ok(&["check"]), format!("ok: {} objects", count + 2));
}

#[test]
fn compressed_input_is_read_from_a_file_or_a_pipe() {
    let (place, lines) = (Place::in_memory(), b"{\"id\": \"a\"}\n{\"id\": 7}\n");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(lines).unwrap();
    let packed =
        [("gz", gzip.finish().unwrap()), ("zst", zstd::encode_all(&lines[..], 0).unwrap())];
    for (suffix, bytes) in packed {
        let file = format!("records.jsonl.{suffix}");
        place.write(&file, &bytes);
        place.change(&["import", &file, suffix]);
        assert_eq!(place.json(&["get", suffix]), json!([{"id": "a"}, {"id": 7}]));
        let piped = ["import", "-", "/piped", "--format", "jsonl", "--key", "id", "--replace"];
        assert_eq!(run(&mut place.command(&piped), &bytes).code, Some(0));
        assert_eq!(place.json(&["get", "/piped"]), json!({"a": {"id": "a"}, "7": {"id": 7}}));
        place.write(&file, &bytes[..bytes.len() - 3]);
        place.fails(&["import", &file, "/cut"], &file);
    }
    assert_eq!(place.ok(&["ls"]), "/gz\n/piped\n/zst");
}

#[test]
fn a_malformed_file_gets_its_place_and_changes_nothing() {
    let place = Place::in_memory();
    place.change(&["set", "/a", "", "1"]);
    place.write("bad.json", "{\n  \"é\": [1,\n   2 3]}");
    place.fails(&["import", "bad.json", "/a", "--replace"], "bad.json: line 3, column 6");
    place.write("twice.csv", "id,x\na,1\nb,2\na,3\n");
    place.fails(&["import", "twice.csv", "/b/c", "--key", "id"], "line 4");
    place.fails(&["import", "twice.csv", "/b/c", "--key", "id"], "line 2");
    place.fails(&["import", ".", "/b"], "directory");
    assert_eq!((&*place.ok(&["ls"]), &*place.ok(&["get", "/a"])), ("/a", "1"));
    assert_eq!(place.json(&["status", "--json"])["draft_bytes"], 0);
}

#[test]
fn untidy_csv_gives_the_clean_document_or_names_the_option_that_does() {
    let place = Place::in_memory();
    let clean = json!([{"name": "Åse", "code": "007"}, {"name": "Bo", "code": ""}]);
    let utf16: Vec<u8> =
        "\u{feff}name\tcode\nÅse\t007\nBo\t\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&[u8], &[&str]); 9] = [
        ("\u{feff}name,code\r\n\r\nÅse,007\r\nBo,\r\n".as_bytes(), &[]),
        ("name;code\n\"Åse\";007\nBo;\n".as_bytes(), &[]),
        (&utf16, &[]),
        (b"name,code\n\xc5se,007\nBo,\n", &["--encoding", "windows-1252"]),
        ("Staff\nname,code\nÅse,007\nBo,\n".as_bytes(), &["--skip-rows", "1"]),
        ("name,code\nÅse,007\nBo\n".as_bytes(), &["--ragged", "pad"]),
        ("name,code,code\nÅse,007,x\nBo,,y\n".as_bytes(), &["--repeated-columns", "first"]),
        ("name,code\nÅse,007\nname,code\nBo,\n".as_bytes(), &["--repeated-header", "skip"]),
        ("name, code\nÅse, 007\nBo, \n".as_bytes(), &["--spaces", "trim"]),
    ];
    let import = ["import", "in.csv", "/t", "--replace"];
    let imported = |bytes: &[u8], options: &[&str]| {
        place.write("in.csv", bytes);
        let ran = place.run(&[&import, options].concat());
        assert_eq!((ran.code, &*ran.out), (Some(0), ""), "{options:?}: {}", ran.err);
        place.json(&["get", "/t"])
    };
    for (bytes, options) in cases {
        assert_eq!(imported(bytes, options), clean, "{options:?}");
        options.first().inspect(|option| place.fails(&import, option));
    }
    let numbers = b"a,b,c\n007,12,1.50\n";
    assert_eq!(imported(numbers, &["--infer"]), json!([{"a": "007", "b": 12, "c": "1.50"}]));
    assert_eq!(imported(numbers, &["--infer-decimals"])[0]["c"], 1.5);
    let bare = imported(b"\"1:2\n", &["--no-header", "--no-quotes", "--delimiter", ":"]);
    assert_eq!(bare, json!([{"column_1": "\"1", "column_2": "2"}]));
    assert_eq!(imported(b"a,b\r\n\"x\r\ny\",1\r\n", &["--keep-line-breaks"])[0]["a"], "x\r\ny");
}

#[test]
fn a_killed_import_publishes_nothing_and_the_next_writer_sweeps_it_up() {
    for place in [Place::on_disk(), Place::in_memory()] {
        place.change(&["set", "/a", "", "[1]"]);
        let mut import = place.command(&["import", "-", "/a", "--replace", "--format", "jsonl"]);
        let mut child = import.stdin(Stdio::piped()).spawn().unwrap();
        let lines = "{\"words\": \"enough of them to need room\"}\n".repeat(100_000);
        child.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
        let draft_bytes = || place.json(&["status", "--json"])["draft_bytes"].as_u64().unwrap();
        wait_until(|| draft_bytes() > 1 << 20);
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None);

        assert_eq!(place.ok(&["get", "/a"]), "[1]");
        assert!(place.ok(&["check"]).starts_with("ok: 2 objects"));
        assert!(draft_bytes() > 1 << 20);
        place.change(&["set", "/a", "/-", "2"]);
        assert_eq!(fs::read_dir(place.store().join("drafts")).unwrap().count(), 0);
    }
}

#[test]
fn ten_thousand_levels_need_no_stack() {
    let place = Place::in_memory();
    let deep = r#"[{"k":"#.repeat(5000) + "1" + &"}]".repeat(5000);
    place.write("deep.json", &deep);
    place.change(&["import", "deep.json", "/deep"]);
    assert!(place.ok(&["get", "/deep"]) == deep);
    let bottom = "/0/k".repeat(5000);
    assert_eq!(place.ok(&["get", "/deep", &bottom]), "1");
    place.change(&["link", "/deep", &bottom, "/deep"]);
    assert!(place.ok(&["get", "/deep", "--pretty"]).contains("$ref"));
    place.ok(&["inspect", "/deep", "--limit", "100000000"]);
    place.ok(&["check"]);
    place.change(&["unset", "/deep", "/0"]);
    place.ok(&["check"]);
    place.write("deeper.json", format!("[{deep}]"));
    place.fails(&["import", "deeper.json", "/deeper"], "levels");
}
