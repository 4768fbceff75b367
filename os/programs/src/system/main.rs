//! The programs that come with the kernel, in one file. The name that it is started by picks one.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

extern crate alloc;

mod commands;
mod init;
mod json;
mod linux;
mod logger;
mod shell;
mod words;

use perdure::{Error, Result};
use perdure_runtime::{eprintln, exit};

struct Command {
    name: &'static str,
    usage: &'static str,
    /// `None` if the arguments do not fit.
    run: fn(&[&str]) -> Option<Result<()>>,
}

const COMMANDS: &[Command] = &[
    Command { name: "ls", usage: "ls [DIR]", run: commands::ls },
    Command {
        name: "get",
        usage: "get NAME [POINTER] [--raw] [--pretty] [--depth N]",
        run: commands::get,
    },
    Command { name: "set", usage: "set NAME POINTER JSON", run: commands::set },
    Command { name: "unset", usage: "unset NAME POINTER", run: commands::unset },
    Command { name: "rm", usage: "rm [-r] NAME", run: commands::rm },
    Command {
        name: "kv",
        usage: "kv put NAME KEY VALUE | get NAME KEY | del NAME KEY | scan NAME [--from KEY] [--to KEY]",
        run: commands::kv,
    },
    Command { name: "check", usage: "check", run: commands::check },
    Command { name: "echo", usage: "echo [WORD...]", run: commands::echo },
    Command { name: "sleep", usage: "sleep SECONDS", run: commands::sleep },
    Command { name: "logger", usage: "logger serve | log TEXT... | read", run: logger::run },
    Command { name: "sh", usage: "sh [-- COMMAND...]", run: shell::run },
];

fn run(arguments: &[&str]) -> Result<()> {
    let name = perdure_runtime::name();
    match (&*name, arguments) {
        ("init", _) => return init::run(),
        (linux::NAME, [_, ..]) => return linux::run(arguments),
        (perdure_posix::PROCESS_NAME, [gate]) => {
            perdure_posix::run_process(gate.parse().map_err(Error::other)?)
        }
        _ => {}
    }
    let command = COMMANDS
        .iter()
        .find(|it| it.name == name)
        .ok_or_else(|| Error::other("no such command"))?;
    if arguments == ["--help"] && name != "echo" {
        perdure_runtime::println!("usage: {}", command.usage);
        return Ok(());
    }
    (command.run)(arguments).unwrap_or_else(|| {
        eprintln!("usage: {}", command.usage);
        exit(2)
    })
}

perdure_runtime::main!(run);
