//! JSON, JSON Lines and `--key`.

mod common;

use common::{Printer, SINK_FULL, arguments, reads, refuses, run};
use perdure_import::{Error, import, parse_json};

#[test]
fn values_keep_their_order_and_type() {
    let text = r#"{"z":[1,-2,1.5,true,false,null,"é😀"],"a":{},"":[[]],"z":0}"#;
    reads("a.json", text, text);
    reads("a.json", " \r\n\t[ 1 ,\n{ \"a\" : 2 } ]\n\n", r#"[1,{"a":2}]"#);
    reads(
        "a.json",
        r#""\u00e9\ud83d\uDE00\/\b\f\n\r\t\"\\\u0000""#,
        r#""é😀/\b\f\n\r\t\"\\\u0000""#,
    );
}

#[test]
fn numbers_are_exact() {
    let integers =
        "[9223372036854775807,9223372036854775808,-9223372036854775808,-9223372036854775809]";
    reads("a.json", integers, integers);
    reads("a.json", "7".repeat(5000), &"7".repeat(5000));
    reads(
        "a.json",
        "[-0,-0.0,-0e0,1E2,1e-999,-1e-999,4.9e-324]",
        "[0,-0.0,-0.0,100.0,0.0,-0.0,5e-324]",
    );
    reads("a.json", "1.7976931348623158e308", "1.7976931348623157e308");
    // Halfway between two floats, then just above halfway.
    reads("a.json", "9007199254740993.0", "9007199254740992.0");
    reads("a.json", format!("9007199254740993.{}1", "0".repeat(900)), "9007199254740994.0");
}

#[test]
fn invalid_json_gets_its_line_and_column() {
    for (text, column, phrase) in [
        ("[1,]", 4, "comma"),
        ("{\"a\":1,}", 8, "comma"),
        ("[\"é\" 2]", 6, "',' or ']'"),
        ("{\"a\":1]", 7, "',' or '}'"),
        ("{\"a\" 1}", 6, "':'"),
        ("{'a':1}", 2, "double quotes"),
        ("[NaN]", 2, "NaN"),
        ("[-Infinity]", 3, "Infinity"),
        ("[1e309]", 2, "too large"),
        ("[01]", 2, "leading zero"),
        ("[1.]", 4, "digit"),
        ("[+1]", 2, "a JSON value"),
        ("[tru]", 2, "a JSON value"),
        ("// note", 1, "comments"),
        (r#""\ud800""#, 2, "surrogate"),
        (r#""\ud800\u0041""#, 2, "surrogate"),
        (r#""\udc00\ud800""#, 2, "surrogate"),
        (r#""\x""#, 2, "escape"),
        (r#""\u12g4""#, 2, "escape"),
        ("\"a\tb\"", 3, "escaped"),
        ("[\"abc", 2, "inside the string"),
        ("[1", 3, "ends before"),
        ("", 1, "ends before"),
        ("{} {}", 4, "--format jsonl"),
    ] {
        for line_break in ["\n", "\r\n", "\r"] {
            let place = format!("line 601, column {column}:");
            refuses("a.json", line_break.repeat(600) + text, &[&place, phrase]);
        }
    }
}

#[test]
fn positions_hold_far_into_a_file() {
    let text = format!("[{}{}?", "1,\r\n".repeat(50_000), "\"é\",".repeat(50_000));
    refuses("a.json", text, &["line 50001, column 200001:"]);
}

#[test]
fn nesting_and_floats_have_limits() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    reads("a.json", nested(10_000), &nested(10_000));
    refuses("a.json", nested(10_001), &["column 10001:", "10000 levels"]);
    assert!(run("-", std::io::repeat(b'[')).unwrap_err().contains("10000 levels"));
    refuses("a.json", format!("0.{}", "1".repeat(70_000)), &["65536 characters"]);
}

#[test]
fn lines_become_a_list() {
    reads("a.jsonl", "{\"a\":1}\r\n\r\n \t\n[2] \r3\n\"x\"", r#"[{"a":1},[2],3,"x"]"#);
    reads("a.jsonl", "", "[]");
    refuses("a.jsonl", "1\n{\"a\":\n2}\n", &["line 2, column 6:", "--format json"]);
    refuses("a.jsonl", "1\n{} {}\n", &["line 2, column 4:", "one value"]);
}

#[test]
fn a_key_field_makes_a_map() {
    let records = [
        r#"{"x":{"id":"inner"},"id":"a\n"}"#,
        r#"{"id":0,"id":-7}"#,
        r#"{"id":99999999999999999999}"#,
    ];
    let [a, b, c] = records;
    let expected = format!(r#"{{"a\n":{a},"-7":{b},"99999999999999999999":{c}}}"#);
    reads("a.jsonl --key id", records.join("\n"), &expected);
    reads("a.json --key id", format!("[ {} ]", records.join(" ,\n")), &expected);
    reads("a.json --key id", "[ ]", "{}");
}

#[test]
fn bad_keys_get_their_line() {
    for (record, phrase) in [
        (r#"{"x":{"id":2}}"#, "lacks the --key field \"id\""),
        ("5", "lacks"),
        (r#"{"id":null}"#, "is null"),
        (r#"{"id":1.5}"#, "a float"),
        (r#"{"id":["a"]}"#, "a list"),
        (r#"{"id":"1"}"#, "\"1\" already appeared on line 1;"),
        (&format!(r#"{{"id":"{}"}}"#, "k".repeat(70_000)), "64 KiB"),
    ] {
        refuses("a.jsonl --key id", format!("{{\"id\":1}}\n\n{record}"), &["line 3,", phrase]);
        refuses("a.json --key id", format!("[{{\"id\":1}},\n\n{record}]"), &["line 3,", phrase]);
    }
    refuses("a.json --key id", r#"[{"id":0},{"id":1},{"id":1}]"#, &["column 20:", "record 2"]);
    refuses("a.json --key id", r#"{"id":1}"#, &["list of records"]);
    refuses("a.json --key id", r#"[{"id":1},]"#, &["comma"]);
    refuses("a.json --key id", r#"[{"id":1}"#, &["ends before"]);
}

#[test]
fn a_repeated_key_names_the_right_line_however_records_are_spaced() {
    let (mut text, mut lines) = (String::new(), Vec::new());
    for id in 0..400 {
        text += &"\n".repeat([1, 1, 1, 2, 300, 1, 3, 3][if id < 200 { id % 8 } else { 0 }]);
        lines.push(text.matches('\n').count() + 1);
        text += &format!("{{\"id\":{id}}}");
    }
    text += "\n\n";
    for (id, line) in lines.iter().enumerate() {
        let message =
            run("a.jsonl --key id", format!("{text}{{\"id\":{id}}}").as_bytes()).unwrap_err();
        assert!(message.starts_with(&format!("line {},", lines[399] + 2)), "{message}");
        assert!(message.contains(&format!("on line {line};")), "{message}");
    }
}

#[test]
fn one_text_parses_from_a_string() {
    let parse = |text| {
        let mut printer = Printer::default();
        parse_json(text, &mut printer).map(|()| printer.finish()).map_err(|error| error.to_string())
    };
    assert_eq!(parse(" {\"a\": [1, 2.0]}\n").unwrap(), r#"{"a":[1,2.0]}"#);
    assert_eq!(parse("12").unwrap(), "12");
    assert_eq!(parse("1\n 2").unwrap_err(), "line 2, column 2: text follows the JSON value");
    assert!(parse("Oslo").unwrap_err().contains("expected a JSON value"));
}

#[test]
fn an_error_of_the_sink_stops_the_import() {
    for (line, text) in [
        ("a.json", r#"{"a":[1,2.5,null,true,"s",99999999999999999999]}"#),
        ("a.jsonl --key a", r#"{"a":1}"#),
        ("a.csv --infer --key a", "a,b,c\nx,1,\n"),
    ] {
        let (name, options) = arguments(line);
        for capacity_bytes in 0..run(line, text.as_bytes()).unwrap().len() {
            let mut printer = Printer::default();
            printer.capacity_bytes = Some(capacity_bytes);
            let result = import(text.as_bytes(), name, &options, &mut printer);
            assert_eq!(result, Err(Error::Sink(SINK_FULL)));
        }
    }
}
