use crate::common::Scratch;
use crate::fails;
use perdure::inspect::ProblemKind;
use perdure::{ErrorKind, Medium, ReadTx};

fn names(tx: &ReadTx, directory: &str) -> Vec<String> {
    tx.list(directory).unwrap().into_iter().map(|entry| entry.name).collect()
}

#[test]
fn names_are_made_moved_and_removed() {
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    assert!(store.read(|tx| tx.list("/")).unwrap().is_empty());
    let made = store.write(|tx| {
        ["/data/b", "data//a/", "/top"].map(|name| tx.put(name, "", name)).into_iter().collect()
    });
    let () = made.unwrap();
    let checked = store.write(|tx| {
        assert_eq!(names(tx, "/"), ["/data", "/top"]);
        assert_eq!(names(tx, "/data"), ["/data/a", "/data/b"]);
        assert_eq!(names(tx, "/top"), ["/top"]);
        assert!(tx.is_directory("/")? && tx.is_directory("/data")? && !tx.is_directory("/top")?);
        fails(ErrorKind::NotFound, tx.is_directory("/absent"));
        fails(ErrorKind::AlreadyExists, tx.rename("/top", "/data/a"));
        fails(ErrorKind::InvalidInput, tx.rename("/data", "/data/inner"));
        fails(ErrorKind::InvalidInput, tx.rename_over("/top", "/data"));
        fails(ErrorKind::InvalidInput, tx.put("/top/below", "", &1));
        fails(ErrorKind::InvalidInput, tx.remove("/data"));
        fails(ErrorKind::InvalidInput, tx.remove_all("/"));
        fails(ErrorKind::NotFound, tx.remove("/absent"));
        tx.rename_over("/top", "/data/a")?;
        tx.rename("/data", "/new/place")?;
        assert_eq!(tx.to_json("/new/place/a", "")?, r#""/top""#);
        let id = tx.lookup("/new/place/b")?;
        tx.rename("/new/place/b", "/emptied/b")?;
        tx.remove("/emptied/b")?;
        tx.remove("/emptied")?;
        tx.remove_all("/new")?;
        assert!(names(tx, "/").is_empty());
        assert_eq!(tx.to_json(&format!("id:{id}"), "")?, r#""/data/b""#);
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn what_is_not_a_name_is_refused() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    for name in ["", "/a/../b", "/.", "/new\nline", "id:123"] {
        fails(ErrorKind::InvalidInput, store.write(|tx| tx.put(name, "", &1)));
    }
    fails(ErrorKind::TooLarge, store.write(|tx| tx.put(&"n".repeat(4097), "", &1)));
    store.write(|tx| tx.put(&"n".repeat(4096), "", &1)).unwrap();
}

#[test]
fn a_name_of_a_deleted_object_is_a_problem_only_while_its_directory_has_a_name() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let id = store.write(|tx| tx.create("/outer/inner/it", 1u64)).unwrap().object();
    store.write(|tx| tx.delete_object(id)).unwrap();
    let problems = store.check().unwrap().problems;
    let found: Vec<_> = problems.iter().map(|it| (it.object, it.kind, &*it.names[0])).collect();
    assert_eq!(found, [(id, ProblemKind::Missing, "/outer/inner/it")]);
    store.write(|tx| tx.remove_all("/outer")).unwrap();
    assert_eq!(store.check().unwrap().problems.len(), 0);
}
