//! `golden/upkeep.tar.gz` is a store of its own. It has what a migration made, what a `gc` that was
//! killed leaves, and a value with an object to itself.

use crate::common::{MEDIA, Scratch};
use crate::contents::{self, Contents, assert_same};
use crate::{archive, here, kv, second_reader};
use perdure::dynamic::{session, session_mut};
use perdure::{Medium, Migration, PString, PVec, Persistent, Ptr};
use perdure::{ReadTx, Ref, Result, Store, WriteTx};
use perdure_format::document::Node;
use perdure_format::header;
use serde_json::{Value, json};

const ARCHIVE: &str = "golden/upkeep.tar.gz";
const ACCOUNTS: &str = "/upkeep/accounts";
const FAVOURITE: &str = "/upkeep/favourite";
const DOCUMENT: &str = "/upkeep/document";
const LINKS: &str = "/upkeep/links";
const KV: &str = "/upkeep/kv";
const HOLDERS: [&str; 2] = ["Ada", "a name that is not held in place"];
const LARGE: [kv::Row; 2] =
    [(b"large", 1 << 20, "private", Some(b"Oslo")), (b"small", 1, "", None)];

mod earlier {
    #[derive(perdure::Persistent, Default)]
    #[repr(C)]
    pub struct Account {
        pub owner: perdure::PString,
        pub legacy: u8,
        pub balance: u32,
    }
}

#[derive(Persistent)]
#[repr(C)]
struct Account {
    balance: u64,
    limit: u64,
    holder: PString,
}

mod later {
    #[derive(perdure::Persistent)]
    #[repr(C)]
    pub struct Account {
        pub holder: perdure::PString,
        pub balance: u128,
    }
}

fn migration() -> Migration<'static, Account> {
    Migration::of::<Account>().add("limit", 100u64).rename("owner", "holder").drop("legacy")
}

pub fn golden(medium: Medium) -> Scratch {
    let scratch = Scratch::new(medium);
    archive::extract(&here(ARCHIVE), &scratch.path());
    scratch
}

pub fn expected() -> Contents {
    let account = |at: usize| json!({"balance": 7 + at, "limit": 100, "holder": HOLDERS[at]});
    let all = [
        (ACCOUNTS, json!([account(0), account(1)])),
        (FAVOURITE, account(1)),
        (DOCUMENT, json!([["doubted"]])),
        (LINKS, json!([])),
        (KV, kv::expected(&LARGE)),
    ];
    all.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn read(tx: &ReadTx) -> Result<Contents> {
    let account = |it: Ref<'_, Account>| -> Result<Value> {
        let holder = it.at(|it| &it.holder).as_str()?;
        Ok(json!({"balance": it.balance, "limit": it.limit, "holder": holder}))
    };
    let value = |name: &str| match name {
        ACCOUNTS => tx.open::<PVec<Account>>(name)?.iter()?.map(account).collect(),
        FAVOURITE => account(tx.open::<Ptr<Account>>(name)?.follow(|it| it)?.unwrap()),
        KV => kv::read(tx, name),
        _ => Ok(contents::parse(&tx.to_json(name, "")?)),
    };
    tx.list("/upkeep")?.into_iter().map(|it| Ok((it.name.clone(), value(&it.name)?))).collect()
}

pub fn read_and_change(store: &Store) -> Result<()> {
    let is_sound =
        || store.check().map(|report| assert_eq!(report.problems.len(), 0, "{report:?}"));
    assert_same(&store.read(|tx| read(tx))?, &expected(), "upkeep");
    is_sound()?;

    let report = store.gc()?;
    assert_eq!((report.values_freed, report.values_unpinned), (3, 1), "{report:?}");
    assert!(store.migrate(&migration())?.objects.is_empty());
    let mut changed = expected();
    store.write(|tx| {
        tx.put(DOCUMENT, "/0/-", &1)?;
        kv::put(tx, KV, &[(b"large", 3 << 19, "private", Some(b"Bergen"))]).map(drop)
    })?;
    changed[DOCUMENT] = json!([["doubted", 1]]);
    changed[KV] = kv::expected(&[(b"large", 3 << 19, "private", Some(b"Bergen")), LARGE[1]]);
    assert_same(&store.read(|tx| read(tx))?, &changed, "changed upkeep");

    assert_eq!(store.migrate(&Migration::of::<later::Account>().drop("limit"))?.objects.len(), 2);
    store.read(|tx| {
        let favourite = tx.open::<Ptr<later::Account>>(FAVOURITE)?.follow(|it| it)?.unwrap();
        assert_eq!((favourite.at(|it| &it.holder).as_str()?, favourite.balance), (HOLDERS[1], 8));
        Ok(())
    })?;
    is_sound()
}

#[test]
fn both_readers_read_it_and_the_upkeep_goes_on() -> Result<()> {
    assert_same(&second_reader::read(&golden(Medium::Disk)).unwrap().0, &expected(), "upkeep");
    MEDIA.into_iter().try_for_each(|medium| read_and_change(&golden(medium).open()))
}

fn fill_accounts(tx: &mut WriteTx) -> Result<()> {
    let accounts = tx.create(ACCOUNTS, PVec::<earlier::Account>::new())?;
    let favourite = tx.create(FAVOURITE, Ptr::default())?;
    for (balance, holder) in (7..).zip(HOLDERS) {
        let account = accounts.push(tx, earlier::Account { balance, ..Default::default() })?;
        account.at(|it| &it.owner).set(tx, holder)?;
        tx.point(favourite, account)?;
    }
    Ok(())
}

/// Nothing can stop a `gc` at a chosen step, so this sets the marks that those steps do.
fn fill_document(tx: &mut WriteTx) -> Result<()> {
    tx.put(DOCUMENT, "", &json!([["doubted"], ["dead"], ["condemned"], ["in a view"]]))?;
    tx.put(LINKS, "", &json!([]))?;
    for at in 0..4 {
        tx.link(LINKS, "/-", DOCUMENT, &format!("/{at}"))?;
        tx.unset(LINKS, "/0")?;
    }
    let id = tx.lookup(DOCUMENT)?;
    let scope = session(tx).scope(id)?;
    let target = |at: u64| scope.word(at).map(|word| word >> 24);
    let list = target(scope.header(header::ROOT))?;
    let nodes =
        (0..4).map(|at| target(list + Node::VALUES + 8 * at)).collect::<Result<Vec<_>>>()?;
    (1..4).try_for_each(|_| tx.unset(DOCUMENT, "/1").map(drop))?;

    let mut editor = session_mut(tx).edit(id)?;
    let marks = [(Node::DOUBTED, false), (Node::DOUBTED, false), (Node::DOUBTED, true), (0, false)];
    for (at, (references, is_condemned)) in nodes.into_iter().zip(marks) {
        let node = Node::decode(editor.word(at)?).unwrap();
        assert_eq!(node.references, Node::PINNED);
        editor.set(at, &Node { references, is_condemned, ..node }.encode())?;
    }
    editor.set_sweep_token(0x0123_4567_89ab_cdef)
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() -> Result<()> {
    archive::refuse_if_frozen(&here(ARCHIVE));
    let scratch = Scratch::new(Medium::Disk);
    let store = scratch.open();
    store.write(|tx| fill_accounts(tx).and_then(|()| kv::put(tx, KV, &LARGE).map(drop)))?;
    store.migrate(&migration())?;
    store.write(fill_document)?;
    drop(store);
    archive::save(&scratch.path(), &["."], &here(ARCHIVE));
    Ok(())
}
