//! Compression, encodings and the choice of format.

mod common;

use common::{gzip, reads, refuses, run, utf16, zstd};

const DOCUMENT: &str = r#"[{"city":"Tromsø","n":"1"},{"city":"Zürich €","n":"2"}]"#;
const LINES: &str = "{\"city\":\"Tromsø\",\"n\":\"1\"}\n{\"city\":\"Zürich €\",\"n\":\"2\"}\n";
const TABLE: &str = "city,n\nTromsø,1\nZürich €,2\n";
const SAMPLES: [(&str, &str); 3] = [("a.json", DOCUMENT), ("a.ndjson", LINES), ("A.CSV", TABLE)];

#[test]
fn compression_is_found_by_content() {
    for (name, text) in SAMPLES {
        for (compress, extension) in [(gzip as fn(&[u8]) -> _, "gz"), (zstd, "zst")] {
            let (front, back) = text.as_bytes().split_at(13);
            for bytes in [compress(text.as_bytes()), [compress(front), compress(back)].concat()] {
                for line in [name, &format!("{name}.{extension}"), "-"] {
                    reads(line, &bytes, DOCUMENT);
                }
            }
        }
    }
    let skippable_frame = vec![0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 9];
    reads("-", [skippable_frame, zstd(b"[1]")].concat(), "[1]");
}

#[test]
fn truncated_or_damaged_compression_is_an_error() {
    for (name, text) in SAMPLES {
        let text = text.to_owned() + &"\n".repeat(2000);
        for bytes in [gzip(text.as_bytes()), zstd(text.as_bytes())] {
            for length in 4..bytes.len() {
                let message = run(name, &bytes[..length]).unwrap_err();
                assert!(message.contains("truncated") || message.contains("damaged"), "{message}");
            }
        }
    }
    let mut bytes = gzip(TABLE.as_bytes());
    *bytes.iter_mut().nth_back(5).unwrap() ^= 1;
    refuses("a.csv", bytes, &["gzip data is damaged"]);
}

#[test]
fn other_containers_are_named() {
    refuses("a.csv", b"PK\x03\x04....", &["workbook"]);
    refuses("a.csv", b"\xfd7zXZ\0....", &["xz -dc"]);
    refuses("a.csv", b"BZh91AY&SY", &["bzip2 -dc"]);
    refuses("a.csv", b"\xff\xfe\0\0a\0\0\0", &["UTF-32"]);
    // A frame that asks for a window of 1 GiB.
    refuses("a.csv", b"\x28\xb5\x2f\xfd\x00\xa0\x01\0\0", &["64 MiB", "zstd -dc"]);
}

#[test]
fn unicode_needs_no_flag() {
    for (name, text) in SAMPLES {
        let marked = format!("\u{feff}{text}");
        for line in [name, "-"] {
            reads(line, &marked, DOCUMENT);
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                reads(line, utf16(text, to_bytes), DOCUMENT);
                reads(line, gzip(&utf16(&marked, to_bytes)), DOCUMENT);
            }
        }
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        reads("a.csv", utf16("一一,名\n一一一,😀\n", to_bytes), r#"[{"一一":"一一一","名":"😀"}]"#);
        reads("a.json", utf16("1", to_bytes), "1");
    }
}

#[test]
fn legacy_encodings_are_not_guessed() {
    for (name, text) in SAMPLES {
        let (bytes, ..) = encoding_rs::WINDOWS_1252.encode(text);
        refuses(name, &bytes, &["not UTF-8", "--encoding windows-1252"]);
        reads(&format!("{name} --encoding windows-1252"), &bytes, DOCUMENT);
        reads(&format!("{name} --encoding latin-1"), &bytes, DOCUMENT);
    }
    let euros = [b"\"", &[0x80; 200_000][..], b"\""].concat();
    reads("a.json --encoding cp1252", euros, &format!("\"{}\"", "€".repeat(200_000)));
}

#[test]
fn bad_bytes_are_found_wherever_they_are() {
    let late = [b"a,b\n", "é,y\n".repeat(100_000).as_bytes(), b"caf\xe9,y\n"].concat();
    refuses("a.csv", late, &["line 100002, column 4:", "--encoding"]);
    refuses("a.csv", b"a,b\n1,\xc3", &["line 2, column 3:", "not UTF-8"]);
    refuses("a.csv", b"\xff\xfea\0\n\0b", &["not UTF-16LE"]);
    refuses("a.csv", b"a,b\n1,\0x\n", &["line 2, column 3:", "NUL"]);
}

#[test]
fn the_flag_beats_the_name_and_the_name_beats_the_content() {
    reads("-", "[1]\n", "[1]");
    reads("a.jsonl.gz", "[1]\n", "[[1]]");
    reads("a.jsonl --format json", "[1]\n", "[1]");
    reads("a.txt", "[1]\n[2]\n", "[[1],[2]]");
    reads("-", "[\n1\n]\n", "[1]");
    reads("-", "\"x\"\n", "\"x\"");
    reads("- --key a", "{\"a\":1}\n", r#"{"1":{"a":1}}"#);
    reads("-", "\"a\";\"b\"\n1;2\n", r#"[{"a":"1","b":"2"}]"#);
    for unclear in ["1\n2\n", "name\nAnn\n", "nul", "x = [1,2]\n"] {
        refuses("-", unclear, &["--format"]);
    }
    refuses("-", "{\"a\":1,}", &["column 8"]);
    refuses("-", "", &["ends before"]);
}
