//! Being a daemon, managing contexts, and what a client may try through the library.

use perdure::dynamic::{session, session_mut};
use perdure::kv::{Kv, PutOptions};
use perdure::{Error, Lifetime, Medium, ObjectId, PMap, PString, Persistent, Result, Store};
use perdure_daemon::{Config, Limits};
use perdure_engine::Foreign;
use std::{path::Path, time::Duration};

/// The same as the library's own.
#[derive(Persistent, Default)]
#[repr(C)]
struct Directory {
    entries: PMap<PString, DirectoryEntry>,
}

#[derive(Persistent, Clone, Copy)]
#[repr(C)]
struct DirectoryEntry {
    object: [u8; 16],
    is_directory: bool,
}

pub fn serve(store: &Path, medium: Medium, patience_ms: u64, connections: usize) -> ! {
    let limits = Limits { connections, objects: 1000, snapshots: 4, snapshot_bytes: 1 << 30 };
    let (socket, patience) = (store.with_file_name("socket"), Duration::from_millis(patience_ms));
    let served = perdure_daemon::serve(Config {
        store: store.into(),
        socket,
        medium: Some(medium),
        patience,
        limits,
    });
    let status = served.is_err().into();
    crate::reply(served.map(crate::done));
    std::process::exit(status)
}

pub fn id(hex: &str) -> ObjectId {
    ObjectId::from_hex(hex).expect("an ID")
}

pub fn run(store: &Store, command: &[&str]) -> Result<String> {
    let contexts = store.contexts();
    match *command {
        ["create", context] => contexts.create(context),
        ["allow", context, user] => contexts.allow(context, crate::number(user)),
        ["deny", context, user] => contexts.deny(context, crate::number(user)),
        ["grant", context, name, rights] => contexts.grant(context, name, rights.parse()?),
        ["mask", context, name, rights] => contexts.mask(context, name, rights.parse()?),
        ["default", name, rights] => contexts.set_default(name, rights.parse()?),
        ["revoke", context, name] => contexts.revoke(context, name),
        ["dissolve", context] => contexts.remove(context),

        ["put", name, text] => store.write(|tx| tx.put(name, "", text)),
        ["link", name, target] => store.write(|tx| tx.link(name, "", target, "")),
        ["bind", name, object] => store.write(|tx| tx.bind(name, id(object))),
        ["rename", old, new] => store.write(|tx| tx.rename(old, new)),
        ["offset", name] => {
            return store.read(|tx| {
                let scope = session(tx).scope(tx.lookup(name)?)?;
                Ok(scope.root().map_or(0, |(offset, _)| offset).to_string())
            });
        }
        ["json-in-snapshot", name] => return store.snapshot()?.to_json(name, ""),
        ["count-up-renaming", name, times] => (0..crate::number(times)).try_for_each(|_: u64| {
            store.write(|tx| {
                let counter = tx.open::<u64>(name)?.handle();
                tx.update(counter, |value| *value += 1)?;
                tx.rebind(name, counter.object())
            })
        }),

        ["kv-put", name, key, bytes, ref partition @ ..] => store.write(|tx| {
            let options = PutOptions::new().partition(partition.first().unwrap_or(&""));
            Kv::open_or_create(tx, name)?
                .put_with(tx, key.as_bytes(), &vec![7; crate::number(bytes)], &options)
                .map(drop)
        }),
        ["kv-get", name, key] => {
            return store.read(|tx| {
                Ok(Kv::open(tx, name)?
                    .get(tx, key.as_bytes())?
                    .map(crate::data::runs)
                    .unwrap_or_default())
            });
        }
        ["kv-partition", name, partition] => {
            return store.write(|tx| Ok(Kv::open(tx, name)?.partition(tx, partition)?.to_string()));
        }

        // A name that the daemon is not told of.
        ["forge-name", directory, step, object] => store.write(|tx| {
            let entries = tx.open::<Directory>(directory)?.handle().at(|it| &it.entries);
            entries
                .insert(
                    tx,
                    step,
                    DirectoryEntry { object: id(object).to_bytes(), is_directory: false },
                )
                .map(drop)
        }),
        // An object whose table says that another is tied to it.
        ["forge-tie", name, object] => store.write(|tx| {
            let own = crate::data::create(tx, name, Lifetime::Persistent)?;
            tx.create_object(Lifetime::TiedTo(own))?;
            session_mut(tx).edit(own)?.redirect(&[(1, Foreign::Dependent(id(object)))])
        }),
        ["copy", name, new] => {
            return store.write(|tx| {
                let copy = tx.copy(name, new, perdure::CopyOptions::new())?;
                let dependents = session(tx).scope(copy)?.dependents()?;
                Ok(dependents
                    .into_iter()
                    .filter(|id| session(tx).scope(*id).is_ok())
                    .count()
                    .to_string())
            });
        }
        _ => Err(Error::other(format!("unknown command {command:?}"))),
    }
    .map(crate::done)
}
