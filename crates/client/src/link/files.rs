//! The files that a session gets from the daemon. The latest are kept, since each costs a request.

use super::State;
use crate::line::Failure;
use crate::slot::WRITE;
use crate::wire::Request;
use perdure_engine::platform::{File, Open};
use perdure_engine::served::Entry;
use perdure_engine::{Error, ErrorKind, Result};
use perdure_format::ObjectId;
use perdure_linux::failed;
use std::fs;

const KEPT_FILES: usize = 16;

#[derive(Default)]
pub(super) struct Files {
    /// Drafts, and a snapshot's objects. Neither gets another file.
    of_transaction: Vec<(Entry, Option<fs::File>)>,
    /// `None` for one that its snapshot has no right to.
    sides: Vec<(Entry, Option<fs::File>)>,
}

impl Files {
    #[inline]
    pub fn end_transaction(&mut self) {
        self.of_transaction.clear();
    }

    fn list(&mut self, entry: Entry) -> &mut Vec<(Entry, Option<fs::File>)> {
        if matches!(entry, Entry::Side { .. }) { &mut self.sides } else { &mut self.of_transaction }
    }

    fn take(&mut self, entry: Entry) -> Option<Option<fs::File>> {
        let list = self.list(entry);
        list.iter().position(|(kept, _)| *kept == entry).map(|at| list.remove(at).1)
    }

    fn keep(&mut self, entry: Entry, file: Option<fs::File>) {
        let list = self.list(entry);
        list.truncate(KEPT_FILES - 1);
        list.insert(0, (entry, file));
    }
}

impl State {
    pub fn open(&mut self, entry: Entry, how: Open) -> Result<Box<dyn File>> {
        let is_writable = how != Open::Read;
        let Entry::Object(id) = entry else {
            let is_writable = is_writable || matches!(entry, Entry::Draft { .. });
            return self.open_kept(entry, how, &Request::Open { file: entry.into(), is_writable });
        };
        let arrived = self.attachment.as_mut().and_then(|it| {
            it.arrived.take_if(|arrived| arrived.0 == id && (arrived.1 || !is_writable))
        });
        let file = match arrived {
            Some((_, _, file)) => file,
            None => {
                let (edition, mut files) =
                    self.ask(&Request::Open { file: entry.into(), is_writable })?;
                let it = self.attached()?;
                // The number of a file that is no longer in use may come round again.
                if let Some(seat) = it.find(id).map(|at| &mut it.seats[at as usize]) {
                    seat.edition = seat.edition.filter(|known| *known == edition);
                }
                files.next_file()?
            }
        };
        Ok(self.shared.address.linux.adopt(file, &entry.path(), how))
    }

    pub fn open_past(&mut self, id: ObjectId) -> Result<Box<dyn File>> {
        self.open_kept(Entry::Object(id), Open::Read, &Request::OpenPast { id: id.bits() })
    }

    fn open_kept(&mut self, entry: Entry, how: Open, request: &Request) -> Result<Box<dyn File>> {
        let file = match self.files.take(entry) {
            Some(kept) => kept,
            None => match self.ask::<u64>(request) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                answer => Some(answer?.1.next_file()?),
            },
        };
        let (copy, path) = (file.as_ref().map(fs::File::try_clone), entry.path());
        self.files.keep(entry, file);
        self.is_active = true;
        let copy = copy.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("the daemon has no `{path}`"))
        })?;
        let copy = copy.map_err(|error| failed("open", path.as_ref(), error))?;
        Ok(self.shared.address.linux.adopt(copy, &path, how))
    }

    pub fn draw(&mut self, token: u64, is_volatile: bool, is_tied: bool) -> Result<ObjectId> {
        let (id, mut files) = self.ask(&Request::Draw { token, is_volatile, is_tied })?;
        let id = ObjectId::from_bits(id);
        self.files.keep(Entry::Draft { token, id }, Some(files.next_file()?));
        Ok(id)
    }

    pub fn place(&mut self, token: u64, drafts: &[ObjectId]) -> Result<()> {
        self.is_active = true;
        let shared = self.shared.clone();
        self.persist(|state| {
            let it = state.attached()?;
            let seats = drafts.iter().map(|id| it.seat_for(*id)).collect::<Result<Vec<_>>>()?;
            seats.iter().for_each(|at| it.show(*at, WRITE, true));
            let drafts = drafts.iter().map(|id| id.bits()).zip(seats.iter().copied()).collect();
            let placed = it.line.ask::<()>(&shared.address, &Request::Place { token, drafts }, &[]);
            if placed.is_err() {
                seats.iter().for_each(|at| it.set_flag(*at, it.seats[*at as usize].held));
                return placed.map(drop);
            }
            let mut new = Vec::new();
            for at in seats {
                let seat = &mut it.seats[at as usize];
                new.extend((std::mem::replace(&mut seat.held, WRITE) == 0).then_some(at));
                (seat.is_writer, seat.may_write, seat.fresh_at) = (true, true, Some(it.missed));
            }
            state.held.extend(new);
            state.is_writing = true;
            Ok::<_, Failure>(())
        })
    }

    pub fn remove(&mut self, entry: Entry) -> Result<()> {
        self.files.take(entry);
        self.tell_if_connected(&Request::Remove { file: entry.into() })
    }
}
