//! Seeded documents and tables, whole and mutated. `PERDURE_SOAK=N` runs N times as many.

mod common;

use common::{gzip, run, trickle, utf16, zstd};
use fastrand::Rng;
use serde_json::Value;

/// The importer reads this much at once to find the encoding; later bytes arrive as they come.
const HEAD_BYTES: usize = 512;

fn for_each_seed(count: u64, check: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    let factor =
        std::env::var("PERDURE_SOAK").map_or(1, |text| text.parse().expect("PERDURE_SOAK"));
    for seed in 0..count * factor {
        let outcome = std::panic::catch_unwind(|| check(&mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn json_string(rng: &mut Rng) -> String {
    let pieces = [
        "a",
        "id",
        "some words",
        "é",
        "😀",
        "\x7f",
        r"\n",
        r#"\""#,
        r"\\",
        r"\u00E9",
        r"\ud83d\ude00",
    ];
    format!("\"{}\"", (0..rng.usize(..4)).map(|_| pick(rng, &pieces)).collect::<String>())
}

fn json_tokens(rng: &mut Rng, depth: usize, tokens: &mut Vec<String>) {
    let token = match rng.usize(..if depth < 4 { 9 } else { 5 }) {
        0 => pick(rng, &["true", "false", "null", "-0.0", "123456789012345678901234567890"]).into(),
        1 => (rng.i64(..) >> rng.u32(..64)).to_string(),
        2 => format!("{}.{}e{}", rng.i32(..), rng.u64(..), rng.i32(-340..295)),
        3 | 4 => json_string(rng),
        kind => {
            let is_map = kind % 2 == 0;
            tokens.push(if is_map { "{" } else { "[" }.into());
            for index in 0..rng.usize(..5) {
                tokens.extend((index > 0).then(|| ",".into()));
                if is_map {
                    tokens.extend([json_string(rng), ":".into()]);
                }
                json_tokens(rng, depth + 1, tokens);
            }
            if is_map { "}" } else { "]" }.into()
        }
    };
    tokens.push(token);
    tokens.extend((rng.u8(..5) == 0).then(|| pick(rng, &[" ", "\n", "\r\n", "\t"]).into()));
}

/// Drops, repeats, swaps, inserts or damages a token.
fn mutate(rng: &mut Rng, tokens: &[String]) -> Vec<u8> {
    let strays = [
        "{", "}", "[", "]", ",", ";", ":", "\"", "\\", "\\ud800", "-", "0", ".", "e", "\n", "\r",
        " ", "é",
    ];
    let mut tokens: Vec<Vec<u8>> = tokens.iter().map(|token| token.clone().into_bytes()).collect();
    for _ in 0..rng.usize(..3) {
        let (index, other) = (rng.usize(..tokens.len()), rng.usize(..tokens.len()));
        let offset = rng.usize(..=tokens[index].len());
        match rng.u8(..6) {
            0 => tokens[index].truncate(offset),
            1 => tokens.insert(index, tokens[other].clone()),
            2 => tokens.swap(index, other),
            3 => tokens[index].insert(offset, rng.u8(..)),
            4 => tokens[index].clear(),
            _ => drop(tokens[index].splice(offset..offset, pick(rng, &strays).bytes())),
        }
    }
    tokens.concat()
}

/// Runs whole and in small reads, which must agree even on the error.
fn run_in_pieces(rng: &mut Rng, line: &str, bytes: &[u8]) -> Result<String, String> {
    let padded = [&[b'\n'; HEAD_BYTES], bytes].concat();
    let result = run(line, &padded[..]);
    assert_eq!(run(line, trickle(&padded, rng.usize(1..6))), result, "{}", bytes.escape_ascii());
    result
}

/// `serde_json` reads `-0` as a float; we read it as Python does.
fn without_signed_zero(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_signed_zero).collect(),
        Value::Object(map) => map.into_iter().map(|(k, v)| (k, without_signed_zero(v))).collect(),
        _ if value.as_f64() == Some(0.0) => 0.into(),
        _ => value,
    }
}

#[test]
fn json_agrees_with_serde_json() {
    for_each_seed(6000, |rng| {
        let mut tokens = Vec::new();
        json_tokens(rng, 0, &mut tokens);
        let bytes = mutate(rng, &tokens);
        let ours = run_in_pieces(rng, "a.json", &bytes);
        let ours = ours.ok().map(|text| without_signed_zero(serde_json::from_str(&text).unwrap()));
        let theirs = serde_json::from_slice(&bytes).ok().map(without_signed_zero);
        assert_eq!(ours, theirs, "{}", bytes.escape_ascii());
    });
}

/// The tokens of a table, and the document it stands for.
fn table(rng: &mut Rng) -> (Vec<String>, Value) {
    let pieces = ["a", "7", "1.50", "é", " ", ",", ";", "\t", "\"", "\n"];
    let (delimiter, line_break) = (pick(rng, &[",", ";", "\t"]), pick(rng, &["\n", "\r\n", "\r"]));
    let names = &["id", "name", "note"][..rng.usize(2..4)];
    let (mut tokens, mut records) = (vec![names.join(delimiter), line_break.into()], Vec::new());
    for row in 0..rng.usize(..6) {
        let mut record = serde_json::json!({ "id": row.to_string() });
        tokens.push(row.to_string());
        for name in &names[1..] {
            let cell: String = (0..rng.usize(..4)).map(|_| pick(rng, &pieces)).collect();
            let quoted = format!("\"{}\"", cell.replace('"', "\"\"").replace('\n', line_break));
            let needs_quotes =
                cell.contains(['"', '\n']) || cell.contains(delimiter) || rng.u8(..4) == 0;
            tokens.extend([delimiter.into(), if needs_quotes { quoted } else { cell.clone() }]);
            record[name] = cell.into();
        }
        tokens.push(line_break.repeat(rng.usize(1..3)));
        records.push(record);
    }
    (tokens, records.into())
}

#[test]
fn tables_read_back_as_written() {
    for_each_seed(2000, |rng| {
        let (tokens, expected) = table(rng);
        let text = tokens.concat();
        let document = run_in_pieces(rng, "a.csv", text.as_bytes()).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&document).unwrap(), expected, "{text:?}");
        let bytes = utf16(&text, if rng.bool() { u16::to_le_bytes } else { u16::to_be_bytes });
        assert_eq!(run("a.csv", &bytes[..]), Ok(document), "{text:?}");
    });
}

#[test]
fn mutants_give_one_document_or_an_error_under_any_flags() {
    let flags = [
        "--key id",
        "--infer-decimals",
        "--no-header",
        "--no-quotes",
        "--ragged keep",
        "--spaces trim",
        "--spaces keep",
        "--skip-rows 513",
        "--repeated-columns rename",
        "--encoding cp1252",
    ];
    for_each_seed(6000, |rng| {
        let (mut tokens, mut name) = (table(rng).0, "a.csv");
        if rng.bool() {
            (tokens, name) = (Vec::new(), "a.jsonl");
            for _ in 0..3 {
                tokens.push(format!("{{\"id\":{},\"v\":", rng.u8(..9)));
                json_tokens(rng, 3, &mut tokens);
                tokens.push("}\n".into());
            }
        }
        let line = [pick(rng, &[name, "-"]), pick(rng, &flags), pick(rng, &flags)].join(" ");
        let bytes = mutate(rng, &tokens);
        if let Ok(document) = run_in_pieces(rng, &line, &bytes) {
            serde_json::from_str::<serde_json::Value>(&document).unwrap();
        }
    });
}

#[test]
fn damaged_compression_never_passes_for_other_data() {
    for_each_seed(500, |rng| {
        let text = table(rng).0.concat();
        let mut bytes = gzip(text.as_bytes());
        let index = rng.usize(2..bytes.len());
        bytes[index] ^= 1 << rng.u8(..8);
        let result = run("a.csv", &bytes[..]);
        assert!(result.is_err() || result == run("a.csv", text.as_bytes()));

        let bytes = zstd(text.as_bytes());
        assert!(run("a.csv", &bytes[..rng.usize(4..bytes.len())]).is_err());
    });
}
