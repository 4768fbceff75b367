//! Finding the lists and maps that nothing refers to, while writers run.
//!
//! Documents are read at different moments, so what that shows is only a suspicion:
//!
//! 1. Suspect pins are marked as doubted. Making a link turns the mark back into a pin.
//! 2. Documents are read again. That finds every link to a pin that is still doubted.
//! 3. Documents whose suspect values link to each other are read together, in one transaction.
//!    What nothing reaches then stays so, and is freed at leisure.
//!
//! A process that holds a document may have views of such values, and could change them or link them
//! in again. So there they are all condemned in step 3. Any other document only gets a token, which
//! takes one write. A view may still arrive later, but its first change clears that, and freeing stops.

use super::listing::read_unseen;
use super::run::{PATIENCE_NS, Run};
use super::scan::{Scan, is_oversized};
use super::trace::{Place, Trace, Traces, linked, unreached};
use crate::doc::container::Container;
use crate::doc::{raw::is_document, storage::Writer};
use crate::inspect::walk::Heap;
use crate::{ErrorKind, ObjectId, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{vec, vec::Vec};
use perdure_engine::{Foreign, Scope};
use perdure_format::document::Node;

/// Copying an object copies its links without pinning, so objects that are born must be read too.
const MOST_LISTINGS: usize = 16;

fn trace(scope: Scope<'_>) -> Result<Trace> {
    Ok(Trace::of(&Heap::read(scope)?)?.unwrap_or_default())
}

impl Run<'_> {
    /// Says whether any link was freed.
    pub fn free_values(&mut self, scan: &mut Scan) -> Result<bool> {
        let suspects = self.doubt(&core::mem::take(&mut scan.traces));
        if suspects.is_empty() {
            return Ok(false);
        }
        let Some(traces) = self.trace_around(&suspects)? else { return Ok(false) };
        let is_trusted = |(id, _), count| count == Node::PINNED || !suspects.contains(&id);
        let (lost, mut has_cut_links) = (unreached(&traces, is_trusted), false);
        for group in groups(&traces, &lost) {
            let (dead, tokens) = self.confirm(&group, &lost).unwrap_or_default();
            has_cut_links |= self.sweep(&dead, &tokens);
            for id in group {
                if self.read(id, |scope| is_oversized(&Heap::read(scope)?)).unwrap_or(false) {
                    scan.oversized.insert(id);
                }
            }
        }
        let linked = linked(&traces);
        suspects.into_iter().for_each(|id| self.unpin(id, &linked));
        Ok(has_cut_links)
    }

    /// Marks the pins that seem unneeded, and gives the documents that may have anything to free.
    fn doubt(&mut self, traces: &Traces) -> BTreeSet<ObjectId> {
        let (lost, linked) = (unreached(traces, |_, _| false), linked(traces));
        let mut suspects: BTreeSet<_> = lost.iter().map(|(id, _)| *id).collect();
        for (&id, first) in traces {
            let is_unneeded =
                |offset| lost.contains(&(id, offset)) || !linked.contains(&(id, offset));
            let is_suspect =
                |(&offset, &count): (&u64, &u16)| count >= Node::DOUBTED && is_unneeded(offset);
            if first.junctions.iter().any(is_suspect) {
                suspects.insert(id);
                self.recount(id, |now| {
                    let pins = now.junctions.iter().filter(|it| *it.1 == Node::PINNED);
                    let pins =
                        pins.filter(|it| first.junctions.contains_key(it.0) && is_suspect(*it));
                    pins.map(|(offset, _)| (*offset, Node::DOUBTED)).collect()
                });
            }
        }
        suspects
    }

    /// Counts the references to doubted values that no link leads to.
    fn unpin(&mut self, id: ObjectId, linked: &BTreeSet<Place>) {
        self.report.values_unpinned += self.recount(id, |trace| {
            let mut counts = BTreeMap::<u64, u16>::new();
            for edge in trace.all_edges().filter(|it| !it.is_link && !linked.contains(&it.to)) {
                if trace.junctions.get(&edge.to.1) == Some(&Node::DOUBTED) {
                    let count = counts.entry(edge.to.1).or_default();
                    *count = count.saturating_add(1);
                }
            }
            counts.into_iter().filter(|(_, count)| *count < Node::DOUBTED).collect()
        });
    }

    /// Sets the counts that `choose` asks for, in order of offset, and says how many those were.
    fn recount(&mut self, id: ObjectId, choose: impl Fn(&Trace) -> Vec<(u64, u16)>) -> u64 {
        let (mut total, mut from) = (0, Some(0));
        while let Some(start) = from {
            let step = self.change(id, |tx, stop_at| {
                let chosen = choose(&trace(tx.session.scope(id)?)?);
                let mut done = 0;
                for (offset, count) in chosen.into_iter().filter(|it| it.0 >= start) {
                    if tx.session.edits() >= stop_at {
                        return Ok((done, Some(offset)));
                    }
                    let mut writer = Writer::open(tx.session.edit(id)?)?;
                    writer.set_references(&Container::read(writer.scope(), offset)?, count)?;
                    done += 1;
                }
                Ok((done, None))
            });
            let (done, next) = step.unwrap_or_default();
            (total, from) = (total + done, next);
        }
        total
    }

    /// Reads the suspects, and all documents that may link to them. `None` if any were missed.
    fn trace_around(&mut self, suspects: &BTreeSet<ObjectId>) -> Result<Option<Traces>> {
        let mut traces = Traces::new();
        let is_complete = read_unseen(self.store, Default::default(), MOST_LISTINGS, |ids| {
            for id in ids {
                let found = self.read(id, |scope| {
                    let is_suspect =
                        |it: &_| matches!(it, (Foreign::Id(to), _) if suspects.contains(to));
                    let matters = suspects.contains(&id)
                        || is_document(scope)? && scope.foreigners()?.iter().any(is_suspect);
                    matters.then(|| trace(scope)).transpose()
                });
                let is_missed = found.as_ref().is_err_and(|it| it.kind() != ErrorKind::NotFound);
                traces.extend(self.note(id, found).flatten().map(|trace| (id, trace)));
                if is_missed {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        Ok(is_complete.then_some(traces))
    }

    /// What nothing reaches in these documents, which hold every link to their values in `lost`,
    /// and the tokens of those where it has not been condemned.
    fn confirm(
        &mut self,
        group: &[ObjectId],
        lost: &BTreeSet<Place>,
    ) -> Option<(BTreeSet<Place>, BTreeMap<ObjectId, u64>)> {
        let mut at = *group.first()?;
        let confirmed = self.attempt(|tx| {
            let (mut traces, mut held) = (Traces::new(), BTreeSet::new());
            tx.session.limit_waits(PATIENCE_NS, true)?;
            for &id in group {
                tx.release();
                at = id;
                traces.insert(id, trace(tx.session.scope(id)?)?);
                held.extend(tx.session.is_held(id)?.then_some(id));
            }
            let dead = unreached(&traces, |place, count| {
                count == Node::PINNED
                    || !lost.contains(&place)
                    || count == 0 && held.contains(&place.0)
            });
            let (mut tokens, token) = (BTreeMap::new(), tx.session.random() | 1);
            for &(id, junction) in &dead {
                if held.contains(&id) {
                    condemn(&mut Writer::open(tx.session.edit(id)?)?, junction)?;
                } else if tokens.insert(id, token).is_none() {
                    tx.session.edit(id)?.set_sweep_token(token)?;
                }
            }
            Ok((dead, tokens))
        });
        if confirmed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict) {
            return None;
        }
        self.note(at, confirmed)
    }
}

/// Condemns a junction and all that hangs from it.
fn condemn(writer: &mut Writer<'_>, junction: u64) -> Result<()> {
    let mut pending = vec![junction];
    while let Some(offset) = pending.pop() {
        let container = Container::read(writer.scope(), offset)?;
        if container.node.is_condemned {
            continue;
        }
        writer.condemn(&container)?;
        for position in 0..container.positions() {
            let child = container.value(writer.scope(), position)?.container()?;
            pending.extend(child.filter(|it| it.node.references == 1).map(|it| it.offset));
        }
    }
    Ok(())
}

/// The documents with values in `lost`, grouped with those that link to such values.
fn groups(traces: &Traces, lost: &BTreeSet<Place>) -> Vec<Vec<ObjectId>> {
    let mut neighbours: BTreeMap<_, _> = lost.iter().map(|(id, _)| (*id, Vec::new())).collect();
    for (&id, trace) in traces {
        for edge in trace.all_edges().filter(|it| it.to.0 != id && lost.contains(&it.to)) {
            neighbours.entry(id).or_default().push(edge.to.0);
            neighbours.entry(edge.to.0).or_default().push(id);
        }
    }
    let mut groups = Vec::new();
    while let Some((first, mut pending)) = neighbours.pop_first() {
        let mut group = vec![first];
        while let Some(id) = pending.pop() {
            if let Some(more) = neighbours.remove(&id) {
                group.push(id);
                pending.extend(more);
            }
        }
        groups.push(group);
    }
    groups
}
