//! Which store a command means, and opening it.

use crate::failure::{Failure, Outcome};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use perdure::{ErrorKind, Medium, Options, Store};
use std::os::unix::fs::FileTypeExt;
use std::{path::PathBuf, time::Duration};

#[derive(clap::Args)]
#[command(next_help_heading = "Store")]
pub struct Location {
    /// The store's directory, or its daemon's socket [default: $PERDURE_STORE, else perdure in $XDG_DATA_HOME or ~/.local/share]
    #[arg(long, global = true, value_name = "PATH")]
    store: Option<PathBuf>,
    /// The security context that a daemon holds this command to
    #[arg(global = true, value_name = "NAME", id = "own_context", long = "context")]
    pub context: Option<String>,
    /// Insist on a medium; `pmem` forces cache-line flushes on tmpfs
    #[arg(long, global = true, value_parser = media())]
    pub medium: Option<Medium>,
    /// How long to wait for another transaction
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    timeout: Duration,
}

fn media() -> impl TypedValueParser<Value = Medium> {
    PossibleValuesParser::new(["memory", "pmem", "disk"]).map(|word| match &*word {
        "memory" => Medium::Memory,
        "pmem" => Medium::Pmem,
        _ => Medium::Disk,
    })
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 5 or 0.2")
}

impl Location {
    pub fn path(&self) -> Outcome<PathBuf> {
        let path = (self.store.clone().or_else(perdure::default_store))
            .ok_or_else(|| Failure::new("there is no home directory: pass --store PATH"))?;
        if !path.metadata().is_ok_and(|status| status.is_file() || status.file_type().is_fifo()) {
            return Ok(path);
        }
        let path = path.display();
        Err(Failure::new(format!(
            "{path} is a file, and a store is a directory: name that instead"
        )))
    }

    pub fn options(&self) -> Options {
        let options = Options::new().timeout(self.timeout);
        self.medium.into_iter().fold(options, Options::medium)
    }

    /// What the store lies on, whatever `--medium` says.
    pub fn is_on_tmpfs(&self) -> bool {
        let store = self.open(Options::new().timeout(self.timeout).read_only(true));
        store.is_ok_and(|store| store.medium() == Medium::Memory)
    }

    pub fn open_to_read(&self) -> Outcome<Store> {
        self.open(self.options().read_only(true))
    }

    /// For a change that cannot succeed in an empty store, and so should not make one.
    pub fn open_to_change(&self) -> Outcome<Store> {
        self.open(self.options().create(false))
    }

    /// For a change that makes `name`, and the store too if there is none.
    pub fn open_to_make(&self, name: &str) -> Outcome<Store> {
        perdure::inspect::check_new_name(name)?;
        self.open_or_make()
    }

    pub fn open_or_make(&self) -> Outcome<Store> {
        self.open(self.options())
    }

    /// SQL opens the store when a statement needs it.
    pub fn for_sql(&self) -> Outcome<perdure_sql::Location> {
        let (path, options) = (Some(self.path()?), self.in_context(self.options()));
        Ok(perdure_sql::Location { path, options, is_deferred: false })
    }

    fn in_context(&self, options: Options) -> Options {
        self.context.as_deref().into_iter().fold(options, Options::context)
    }

    fn open(&self, options: Options) -> Outcome<Store> {
        let path = self.path()?;
        let is_socket = path.extension().is_some_and(|it| it == "sock" || it == "socket");
        self.in_context(options).open(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound if is_socket && !path.exists() => Failure::new(format!(
                "there is no daemon at {}: start `perdure serve`",
                path.display()
            )),
            ErrorKind::NotFound => Failure::new(format!(
                "{error}: `import`, `set`, `kv put` or `fs create` makes one, and --store PATH \
                 names another"
            )),
            _ => Failure::new(error),
        })
    }
}
