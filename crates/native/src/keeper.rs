//! The session through which pools are changed as ordinary objects: their heads, their runs, their
//! relocation, and on disk all that the program commits.

use crate::gate::Activity;
use crate::memory::Region;
use perdure::dynamic::Transaction;
use perdure::{Error, ObjectId, Result, Store, WriteTx};
use perdure_engine::{Lane, Mode, Session};
use std::{sync::Arc, time::Duration};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tenure {
    /// It holds no lock between changes.
    None,
    /// It holds the locks of every pool that is open for writing.
    Lease,
    /// It is one long transaction, which has made a pool that nobody else can see yet.
    Draft,
}

pub(crate) struct Keeper {
    pub transaction: Transaction,
    pub tenure: Tenure,
    /// Why the mappings may no longer show what the store holds.
    doubt: Option<Error>,
    /// One for each thread that has begun a transaction.
    pub activities: Vec<Arc<Activity>>,
    pub spare_lanes: Vec<Lane>,
    /// A count of connections to a daemon, and how many lanes that one has.
    lanes_made: (u64, usize),
    /// Those of closed pools, which wait until no transaction is running.
    pub closed_regions: Vec<Region>,
    /// On disk: the bytes that were flushed with no transaction, and where they go.
    pub flushed: Vec<(ObjectId, u64, Vec<u8>)>,
    /// How long a transaction waits for the others to end before it joins their lease.
    pub patience: Duration,
}

impl Keeper {
    pub fn new(store: &Store) -> Result<Self> {
        let (activities, spare_lanes, closed_regions, flushed, patience) = Default::default();
        Ok(Self {
            transaction: Transaction::new(store)?,
            tenure: Tenure::None,
            doubt: None,
            activities,
            spare_lanes,
            lanes_made: (0, 0),
            closed_regions,
            flushed,
            patience,
        })
    }

    pub fn session(&mut self) -> &mut Session {
        self.transaction.session()
    }

    pub fn check(&self) -> Result<()> {
        let advice = "close every pool of this store and open it again, since a commit failed";
        self.doubt.clone().map_or(Ok(()), |error| Err(error.context(advice)))
    }

    pub fn lane(&mut self) -> Result<Lane> {
        let connections = self.session().connections();
        self.spare_lanes.retain(|lane| lane.connections == connections);
        if let Some(lane) = self.spare_lanes.pop() {
            return Ok(lane);
        }
        let count = if self.lanes_made.0 == connections { self.lanes_made.1 } else { 0 };
        let lane = self.transaction.session().lane(count)?;
        self.lanes_made = (lane.connections, count + 1);
        Ok(lane)
    }

    /// Runs `body` as one transaction, or in a draft as a part of it.
    pub fn change<T>(&mut self, mut body: impl FnMut(&mut WriteTx) -> Result<T>) -> Result<T> {
        self.commit_flushed()?;
        let outcome = match self.tenure {
            Tenure::Draft => return body(self.transaction.writer()),
            Tenure::Lease => {
                let outcome = body(self.transaction.writer());
                let outcome = outcome.and_then(|value| self.session().settle().map(|()| value));
                outcome.inspect_err(|_| self.session().revert())
            }
            Tenure::None => self.begin_with(body, Session::commit),
        };
        if let Err(error) = &outcome
            && self.session().is_in_doubt()
        {
            self.doubt = Some(error.clone());
        }
        outcome
    }

    /// This goes before any other change, which it might otherwise overwrite.
    pub fn commit_flushed(&mut self) -> Result<()> {
        let flushed = std::mem::take(&mut self.flushed);
        let write = |tx: &mut WriteTx| {
            flushed.iter().try_for_each(|(piece, offset, bytes)| {
                let mut editor = perdure::dynamic::session_mut(tx).edit(*piece)?;
                editor.write(*offset, bytes.len() as u64).map(|out| out.copy_from_slice(bytes))
            })
        };
        if !flushed.is_empty()
            && let Err(error) = self.change(write)
        {
            self.doubt.get_or_insert(error);
        }
        self.check()
    }

    /// Locks `objects` and keeps them locked. Says whether there are snapshots to serve.
    pub fn take_lease(&mut self, objects: &[ObjectId]) -> Result<bool> {
        self.check()?;
        let lock_all = |tx: &mut WriteTx| {
            let session = perdure::dynamic::session_mut(tx);
            objects.iter().try_for_each(|id| session.edit(*id).map(drop))?;
            Ok(session.freeze_pins())
        };
        let is_pinned = self.begin_with(lock_all, Session::settle)?;
        self.tenure = Tenure::Lease;
        Ok(is_pinned)
    }

    /// Call while no transaction is running.
    pub fn end_lease(&mut self) {
        self.session().abort();
        (self.tenure, self.patience) = (Tenure::None, Duration::ZERO);
        self.closed_regions.clear();
    }

    fn begin_with<T>(
        &mut self,
        mut body: impl FnMut(&mut WriteTx) -> Result<T>,
        end: fn(&mut Session) -> Result<()>,
    ) -> Result<T> {
        self.transaction.begin(Mode::Write)?;
        loop {
            let outcome = body(self.transaction.writer());
            match outcome.and_then(|value| end(self.session()).map(|()| value)) {
                Err(_) if self.session().has_lost_conflict() => self.session().restart(None),
                outcome => return outcome.inspect_err(|_| self.session().abort()),
            }
        }
    }

    pub fn is_quiet(&self) -> bool {
        !self.activities.iter().any(|activity| activity.is_running())
    }
}
