//! A client that speaks to the daemon without the library, and keeps all that it is given.

use crate::protection::id;
use crate::{done, number, system};
use perdure::{Error, Result};
use perdure_client::frame::{self, Frame};
use perdure_client::slot::{self, SLOT_BYTES};
use perdure_client::wire::{self, Answer, Attached, File, Refusal, Request, Seated, Welcome};
use perdure_engine::{Published, Watched};
use perdure_format::ledger::{Fact, Naming};
use perdure_format::log::{self, Patch};
use perdure_linux::sockets::{self, SocketType};
use perdure_linux::{Unforked, plain_file};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::{fs, io, path::Path, time::Duration};

#[derive(Default)]
pub struct Raw {
    socket: Option<Unforked>,
    idle: Vec<Unforked>,
    slot: Option<Published>,
    /// Every file that has come, and the object that was last joined.
    files: Vec<fs::File>,
    object: Option<(fs::File, Watched, Option<Published>)>,
    peers: Vec<u64>,
}

fn ask<T: serde::de::DeserializeOwned>(
    socket: &Unforked,
    request: &Request,
    trailer: &[u8],
) -> Result<(T, Vec<fs::File>)> {
    let mut wait = |until| sockets::wait(&[socket], until, Duration::MAX).map(drop);
    let _ = frame::send(socket, [&wire::encode(request), trailer], &[], &mut wait);
    let mut frame = Frame::begin(socket, true, &mut wait).map_err(Error::other)?;
    frame.finish(socket, &mut wait).map_err(Error::other)?;
    let answer = wire::decode::<Answer<T>>(frame.parts().0).expect("an answer");
    let files = frame.descriptors.into_iter().map(|it| it.into_owned().expect("no fork").into());
    match answer {
        Ok(value) => Ok((value, files.collect())),
        Err(Refusal::Error { kind, message }) => Err(wire::error_of(kind, message)),
        Err(Refusal::Ended) => Err(Error::other("ended")),
    }
}

fn connect(path: &Path) -> Result<Unforked> {
    sockets::connect(path, SocketType::STREAM).map_err(Error::other)
}

fn attach(path: &Path, context: &str) -> Result<(Unforked, Vec<fs::File>)> {
    let (socket, context) = (connect(path)?, Some(context.into()));
    let (_, mut files) =
        ask::<Welcome>(&socket, &Request::Hello { version: wire::VERSION, context }, &[])?;
    files.extend(ask::<Attached>(&socket, &Request::Attach, &[])?.1);
    Ok((socket, files))
}

fn plain(file: &fs::File) -> Box<dyn perdure_engine::platform::File> {
    plain_file(file.try_clone().expect("a descriptor").into(), "a file")
}

/// A record that sets one word.
fn record(object: &str, offset: &str, value: &str) -> Vec<u8> {
    let mut record = vec![0; log::RECORD_HEADER_BYTES];
    Patch { id: id(object), offset: number(offset), bytes: &number::<u64>(value).to_le_bytes() }
        .append_to(&mut record);
    log::seal(&mut record, 0);
    record
}

impl Raw {
    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        request: Request,
        trailer: &[u8],
    ) -> Result<T> {
        let (value, files) =
            ask(self.socket.as_ref().expect("it has attached"), &request, trailer)?;
        self.files.extend(files);
        Ok(value)
    }

    fn object(&self) -> &(fs::File, Watched, Option<Published>) {
        self.object.as_ref().expect("it has joined an object")
    }

    pub fn run(&mut self, path: &Path, command: &[&str]) -> Result<String> {
        let slot = |raw: &Self, act: &dyn Fn(&Published)| {
            raw.slot.iter().for_each(act);
            Ok(())
        };
        match *command {
            ["attach", context] => attach(path, context).and_then(|(socket, files)| {
                self.slot = Some(Published::map(&*plain(&files[2]), SLOT_BYTES)?);
                (self.socket, self.files) = (Some(socket), files);
                Ok(())
            }),
            ["join", object, seat, rights] => {
                let (is_writer, id) = (rights == "rw", id(object).bits());
                let seated: Option<Seated> =
                    self.ask(Request::Join { id, seat: number(seat), is_writer }, &[])?;
                self.peers = seated
                    .ok_or_else(|| Error::other("later"))?
                    .peers
                    .iter()
                    .map(|it| it.serial)
                    .collect();
                let file =
                    self.files.last().expect("the object").try_clone().map_err(Error::other)?;
                let to_write =
                    is_writer.then(|| Published::map(&*plain(&file), 4096)).transpose()?;
                let to_read = Watched::map(&*plain(&file), 4096)?;
                self.object = Some((file, to_read, to_write));
                Ok(())
            }
            ["open", object, rights] => {
                let file = File::Object(id(object).bits());
                self.ask::<u64>(Request::Open { file, is_writable: rights == "rw" }, &[]).map(drop)
            }
            ["pin"] => {
                return self
                    .ask::<u64>(Request::TakePin { limit_chunks: 1000 }, &[])
                    .map(|pin| pin.to_string());
            }
            ["open-past", object] => {
                self.ask::<u64>(Request::OpenPast { id: id(object).bits() }, &[]).map(drop)
            }
            ["open-side", pin, object, rights] => {
                let file = File::Side { pin: number(pin), id: id(object).bits() };
                self.ask::<u64>(Request::Open { file, is_writable: rights == "rw" }, &[]).map(drop)
            }
            ["read", path] => self.ask(Request::Read { path: path.into() }, &[]),
            ["remove", object] => {
                self.ask(Request::Remove { file: File::Object(id(object).bits()) }, &[])
            }
            ["evict", object] => self
                .ask::<Option<Seated>>(Request::Evict { id: id(object).bits() }, &[])
                .and_then(|seated| seated.map(drop).ok_or_else(|| Error::other("later"))),
            ["peers-slots"] => {
                self.peers.clone().into_iter().try_for_each(|serial| {
                    self.ask::<bool>(Request::Slot { serial }, &[]).map(drop)
                })
            }
            ["commit", object, offset, value] => self.ask(
                Request::Commit { number: 1, names: vec![], policy: None },
                &record(object, offset, value),
            ),
            ["commit-name", directory, object] => {
                let names = Fact::Named(Naming {
                    directory: id(directory),
                    object: id(object),
                    is_directory: false,
                });
                self.ask(
                    Request::Commit { number: 1, names: names.encode().into(), policy: None },
                    &[],
                )
            }
            ["commit-policy"] => self
                .ask(Request::Commit { number: 1, names: vec![], policy: Some(vec![0, 0]) }, &[]),
            ["log", object, offset, value] => {
                self.ask::<()>(Request::OpenLog { lane: 0 }, &[])?;
                let log = [vec![0; log::FIRST_RECORD], record(object, offset, value)].concat();
                self.files.last().expect("the log").write_all_at(&log, 0).map_err(Error::other)
            }
            ["flag", seat, bits] => {
                slot(self, &|it| it.store_byte(slot::flag_offset(number(seat)), number(bits)))
            }
            ["feign-deadlock"] => slot(self, &|it| it.store(slot::WAITS_FOR, self.peers[0])),

            ["load", offset] => return Ok(self.object().1.load(number(offset)).to_string()),
            ["store", offset, value] => {
                self.object().2.iter().for_each(|it| it.store(number(offset), number(value)));
                Ok(())
            }
            ["truncate"] => self.object().0.set_len(0).map_err(Error::other),
            ["mprotect"] => {
                system::make_writable(self.object().1.address(0, 1)).map_err(Error::other)
            }
            ["lock-file"] => system::lock_shared(&self.object().0).map_err(Error::other),
            ["count-writable"] => return Ok(self.count_writable().to_string()),
            ["has-seen", text] => return Ok(self.has_seen(text.as_bytes()).to_string()),

            ["idle", count] => {
                (0..number(count)).try_for_each(|_: u32| connect(path).map(|it| self.idle.push(it)))
            }
            ["idle-sessions", context, count] => (0..number(count))
                .try_for_each(|_: u32| attach(path, context).map(|it| self.idle.push(it.0))),
            ["babble", context, rounds] => babble(path, context, number(rounds)),
            _ => panic!("unknown command {command:?}"),
        }
        .map(done)
    }

    /// How many of its read-only files it can open anew for writing.
    fn count_writable(&self) -> usize {
        let is_read_only = |file: &&fs::File| {
            file.write_at(&[], 0).is_err() && file.metadata().is_ok_and(|it| it.is_file())
        };
        let reopen = |file: &fs::File| {
            fs::File::options().write(true).open(format!("/proc/self/fd/{}", file.as_raw_fd()))
        };
        self.files.iter().filter(is_read_only).filter(|file| reopen(file).is_ok()).count()
    }

    fn has_seen(&self, text: &[u8]) -> bool {
        self.files.iter().any(|file| {
            let mut bytes = vec![0; file.metadata().map_or(0, |it| it.len() as usize)];
            file.read_exact_at(&mut bytes, 0).is_ok()
                && bytes.windows(text.len()).any(|it| it == text)
        })
    }
}

/// Sends noise, well-framed noise, and real requests with some bytes changed.
fn babble(path: &Path, context: &str, rounds: u64) -> Result<()> {
    let (mut rng, mut line) = (fastrand::Rng::with_seed(rounds), None);
    for _ in 0..rounds {
        let socket = match line.take() {
            Some(socket) => socket,
            None if rng.u8(..4) == 0 => connect(path)?,
            None => attach(path, context)?.0,
        };
        let mut word = || [0, 1, u64::MAX, 1 << 63, 1 << 61, rng.u64(..)][rng.usize(..6)];
        let (id, token, lane) =
            (u128::from(word()) << 64 | u128::from(word()), word(), word() as u32);
        let requests = [
            Request::Join { id, seat: lane, is_writer: token % 2 == 0 },
            Request::Slot { serial: token },
            Request::IsTaken { token },
            Request::Contest { id, is_exclusive: true, is_opening: token % 2 == 0 },
            Request::Open { file: File::Draft { token, id }, is_writable: true },
            Request::Open { file: File::Side { pin: token, id }, is_writable: token % 2 == 0 },
            Request::OpenLog { lane },
            Request::Draw { token, is_volatile: false, is_tied: true },
            Request::Place { token, drafts: vec![(id, lane); 2] },
            Request::Commit { number: token, names: vec![1; 56], policy: None },
            Request::Commit { number: token, names: vec![], policy: None },
            Request::TakePin { limit_chunks: token },
            Request::Charge { pin: token, chunks: token },
            Request::Expire { pin: token },
            Request::Call { gate: id },
            Request::Listen { gate: id },
            Request::Tokens,
        ];
        let mut message = wire::encode(&requests[rng.usize(..requests.len())]);
        let at = rng.usize(..message.len());
        message[at] = if rng.bool() { rng.u8(..) } else { message[at] };
        let mut wait = |until| sockets::wait(&[&socket], until, Duration::MAX).map(drop);
        if rng.u8(..16) == 0 {
            // Its first bytes pass for lengths, and the rest never comes.
            let _ =
                sockets::send(&socket, &[io::IoSlice::new(&message.repeat(rng.usize(1..9)))], &[]);
        } else if frame::send(&socket, [&message, &message[..at]], &[], &mut wait).is_ok() {
            let answered = Frame::begin(&socket, false, &mut wait)
                .and_then(|mut it| it.finish(&socket, &mut wait));
            line = answered.is_ok().then_some(socket);
        }
    }
    Ok(())
}
