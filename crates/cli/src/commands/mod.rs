//! The commands.

mod boot;
mod check;
mod cp;
mod ctx;
mod demo;
mod fs;
mod gc;
mod get;
mod import;
mod inspect;
mod kv;
mod link;
mod ls;
mod manual;
mod mv;
mod pack;
mod reach;
mod remote;
mod rm;
mod serve;
mod set;
mod sql;
mod status;
mod unpack;
mod unset;

use crate::{failure::Outcome, location::Location, output::Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build linked objects in a store of its own, kill a writer, and show what survives
    Demo(demo::Demo),
    /// Store a JSON, JSON Lines or CSV file as a document
    Import(import::Import),
    /// Print a value as JSON, following links
    Get(get::Get),
    /// Set a value, or make a document
    Set(set::Set),
    /// Remove a value; of a link, only the link
    Unset(unset::Unset),
    /// Store a pointer to a value of any document
    Link(link::Link),
    /// Keep keys and values in byte order: put, get, del, scan, load
    Kv(kv::KeyValue),
    /// Run SQL on tables, documents and key-value stores
    Sql(sql::Sql),
    /// Keep files in a volume, for programs that know nothing of Perdure
    Fs(fs::Fs),
    /// List names
    Ls(ls::Ls),
    /// Move a name or a directory
    Mv(mv::Mv),
    /// Take a name away; an object that a link still reaches lives on
    Rm(rm::Rm),
    /// Make an independent copy of an object, or of all that it reaches
    Cp(cp::Cp),
    /// Write all that a name reaches to one verified file, while writers run
    Pack(pack::Pack),
    /// Make a new copy of what a pack holds
    Unpack(unpack::Unpack),
    /// Publish all that a name reaches on S3 or in a directory, sending only what has changed
    Push(remote::Push),
    /// Fetch what was pushed, whole or as it is read
    Pull(remote::Pull),
    /// List the versions that were pushed to a URL
    Versions(remote::Versions),
    /// Delete the older of those versions
    Prune(remote::Prune),
    /// Show an object's header, foreign object table, types, space and contents
    Inspect(inspect::Inspect),
    /// Show the medium, the space in use, and who holds locks
    Status(status::Status),
    /// Verify the whole store, and name each damaged object
    Check(check::Check),
    /// Free what no name reaches, and give space back to the file system
    Gc(gc::Gc),
    /// Run the daemon that holds other users to their contexts
    Serve(serve::Serve),
    /// Say which users a daemon lets at which objects
    Ctx(ctx::Ctx),
    /// Boot our own kernel in QEMU on the store's objects: a shell, or one command
    Boot(boot::Boot),
    /// Print the script that lets a shell complete commands and options
    Completions(manual::Completions),
    /// Write a manual page for each command
    Manual(manual::Manual),
}

impl Command {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        if !matches!(self, Self::Demo(_) | Self::Boot(_) | Self::Completions(_) | Self::Manual(_)) {
            boot::land_abandoned(location);
        }
        match self {
            Self::Demo(command) => command.run(location, out),
            Self::Import(command) => command.run(location),
            Self::Get(command) => command.run(location, out),
            Self::Set(command) => command.run(location),
            Self::Unset(command) => command.run(location),
            Self::Link(command) => command.run(location),
            Self::Kv(command) => command.run(location, out),
            Self::Sql(command) => command.run(location, out),
            Self::Fs(command) => command.run(location),
            Self::Ls(command) => command.run(location, out),
            Self::Mv(command) => command.run(location),
            Self::Rm(command) => command.run(location),
            Self::Cp(command) => command.run(location),
            Self::Pack(command) => command.run(location),
            Self::Unpack(command) => command.run(location),
            Self::Push(command) => command.run(location, out),
            Self::Pull(command) => command.run(location, out),
            Self::Versions(command) => command.run(out),
            Self::Prune(command) => command.run(out),
            Self::Inspect(command) => command.run(location, out),
            Self::Status(command) => command.run(location, out),
            Self::Check(command) => command.run(location, out),
            Self::Gc(command) => command.run(location, out),
            Self::Serve(command) => command.run(location),
            Self::Ctx(command) => command.run(location, out),
            Self::Boot(command) => command.run(location),
            Self::Completions(command) => command.run(out),
            Self::Manual(command) => command.run(),
        }
    }
}
