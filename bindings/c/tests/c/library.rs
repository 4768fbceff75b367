//! One typed structure that a C and a Rust program share. `programs/library.c` has the other side.

use crate::behaviour::CASES;
use crate::rig::{MEDIA, Site, run};
use perdure::{PBTreeMap, PBox, PBytes, PMap, PString, PVec, Persistent, Ptr, Result, WriteTx};

#[derive(Persistent, PartialEq)]
#[repr(i16)]
#[expect(dead_code, reason = "C makes these")]
enum Mood {
    Glum = -1,
    Calm,
}

#[derive(Persistent, Default)]
#[repr(u8)]
#[expect(dead_code, reason = "C makes these")]
enum Cover {
    #[default]
    Paper,
    Cloth {
        grams: f32,
        colour: PString,
    },
}

#[derive(Persistent)]
#[repr(C)]
struct Author {
    name: PString,
    best: Ptr<Book>,
    mood: Mood,
    initial: char,
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Book {
    author: PBox<Author>,
    cover: Cover,
    code: [u8; 3],
    lent: bool,
    scan: PBytes,
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Library {
    name: PString,
    books: PVec<Book>,
    branches: PMap<PString, Library>,
    years: PBTreeMap<i32, PString>,
    debt: i128,
}

fn read_what_c_wrote(tx: &WriteTx) -> Result<()> {
    let library = tx.open::<Library>("/library")?;
    assert_eq!((library.at(|it| &it.name).as_str()?, library.debt), ("written by a C program", -5));
    let book = library.at(|it| &it.books).get(0)?.unwrap();
    assert!(matches!(book.cover, Cover::Cloth { grams: 1.5, .. }));
    assert_eq!((book.code, book.lent), ([0, 0, 7], true));
    assert_eq!(book.at(|it| &it.scan).as_bytes()?, b"\xff\0");
    let author = book.at(|it| &it.author).get()?.unwrap();
    assert!(author.mood == Mood::Glum && author.initial == 'Å');
    assert_eq!(author.follow(|it| &it.best)?.unwrap().handle(), book.handle());
    assert_eq!(library.at(|it| &it.branches).get("north")?.unwrap().debt, 3);
    assert_eq!(library.at(|it| &it.years).get(&-44)?.unwrap().as_str()?, "ides");
    Ok(())
}

fn write_for_c(tx: &mut WriteTx) -> Result<()> {
    let library = tx.open::<Library>("/library")?.handle();
    library.at(|it| &it.name).set(tx, "written by a Rust program")?;
    let branch = library.at(|it| &it.branches).insert(tx, "south", Library::default())?;
    let book = branch.at(|it| &it.books).push(tx, Book { code: [1, 2, 3], ..Book::default() })?;
    book.at(|it| &it.scan).set(tx, &[9; 100])?;
    library.at(|it| &it.years).insert(tx, &1969, PString::new())?.set(tx, "moon")
}

/// Opening a root compares the schemas byte for byte, and so does freeing what the other allocated.
#[test]
fn c_and_rust_share_a_structure() {
    for site in MEDIA.map(Site::new) {
        let store = site.open();
        run(CASES.command(&site).arg("write_library"));
        store.write(|tx| read_what_c_wrote(tx).and_then(|()| write_for_c(tx))).unwrap();
        run(CASES.command(&site).arg("read_library"));
        let emptied = store.write(|tx| {
            let library = tx.open::<Library>("/library")?;
            assert_eq!(library.branches.len(), 1);
            tx.set(library.handle(), Library::default())
        });
        emptied.unwrap();
        site.check();
    }
}
