//! The commands on the store. They print what those of `perdure` do.

use crate::json;
use alloc::{format, string::String, vec::Vec};
use core::{fmt, ops::Bound, time::Duration};
use perdure::doc::{JsonStyle, Value};
use perdure::inspect::ProblemKind;
use perdure::kv::{Kv, escaped};
use perdure::{Error, Result};
use perdure_runtime::{println, store, write};

/// Standard output, in pieces of a useful size.
#[derive(Default)]
struct Output(String);

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() >= 1 << 20 {
            write(core::mem::take(&mut self.0).as_bytes());
        }
        Ok(())
    }
}

/// Takes an option and its value out of the arguments. `None` if the value is missing.
fn take<'a>(arguments: &mut Vec<&'a str>, option: &str) -> Option<Option<&'a str>> {
    let Some(at) = arguments.iter().position(|it| *it == option) else { return Some(None) };
    (at + 1 < arguments.len()).then(|| arguments.drain(at..at + 2).next_back())
}

fn take_flag(arguments: &mut Vec<&str>, flag: &str) -> bool {
    arguments.extract_if(.., |it| *it == flag).count() != 0
}

pub fn ls(arguments: &[&str]) -> Option<Result<()>> {
    let ((&[directory], _) | (&[], directory)) = (arguments, "/") else { return None };
    let entries = store().and_then(|store| store.read(|tx| tx.list(directory)));
    Some(entries.map(|all| {
        write(String::from_iter(all.iter().map(|it| format!("{}\n", it.name))).as_bytes())
    }))
}

pub fn get(arguments: &[&str]) -> Option<Result<()>> {
    let mut arguments = Vec::from(arguments);
    let depth = take(&mut arguments, "--depth")?.map_or(Some(usize::MAX), |it| it.parse().ok())?;
    let (is_raw, is_pretty) =
        (take_flag(&mut arguments, "--raw"), take_flag(&mut arguments, "--pretty"));
    let ((&[name, pointer], _) | (&[name], pointer)) = (&arguments[..], "") else { return None };
    let mut out = Output::default();
    let read = store().and_then(|store| {
        store.read(|tx| {
            match tx.document(name).and_then(|it| it.at(pointer)).ok().and_then(Value::as_str) {
                Some(text) if is_raw => fmt::Write::write_str(&mut out, text).map_err(Error::other),
                _ => tx.write_json(
                    name,
                    pointer,
                    &JsonStyle::new().depth(depth).pretty(is_pretty),
                    &mut out,
                ),
            }
        })
    });
    Some(read.map(|()| println!("{}", out.0)))
}

pub fn set(arguments: &[&str]) -> Option<Result<()>> {
    let &[name, pointer, text] = arguments else { return None };
    let set = || {
        let lines =
            core::iter::repeat_with(perdure_runtime::read_line).take_while(|line| !line.is_empty());
        let bytes = if text == "-" { lines.flatten().collect() } else { Vec::from(text) };
        let value = json::check(&bytes)?;
        store()?.write(|tx| tx.put_with(name, pointer, |builder| json::build(value, builder, 0)))
    };
    Some(set())
}

pub fn unset(arguments: &[&str]) -> Option<Result<()>> {
    let &[name, pointer] = arguments else { return None };
    Some(store().and_then(|store| store.write(|tx| tx.unset(name, pointer))))
}

pub fn rm(arguments: &[&str]) -> Option<Result<()>> {
    let mut arguments = Vec::from(arguments);
    let is_deep = take_flag(&mut arguments, "-r");
    let &[name] = &arguments[..] else { return None };
    Some(store().and_then(|store| {
        store.write(|tx| if is_deep { tx.remove_all(name) } else { tx.remove(name) })
    }))
}

pub fn kv(arguments: &[&str]) -> Option<Result<()>> {
    let missing = |name, key| Error::other(format!("{name} has no key {key:?}"));
    Some(match *arguments {
        ["put", name, key, value] => store().and_then(|store| {
            store.write(|tx| {
                Kv::open_or_create(tx, name)?.put(tx, key.as_bytes(), value.as_bytes()).map(drop)
            })
        }),
        ["get", name, key] => store().and_then(|store| {
            let value =
                store.read(|tx| Ok(Kv::open(tx, name)?.get(tx, key.as_bytes())?.map(Vec::from)))?;
            value.map(|value| write(&value)).ok_or_else(|| missing(name, key))
        }),
        ["del", name, key] => store().and_then(|store| {
            let was_there = store.write(|tx| Kv::open(tx, name)?.delete(tx, key.as_bytes()))?;
            was_there.then_some(()).ok_or_else(|| missing(name, key))
        }),
        ["scan", ref rest @ ..] => {
            let mut rest = Vec::from(rest);
            let (from, to) = (take(&mut rest, "--from")?, take(&mut rest, "--to")?);
            let &[name] = &rest[..] else { return None };
            scan(name, from.map(str::as_bytes), to.map(str::as_bytes))
        }
        _ => return None,
    })
}

fn scan(name: &str, from: Option<&[u8]>, to: Option<&[u8]>) -> Result<()> {
    let range = (
        from.map_or(Bound::Unbounded, Bound::Included),
        to.map_or(Bound::Unbounded, Bound::Excluded),
    );
    let mut out = Output::default();
    store()?.read(|tx| {
        Kv::open(tx, name)?.scan(tx, range)?.try_for_each(|entry| {
            let entry = entry?;
            let (key, value) = (escaped(entry.key()), escaped(entry.value()?));
            let key = key.strip_prefix('"').map_or(key.clone(), |rest| format!("\\x22{rest}"));
            fmt::Write::write_fmt(&mut out, format_args!("{key}\t{value}\n")).map_err(Error::other)
        })
    })?;
    write(out.0.as_bytes());
    Ok(())
}

pub fn check(arguments: &[&str]) -> Option<Result<()>> {
    arguments.is_empty().then(|| {
        let report = store()?.check()?;
        for problem in &report.problems {
            let state = match problem.kind {
                ProblemKind::Damaged => "damaged",
                ProblemKind::Missing => "missing",
                _ => "unchecked",
            };
            let name =
                problem.names.first().cloned().unwrap_or_else(|| format!("{:?}", problem.object));
            println!("{state} {name}: {}", problem.message);
        }
        if !report.problems.is_empty() {
            return Err(Error::other("the store is not sound"));
        }
        println!("ok: {} object{}", report.objects, if report.objects == 1 { "" } else { "s" });
        Ok(())
    })
}

pub fn echo(arguments: &[&str]) -> Option<Result<()>> {
    println!("{}", arguments.join(" "));
    Some(Ok(()))
}

pub fn sleep(arguments: &[&str]) -> Option<Result<()>> {
    let [seconds] = arguments else { return None };
    perdure_runtime::sleep(Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?);
    Some(Ok(()))
}
