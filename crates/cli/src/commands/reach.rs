//! `perdure inspect --dot` and `--why`

use crate::failure::{Failure, Outcome};
use crate::output::{self, Output, escaped};
use perdure::inspect::{Edge, EdgeKind};
use perdure::{Error, ErrorKind, ObjectId, Store};
use serde_json::{Value, json};

fn existing(store: &Store, name: &str) -> Outcome<ObjectId> {
    Ok(store.read(|tx| {
        let id = tx.lookup_or_suggest(name)?;
        match tx.exists(&format!("{id:?}")) {
            Ok(false) => Err(Error::new(ErrorKind::NotFound, format!("there is no object {id:?}"))),
            // One that cannot be read is still kept alive by something.
            _ => Ok(id),
        }
    })?)
}

/// An edge's kind, and the name that it goes by.
fn kind(edge: &Edge) -> (&'static str, Option<&str>) {
    match &edge.kind {
        EdgeKind::Name(step) => ("name", Some(step)),
        EdgeKind::Late(name) => ("late", Some(name)),
        EdgeKind::Tie => ("tie", None),
        _ => ("pointer", None),
    }
}

fn as_json(edge: &Edge) -> Value {
    let (kind, name) = kind(edge);
    json!({"from": format!("{:?}", edge.from), "to": format!("{:?}", edge.to), "kind": kind, "name": name})
}

fn quoted(text: &str) -> String {
    escaped(text).replace('\\', "\\\\").replace('"', "\\\"")
}

pub fn graph(store: &Store, name: &str, json: bool, out: &mut Output) -> Outcome {
    let start = existing(store, name)?;
    let graph = store.graph(start);
    if json {
        let objects =
            graph.objects.iter().map(|(id, of)| json!({"id": format!("{id:?}"), "type": of}));
        let edges: Value = graph.edges.iter().map(as_json).collect();
        out.json(&json!({"objects": objects.collect::<Value>(), "edges": edges}))?;
    } else {
        out.put("digraph objects {\n  node [shape=box];\n")?;
        for (id, of) in &graph.objects {
            let title = if *id == start { quoted(name) } else { format!("{id:?}") };
            out.line(format_args!(r#"  "{id:?}" [label="{title}\n{}"];"#, quoted(of)))?;
        }
        for edge in &graph.edges {
            let (kind, name) = kind(edge);
            let (label, style) = match kind {
                "late" => (name, "dashed"),
                "tie" => (Some(kind), "dotted"),
                _ => (name, "solid"),
            };
            let (Edge { from, to, .. }, label) = (edge, quoted(label.unwrap_or_default()));
            out.line(format_args!(
                r#"  "{from:?}" -> "{to:?}" [label="{label}", style={style}];"#
            ))?;
        }
        out.line("}")?;
    }
    out.flush()?;
    graph.unread.iter().for_each(|(_, error)| output::note(error));
    match graph.unread.is_empty() {
        true => Ok(()),
        false => Err(Failure::new("the graph lacks whatever those objects lead to")),
    }
}

pub fn why(store: &Store, name: &str, json: bool, out: &mut Output) -> Outcome {
    let id = existing(store, name)?;
    let graph = store.graph(existing(store, "/")?);
    let path = graph.path_to(id);
    if let (None, Some((_, error))) = (&path, graph.unread.first()) {
        return Err(Failure::new(format!("cannot tell what leads to {id:?}: {error}")));
    }
    if json {
        let steps: Value = path.iter().flatten().map(|edge| as_json(edge)).collect();
        return out
            .json(&json!({"id": format!("{id:?}"), "is_alive": path.is_some(), "path": steps}));
    }
    let Some(path) = path else {
        return out.line(format_args!("no name reaches {id:?}, so its space is reclaimable"));
    };
    let named = path.iter().map_while(|edge| kind(edge).1.filter(|_| kind(edge).0 == "name"));
    let named: Vec<_> = named.collect();
    let first = path[..named.len()].last().map_or(graph.objects[0].0, |edge| edge.to);
    out.line(format_args!("/{} is the name of {first:?}", named.join("/")))?;
    path[named.len()..].iter().try_for_each(|edge| {
        let how = match &edge.kind {
            EdgeKind::Name(step) => format!("gives the name {step:?} to"),
            EdgeKind::Late(name) => format!("has a late link to {name}, now"),
            EdgeKind::Tie => "shares its lifetime with".into(),
            _ => "points to".into(),
        };
        out.line(format_args!("  which {how} {:?}", edge.to))
    })
}
