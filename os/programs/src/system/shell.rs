//! A small shell. Every command but its own few is a process.

use crate::{COMMANDS, linux, words};
use alloc::collections::BTreeMap;
use alloc::{format, string::String, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use perdure::{Error, ErrorKind, Result};
use perdure_runtime::kernel::abi::bundle::{self, Item};
use perdure_runtime::kernel::abi::console::Terminals;
use perdure_runtime::kernel::abi::{Description, Id, Kind, Reason, Refusal, Traits};
use perdure_runtime::kernel::console::{self, Console, INTERRUPTS};
use perdure_runtime::kernel::process::{self, Program};
use perdure_runtime::kernel::{as_error, call, view};
use perdure_runtime::{eprintln, exit, println};

const MAX_LINE_BYTES: usize = 1 << 20;
const OWN_NAMES: [&str; 6] = ["confine", "persist", "threads", "stop", "exit", "help"];
const OWN_COMMANDS: &str = "\
PATH [WORD...]    run a Linux program from the volume of --root
COMMAND &         run it in the background
confine COMMAND   run it in a new context, with only the console and public gates
persist COMMAND   run it as a persistent thread, which starts again at every boot
threads           list the persistent threads
stop ID           end one of them
exit [STATUS]";

struct Shell {
    bundle: &'static [u8],
    /// By their names. The system's own is under none.
    programs: BTreeMap<String, Program<'static>>,
    /// Each with its name, and the context that was made for it.
    jobs: Vec<(Id, String, Option<Id>)>,
    status: u8,
}

pub fn run(arguments: &[&str]) -> Option<Result<()>> {
    let command = if arguments.is_empty() { arguments } else { arguments.strip_prefix(&["--"])? };
    let (programs, jobs) = Default::default();
    let mut shell = Shell { bundle: view::bundle().unwrap_or_default(), programs, jobs, status: 0 };
    if command.is_empty() {
        shell.converse()
    } else {
        shell.perform(command, false)
    }
    exit(shell.status)
}

fn interrupts() -> u32 {
    Console::get().map_or(0, |console| console.input.note(INTERRUPTS).load(SeqCst))
}

fn persistent_threads() -> Result<Vec<Description>> {
    let mut all = call::list(Id::numbered(0), Id::numbered(u64::MAX)).map_err(as_error)?;
    all.retain(|it| it.kind == Kind::Thread as u64 && it.traits == Traits::PERSISTENT);
    Ok(all)
}

impl Shell {
    fn converse(&mut self) {
        let is_typed = Terminals::find(self.bundle).are_terminals[0] == 1;
        if is_typed {
            let me = call::identify();
            eprintln!(
                "Perdure (processors: {}, nodes: {}). `help` lists the commands.",
                me.cpus, me.nodes
            );
        }
        loop {
            for (job, name, context) in core::mem::take(&mut self.jobs) {
                match process::has_ended(job) {
                    true => _ = finish(job, &name, context, interrupts()),
                    false => self.jobs.push((job, name, context)),
                }
            }
            console::write(true, if is_typed { b"perdure> " } else { b"" });
            let line = console::read_line(MAX_LINE_BYTES);
            if line.is_empty() {
                return console::write(true, if is_typed { b"\n" } else { b"" });
            } else if line.len() >= MAX_LINE_BYTES {
                eprintln!("sh: a line has 1 MiB at most");
                exit(2);
            }
            let text = str::from_utf8(&line).map_err(|_| "the line is not UTF-8");
            match text.and_then(|it| words::split(it.trim_start_matches('\u{feff}'))) {
                Ok((words, _)) if words.is_empty() => {}
                Ok((words, in_background)) => {
                    self.perform(&Vec::from_iter(words.iter().map(String::as_str)), in_background)
                }
                Err(why) => {
                    eprintln!("sh: {why}");
                    self.status = 2;
                }
            }
        }
    }

    fn perform(&mut self, words: &[&str], in_background: bool) {
        self.status = self.try_perform(words, in_background).unwrap_or_else(|error| {
            eprintln!("sh: {error}");
            if error.kind() == ErrorKind::Unsupported { 127 } else { 1 }
        });
    }

    fn try_perform(&mut self, words: &[&str], in_background: bool) -> Result<u8> {
        match words {
            ["exit"] => exit(self.status),
            ["exit", status] => {
                exit(status.parse().map_err(|_| Error::other("a status is 0 to 255"))?)
            }
            ["help"] => {
                let brought = bundle::find(self.bundle, Item::Name)
                    .map(|it| str::from_utf8(it).unwrap_or("?"));
                COMMANDS
                    .iter()
                    .map(|it| it.usage)
                    .chain(brought)
                    .for_each(|usage| println!("{usage}"));
                println!("{OWN_COMMANDS}");
            }
            ["threads"] => persistent_threads()?
                .iter()
                .for_each(|it| println!("{:x} {}", it.id.low, it.label.text())),
            ["stop", id] => {
                let thread =
                    persistent_threads()?.into_iter().find(|it| format!("{:x}", it.id.low) == *id);
                let thread = thread
                    .ok_or_else(|| Error::other(format!("{id} is not one that `threads` lists")))?
                    .id;
                call::delete(thread)
                    .and_then(|()| process::await_end(thread, &[]))
                    .map_err(as_error)?;
            }
            ["persist" | "confine", second, ..]
                if OWN_NAMES.contains(second) || second.contains('/') =>
            {
                return Err(Error::other(format!(
                    "{} takes one of this kernel's programs, and {second} is none",
                    words[0]
                )));
            }
            [path, ..] if path.contains('/') => {
                return self.start(&[&[linux::NAME], words].concat(), false, in_background);
            }
            ["persist", command @ ..] if !command.is_empty() => {
                println!(
                    "{:x}",
                    self.program(command[0])?.spawn_persistent(command).map_err(as_error)?.low
                )
            }
            ["confine", command @ ..] if !command.is_empty() => {
                return self.start(command, true, in_background);
            }
            [name, ..] if OWN_NAMES.contains(name) => {
                eprintln!("usage:\n{OWN_COMMANDS}");
                return Ok(2);
            }
            command => return self.start(command, false, in_background),
        }
        Ok(0)
    }

    fn program(&mut self, name: &str) -> Result<&Program<'static>> {
        let mut brought =
            bundle::find(self.bundle, Item::Name).zip(bundle::find(self.bundle, Item::Program));
        let file = brought.find(|it| it.0 == name.as_bytes()).map(|it| it.1);
        let key = if file.is_some() { name } else { "" };
        if file.is_none() && name != linux::NAME && !COMMANDS.iter().any(|it| it.name == name) {
            let advice = match bundle::find(self.bundle, Item::Root).next() {
                Some(_) => "a Linux program needs its whole path, as in /bin/sh",
                None => "--program brings more",
            };
            let message = format!("there is no command {name:?}: `help` lists them, and {advice}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if !self.programs.contains_key(key) {
            let own = || {
                Program::load_own(
                    bundle::find(self.bundle, Item::System).next().unwrap_or_default(),
                )
            };
            let program = file.map_or_else(own, Program::load);
            self.programs.insert(
                key.into(),
                program.map_err(|it| it.context(format_args!("cannot run {name}")))?,
            );
        }
        Ok(&self.programs[key])
    }

    fn start(&mut self, words: &[&str], is_confined: bool, in_background: bool) -> Result<u8> {
        let (seen, program) = (interrupts(), self.program(words[0])?);
        let context = is_confined.then(process::new_context).transpose().map_err(as_error)?;
        let job = program.spawn(words, context).inspect_err(|_| _ = context.map(call::delete));
        let job =
            job.map_err(|it| as_error(it).context(format_args!("cannot run {}", words[0])))?;
        if in_background {
            self.jobs.push((job, words[0].into(), context));
            return Ok(0);
        }
        finish(job, words[0], context, seen).map_err(as_error)
    }
}

/// Waits for a process, and ends it once the count of Ctrl-C is other than `seen`.
fn finish(job: Id, name: &str, context: Option<Id>, seen: u32) -> Result<u8, Refusal> {
    let interrupts = Console::get()?.input.note(INTERRUPTS);
    let ending = loop {
        let now = interrupts.load(SeqCst);
        // These pass it on to their own children.
        if now != seen && ![linux::NAME, "sh"].contains(&name) {
            let _ = call::end(job, 130);
            // It could be hiding in a gate of its own making.
            let _ = context.map(call::delete);
        }
        match process::await_end(job, &[call::watch(interrupts, now)]) {
            Err(Refusal::Interrupted) => {}
            ending => break ending?,
        }
    };
    if ending.reason() != Reason::Exited {
        eprintln!("sh: {name} {ending}");
    }
    let _ = context.map(call::delete);
    Ok(ending.status())
}
