//! A doubly linked list that spans objects. Each run is one transaction on the same list.

#![forbid(unsafe_code)]

use perdure::{Error, Handle, Lifetime, Persistent, Ptr, ReadTx, Ref, Result, Store, WriteTx};
use std::process::ExitCode;

#[derive(Persistent, Default)]
#[repr(C)]
struct List {
    first: Ptr<Node>,
    last: Ptr<Node>,
    pushes: u64,
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Node {
    value: i64,
    previous: Ptr<Node>,
    next: Ptr<Node>,
}

/// Tiny, so that even a short list crosses objects. One object could hold billions of nodes.
const NODES_PER_OBJECT: u64 = 3;

/// Makes two nodes neighbours. `None` stands for the list's end.
fn join(
    tx: &mut WriteTx,
    list: Handle<List>,
    left: Option<Handle<Node>>,
    right: Option<Handle<Node>>,
) -> Result<()> {
    tx.point(left.map_or(list.at(|list| &list.first), |left| left.at(|node| &node.next)), right)?;
    tx.point(
        right.map_or(list.at(|list| &list.last), |right| right.at(|node| &node.previous)),
        left,
    )
}

fn push(tx: &mut WriteTx, list: Handle<List>, value: i64) -> Result<()> {
    let last = tx.follow(list.at(|list| &list.last))?;
    let object = match last {
        Some(last) if !tx.get(list)?.pushes.is_multiple_of(NODES_PER_OBJECT) => last.object(),
        _ => tx.create_object(Lifetime::TiedTo(list.object()))?,
    };
    let node = tx.alloc(object, Node { value, ..Node::default() })?;
    tx.update(list.at(|list| &list.pushes), |pushes| *pushes += 1)?;
    join(tx, list, last, Some(node))?;
    join(tx, list, Some(node), None)
}

fn remove(tx: &mut WriteTx, list: Handle<List>, value: i64) -> Result<()> {
    let nodes = walk(tx.get(list)?.at(|list| &list.first), |node| &node.next)?;
    let node = nodes.into_iter().find(|node| node.value == value).map(Ref::handle);
    let node = node.ok_or_else(|| Error::other(format!("{value} is not in the list")))?;
    let previous = tx.follow(node.at(|node| &node.previous))?;
    let next = tx.follow(node.at(|node| &node.next))?;
    join(tx, list, previous, next)?;
    tx.free(node)
}

/// Following a pointer is the same whether or not it leaves its object.
fn walk(start: Ref<'_, Ptr<Node>>, step: fn(&Node) -> &Ptr<Node>) -> Result<Vec<Ref<'_, Node>>> {
    let (mut nodes, mut next) = (Vec::new(), start.get()?);
    while let Some(node) = next {
        nodes.push(node);
        next = node.follow(step)?;
    }
    Ok(nodes)
}

/// The values in both directions, with `|` where a pointer crosses into another object.
fn show(tx: &ReadTx, list: Handle<List>) -> Result<String> {
    let line = |nodes: Vec<Ref<'_, Node>>| {
        let runs = nodes.chunk_by(|one, next| one.handle().object() == next.handle().object());
        let runs = runs.map(|run| run.iter().map(|node| format!(" {}", node.value)).collect());
        runs.collect::<Vec<String>>().join(" |")
    };
    let list = tx.get(list)?;
    let forward = line(walk(list.at(|list| &list.first), |node| &node.next)?);
    let backward = line(walk(list.at(|list| &list.last), |node| &node.previous)?);
    Ok(format!("forward:{forward}\nbackward:{backward}"))
}

fn run(arguments: &[String]) -> Result<String> {
    let (store, change, numbers): (_, fn(&mut WriteTx, _, _) -> _, _) = match arguments {
        [store] => (store, push, &[][..]),
        [store, verb, numbers @ ..] if verb == "push" => (store, push, numbers),
        [store, verb, numbers @ ..] if verb == "remove" => (store, remove, numbers),
        _ => return Err(Error::other("usage: list STORE [push|remove NUMBER...]")),
    };
    Store::open(store)?.write(|tx| {
        if !tx.exists("/list")? {
            tx.create("/list", List::default())?;
        }
        let list = tx.open::<List>("/list")?.handle();
        for number in numbers {
            let not_a_number = |_| Error::other(format!("{number:?} is not a 64-bit integer"));
            change(tx, list, number.parse().map_err(not_a_number)?)?;
        }
        show(tx, list)
    })
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match run(&arguments) {
        Ok(lines) => println!("{lines}"),
        Err(error) => {
            eprintln!("list: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
