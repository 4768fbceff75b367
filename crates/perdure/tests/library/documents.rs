use crate::common::{MEDIA, Scratch, scaled};
use crate::fails;
use fastrand::Rng;
use perdure::doc::{JsonStyle, Value};
use perdure::{Error, ErrorKind, Medium, Result, WriteTx};
use serde_json::{Value as Json, json};

fn any_key(rng: &mut Rng) -> String {
    let stem = ["a", "a/b~", "a longer key", "", &"k".repeat(300)]
        [rng.usize(..5) * rng.usize(..5) / 4]
        .to_owned();
    format!("{stem}{}", rng.u16(..if rng.clone().bool() { 4 } else { 400 }))
}

fn any_value(rng: &mut Rng, depth: u32) -> Json {
    let count = |rng: &mut Rng| {
        if depth == 1 && rng.u8(..8) == 0 { rng.usize(..300) } else { rng.usize(..6) }
    };
    match rng.u8(..if depth == 0 { 6 } else { 10 }) {
        0 => [json!(null), json!(true), json!(false)][rng.usize(..3)].clone(),
        1 => json!(rng.i64(..) >> rng.u8(..64)),
        2 => json!(rng.u64(..)),
        3 => json!(f64::from_bits(rng.u64(..) >> 2)),
        4 | 5 => json!(
            (0..rng.usize(..20))
                .map(|_| ['a', '"', '\n', 'é', '\u{1}'][rng.usize(..5)])
                .collect::<String>()
        ),
        6 | 7 => (0..count(rng)).map(|_| any_value(rng, depth - 1)).collect(),
        _ => (0..count(rng)).map(|_| (any_key(rng), any_value(rng, depth - 1))).collect(),
    }
}

/// Sets or removes one value somewhere in the document and in its model.
fn step(tx: &mut WriteTx, mut model: &mut Json, rng: &mut Rng) -> Result<()> {
    let (mut pointer, value, removes) = (String::new(), any_value(rng, 2), rng.u8(..3) == 0);
    loop {
        let key = match &*model {
            Json::Array(items) if !items.is_empty() && rng.u8(..3) != 0 => {
                rng.usize(..items.len()).to_string()
            }
            Json::Array(_) => "-".into(),
            Json::Object(map) if !map.is_empty() && rng.bool() => {
                map.keys().nth(rng.usize(..map.len())).unwrap().clone()
            }
            _ => any_key(rng),
        };
        let step = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        pointer += &step;
        let child = model.pointer(&step).map(|child| child.is_array() || child.is_object());
        if child == Some(true) && rng.u8(..5) != 0 {
            model = model.pointer_mut(&step).unwrap();
            continue;
        }
        match (model, child.is_some(), removes) {
            (_, false, true) => drop(fails(ErrorKind::NotFound, tx.unset("/doc", &pointer))),
            (Json::Array(items), true, true) => drop(items.remove(key.parse().unwrap())),
            (Json::Object(map), true, true) => drop(map.shift_remove(&key)),
            (Json::Array(items), false, false) => items.push(value.clone()),
            (Json::Array(items), true, false) => {
                items[key.parse::<usize>().unwrap()] = value.clone()
            }
            (model, ..) => model[&key] = value.clone(),
        }
        return match (child.is_some(), removes) {
            (false, true) => Ok(()),
            (true, true) => tx.unset("/doc", &pointer),
            _ => tx.put("/doc", &pointer, &value),
        };
    }
}

/// Reads through lookups, where `to_json` reads through iteration.
fn assert_same(stored: Value<'_>, model: &Json) {
    match (stored, model) {
        (Value::List(list), Json::Array(items)) => {
            assert_eq!(list.len(), items.len());
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| assert_same(list.get(at).unwrap().unwrap(), item));
        }
        (Value::Map(map), Json::Object(entries)) => {
            assert!(
                map.keys().map(Result::unwrap).eq(entries.keys()) && map.len() == entries.len()
            );
            entries
                .iter()
                .for_each(|(key, value)| assert_same(map.get(key).unwrap().unwrap(), value));
            assert!(map.get("absent").unwrap().is_none());
        }
        (Value::Null, _) => assert!(model.is_null()),
        (Value::Bool(value), _) => assert_eq!(model, value),
        (Value::Int(value), _) => assert_eq!(model, value),
        (Value::BigInt(digits), _) => assert_eq!(model.to_string(), digits),
        (Value::Float(value), _) => assert_eq!(model, value),
        (Value::Str(text), _) => assert_eq!(model, text),
        _ => panic!("{stored:?} is not {model}"),
    }
}

#[test]
fn documents_agree_with_a_model_through_aborts() {
    for (seed, medium) in (0..scaled(6) as u64).zip(MEDIA.into_iter().cycle()) {
        let (scratch, mut rng, mut model) = (Scratch::new(medium), Rng::with_seed(seed), json!({}));
        let store = scratch.open();
        store.write(|tx| tx.put("/doc", "", &model)).unwrap();
        for round in 0..120 {
            let (mut next, aborts) = (model.clone(), rng.u8(..4) == 0);
            let outcome = store.write(|tx| {
                (0..rng.usize(..20)).try_for_each(|_| step(tx, &mut next, &mut rng))?;
                if aborts { Err(Error::other("changed my mind")) } else { Ok(()) }
            });
            if aborts {
                fails(ErrorKind::Other, outcome);
            } else {
                outcome.unwrap();
                model = next;
            }
            let printed = store.read(|tx| {
                assert_same(tx.document("/doc")?, &model);
                tx.to_json("/doc", "")
            });
            let printed: Json = serde_json::from_str(&printed.unwrap()).unwrap();
            // As text, since maps that differ only in order are equal.
            let (printed, expected) = (printed.to_string(), model.to_string());
            assert!(printed == expected, "seed {seed}, round {round}");
        }
    }
}

#[test]
fn long_lists_and_large_maps_grow_and_shrink() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let mut model = json!({"list": (0..4000).collect::<Vec<_>>(), "map": {}});
    store.write(|tx| tx.put("/doc", "", &model)).unwrap();
    let changed = store.write(|tx| {
        for at in 4000..12_000 {
            tx.put("/doc", "/list/-", &at)?;
            model["list"].as_array_mut().unwrap().push(json!(at));
            tx.put("/doc", &format!("/map/key number {at}"), &at)?;
            model["map"][format!("key number {at}")] = json!(at);
            if at % 7 == 0 {
                tx.unset("/doc", &format!("/list/{}", at / 3))?;
                model["list"].as_array_mut().unwrap().remove(at / 3);
                tx.unset("/doc", &format!("/map/key number {}", at - 1))?;
                model["map"]
                    .as_object_mut()
                    .unwrap()
                    .shift_remove(&format!("key number {}", at - 1));
            }
        }
        assert_same(tx.document("/doc")?, &model);
        Ok(())
    });
    changed.unwrap();
}

#[test]
fn numbers_come_back_exactly() {
    let scratch = Scratch::new(Medium::Memory);
    let (store, mut rng) = (scratch.open(), Rng::with_seed(1));
    let edges = [0.0, -0.0, f64::NAN, f64::INFINITY, f64::MIN_POSITIVE, 5e-324, f64::MAX, 0.1];
    let floats: Vec<_> =
        edges.into_iter().chain((0..20_000).map(|_| f64::from_bits(rng.u64(..)))).collect();
    let huge = format!("-{}", "9".repeat(70_000));
    let integers = [i64::MIN, i64::MAX, 1 << 61, (1 << 61) - 1, -(1 << 61), -(1 << 61) - 1];
    let checked = store.write(|tx| {
        tx.put("/n", "", &(&floats, integers, u128::MAX))?;
        tx.put_with("/n", "/-", |builder| builder.big_int(&huge))?;
        let numbers = tx.document("/n")?;
        for (stored, float) in numbers.at("/0")?.as_list().unwrap().iter().zip(&floats) {
            assert!(matches!(stored?, Value::Float(stored) if stored.to_bits() == float.to_bits()));
        }
        assert_same(numbers.at("/1")?, &json!(integers));
        assert_eq!(tx.to_json("/n", "/2")?, u128::MAX.to_string());
        assert_eq!(tx.to_json("/n", "/3")?, huge);
        assert_eq!(
            [tx.to_json("/n", "/0/1")?, tx.to_json("/n", "/0/2")?],
            ["-0.0", r#"{"$float":"NaN"}"#]
        );
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn a_repeated_key_keeps_its_first_place_and_last_value() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let loaded = store.load("/doc", false, |builder| {
        builder.begin_map()?;
        for (key, value) in [("a", json!({"x": 1})), ("b", json!(2)), ("a", json!({"y": 3}))] {
            builder.key(key)?;
            builder.value(&value)?;
        }
        assert_eq!(builder.unique_key("b")?, Some(1));
        builder.value(&json!({"x": 4}))?;
        builder.end()
    });
    loaded.unwrap();
    assert_eq!(store.read(|tx| tx.to_json("/doc", "")).unwrap(), r#"{"a":{"y":3},"b":{"x":4}}"#);
}

#[test]
fn a_failed_load_publishes_nothing() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    fails(ErrorKind::InvalidInput, store.load("/doc", false, |builder| builder.begin_list()));
    fails(ErrorKind::InvalidInput, store.load("/doc", false, |builder| builder.key("k")));
    fails(ErrorKind::InvalidInput, store.load("/doc", false, |it| it.null().and(it.null())));
    assert!(!store.read(|tx| tx.exists("/doc")).unwrap());
    assert_eq!(std::fs::read_dir(scratch.path().join("drafts")).unwrap().count(), 0);

    store.load("/doc", false, |builder| builder.int(1)).unwrap();
    fails(ErrorKind::AlreadyExists, store.load("/doc", false, |builder| builder.int(2)));
    store.load("/doc", true, |builder| builder.int(3)).unwrap();
    assert_eq!(store.read(|tx| tx.to_json("/doc", "")).unwrap(), "3");
}

#[test]
fn depth_needs_no_stack() {
    const DEPTH: usize = 200_000;
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let loaded = store.load("/deep", false, |builder| {
        (0..DEPTH).try_for_each(|_| builder.begin_list())?;
        (0..DEPTH).try_for_each(|_| builder.end())
    });
    loaded.unwrap();
    assert!(
        store.read(|tx| tx.to_json("/deep", "")).unwrap() == "[".repeat(DEPTH) + &"]".repeat(DEPTH)
    );
    store.write(|tx| tx.unset("/deep", "/0")).unwrap();
    assert_eq!(store.read(|tx| tx.to_json("/deep", "")).unwrap(), "[]");
}

#[test]
fn overwritten_values_are_reclaimed() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let id = store.load("/doc", false, |builder| builder.value(&json!({}))).unwrap();
    let mut rng = Rng::with_seed(2);
    let mut size_after = |rounds| {
        for round in 0..rounds {
            let record = json!({format!("unique key {}", rng.u64(..)): any_value(&mut rng, 2)});
            store.write(|tx| tx.put("/doc", &format!("/{}", round % 200), &record)).unwrap();
        }
        std::fs::metadata(scratch.path().join(format!("objects/{id}"))).unwrap().len()
    };
    let (early, late) = (size_after(2000), size_after(20_000));
    assert!(late <= 2 * early, "{early} bytes grew to {late}");
}

#[test]
fn bad_pointers_say_what_is_wrong() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        tx.put("/doc", "", &json!({"list": [1, 2], "n": 1}))?;
        assert!(
            fails(ErrorKind::InvalidInput, tx.to_json("/doc", "list")).contains("starts with `/`")
        );
        assert!(fails(ErrorKind::InvalidInput, tx.to_json("/doc", "/~2")).contains("~0"));
        for index in ["2", "01", "+1", "-", "x"] {
            let message = fails(ErrorKind::NotFound, tx.to_json("/doc", &format!("/list/{index}")));
            assert!(message.contains("the list at /list has 2 items"), "{message}");
        }
        fails(ErrorKind::NotFound, tx.put("/doc", "/list/2", &0));
        assert!(
            fails(ErrorKind::NotFound, tx.put("/doc", "/n/x", &0)).contains("not a list or map")
        );
        assert!(fails(ErrorKind::NotFound, tx.put("/doc", "/a/b", &0)).contains(r#"no key "a""#));
        let mut shallow = String::new();
        tx.write_json("/doc", "", &JsonStyle::new().depth(1), &mut shallow)?;
        let id = tx.lookup("/doc")?;
        assert_eq!(shallow, format!(r#"{{"list":{{"$ref":"id:{id}#/list"}},"n":1}}"#));
        Ok(())
    });
    checked.unwrap();
}
