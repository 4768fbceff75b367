use crate::common::{MEDIA, Scratch};
use crate::fails;
use perdure::{ErrorKind, Handle, Lifetime, Medium, Persistent, Ptr, ReadTx, Result, WriteTx};

#[derive(Persistent, Default)]
#[repr(C)]
struct Node {
    value: u64,
    next: Ptr<Node>,
}

fn node(value: u64) -> Node {
    Node { value, next: Ptr::null() }
}

fn next(node: Handle<Node>) -> Handle<Ptr<Node>> {
    node.at(|node| &node.next)
}

fn values(tx: &ReadTx, name: &str) -> Result<Vec<u64>> {
    let (mut node, mut values) = (Some(tx.open::<Node>(name)?), Vec::new());
    while let Some(this) = node {
        values.push(this.value);
        node = this.follow(|node| &node.next)?;
    }
    Ok(values)
}

fn chain_of_objects(tx: &mut WriteTx, count: u64) -> Result<()> {
    let mut last = tx.create("/chain", node(0))?;
    for value in 1..count {
        let object = tx.create_object(Lifetime::Persistent)?;
        let new = tx.set_root(object, node(value))?;
        tx.point(next(last), new)?;
        last = new;
    }
    Ok(())
}

#[test]
fn far_more_objects_than_mappings_are_made_walked_and_changed() {
    for medium in MEDIA {
        let scratch = Scratch::new(medium);
        let store = scratch.options().mappings(16).open(scratch.path()).unwrap();
        let mapped = || {
            let objects = scratch.path().join("objects");
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            maps.lines().filter(|line| line.contains(objects.to_str().unwrap())).count()
        };
        store.write(|tx| chain_of_objects(tx, 500)).unwrap();
        let walked = store.read(|tx| values(tx, "/chain").inspect(|_| assert!(mapped() <= 16)));
        assert!(walked.unwrap().into_iter().eq(0..500));
        let doubled = store.write(|tx| {
            let mut place = Some(tx.open::<Node>("/chain")?.handle());
            while let Some(node) = place {
                tx.update(node.at(|node| &node.value), |value| *value *= 2)?;
                place = tx.follow(next(node))?;
            }
            Ok(())
        });
        doubled.unwrap();
        assert!(mapped() <= 16);
        assert!(
            store.read(|tx| values(tx, "/chain")).unwrap().into_iter().eq((0..1000).step_by(2))
        );
    }
}

#[test]
fn a_cached_translation_follows_its_target_when_that_grows() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        let (holder, target) = (tx.create("/holder", node(1))?, tx.create("/target", node(2))?);
        tx.point(next(holder), target)?;
        for value in 3..100_000 {
            let new = tx.alloc(target.object(), node(value))?;
            tx.point(next(holder), new)?;
            assert_eq!(tx.get(holder)?.follow(|node| &node.next)?.unwrap().value, value);
        }
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn a_late_pointer_is_bound_and_type_checked_when_followed() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        let holder = tx.create("/holder", node(1))?;
        tx.point_late(next(holder), "/target")?;
        fails(ErrorKind::NotFound, values(tx, "/holder"));
        for value in [2, 3] {
            let object = tx.create_object(Lifetime::Persistent)?;
            tx.set_root(object, node(value))?;
            tx.rebind("/target", object)?;
            assert_eq!(values(tx, "/holder")?, [1, value]);
        }
        tx.put("/target", "", "a document")?;
        fails(ErrorKind::TypeMismatch, values(tx, "/holder"));
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn resolvers_can_be_added_and_replaced() {
    let scratch = Scratch::new(Medium::Memory);
    let made = scratch.open().write(|tx| {
        let (first, second) = (tx.create("/first", node(1))?, tx.create("/v2/lib", node(2))?);
        tx.create("/fallback", node(3))?;
        tx.point_late_with(next(first), "newest", "lib")?;
        tx.point_late(next(second), "/absent")
    });
    made.unwrap();
    assert!(
        fails(ErrorKind::Unsupported, scratch.open().read(|tx| values(tx, "/first")))
            .contains("newest")
    );
    let options = (scratch.options())
        .resolver("newest", |tx, name| tx.lookup(&format!("/v2/{name}")))
        .resolver("", |tx, name| tx.lookup(name).or_else(|_| tx.lookup("/fallback")));
    assert_eq!(
        options.open(scratch.path()).unwrap().read(|tx| values(tx, "/first")).unwrap(),
        [1, 2, 3]
    );
}

#[test]
fn one_table_entry_retargets_all_its_pointers() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        let (old, new) = (tx.create("/old", node(1))?, tx.create("/new", node(2))?);
        let pointers = tx.create("/pointers", [Ptr::<Node>::null(), Ptr::null()])?;
        (0..2).try_for_each(|at| tx.point(pointers.get(at).unwrap(), old))?;
        assert_eq!(tx.follow(pointers.get(0).unwrap())?, Some(old));
        assert!(tx.retarget(pointers.object(), old.object(), new.object())?);
        (0..2).for_each(|at| assert_eq!(tx.follow(pointers.get(at).unwrap()).unwrap(), Some(new)));
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn a_read_only_pointer_passes_that_on() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        let [a, b, c] = ["/a", "/b", "/c"].map(|name| tx.create(name, node(0)).unwrap());
        tx.point(next(a), b.read_only())?;
        tx.point(next(b), c)?;
        // The second time round, the translations are cached.
        for _ in 0..2 {
            let second = tx.follow(next(a))?.unwrap();
            let third = tx.follow(next(second))?.unwrap();
            fails(ErrorKind::PermissionDenied, tx.set(second, node(1)));
            fails(ErrorKind::PermissionDenied, tx.set(third, node(1)));
        }
        tx.set(tx.follow(next(b))?.unwrap(), node(1))
    });
    checked.unwrap();
}

#[test]
#[should_panic(expected = "a part of the value")]
fn a_pointer_cannot_be_followed_from_another_object() {
    static ELSEWHERE: Ptr<Node> = Ptr::null();
    let scratch = Scratch::new(Medium::Memory);
    let _ = scratch.open().write(|tx| {
        let node = tx.create("/node", node(0))?;
        tx.get(node)?.follow(|_| &ELSEWHERE).map(drop)
    });
}
