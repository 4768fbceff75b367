use crate::common::Scratch;
use crate::fails;
use perdure::{ErrorKind, Medium, PString, PVec, Persistent, Ptr};

#[derive(Persistent, Clone, Copy, PartialEq, Debug)]
#[repr(i16)]
enum Reading {
    Absent = -2,
    Flag(bool),
    Pair { small: u8, large: u128 } = 300,
    Letter(char, [f32; 3]),
}

#[derive(Persistent, Clone, Copy, PartialEq, Debug)]
#[repr(C, align(64))]
struct Padded<T>(u8, T);

#[test]
fn structs_and_enums_come_back_as_they_were() {
    let scratch = Scratch::new(Medium::Memory);
    let readings = [
        Reading::Absent,
        Reading::Flag(true),
        Reading::Pair { small: 1, large: u128::MAX - 1 },
        Reading::Letter('ø', [1.0, 2.0, 3.0]),
    ];
    let values: Vec<_> = readings.iter().cycle().take(200).map(|it| Padded(9, *it)).collect();
    let made = scratch.open().write(|tx| {
        let all = tx.create("/all", PVec::new())?;
        all.extend_from_slice(tx, &values)?;
        values.iter().map(|value| tx.alloc(all.object(), *value)).collect::<Result<Vec<_>, _>>()
    });
    let singles = made.unwrap();
    let checked = scratch.open().read(|tx| {
        assert_eq!(tx.open::<PVec<Padded<Reading>>>("/all")?.as_slice()?, values);
        singles
            .iter()
            .zip(&values)
            .for_each(|(place, value)| assert_eq!(*tx.get(*place).unwrap(), *value));
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn bytes_that_are_no_value_of_the_type_are_an_error() {
    let scratch = Scratch::new(Medium::Memory);
    let checked = scratch.open().write(|tx| {
        let object = tx.create("/object", 0u8)?.object();
        // The heap's first free space is used again at once, so these handles go stale.
        let stale = tx.alloc(object, Reading::Absent)?;
        let scribble = tx.alloc(object, [0u128; 2])?;
        tx.free(scribble)?;
        tx.free(stale)?;
        for (bad, what) in [(7, "tag"), (0x02_ffff, "bool"), (0xd800 << 32 | 301, "char")] {
            let scribble = tx.alloc(object, [bad, 0u128])?;
            assert!(fails(ErrorKind::Damaged, tx.get(stale)).contains("Reading"), "{what}");
            tx.free(scribble)?;
        }
        tx.alloc(object, [0x01_ffff, 0u128])?;
        assert_eq!(*tx.get(stale)?, Reading::Flag(true));
        Ok(())
    });
    checked.unwrap();
}

macro_rules! account {
    ($module:ident { $($field:ident: $of:ty),* } { $($owner_field:ident: $owner_of:ty),* }) => {
        mod $module {
            use super::*;

            #[derive(Persistent, Default)]
            #[repr(C)]
            pub struct Account { $($field: $of),* }

            #[derive(Persistent)]
            #[repr(C)]
            pub struct Owner { $($owner_field: $owner_of),* }
        }
    };
}

account!(stored { balance: u32, owner: Ptr<Owner> } { name: PString });
account!(moved { balance: u32, owner: Ptr<Owner> } { name: PString });
account!(widened { balance: u64, owner: Ptr<Owner> } { name: PString });
account!(reordered { owner: Ptr<Owner>, balance: u32 } { name: PString });
account!(deeper { balance: u32, owner: Ptr<Owner> } { name: PString, age: u8 });

#[test]
fn a_changed_type_is_refused_by_field_name() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| tx.create("/account", stored::Account::default())).unwrap();
    let checked = store.read(|tx| {
        tx.open::<moved::Account>("/account")?;
        let messages = [
            (
                tx.open::<widened::Account>("/account").map(drop),
                "`balance` of `Account` is stored as `u32`, not `u64`",
            ),
            (
                tx.open::<reordered::Account>("/account").map(drop),
                "`balance` of `Account` is stored in another position",
            ),
            (tx.open::<deeper::Account>("/account").map(drop), "`Owner` has no field `age`"),
            (tx.open::<u64>("/account").map(drop), "holds a `Account`, not a `u64`"),
            (tx.document("/account").map(drop), "not a document"),
        ];
        for (outcome, expected) in messages {
            let message = fails(ErrorKind::TypeMismatch, outcome);
            assert!(message.contains(expected), "{message}");
        }
        Ok(())
    });
    checked.unwrap();
}
