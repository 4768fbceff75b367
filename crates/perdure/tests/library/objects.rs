use crate::common::{MEDIA, Scratch};
use crate::fails;
use perdure::{Error, ErrorKind, Lifetime, Medium, Options, PVec, Ptr};

#[test]
fn an_object_grows_unaided_and_an_abort_takes_the_growth_back() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let (store, other) = (scratch.open(), scratch.open());
        let bytes = store.write(|tx| tx.create("/bytes", PVec::<u8>::new())).unwrap();
        let length = || {
            other.read(|tx| Ok(tx.get(bytes)?.as_slice()?.iter().filter(|it| **it == 7).count()))
        };
        assert_eq!(length().unwrap(), 0);
        let aborted = store.write(|tx| {
            bytes.extend_from_slice(tx, &[7; 1 << 20]).and(Err::<(), _>(Error::other("no")))
        });
        fails(ErrorKind::Other, aborted);
        assert_eq!(length().unwrap(), 0);
        for round in 1..=6 {
            store.write(|tx| bytes.extend_from_slice(tx, &vec![7; 1 << 20])).unwrap();
            assert_eq!(length().unwrap(), round << 20);
        }
    }
}

#[test]
fn a_deleted_object_takes_its_dependents_and_pointers_to_them_fail() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let (store, other) = (scratch.open(), scratch.open());
        let made = store.write(|tx| {
            let owner = tx.create_object(Lifetime::Persistent)?;
            let child = tx.create_object(Lifetime::TiedTo(owner))?;
            let grandchild = tx.create_object(Lifetime::TiedTo(child))?;
            let (value, pointer) =
                (tx.set_root(grandchild, 5u64)?, tx.create("/pointer", Ptr::null())?);
            tx.bind("/tied", grandchild)?;
            tx.point(pointer, value).map(|()| (owner, pointer))
        });
        let (owner, pointer) = made.unwrap();
        let follow = || other.read(|tx| Ok(*tx.get(pointer)?.get()?.unwrap()));

        fails(
            ErrorKind::NotFound,
            store.write(|tx| tx.delete_object(owner).and_then(|()| tx.follow(pointer))),
        );
        assert_eq!(follow().unwrap(), 5, "the deletion was aborted");
        store.write(|tx| tx.delete_object(owner)).unwrap();
        assert!(fails(ErrorKind::NotFound, follow()).contains("deleted"));
        assert!(!other.read(|tx| tx.exists("/tied")).unwrap());
        assert_eq!(std::fs::read_dir(scratch.path().join("objects")).unwrap().count(), 2);
    }
}

#[test]
fn volatile_objects_are_shared_and_transactional() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        for (name, lifetime) in [("/volatile", Lifetime::Volatile), ("/process", Lifetime::Process)]
        {
            let made = scratch.open().write(|tx| {
                let object = tx.create_object(lifetime)?;
                tx.bind(name, object)?;
                tx.set_root(object, 1u64)
            });
            let (value, store) = (made.unwrap(), scratch.open());
            store.write(|tx| tx.set(value, 2)).unwrap();
            fails(
                ErrorKind::Other,
                store.write(|tx| tx.set(value, 3).and(Err::<(), _>(Error::other("no")))),
            );
            assert_eq!(scratch.open().read(|tx| Ok(*tx.open::<u64>(name)?)).unwrap(), 2);
        }
    }
}

#[test]
fn reading_creates_nothing_and_changes_are_refused() {
    let scratch = Scratch::new(Medium::Disk);
    fails(ErrorKind::NotFound, Options::new().read_only(true).open(scratch.path()));
    fails(ErrorKind::NotFound, Options::new().create(false).open(scratch.path()));
    assert!(!scratch.path().exists());
    drop(scratch.open());
    let store = Options::new().read_only(true).open(scratch.path()).unwrap();
    fails(ErrorKind::PermissionDenied, store.write(|tx| tx.put("/doc", "", &1)));
}

#[test]
fn places_that_are_no_store_are_refused() {
    let scratch = Scratch::new(Medium::Disk);
    std::fs::create_dir(scratch.path()).unwrap();
    std::fs::write(scratch.path().join("thesis.tex"), "").unwrap();
    assert!(
        fails(ErrorKind::InvalidInput, Options::new().open(scratch.path())).contains("thesis.tex")
    );
    fails(ErrorKind::InvalidInput, Options::new().open(scratch.path().join("thesis.tex")));
    assert!(fails(ErrorKind::InvalidInput, Options::new().open("/dev/null")).contains("device"));
    let on_disk = Scratch::new(Medium::Disk);
    fails(ErrorKind::InvalidInput, Options::new().medium(Medium::Pmem).open(on_disk.path()));
}

/// Whether it gets them is up to the kernel.
#[test]
fn a_large_object_in_memory_is_mapped_so_that_it_can_use_huge_pages() {
    let scratch = Scratch::new(Medium::Memory);
    let place_in_huge_page = |tx: &perdure::ReadTx| {
        let bytes = tx.open::<perdure::PVec<u8>>("/bytes")?;
        Ok(std::ptr::from_ref(bytes.into_ref()).addr() % (2 << 20))
    };
    let store = scratch.open();
    let bytes = store.write(|tx| tx.create("/bytes", perdure::PVec::<u8>::new())).unwrap();
    for _ in 0..4 {
        let grown = store.write(|tx| {
            bytes.extend_from_slice(tx, &vec![7; 3 << 20]).and_then(|()| place_in_huge_page(tx))
        });
        // The root is among an object's first bytes.
        assert!(grown.unwrap() < 16 << 10);
        assert!(scratch.open().read(|tx| place_in_huge_page(tx)).unwrap() < 16 << 10);
    }
    assert!(store.check().unwrap().problems.is_empty());
}
