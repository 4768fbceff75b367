//! Taking objects back: from a reader that keeps a writer waiting, and from whoever has lost a right.
//!
//! 1. The objects are closed to new locks, and all who have them are told to ask again.
//! 2. Their writers finish. One that is overdue, or has lost the right, is forced.
//! 3. Each gets a new file, and opens again.

use crate::connection::{Outcome, answer};
use crate::seats::BARRED;
use crate::state::{Session, State};
use crate::{Daemon, lock};
use perdure::security::{Rights, loans};
use perdure::{ErrorKind, ObjectId, Result};
use perdure_client::{slot::READ, wire::Seated};
use perdure_engine::served::board::{CLOSING, FORCED, Field, RIGHTS_EPOCH};
use perdure_engine::served::replace;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

/// How long a writer that has lost its right may go on with the transaction that it is in.
const GRACE: Duration = Duration::from_millis(200);

pub(crate) type Surgery<'a> = MutexGuard<'a, ()>;

impl Daemon {
    pub(crate) fn evict(&self, serial: u64, id: ObjectId) -> Outcome {
        // Whoever has it may be waiting for this writer's flag.
        let Ok(surgery) = self.surgery.try_lock() else { return answer(None::<Seated>) };
        let mut state = self.state();
        let session = state.session(serial)?;
        let client = session.client.clone();
        if !session.is_writing(id) {
            let message =
                format!("{client} asked to evict the readers of {id:?}, which it is not writing");
            return Err(self.refuse(&client, ErrorKind::PermissionDenied, message).into());
        }
        let overdue =
            state.members(id).filter(|(other, it)| *other != serial && it.flag(id) & READ != 0);
        let overdue = Vec::from_iter(overdue.map(|(other, it)| (other, it.client.clone())));
        let barred = HashSet::<_>::from_iter(
            overdue.iter().map(|it| it.1.principal).filter(|it| *it != client.principal),
        );
        let is_out = |(other, session): &(u64, &Session)| {
            overdue.iter().any(|it| it.0 == *other)
                || barred.contains(&session.client.principal) && !session.seats[&id].is_writer
        };
        let out = Vec::from_iter(state.members(id).filter(is_out).map(|it| it.0));
        for (_, reader) in &overdue {
            self.log.note(format_args!(
                "evicting process {} of {reader} from object {id:?}",
                reader.process_id
            ));
        }
        out.iter().for_each(|other| self.shut_out(&mut state, *other, id));
        // From here on nobody joins, so whoever is shut out stays so.
        state.replacing.extend((!out.is_empty()).then_some(id));
        drop(state);
        if !out.is_empty() {
            self.replace(&surgery, [id].into(), Some(serial), &[], |state, _| {
                state.evicted_at.retain(|_, at| at.elapsed() < BARRED);
                state.evicted_at.extend(barred.iter().map(|who| ((id, *who), Instant::now())));
            })?;
        }
        let state = &mut *self.state();
        state.session(serial)?;
        let rights = self.lend(state, &client, id, true)?;
        self.seated(state, serial, id, true, rights)
    }

    /// Its flag counts until the object has a new file, since it may be reading the old one.
    fn shut_out(&self, state: &mut State, serial: u64, id: ObjectId) {
        let Some(session) = state.sessions.get_mut(&serial) else { return };
        session.seats.entry(id).and_modify(|seat| seat.is_evicted = true);
        self.board.raise(serial, Field::Missed);
        if session.flag(id) != 0 {
            self.board.raise(serial, Field::Evictions);
        }
    }

    /// Takes back every loan that is stronger than its holder's rights.
    pub(crate) fn review(&self) -> Result<()> {
        let surgery = lock(&self.surgery);
        let mut state = self.state();
        state.needs_review = false;
        self.epochs.add(RIGHTS_EPOCH, 1);
        let (mut lost, mut condemned) = (BTreeMap::new(), BTreeSet::new());
        for (&(id, who), &is_writable) in &state.loans {
            let rights = self.rights_as(&state, who, id)?;
            lost.extend(
                (rights < Rights::needed(is_writable))
                    .then_some(((id, who), (is_writable, rights))),
            );
        }
        for (&(id, who), &(was_writable, rights)) in &lost {
            was_writable.then(|| loans::close_gate(self.platform(), id)).transpose()?;
            // One that was evicted is no member, but may have a log and a seat to commit by.
            let theirs = state.sessions.iter().filter(|(_, it)| it.client.principal == who);
            let theirs =
                theirs.filter_map(|(serial, it)| Some((*serial, it.seats.get(&id)?.is_writer)));
            for (serial, is_writer) in Vec::from_iter(theirs) {
                condemned.extend(is_writer.then_some(serial));
                if rights == Rights::None {
                    self.shut_out(&mut state, serial, id);
                }
            }
            // A writer can change the old file and the side file under any snapshot's reader.
            let pinned = state.sessions.iter().filter(|(_, it)| {
                (was_writable || it.client.principal == who)
                    && it.pin.as_ref().is_some_and(|pin| pin.needs(id))
            });
            Vec::from_iter(pinned.map(|it| *it.0))
                .into_iter()
                .for_each(|serial| self.expire_pin(&mut state, serial));
        }
        if lost.is_empty() {
            return Ok(());
        }
        // Their file keeps them until this is done, and a loan that is made anew meanwhile stays.
        lost.keys().for_each(|key| _ = state.loans.remove(key));
        drop(state);
        let (objects, mut done) = (lost.keys().map(|key| key.0).collect(), HashSet::new());
        let replaced =
            self.replace(&surgery, objects, None, &Vec::from_iter(condemned), |_, id| {
                _ = done.insert(id)
            });
        let state = &mut *self.state();
        for (key, (was_writable, rights)) in lost {
            if !done.contains(&key.0) || rights == Rights::Read {
                *state.loans.entry(key).or_default() |= was_writable && !done.contains(&key.0);
            }
        }
        replaced.and_then(|()| loans::write(self.platform(), &state.loans))
    }

    /// `writer` holds the objects' locks and has changed nothing. `then` is told of each that is done.
    pub(crate) fn replace(
        &self,
        _: &Surgery<'_>,
        mut objects: BTreeSet<ObjectId>,
        writer: Option<u64>,
        condemned: &[u64],
        mut then: impl FnMut(&mut State, ObjectId),
    ) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        self.epochs.add(RIGHTS_EPOCH, 1);
        let (forced, written) = self.drain(&mut objects, writer, condemned);
        self.force(&forced, &written);
        let mut outcome = Ok(());
        for id in objects {
            let replaced =
                if written.contains(&id) { Ok(()) } else { replace::replace(self.platform(), id) };
            let state = &mut *self.state();
            self.epochs.add(RIGHTS_EPOCH, 1);
            state.replacing.remove(&id);
            if replaced.is_ok() {
                let is_out = |it: &Session| it.seats[&id].is_evicted;
                let out =
                    Vec::from_iter(state.members(id).filter(|it| is_out(it.1)).map(|it| it.0));
                state.unseat(id, |serial| out.contains(&serial));
                then(state, id);
            }
            outcome = outcome.and(replaced);
        }
        outcome
    }

    /// Gives the sessions that had to be forced, and what they were writing, which joins `objects`.
    fn drain(
        &self,
        objects: &mut BTreeSet<ObjectId>,
        writer: Option<u64>,
        condemned: &[u64],
    ) -> (Vec<u64>, BTreeSet<ObjectId>) {
        let (start, mut fresh, mut condemned) =
            (Instant::now(), Vec::from_iter(objects.iter().copied()), condemned.to_vec());
        let (mut forced, mut written, mut writing) = (Vec::new(), BTreeSet::new(), Vec::new());
        let mut hurried = BTreeSet::new();
        condemned.iter().for_each(|serial| self.board.demote(*serial, CLOSING));
        loop {
            let mut state = self.state();
            let due = self.config.patience.max(start.elapsed() + GRACE);
            for id in fresh.drain(..) {
                state.replacing.insert(id);
                for (serial, _) in state.members(id) {
                    self.board.raise(serial, Field::Missed);
                    writing.extend((Some(serial) != writer).then_some((serial, id, due)));
                }
            }
            // An honest one that has been seen without the lock cannot get it again.
            let live = |serial| state.sessions.get(&serial).filter(|it| !it.is_forced);
            writing.retain(|(serial, id, _)| live(*serial).is_some_and(|it| it.is_writing(*id)));
            condemned.retain(|serial| live(*serial).is_some());
            let awaited = BTreeSet::from_iter(writing.iter().map(|it| it.0));
            for &serial in
                hurried.symmetric_difference(&awaited).filter(|it| state.sessions.contains_key(it))
            {
                self.board.set(serial, Field::Hurry, awaited.contains(&serial).into());
            }
            hurried = awaited;
            let is_done = |serial: &&u64| {
                start.elapsed() > GRACE
                    || live(**serial).is_some_and(|it| it.written().next().is_none())
            };
            let late = writing.iter().filter(|it| start.elapsed() > it.2).map(|it| &it.0);
            let overdue =
                BTreeSet::from_iter(late.chain(condemned.iter().filter(is_done)).copied());
            if writing.is_empty() && condemned.is_empty() {
                return (forced, written);
            }
            for &serial in &overdue {
                let Some(session) = state.sessions.get_mut(&serial) else { continue };
                session.is_forced = true;
                self.board.demote(serial, FORCED);
                forced.push(serial);
                fresh.extend(
                    session.written().filter(|id| written.insert(*id) && objects.insert(*id)),
                );
            }
            drop(state);
            if overdue.is_empty() {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }

    /// Afterwards they are readers, of what they were not writing, until they hang up.
    fn force(&self, serials: &[u64], written: &BTreeSet<ObjectId>) {
        let busy = Vec::from_iter(
            serials
                .iter()
                .filter_map(|serial| Some(self.state().sessions.get(serial)?.busy.clone())),
        );
        let _busy = Vec::from_iter(busy.iter().map(|busy| lock(busy)));
        // With no room for the copies, there is no state of these objects that others could be shown.
        while let Some(Err(error)) = (!serials.is_empty())
            .then(|| replace::force(self.platform(), &self.board, serials, written))
        {
            self.log.note(format_args!(
                "cannot take objects from an overdue writer, and will try again: {error}"
            ));
            if self.state().is_stopping {
                crate::life::die(error);
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        let state = &mut *self.state();
        for serial in serials {
            let Some(session) = state.sessions.get_mut(serial) else { continue };
            let seats = session.seats.iter_mut().filter(|(_, seat)| seat.is_writer);
            let seats = Vec::from_iter(seats.map(|(id, seat)| {
                (seat.is_writer, seat.is_evicted) =
                    (false, seat.is_evicted || written.contains(id));
                *id
            }));
            seats
                .into_iter()
                .flat_map(|id| state.members(id))
                .for_each(|(other, _)| self.board.raise(other, Field::Missed));
        }
    }
}
