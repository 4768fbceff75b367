//! Finding the JSON Pointer of a list or map, for a link that cannot pin it.

use perdure::Result;
use perdure::doc::raw::{Container, Slot};
use perdure_engine::Scope;
use perdure_format::document::Meaning;

/// A shortest one that stays in the document. It takes time in proportion to what is nearer the root.
pub fn to(scope: Scope<'_>, wanted: &Container) -> Result<Option<String>> {
    let Some(root) = Slot::root(scope)?.container()? else { return Ok(None) };
    // Each container that has been reached, with its parent's place here and the step from that.
    let mut reached = vec![(root, 0, String::new())];
    let (mut seen, mut at) = (std::collections::HashSet::from([root.offset]), 0);
    while let Some(&(parent, ..)) = reached.get(at) {
        if parent.offset == wanted.offset {
            let way = std::iter::successors(Some(at), |at| Some(reached[*at].1));
            let way = Vec::from_iter(way.take_while(|at| *at != 0));
            let escaped = |at: &usize| reached[*at].2.replace('~', "~0").replace('/', "~1");
            return Ok(Some(way.iter().rev().map(|at| format!("/{}", escaped(at))).collect()));
        }
        for position in 0..parent.positions() {
            if let Some(child) = parent.value(scope, position)?.container()?
                && let Some(step) = step(scope, &parent, position)?
                && seen.insert(child.offset)
            {
                reached.push((child, at, step));
            }
        }
        at += 1;
    }
    Ok(None)
}

/// `None` if no step leads there, as with a tuple for a key, or a number beside its own digits.
fn step(scope: Scope<'_>, parent: &Container, position: u64) -> Result<Option<String>> {
    let Some(key) = parent.key(scope, position)? else { return Ok(Some(position.to_string())) };
    let step = match key.word.meaning() {
        Meaning::ShortText(_) | Meaning::Text(_) => key.text()?.to_owned(),
        Meaning::Int(number) => number.to_string(),
        _ => return Ok(None),
    };
    Ok((parent.position_of(scope, &step)? == Some(position)).then_some(step))
}
