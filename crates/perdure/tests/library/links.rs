use crate::common::{MEDIA, Scratch};
use crate::fails;
use perdure::doc::JsonStyle;
use perdure::{ErrorKind, Medium, Store};
use serde_json::json;

fn get(store: &Store, name: &str, pointer: &str) -> String {
    store.read(|tx| tx.to_json(name, pointer)).unwrap()
}

#[test]
fn a_late_link_follows_the_name_and_a_link_by_id_the_object() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.open();
        let linked = store.write(|tx| {
            tx.put("/target", "", &json!({"part": ["old"]}))?;
            tx.put("/holder", "", &json!({}))?;
            tx.link("/holder", "/by_id", "/target", "/part")?;
            tx.link("/holder", "/whole", "/target", "")?;
            tx.link_late("/holder", "/late", "/target", "/part")
        });
        linked.unwrap();
        store.write(|tx| tx.put("/target", "", &json!({"part": ["new"]}))).unwrap();
        assert_eq!(
            get(&store, "/holder", ""),
            r#"{"by_id":["old"],"whole":{"part":["old"]},"late":["new"]}"#
        );

        store.write(|tx| tx.remove("/target")).unwrap();
        let message = fails(ErrorKind::NotFound, store.read(|tx| tx.to_json("/holder", "")));
        assert!(message.contains("#/late") && message.contains("/target"), "{message}");
        assert_eq!(get(&store, "/holder", "/by_id/0"), r#""old""#);
    }
}

#[test]
fn changes_go_through_links_but_the_last_step_is_the_link_itself() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let changed = store.write(|tx| {
        tx.put("/a", "", &json!({"shared": {"n": 1}}))?;
        tx.put("/b", "", &json!({}))?;
        tx.link("/a", "/alias", "/a", "/shared")?;
        tx.link("/b", "/far", "/a", "/shared")?;
        tx.link("/b", "/scalar", "/a", "/shared/n")?;
        tx.put("/b", "/far/n", &2)
    });
    changed.unwrap();
    assert_eq!(get(&store, "/a", ""), r#"{"shared":{"n":2},"alias":{"n":2}}"#);

    // The link from the other object keeps the value alive.
    store
        .write(|tx| tx.unset("/a", "/shared").and(tx.put("/a", "/alias", &json!({"n": 9}))))
        .unwrap();
    assert_eq!(get(&store, "/b", ""), r#"{"far":{"n":2},"scalar":2}"#);
    store.write(|tx| tx.unset("/b", "/far")).unwrap();
    assert_eq!(get(&store, "/b", ""), r#"{"scalar":2}"#);
}

#[test]
fn a_cycle_prints_as_a_reference_that_leads_back() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let ids = store.write(|tx| {
        tx.put("/a", "", &json!({"x/y": {}}))?;
        tx.put("/b", "", &json!([]))?;
        tx.link("/a", "/x~1y/next", "/b", "")?;
        tx.link("/b", "/-", "/a", "/x~1y")?;
        Ok([tx.lookup("/a")?, tx.lookup("/b")?])
    });
    let [a, b] = ids.unwrap();
    assert_eq!(
        get(&store, "/a", ""),
        format!(r#"{{"x/y":{{"next":[{{"$ref":"id:{a}#/x~1y"}}]}}}}"#)
    );
    assert_eq!(get(&store, "/b", ""), format!(r#"[{{"next":{{"$ref":"id:{b}#"}}}}]"#));
    assert_eq!(get(&store, "/b", &"/0/next".repeat(1000)), get(&store, "/b", ""));
}

#[test]
fn links_that_never_reach_a_value_or_multiply_are_refused() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        tx.put("/doc", "", &json!({"0": []}))?;
        tx.link_late("/doc", "/loop", "/doc", "/loop")?;
        assert!(fails(ErrorKind::TooLarge, tx.to_json("/doc", "/loop")).contains("itself"));
        for level in 1..=60 {
            tx.put("/doc", &format!("/{level}"), &json!([]))?;
            for _ in 0..2 {
                tx.link("/doc", &format!("/{level}/-"), "/doc", &format!("/{}", level - 1))?;
            }
        }
        let style = JsonStyle::new().expansion_bytes(1 << 20);
        fails(ErrorKind::TooLarge, tx.write_json("/doc", "/60", &style, &mut String::new()));
        assert_eq!(tx.to_json("/doc", "/2")?, "[[[],[]],[[],[]]]");
        Ok(())
    });
    checked.unwrap();
}
