//! Committing on disk, where the program's stores stay in its private pages.

use crate::lock;
use crate::space::Shared;
use crate::transaction::Change;
use perdure::{Result, dynamic::session_mut};
use std::mem;
use std::sync::{Arc, OnceLock};

/// Changes that wait for the keeper. Whoever gets it commits all that wait, with one sync.
pub(crate) struct Commit {
    changes: Vec<Change>,
    outcome: OnceLock<Result<()>>,
}

impl Shared {
    pub fn commit_on_disk(&self, changes: Vec<Change>) -> Result<()> {
        let own = Arc::new(Commit { changes, outcome: OnceLock::new() });
        lock(&self.commits).push(own.clone());
        let mut keeper = lock(&self.keeper);
        let mut write = |commits: &[Arc<Commit>]| {
            keeper.change(|tx| {
                for Change { span, piece, offset } in commits.iter().flat_map(|it| &it.changes) {
                    let mut editor = session_mut(tx).edit(*piece)?;
                    editor.write(*offset, span.length() as u64)?.copy_from_slice(span.bytes());
                }
                self.check_files(session_mut(tx))
            })
        };
        if own.outcome.get().is_none() {
            let waiting = mem::take(&mut *lock(&self.commits));
            let together = write(&waiting);
            for commit in &waiting {
                // One's fault must not fail the others.
                let is_settled = together.is_ok() || waiting.len() == 1;
                commit.outcome.get_or_init(|| {
                    if is_settled { together.clone() } else { write(std::slice::from_ref(commit)) }
                });
            }
        }
        own.outcome.get().cloned().expect("whoever takes a commit gives it its outcome")
    }
}
