//! Data written with one version of a type, opened with another.

use crate::common::{MEDIA, Scratch};
use crate::fails;
use perdure::{
    Error, ErrorKind, Handle, Lifetime, Medium, Migration, PBox, PMap, PString, PVec, Persistent,
    Ptr, Result, Store, WriteTx,
};

macro_rules! structs {
    ($($name:ident { $($field:ident: $of:ty),* })*) => {$(
        #[derive(Persistent, Default)]
        #[repr(C)]
        pub struct $name { $(pub $field: $of),* }
    )*};
}

/// Types that are spelt the same in both versions, and that no migration names.
macro_rules! holders {
    () => {
        #[derive(Persistent, Default)]
        #[repr(u8)]
        pub enum Slot {
            #[default]
            Empty,
            #[allow(dead_code)]
            Full(u8, Account),
        }

        #[derive(Persistent, Default)]
        #[repr(C, align(32))]
        pub struct Aligned(pub u8, pub Account, pub ());

        structs! {
            Bank {
                flag: bool, list: PVec<Account>, map: PMap<PString, Account>, boxed: PBox<Aligned>,
                pair: [Account; 2], slot: Slot, after: u16, favourite: Ptr<Account>
            }
            Index { accounts: PVec<Ptr<Account>>, late: Ptr<Bank>, by_id: Ptr<Bank> }
        }
    };
}

mod v1 {
    use super::*;
    structs!(Account { owner: PString, legacy: PVec<u64>, balance: i16, number: u32, bank: Ptr<Bank> });
    holders!();
}

mod v2 {
    use super::*;
    structs!(Account { number: u32, limit: u128, bank: Ptr<Bank>, balance: i64, holder: PString });
    holders!();
}

structs! {
    Numbers { all: PVec<Ptr<u32>> }
    Watcher { numbers: Ptr<Numbers> }
    Holder { word: Ptr<u64> }
}

const MANY: u32 = 600;

fn to_v2<'a>() -> Migration<'a, v2::Account> {
    Migration::of::<v2::Account>().add("limit", 100u128).rename("owner", "holder").drop("legacy")
}

fn holder_of(number: u32) -> String {
    format!("{}{number}", "long name ".repeat(number as usize % 3))
}

fn assert_clean(store: &Store) {
    let problems = store.check().unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
}

/// Accounts in every kind of place, and pointers to each from two other objects.
fn write_bank(tx: &mut WriteTx) -> Result<()> {
    use v1::*;
    let slot = Slot::Full(9, Account::default());
    let bank = tx.create("/banks/main", Bank { flag: true, after: 77, slot, ..Bank::default() })?;
    tx.bind("/alias", bank.object())?;
    let list = bank.at(|it| &it.list);
    list.reserve(tx, MANY as usize + 5)?;
    let in_slot = tx.get(bank)?.try_at(|it| match &it.slot {
        Slot::Full(_, account) => Some(account),
        Slot::Empty => None,
    });
    let mut accounts = vec![
        in_slot.unwrap().handle(),
        bank.at(|it| &it.pair).get(1).unwrap(),
        bank.at(|it| &it.boxed).set(tx, Aligned::default())?.at(|it| &it.1),
        tx.alloc(bank.object(), Account::default())?,
    ];
    for key in 0..MANY {
        accounts.push(list.push(tx, Account::default())?);
        accounts.push(bank.at(|it| &it.map).insert(tx, &holder_of(key), Account::default())?);
    }
    tx.point(bank.at(|it| &it.favourite), accounts[5])?;
    let (index, numbers) =
        (tx.create("/index", Index::default())?, tx.create("/numbers", Numbers::default())?);
    tx.point_late(index.at(|it| &it.late), "/alias")?;
    tx.point_late(index.at(|it| &it.by_id), &format!("{:?}", bank.object()))?;
    for (number, account) in (0..).zip(accounts) {
        tx.set(account, Account { number, balance: -(number as i16), ..Account::default() })?;
        account.at(|it| &it.owner).set(tx, &holder_of(number))?;
        account.at(|it| &it.legacy).extend_from_slice(tx, &[1; 100])?;
        tx.point(account.at(|it| &it.bank), bank)?;
        let pointer = index.at(|it| &it.accounts).push(tx, Ptr::null())?;
        tx.point(pointer, if number % 2 == 0 { account } else { account.read_only() })?;
        let pointer = numbers.at(|it| &it.all).push(tx, Ptr::null())?;
        tx.point(pointer, account.at(|it| &it.number))?;
    }
    let watcher = tx.create("/watcher", Watcher::default())?;
    tx.point(watcher.at(|it| &it.numbers), numbers)?;
    tx.create("/apart", 5u64).map(drop)
}

fn verify_bank(tx: &mut WriteTx) -> Result<()> {
    use v2::*;
    let (bank, index) = (tx.open::<Bank>("/banks/main")?, tx.open::<Index>("/index")?);
    assert_eq!((bank.flag, bank.after, bank.pair[0].limit), (true, 77, 100));
    assert_eq!(index.follow(|it| &it.late)?.unwrap().handle(), bank.handle());
    assert_eq!(index.follow(|it| &it.by_id)?.unwrap().handle(), bank.handle());
    let in_slot = bank.try_at(|it| match &it.slot {
        Slot::Full(9, account) => Some(account),
        _ => None,
    });
    let boxed = bank.at(|it| &it.boxed).get()?.unwrap();
    let pointers = index.at(|it| &it.accounts);
    let loose = pointers.get(3)?.unwrap().get()?.unwrap();
    let mut accounts =
        vec![in_slot.unwrap(), bank.at(|it| &it.pair[1]), boxed.at(|it| &it.1), loose];
    for key in 0..MANY {
        accounts.push(bank.at(|it| &it.list).get(key as usize)?.unwrap());
        accounts.push(bank.at(|it| &it.map).get(&holder_of(key))?.unwrap());
    }
    assert_eq!(bank.follow(|it| &it.favourite)?.unwrap().handle(), accounts[5].handle());
    let numbers = tx.open::<Watcher>("/watcher")?.follow(|it| &it.numbers)?.unwrap();
    let mut reached = Vec::new();
    for (number, account) in (0..).zip(accounts) {
        let expected = (number, -i64::from(number), 100);
        assert_eq!((account.number, account.balance, account.limit), expected);
        assert_eq!(account.at(|it| &it.holder).as_str()?, holder_of(number));
        assert_eq!(account.follow(|it| &it.bank)?.unwrap().handle(), bank.handle());
        let field = numbers.at(|it| &it.all).get(number as usize)?.unwrap().get()?.unwrap();
        assert_eq!(field.handle(), account.at(|it| &it.number).handle());
        reached.push(pointers.get(number as usize)?.unwrap().get()?.unwrap().handle());
        assert_eq!(reached.last(), Some(&account.handle()));
    }
    let bank = bank.handle();
    tx.set(reached[0].at(|it| &it.limit), 1)?;
    fails(ErrorKind::PermissionDenied, tx.set(reached[1].at(|it| &it.limit), 1));
    // Freeing checks each allocation's recorded type against this program's, byte for byte.
    tx.set(bank, Bank::default())?;
    Err(Error::other("verified"))
}

fn bank_store(scratch: &Scratch) -> Store {
    let store = scratch.open();
    store.write(write_bank).unwrap();
    store
}

fn assert_migrated(store: &Store) {
    assert_clean(store);
    assert_eq!(fails(ErrorKind::Other, store.write(verify_bank)), "verified");
}

#[test]
fn values_and_pointers_survive_in_every_kind_of_place() -> Result<()> {
    for scratch in MEDIA.map(Scratch::new) {
        let store = bank_store(&scratch);
        let refused = store.read(|tx| tx.open::<v2::Bank>("/alias").map(drop));
        let message = fails(ErrorKind::TypeMismatch, refused);
        assert!(message.contains("`Account`") && message.contains("Store::migrate"), "{message}");
        let old = store.read(|tx| Ok(tx.open::<v1::Bank>("/alias")?.handle()))?;
        let migrated = store.migrate(&to_v2())?;
        assert_eq!((migrated.objects.len(), migrated.stale_pointers.len()), (4, 0));
        assert_eq!(migrated.objects[&old.object()], store.read(|tx| tx.lookup("/alias"))?);
        fails(ErrorKind::NotFound, store.read(|tx| tx.get(old).map(drop)));
        assert!(store.migrate(&to_v2())?.objects.is_empty());
        drop(store);
        assert_migrated(&scratch.open());
        let reader = scratch.options().read_only(true).open(scratch.path())?;
        assert!(reader.migrate(&to_v2())?.objects.is_empty());
    }
    Ok(())
}

#[test]
fn of_several_migrations_at_once_one_does_the_work() {
    for scratch in MEDIA.map(Scratch::new) {
        let (store, start) = (bank_store(&scratch), std::sync::Barrier::new(3));
        let migrate = || {
            let store = scratch.open();
            start.wait();
            store.migrate(&to_v2()).unwrap().objects.len()
        };
        let rebuilt = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(migrate)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(rebuilt.iter().sum::<usize>(), 4);
        assert_migrated(&store);
    }
}

#[test]
fn what_is_not_declared_is_refused_with_the_call_to_add() {
    let scratch = Scratch::new(Medium::Memory);
    let store = bank_store(&scratch);
    let refuses = |kind, migration: Migration<'_, v2::Account>, words: &str| {
        let message = fails(kind, store.migrate(&migration));
        assert!(message.contains(words) && message.contains("`Account`"), "{message}");
    };
    let (of, mismatch) = (Migration::of::<v2::Account>, ErrorKind::TypeMismatch);
    refuses(mismatch, of(), r#".add("limit", default)"#);
    refuses(mismatch, of().add("limit", 0u128), r#".rename(old, "holder")"#);
    refuses(mismatch, of().add("limit", 0u128).rename("owner", "holder"), r#".drop("legacy")"#);
    refuses(ErrorKind::InvalidInput, of().add("limit", 0), "is a `u128`, and its default a `i32`");
    refuses(ErrorKind::InvalidInput, of().add("limt", 0u128), "no `limt`");
    let outer = fails(mismatch, store.migrate(&Migration::of::<v2::Bank>()));
    assert!(outer.contains(".and::<Account>()"), "{outer}");

    store.migrate(&to_v2().and::<v2::Bank>()).unwrap();
    let back = Migration::of::<v1::Account>().rename("holder", "owner").drop("limit");
    let narrowed = fails(mismatch, store.migrate(&back.add("legacy", PVec::<u64>::new())));
    assert!(narrowed.contains("`balance` of `Account` is stored as `i64`"), "{narrowed}");
    assert_migrated(&store);
}

#[test]
fn a_closure_that_fails_or_panics_changes_nothing() -> Result<()> {
    for scratch in MEDIA.map(Scratch::new) {
        let store = bank_store(&scratch);
        let before = store.read(|tx| tx.list("/"))?;
        let failing = to_v2().fill(&["limit"], |_, _, _| Err(Error::other("no")));
        fails(ErrorKind::Other, store.migrate(&failing));
        let panicking = || store.migrate(&to_v2().fill(&["limit"], |_, _, _| panic!("no")));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panicking)).is_err());
        assert_eq!(store.read(|tx| tx.list("/"))?, before);
        assert_eq!(store.read(|tx| Ok(tx.open::<v1::Bank>("/alias")?.after))?, 77);
        assert_clean(&store);
        assert_eq!(store.migrate(&to_v2())?.objects.len(), 4);
        assert_migrated(&store);
    }
    Ok(())
}

#[test]
fn a_pointer_into_a_dropped_field_names_it_and_a_stale_one_becomes_null() -> Result<()> {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let legacy = store.write(|tx| {
        let legacy = tx.create("/account", v1::Account::default())?.at(|it| &it.legacy);
        let (item, holder) = (legacy.push(tx, 1)?, tx.create("/holder", Holder::default())?);
        tx.point(holder.at(|it| &it.word), item).map(|()| legacy)
    })?;
    let message = fails(ErrorKind::TypeMismatch, store.migrate(&to_v2()));
    assert!(message.contains("field `legacy` of `Account`"), "{message}");

    store.write(|tx| legacy.clear(tx))?;
    let stale = store.migrate(&to_v2())?.stale_pointers;
    assert_eq!(stale, [(store.read(|tx| tx.lookup("/holder"))?, 1)].into());
    assert!(store.read(|tx| Ok(tx.open::<Holder>("/holder")?.word.is_null()))?);
    assert_clean(&store);
    Ok(())
}

#[test]
fn numbers_widen_in_containers_and_pointers_must_widen_with_them() -> Result<()> {
    structs! {
        Narrow { a: u8, list: PVec<i8>, map: PMap<u8, f32>, array: [u16; 2], to_a: Ptr<u8> }
        Wide { a: i16, list: PVec<i128>, map: PMap<u8, f64>, array: [u64; 2], to_a: Ptr<i16> }
        Half { a: i16, list: PVec<i8>, map: PMap<u8, f32>, array: [u16; 2], to_a: Ptr<u8> }
    }
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| {
        let root = tx.create("/it", Narrow { a: 255, array: [1, 65535], ..Narrow::default() })?;
        root.at(|it| &it.list).extend_from_slice(tx, &[-128, 127])?;
        root.at(|it| &it.map).insert(tx, &3, -0.1)?;
        tx.point(root.at(|it| &it.to_a), root.at(|it| &it.a))
    })?;
    let half = store.migrate(&Migration::of::<Half>().renamed_from("Narrow"));
    assert!(fails(ErrorKind::TypeMismatch, half).contains("field `a` of `Half`"));
    store.migrate(&Migration::of::<Wide>().renamed_from("Narrow"))?;
    assert_clean(&store);
    store.write(|tx| {
        let root = tx.open::<Wide>("/it")?;
        assert_eq!((*root.follow(|it| &it.to_a)?.unwrap(), root.array), (255, [1, 65535]));
        assert_eq!(root.at(|it| &it.list).as_slice()?, [-128, 127]);
        assert_eq!(*root.at(|it| &it.map).get(&3)?.unwrap(), f64::from(-0.1f32));
        tx.set(root.handle(), Wide::default())
    })
}

#[test]
fn variants_are_added_reordered_renamed_and_replaced() -> Result<()> {
    #[derive(Persistent)]
    #[repr(u8)]
    enum Was {
        Dot,
        Circle {
            r: f32,
        },
        Square(u8),
        #[allow(dead_code)]
        Unused,
    }
    #[derive(Persistent, PartialEq, Debug)]
    #[repr(i32)]
    enum Is {
        Box(u8, u8) = -1,
        Round { radius: f64, filled: bool } = 5,
        Dot,
    }
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| tx.create("/it", [Was::Dot, Was::Circle { r: 1.5 }, Was::Square(4)]))?;
    let declared = || {
        let renamed = Migration::of::<Is>().renamed_from("Was").rename("Circle", "Round");
        renamed.rename("Circle.r", "Round.radius").add("Round.filled", true).drop("Unused")
    };
    for migration in [declared(), declared().drop("Square")] {
        let message = fails(ErrorKind::TypeMismatch, store.migrate(&migration));
        assert!(message.contains("variant `Square` of `Is`"), "{message}");
    }
    store.migrate(&declared().fill(&["Square"], |tx, old, new| {
        let side = *tx.get(old.field("0")?)?;
        tx.set(new, Is::Box(side, side))
    }))?;
    assert_clean(&store);
    store.read(|tx| {
        let round = Is::Round { radius: 1.5, filled: true };
        assert_eq!(*tx.open::<[Is; 3]>("/it")?, [Is::Dot, round, Is::Box(4, 4)]);
        Ok(())
    })
}

#[test]
fn closures_set_strings_and_pointers_while_two_types_change() -> Result<()> {
    structs! {
        Was { age: u8, friends: PVec<Ptr<Was>>, home: Place }
        Place { floor: u8 }
        Home { floor: u32, rooms: u8 }
        Is { home: Home, age: PString, friend: Ptr<Is>, floor: Ptr<u8> }
    }
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    store.write(|tx| {
        let one = tx.create("/one", Was { age: 30, home: Place { floor: 2 }, ..Was::default() })?;
        let other = tx.create("/other", Was { age: 40, ..Was::default() })?;
        [(one, other), (other, one)].into_iter().try_for_each(|(from, to)| {
            let friend = from.at(|it| &it.friends).push(tx, Ptr::null())?;
            tx.point(friend, to)
        })
    })?;
    let declared = || {
        let home = Migration::of::<Home>().renamed_from("Place").add("rooms", 3u8);
        home.and::<Is>().renamed_from("Was").drop("friends")
    };
    let fields = ["age", "friend", "floor"];
    let unmoved = declared()
        .fill(&fields, |tx, old, new| tx.point(new.at(|it| &it.floor), old.field("age")?));
    assert!(fails(ErrorKind::TypeMismatch, store.migrate(&unmoved)).contains("moved"));
    let migration = declared().fill(&fields, |tx, old, new| {
        fails(ErrorKind::TypeMismatch, old.field::<u16>("age"));
        fails(ErrorKind::TypeMismatch, old.whole::<Is>());
        let was = tx.get(old.whole::<Was>()?)?;
        let friend = was.at(|it| &it.friends).get(0)?.unwrap().get()?.unwrap().handle();
        let (age, friend): (_, Handle<Is>) = (was.age, old.moved(tx, friend)?);
        new.at(|it| &it.age).set(tx, &format!("{age} years and some days"))?;
        tx.point(new.at(|it| &it.friend), friend)
    });
    assert_eq!(store.migrate(&migration)?.objects.len(), 2);
    assert!(store.migrate(&migration)?.objects.is_empty());
    assert_clean(&store);
    store.read(|tx| {
        let one = tx.open::<Is>("/other")?.follow(|it| &it.friend)?.unwrap();
        assert_eq!(one.at(|it| &it.age).as_str()?, "30 years and some days");
        assert_eq!((one.home.floor, one.home.rooms), (2, 3));
        Ok(())
    })
}

#[test]
fn an_unrelated_type_of_the_same_name_is_not_touched() -> Result<()> {
    structs!(Account { owner: PString });
    let scratch = Scratch::new(Medium::Memory);
    let store = bank_store(&scratch);
    let other = store.write(|tx| tx.create("/other", Account::default()))?;
    assert!(fails(ErrorKind::TypeMismatch, store.migrate(&to_v2())).contains(".keep::<Account>()"));
    store.migrate(&to_v2().keep::<Account>())?;
    assert_eq!(store.read(|tx| Ok(tx.open::<Account>("/other")?.handle()))?, other);
    assert_migrated(&store);
    Ok(())
}

#[test]
fn lifetimes_and_ties_are_carried_over() -> Result<()> {
    for scratch in MEDIA.map(Scratch::new) {
        let store = scratch.open();
        store.write(|tx| {
            for (name, lifetime) in [("/kept", Lifetime::Persistent), ("/brief", Lifetime::Process)]
            {
                let owner = tx.create_object(lifetime)?;
                let tied = tx.create_object(Lifetime::TiedTo(owner))?;
                tx.set_root(owner, v1::Account::default())?;
                tx.set_root(tied, 7u64)?;
                tx.bind(name, owner)?;
                tx.bind(&format!("{name}-tied"), tied)?;
            }
            Ok(())
        })?;
        assert_eq!(store.migrate(&to_v2())?.objects.len(), 4);
        assert_clean(&store);
        assert_eq!(store.read(|tx| Ok(*tx.open::<u64>("/brief-tied")?))?, 7);
        drop(store);
        scratch.open().write(|tx| {
            for (name, is_volatile) in [("/kept", false), ("/brief", true)] {
                let (owner, tied) = (tx.lookup(name)?, format!("{name}-tied"));
                assert_eq!([owner, tx.lookup(&tied)?].map(|id| id.is_volatile()), [is_volatile; 2]);
                assert_eq!(*tx.open::<u64>(&tied)?, 7);
                tx.delete_object(owner)?;
                assert!(!tx.exists(&tied)?);
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn an_object_far_past_the_transaction_limit_and_a_long_chain_migrate() -> Result<()> {
    structs! {
        Was { next: PBox<Was>, number: u32 }
        Is { number: u64, next: PBox<Is> }
    }
    let (scratch, length) = (Scratch::new(Medium::Disk), 200_000);
    let store = scratch.options().transaction_bytes(64 << 10).open(scratch.path())?;
    store.write(|tx| {
        let first = tx.create("/chain", Was::default())?;
        (1..=length).try_fold(first, |last, number| {
            last.at(|it| &it.next).set(tx, Was { number, next: PBox::new() })
        })
    })?;
    store.migrate(&Migration::of::<Is>().renamed_from("Was"))?;
    assert_clean(&store);
    store.read(|tx| {
        let mut node = tx.open::<Is>("/chain")?;
        for number in 1..=u64::from(length) {
            node = node.at(|it| &it.next).get()?.unwrap();
            assert_eq!(node.number, number);
        }
        Ok(())
    })
}

#[test]
fn damage_gives_an_error_or_other_values_and_never_a_panic() -> Result<()> {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..crate::common::scaled(150) {
        let scratch = Scratch::new(Medium::Memory);
        let store = scratch.open();
        let bank = store.write(|tx| tx.create("/bank", v1::Bank::default()))?;
        // A change in place drops the checksum, which would otherwise find everything.
        store.write(|tx| {
            let account = bank.at(|it| &it.map).insert(tx, &holder_of(2), Default::default())?;
            account.at(|it| &it.legacy).push(tx, 1)?;
            tx.point(bank.at(|it| &it.favourite), account)
        })?;
        drop(store);
        let path = scratch.path().join(perdure_format::files::object(bank.object()));
        let mut bytes = std::fs::read(&path).unwrap();
        let used: Vec<_> = (96..bytes.len()).filter(|at| bytes[*at] != 0).collect();
        bytes[used[random.usize(..used.len())]] ^= 1 << random.u8(..8);
        std::fs::write(&path, bytes).unwrap();
        let outcome = scratch.open().migrate(&to_v2());
        refused += usize::from(outcome.is_err_and(|error| error.kind() == ErrorKind::Damaged));
    }
    assert!(refused > 0);
    Ok(())
}
