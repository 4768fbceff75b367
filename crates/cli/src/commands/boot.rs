//! `perdure boot`

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output};
use clap::value_parser;
use perdure::Store;
use perdure_boot::{Arrival, Harbour, Item, Kernel, Machine};
use std::{env, fs, path::PathBuf, time::Duration};

const MOST_PROGRAM_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Boot {
    /// How many processors the machine has
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u64).range(1..=64))]
    cpus: u64,
    /// How many NUMA nodes they are in
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..=8))]
    nodes: u64,
    /// Its memory, 64 or more [default: 512, and half the size of the store]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(64..=128 << 10))]
    memory: Option<u64>,
    /// Free space on its NVDIMM, which takes room here only once it is used
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = value_parser!(u64).range(2..=256 << 10))]
    space: u64,
    /// Bring a program that `cargo xtask program` built, to be run by its file's name
    #[arg(long, value_name = "FILE")]
    program: Vec<PathBuf>,
    /// The volume that Linux programs see. A command that is a path is one of them, and /bin/sh by default
    #[arg(long, value_name = "VOLUME")]
    root: Option<String>,
    /// Copy a static program into that volume's /bin, and make the volume if there is none
    #[arg(long, value_name = "FILE", requires = "root")]
    copy: Vec<PathBuf>,
    /// Give Linux programs this variable
    #[arg(long, value_name = "NAME=VALUE", requires = "root", value_parser = variable)]
    env: Vec<String>,
    /// Name each call of Linux's that is not served
    #[arg(long, requires = "root")]
    trace: bool,
    /// Keep Linux programs from the store's other objects
    #[arg(long, requires = "root")]
    no_store: bool,
    /// The kernel to boot [default: the installed one, else one that is built from the source]
    #[arg(long, value_name = "FILE", env = "PERDURE_KERNEL")]
    kernel: Option<PathBuf>,
    /// Wait for a debugger on this port of 127.0.0.1 [default: 1234]
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "1234")]
    gdb: Option<u16>,
    /// QEMU's accelerator
    #[arg(long, value_name = "NAME", default_value = "tcg", value_parser = ["tcg", "kvm"])]
    accel: String,
    /// What to run in place of a shell
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

fn variable(text: &str) -> Result<String, &'static str> {
    text.contains('=')
        .then(|| text.into())
        .ok_or("expected a name, `=` and a value, such as LANG=C")
}

/// A landing is one transaction, however much has changed.
fn open(location: &Location) -> Outcome<Store> {
    let store = location.options().transaction_bytes(u64::MAX).open(location.path()?)?;
    if perdure::native::engine(&store).is_direct() && location.context.is_none() {
        return Ok(store);
    }
    Err(Failure::new(
        "booting is for those who may write to the store's directory, with no daemon between: stop \
         the daemon, or `unpack` a copy into a store of your own",
    ))
}

/// Says whether all went into its place.
fn unload(harbour: &Harbour, store: &Store) -> Outcome<bool> {
    let Arrival::KeptApart(why) = harbour.unload(store)? else { return Ok(true) };
    output::note(why);
    Ok(false)
}

/// For any command: brings back what a kernel committed before its launcher was killed.
pub fn land_abandoned(location: &Location) {
    let Some(path) = location.path().ok().filter(|path| Harbour::has_image(path)) else { return };
    let land = || match Harbour::take(&path, Duration::ZERO)? {
        Some(harbour) => unload(&harbour, &open(location)?),
        None => Ok(true),
    };
    if let Err(Failure::Message(why)) = land() {
        output::note(format_args!("an earlier `perdure boot` has left changes behind: {why}"));
    }
}

impl Boot {
    pub fn run(self, location: &Location) -> Outcome {
        if self.nodes > self.cpus {
            return Err(Failure::new(format!(
                "every node needs a processor: pass --cpus {}",
                self.nodes
            )));
        }
        Machine::check_emulator()?;
        let items = self.items()?;
        let kernel = Kernel::find(self.kernel.as_deref(), |note| output::note(note))?;
        let store = open(location)?;
        let harbour = Harbour::take(&location.path()?, Duration::from_secs(2))?;
        let harbour = harbour
            .ok_or_else(|| Failure::new("the store is booted already: let that end first"))?;
        unload(&harbour, &store)?;
        if let Some(root) = &self.root {
            perdure_boot::copy_in(&store, root, &self.copy)?;
        }

        let carried_bytes = harbour.load(&store, self.space << 20)?;
        if let Some(port) = self.gdb {
            let file = kernel.file.display();
            output::note(format_args!(
                "waiting for: gdb {file} -ex 'target remote 127.0.0.1:{port}'"
            ));
        }
        let Self { cpus, nodes, memory: memory_mib, accel: accelerator, gdb, .. } = self;
        let status = Machine { cpus, nodes, memory_mib, accelerator, gdb }.run(
            &harbour,
            &kernel,
            carried_bytes,
            &items,
        );
        let status = status.unwrap_or_else(|error| {
            output::note(error);
            1
        });
        match (unload(&harbour, &store)?, status) {
            (true, 0) => Ok(()),
            (_, status) => Err(Failure::Status(status.max(1))),
        }
    }

    fn items(&self) -> Outcome<Vec<(Item, Vec<u8>)>> {
        let mut items =
            Vec::from_iter(self.command.iter().map(|it| (Item::Argument, it.clone().into())));
        for path in &self.program {
            let unreadable =
                |error| Failure::new(format!("cannot read {}: {error}", path.display()));
            let status = path.metadata().map_err(unreadable)?;
            if !status.is_file() || status.len() > MOST_PROGRAM_BYTES {
                return Err(Failure::new(format!(
                    "{} is not a file of 256 MiB or less",
                    path.display()
                )));
            }
            items
                .push((Item::Name, path.file_name().unwrap_or_default().as_encoded_bytes().into()));
            items.push((Item::Program, fs::read(path).map_err(unreadable)?));
        }
        let Some(root) = &self.root else { return Ok(items) };
        let term = env::var("TERM").map(|it| format!("TERM={it}"));
        let is_given =
            |name: &str| self.env.iter().any(|it| it.split('=').next() == name.split('=').next());
        let usual =
            ["PATH=/usr/sbin:/usr/bin:/sbin:/bin".into(), "HOME=/".into()].into_iter().chain(term);
        let variables = usual.filter(|it| !is_given(it)).chain(self.env.clone());
        items.extend(variables.map(|it| (Item::Variable, it.into())));
        items.push((Item::Root, root.clone().into()));
        items.extend(self.command.is_empty().then(|| (Item::Argument, "/bin/sh".into())));
        items.extend(self.trace.then_some((Item::Trace, Vec::new())));
        items.extend(self.no_store.then_some((Item::NoStore, Vec::new())));
        Ok(items)
    }
}
