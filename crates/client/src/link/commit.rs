//! Committing through the daemon, and finding out what became of a commit that it did not answer.

use super::State;
use crate::line::Failure;
use crate::wire::Request;
use perdure_engine::served::board::{FORCED, Field, IDLE, SETTLED};
use perdure_engine::served::{Commit, Notes, Uncommitted};
use perdure_engine::{Error, ErrorKind};
use perdure_format::ledger::Fact;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

impl State {
    pub fn commit(&mut self, commit: Commit<'_>, notes: &Notes) -> Result<(), Uncommitted> {
        let Some(it) = self.attachment.as_mut().filter(|_| !self.has_hung_up) else {
            return Err(Uncommitted::Refused(self.interrupted()));
        };
        it.commits += 1;
        let (number, record) = match commit {
            Commit::InPlace { salt } => (salt, &[][..]),
            Commit::OnDisk { record } => (it.commits, record),
        };
        let names = notes.names.iter().copied().flat_map(Fact::encode).collect();
        let request = Request::Commit { number, names, policy: notes.policy.clone() };
        match it.line.ask(&self.shared.address, &request, record) {
            Ok(((), _)) => Ok(()),
            Err(Failure::Error(error)) => Err(Uncommitted::Refused(error)),
            Err(Failure::Ended) => Err(Uncommitted::Refused(self.interrupted())),
            Err(Failure::Unanswered) => self.await_verdict(|verdict| match commit {
                Commit::InPlace { salt } => verdict == salt.wrapping_add(1),
                Commit::OnDisk { .. } => verdict == number,
            }),
        }
    }

    /// The daemon says that it forces a session and then reads its log. One of them sees the other.
    #[inline]
    pub fn confirm(&mut self, salt: u64) -> Result<(), Uncommitted> {
        fence(SeqCst);
        match &self.attachment {
            Some(it) if !self.has_hung_up && it.field(Field::Standing) < FORCED => Ok(()),
            _ => self.await_verdict(|verdict| verdict == salt.wrapping_add(1)),
        }
    }

    /// Says that the session changes nothing more, and waits for whoever settles it.
    #[cold]
    fn await_verdict(&mut self, is_committed: impl Fn(u64) -> bool) -> Result<(), Uncommitted> {
        let (address, start) = (&self.shared.address, Instant::now());
        let verdict = self.attachment.as_ref().filter(|_| !self.has_hung_up).and_then(|it| {
            if !it.has_lanes {
                it.set_state(IDLE);
            }
            while it.field(Field::Standing) != SETTLED {
                let is_waiting = start.elapsed() < address.patience();
                address.pause(Duration::from_millis(1)).ok().filter(|()| is_waiting)?;
            }
            Some(it.field(Field::Verdict)).filter(|_| !it.is_gone(it.serial))
        });
        let socket = address.socket.display().to_string();
        self.hang_up();
        match verdict.map(is_committed) {
            Some(true) => Ok(()),
            Some(false) => Err(Uncommitted::Refused(self.interrupted())),
            None => {
                let message = format!("the daemon at {socket} went away in mid-commit");
                Err(Uncommitted::InDoubt(Error::new(ErrorKind::Io, message)))
            }
        }
    }
}
