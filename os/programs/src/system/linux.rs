//! Running a Linux program from the volume that `--root` named.

use perdure::{Error, ErrorKind, Result};
use perdure_posix::Settings;
use perdure_runtime::kernel::abi::bundle::{self, Item};
use perdure_runtime::kernel::abi::console::Terminals;
use perdure_runtime::kernel::{as_error, process::Program, view};
use perdure_runtime::{eprintln, exit};

pub const NAME: &str = "linux";

pub fn run(arguments: &[&str]) -> Result<()> {
    let bundle = view::bundle().map_err(as_error)?;
    let item = |item| bundle::find(bundle, item).next();
    let volume = item(Item::Root)
        .ok_or_else(|| Error::other("a path is a Linux program: pass --root VOLUME"))?;
    let served = perdure_posix::serve(Settings {
        volume: str::from_utf8(volume).map_err(Error::other)?,
        program: Program::load_own(item(Item::System).unwrap_or_default())?,
        arguments,
        environment: bundle::find(bundle, Item::Variable).collect(),
        terminals: Terminals::find(bundle),
        has_store: item(Item::NoStore).is_none(),
        traces: item(Item::Trace).is_some(),
    });
    exit(served.unwrap_or_else(|error| {
        eprintln!("{NAME}: {error}");
        if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
    }))
}
