//! What an error says of a name or key that was mistyped.

use crate::common::Scratch;
use crate::fails;
use perdure::{ErrorKind, Lifetime, Medium, Result, Store, kv::Kv};
use serde_json::json;
use std::collections::BTreeMap;

#[track_caller]
fn suggestion<T>(result: Result<T>) -> Option<String> {
    let message = fails(ErrorKind::NotFound, result);
    let (_, question) = message.split_once(": did you mean ")?;
    Some(question.strip_suffix('?').unwrap().into())
}

fn with_cities(scratch: &Scratch) -> Store {
    let store = scratch.open();
    let cities =
        json!({"Oslo": {"twins": [], "km/h": 40}, "Tromsø": 1, "Bergen\u{1b}": 2, "Bo": 3});
    store.write(|tx| tx.put("/cities", "", &cities)).unwrap();
    store
}

#[test]
fn whatever_opens_or_changes_a_name_suggests_the_near_one() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = with_cities(&scratch).write(|tx| {
        let message = fails(ErrorKind::NotFound, tx.to_json("/citeis", ""));
        assert_eq!(message, "nothing is named /citeis: did you mean /cities?");
        let message = fails(ErrorKind::NotFound, tx.to_json("/cities/Oslo/twins", ""));
        assert!(message.ends_with("the name /cities, and then the pointer /Oslo/twins"));
        let suggestions = [
            suggestion(tx.put("/citeis", "/Bodø", &1)),
            suggestion(tx.unset("/citeis", "/Oslo")),
            suggestion(tx.link("/cities", "/self", "/citeis", "")),
            suggestion(tx.is_directory("/citeis")),
            suggestion(tx.remove_all("/citeis")),
            suggestion(tx.rename("/citeis", "/towns")),
            suggestion(tx.list("/citeis")),
            suggestion(tx.open::<u64>("/citeis")),
            suggestion(Kv::open(tx, "/citeis")),
            suggestion(tx.lookup_or_suggest("citeis")),
        ];
        assert_eq!(suggestions, [(); 10].map(|()| Some("/cities".into())));
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn the_nearest_name_is_suggested_and_a_far_one_is_not() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = with_cities(&scratch).write(|tx| {
        for name in ["/data/rivers", "/data/rovers", "/date", "/a"] {
            tx.put(name, "", &0)?;
        }
        let ended = tx.create_object(Lifetime::TiedTo(tx.lookup("/a")?))?;
        tx.bind("/ended", ended)?;
        tx.delete_object(ended)?;
        for (typed, meant) in [
            ("/CITIES", Some("/cities")),
            ("/citie", Some("/cities")),
            ("/xcitiesx", Some("/cities")),
            ("/data/roverz", Some("/data/rovers")),
            ("/data/ravers", Some("/data/rivers")),
            ("/datee/rivers", None),
            ("/datz/rivers", Some("/data/rivers")),
            ("/cities/Oslo", None),
            ("/city", None),
            ("/b", None),
            ("/endet", None),
        ] {
            assert_eq!(suggestion(tx.document(typed)).as_deref(), meant, "{typed}");
        }
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn a_mistyped_key_suggests_the_pointer_to_the_near_one() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = with_cities(&scratch).write(|tx| {
        let message = fails(ErrorKind::NotFound, tx.to_json("/cities", "/Olso"));
        assert_eq!(
            message,
            r#"/cities: the map at the top has no key "Olso": did you mean /Oslo?"#
        );
        for (typed, meant) in [
            ("/Oslo/twnis/0", Some("/Oslo/twins")),
            ("/Oslo/kmh", Some("/Oslo/km~1h")),
            ("/Tromso", Some("/Tromsø")),
            ("/bo", Some("/Bo")),
            ("/Bergen", None),
            ("/Oslo/twins/0", None),
        ] {
            assert_eq!(suggestion(tx.to_json("/cities", typed)).as_deref(), meant, "{typed}");
            assert_eq!(suggestion(tx.unset("/cities", typed)).as_deref(), meant, "{typed}");
            assert_eq!(
                suggestion(tx.link("/l", "", "/cities", typed)).as_deref(),
                meant,
                "{typed}"
            );
        }
        assert_eq!(suggestion(tx.put("/cities", "/Olso/mayor", "")).unwrap(), "/Oslo");
        tx.unset("/cities", "/Oslo")?;
        assert_eq!(suggestion(tx.to_json("/cities", "/Olso")), None);
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn trying_a_name_or_a_key_searches_for_nothing() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = with_cities(&scratch).write(|tx| {
        assert_eq!(suggestion(tx.lookup("/citeis")), None);
        assert_eq!(suggestion(tx.document("/cities")?.at("/Olso")), None);
        tx.link_late("/late", "", "/citeis", "")?;
        assert_eq!(suggestion(tx.document("/late")), None);
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn what_is_huge_or_long_is_not_searched() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = with_cities(&scratch).write(|tx| {
        let (names, object) = ((0..4096).map(|at| format!("item{at}")), tx.lookup("/cities")?);
        tx.put("/map", "", &BTreeMap::from_iter(names.clone().zip(0..)))?;
        for name in names {
            tx.bind(&format!("/all/{name}"), object)?;
        }
        assert_eq!(suggestion(tx.to_json("/map", "/itme4095")).unwrap(), "/item4095");
        assert_eq!(suggestion(tx.document("/all/itme4095")).unwrap(), "/all/item4095");
        tx.put("/map", "/more", &0)?;
        tx.bind("/all/more", object)?;
        assert_eq!(suggestion(tx.to_json("/map", "/itme4095")), None);
        assert_eq!(suggestion(tx.document("/all/itme4095")), None);

        let long = "/".to_owned() + &"n".repeat(65);
        tx.bind(&long, object)?;
        tx.put("/cities", &long, &0)?;
        assert_eq!(suggestion(tx.document(&long[..65])), None);
        assert_eq!(suggestion(tx.to_json("/cities", &long[..65])), None);
        Ok(())
    });
    checked.unwrap();
}
