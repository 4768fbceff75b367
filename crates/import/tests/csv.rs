//! Tables as people save them.

mod common;

use common::{Printer, arguments, reads, refuses};

const CLEAN: &str = r#"[{"a":"1","b":"x"},{"a":"2","b":"y"}]"#;

#[test]
fn untidy_files_read_as_the_clean_one() {
    for text in [
        "a,b\n1,x\n2,y",
        "a,b\r\n1,x\r\n2,y\r\n",
        "a,b\r1,x\r2,y\r",
        "a,b\r\r\n1,x\r\r\n2,y\r\r\n",
        "\n,\na,b\n\n1,x\n  \n,\n2,y\n\n\x1a",
        "a;b\n1;x\n2;y\n",
        "a\tb\n1\tx\n\t\n2\ty\n",
        "a|b\n1|x\n2|y\n",
        "sep=;\r\na;b\r\n1;x\r\n2;y\r\n",
        "\u{feff}\"sep=:\"\na:b\n1:x\n2:y\n",
        "\"a\",\"b\"\n\"1\",\"x\"\n\"2\",\"y\"",
        "a,b,,\n1,x,,\n2,y\n",
        "a,b\n1,x,\n2,y,\n",
    ] {
        reads("a.csv", text, CLEAN);
        reads("-", text, CLEAN);
    }
    reads("a.csv", "a,b\n", "[]");
    reads("a.csv", ",a\n0,x\n", r#"[{"":"0","a":"x"}]"#);
    refuses("a.csv", "\n", &["no rows"]);
}

#[test]
fn each_ambiguity_names_the_flag_that_settles_it() {
    for (text, line, flag) in [
        ("Report\n\na,b\n1,x\n2,y\n", 1, "--skip-rows 2"),
        ("Report,\r\n,\r\na,b\r\n1,x\r\n2,y\r\n", 1, "--skip-rows 2"),
        ("Sales, by month\na;b\n1;x\n2;y\n", 1, "--skip-rows 1"),
        ("sep=;\nReport\na;b\n1;x\n2;y\n", 2, "--skip-rows 2"),
        ("a, b\n1, x \n2, \"y\"\n", 1, "--spaces trim"),
        ("a,b\n1,x\n2, \"y\"\n", 3, "--spaces trim"),
        ("a,b\n1,x\n\u{feff}a,b\n2,y\n", 3, "--repeated-header skip"),
        ("a,b,a\n1,x,8\n2,y,9\n", 1, "--repeated-columns"),
    ] {
        refuses("a.csv", text, &[&format!("line {line},"), flag]);
        let value = if flag.contains(' ') { "" } else { "first" };
        reads(&format!("a.csv {flag} {value}"), text, CLEAN);
    }
    reads("a.csv --spaces keep", "a, b\n1, \"x\"\n", r#"[{"a":"1"," b":" \"x\""}]"#);
    reads("a.csv --repeated-header keep", "a,b\na,b\n", r#"[{"a":"a","b":"b"}]"#);
    refuses("a.csv --ragged keep", "Report\na,b\n1,x\n", &["--skip-rows 1"]);
}

#[test]
fn the_delimiter_is_the_one_that_fits() {
    reads("a.csv", "a;b\n1,5;2,5\n", r#"[{"a":"1,5","b":"2,5"}]"#);
    reads("a.csv", "a,b\n1,\"p;q\nr;s\nt;u\"\n", r#"[{"a":"1","b":"p;q\nr;s\nt;u"}]"#);
    reads("a.csv", "a\nx\ny;z\n\"\"\n", r#"[{"a":"x"},{"a":"y;z"},{"a":""}]"#);
    reads("a.tsv", "a,b\tc\n1,2\t3\n", r#"[{"a,b":"1,2","c":"3"}]"#);
    refuses("a.csv", "a,b;c\n1,2;3\n", &["--delimiter ','", "--delimiter ';'"]);
    reads("a.csv --delimiter ;", "a,b;c\n1,2;3\n", r#"[{"a,b":"1,2","c":"3"}]"#);
    refuses("a.csv", "name\nLee, Ann\nRoe, Bo\n", &["--delimiter"]);
    reads("a.csv --delimiter tab", "name\nLee, Ann\n", r#"[{"name":"Lee, Ann"}]"#);
}

#[test]
fn quotes_hold_delimiters_quotes_and_line_breaks() {
    let text = "a,b\n\"1,\"\"2\"\"\n\n3\",5\" nail\n";
    for line_break in ["\n", "\r\n", "\r"] {
        reads("a.csv", text.replace('\n', line_break), r#"[{"a":"1,\"2\"\n\n3","b":"5\" nail"}]"#);
    }
    reads("a.csv --keep-line-breaks", "a\r\n\"1\r\n2\"\r\n", r#"[{"a":"1\r\n2"}]"#);
    reads("a.csv", "a\n\"1\r\n2\"\n", r#"[{"a":"1\r\n2"}]"#);
}

#[test]
fn broken_quotes_are_refused_where_they_open() {
    refuses("a.csv", "a,b\n1,\"x\n2,y\n", &["line 2, column 3:", "never closed"]);
    refuses("a.csv", "a,b\n1,\"x\n2,\"y\"\n", &["line 2, column 3:", "not closed on its line"]);
    refuses("a.tsv", "a\tb\n\"Big\" Al\tx\n", &["line 2, column 1:", "--no-quotes"]);
    reads("a.tsv --no-quotes", "a\tb\n\"Big\" Al\tx\n", r#"[{"a":"\"Big\" Al","b":"x"}]"#);
}

#[test]
fn ragged_rows_need_a_rule() {
    let (short, long) = ("a,b\n1,x\n2\n", "a,b\n1,x\n2,y,z,\n");
    refuses("a.csv", short, &["line 3,", "1 of 2", "--ragged pad"]);
    reads("a.csv --ragged pad", short, r#"[{"a":"1","b":"x"},{"a":"2","b":""}]"#);
    refuses("a.csv --ragged pad", long, &["line 3,", "--ragged keep"]);
    reads("a.csv --ragged keep", long, r#"[{"a":"1","b":"x"},{"a":"2","b":"y","column_3":"z"}]"#);
    reads(
        "a.csv --ragged keep",
        "column_3,b\n1,2,3\n",
        r#"[{"column_3":"1","b":"2","column_3_":"3"}]"#,
    );
}

#[test]
fn columns_get_distinct_names() {
    let text = "a,a_2,a\n1,2,3\n";
    refuses("a.csv", text, &["line 1, column 7:", "columns 1 and 3"]);
    reads("a.csv --repeated-columns rename", text, r#"[{"a":"1","a_2":"2","a_3":"3"}]"#);
    reads("a.csv --repeated-columns last", text, r#"[{"a":"3","a_2":"2"}]"#);
    refuses("a.csv", "1,2\n3,4\n", &["--no-header", "--skip-rows 0"]);
    reads("a.csv --skip-rows 0", "1,2\n3,4\n", r#"[{"1":"3","2":"4"}]"#);
    reads("a.csv --no-header", "1,2\n", r#"[{"column_1":"1","column_2":"2"}]"#);
    refuses("a.csv", "a,".repeat(100_001), &["100000 columns"]);
}

#[test]
fn inference_changes_no_spelling() {
    let cell = |flag: &str, text: &str, expected: &str| {
        reads(
            &format!("a.csv {flag}"),
            format!("k;v\nk0;{text}\n"),
            &format!(r#"[{{"k":"k0","v":{expected}}}]"#),
        );
    };
    for text in [
        "0",
        "-12",
        "999999999999999",
        "1.5",
        "-0.0",
        "3.0",
        "0.30000000000000004",
        "true",
        "false",
    ] {
        cell("--infer", text, text);
        cell("", text, &format!("\"{text}\""));
    }
    cell("--infer", "", "null");
    for text in [
        "007",
        "+1",
        "-0",
        "1234567890123456",
        "01.5",
        ".5",
        "5.",
        "1,5",
        "12e3",
        "1.0e999",
        "1e-999",
        "0.1234567890123456789",
        "9007199254740993.0",
        "NaN",
        "inf",
        "TRUE",
        "null",
        " 1",
        "1.2.3",
        "-",
    ] {
        cell("--infer", text, &format!("\"{text}\""));
        cell("--infer-decimals", text, &format!("\"{text}\""));
    }
    for (text, number) in
        [("1.50", "1.5"), ("0.00", "0.0"), ("2e-3", "0.002"), ("1.5E+3", "1500.0")]
    {
        cell("--infer", text, &format!("\"{text}\""));
        cell("--infer-decimals", text, number);
    }
}

#[test]
fn a_key_column_makes_a_map() {
    reads(
        "a.csv --key b --infer",
        "a,b\n1,007\n2,8\n",
        r#"{"007":{"a":1,"b":"007"},"8":{"a":2,"b":8}}"#,
    );
    refuses(
        "a.csv --key b",
        "a,b\n\"1\n1\",x\n2,y\n\n3,y\n",
        &["line 6,", "\"y\" already appeared on line 4;"],
    );
    refuses("a.csv --key b", "a,b\n1,x\n2,\n", &["line 3,", "empty"]);
    refuses("a.csv --key c", "a,b\n1,x\n", &["line 1,", r#""a", "b""#]);
}

#[test]
fn choices_made_for_the_user_are_reported() {
    let notes = |text: &str| {
        let (name, options) = arguments("a.csv --infer");
        perdure_import::import(text.as_bytes(), name, &options, &mut Printer::default())
            .unwrap()
            .notes
            .concat()
    };
    assert_eq!(notes("a,b\n1,2\n\n"), "");
    assert!(notes("a:b\n1:2\n").contains("--delimiter"));
    assert!(notes("a,b\n,\n,\n").contains("every cell is empty: 2"));
    assert!(notes("a,b\r\n1,\"x\r\ny\"\r\n").contains("--keep-line-breaks"));
    assert!(notes("a,b\n1,1.50\n").contains("--infer-decimals"));
}
