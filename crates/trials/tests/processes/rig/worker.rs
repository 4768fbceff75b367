//! A child process that answers one line with another.

use super::{PATIENCE, eventually};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::process::{Child, Command};
use std::{fmt::Debug, os::fd::OwnedFd, str::FromStr};

/// Dropping it kills it, with all that it started.
pub struct Worker {
    /// Reaped only on drop, so that its ID is never another process's when we signal it.
    child: Child,
    /// A socket rather than pipes, since a read from one can time out.
    line: BufReader<UnixStream>,
    asked: String,
}

impl Worker {
    pub fn spawn(mut command: Command) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let theirs = OwnedFd::from(theirs);
        command.stdin(theirs.try_clone().unwrap()).stdout(theirs).process_group(0);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, line: BufReader::new(ours), asked: String::new() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, command: &str) {
        self.asked = command.into();
        // A worker that has died is found out when its answer is due.
        let _ = self.line.get_mut().write_all(format!("{command}\n").as_bytes());
    }

    /// The next answer or error, or `None` if the worker has ended.
    #[track_caller]
    pub fn receive_unless_dead(&mut self) -> Option<Result<String, String>> {
        let mut line = String::new();
        if self.line.read_line(&mut line).is_err_and(|it| it.kind() == ErrorKind::WouldBlock) {
            panic!("the worker hangs in `{}`", self.asked);
        }
        let (outcome, text) = line.strip_suffix('\n')?.split_once(' ').unwrap();
        Some(if outcome == "ok" { Ok(text.into()) } else { Err(text.into()) })
    }

    #[track_caller]
    pub fn receive(&mut self) -> Result<String, String> {
        let Some(outcome) = self.receive_unless_dead() else {
            panic!("the worker died in `{}`, of {}", self.asked, self.wait_for_end());
        };
        outcome
    }

    #[track_caller]
    pub fn attempt(&mut self, command: &str) -> Result<String, String> {
        self.send(command);
        self.receive()
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str) -> String {
        match self.attempt(command) {
            Ok(answer) => answer,
            Err(error) => panic!("`{command}` failed with {error}"),
        }
    }

    #[track_caller]
    pub fn number<T: FromStr<Err: Debug>>(&mut self, command: &str) -> T {
        self.ask(command).parse().unwrap()
    }

    /// The command must fail with an error whose kind and message hold all these words.
    #[track_caller]
    pub fn refuses(&mut self, command: &str, words: &[&str]) {
        match self.attempt(command) {
            Ok(answer) => panic!("`{command}` should fail, but gave `{answer}`"),
            Err(error) => assert!(
                words.iter().all(|word| error.contains(word)),
                "`{command}` should mention {words:?}, but said {error}"
            ),
        }
    }

    #[track_caller]
    pub fn opened(mut self) -> Self {
        self.ask("open");
        self
    }

    /// Waits until each of its background threads has finished a round that began after now.
    #[track_caller]
    pub fn makes_progress(&mut self) {
        let before: u64 = self.number("progress");
        eventually("a starved worker gets on", || self.number::<u64>("progress") > before + 1);
    }

    /// Has it close the store and return from `main`.
    #[track_caller]
    pub fn finish(mut self) {
        self.send("end");
        assert_eq!(self.wait_for_end(), "exit 0");
    }

    /// Kills this one process, and waits until it is gone.
    #[track_caller]
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        let end = self.wait_for_end();
        if end != "signal 9" {
            panic!("the worker had ended already, of {end}: {:?}", self.receive_unless_dead());
        }
    }

    #[track_caller]
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait_for_end(), "exit 0");
    }

    pub fn suspend(&self) {
        self.signal(Signal::STOP);
        eventually("the worker stops", || self.state(WaitIdOptions::STOPPED).is_some());
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// `exit CODE` or `signal NUMBER`.
    pub fn wait_for_end(&self) -> String {
        eventually("the worker ends", || self.state(WaitIdOptions::EXITED).is_some());
        let status = self.state(WaitIdOptions::EXITED).unwrap();
        match status.terminating_signal() {
            Some(signal) => format!("signal {signal}"),
            None => format!("exit {}", status.exit_status().unwrap()),
        }
    }

    fn signal(&self, signal: Signal) {
        process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn state(&self, wanted: WaitIdOptions) -> Option<process::WaitIdStatus> {
        let options = wanted | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options).unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
