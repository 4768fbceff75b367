//! Laying out the command and its libraries under a prefix.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAJOR: &str = env!("CARGO_PKG_VERSION_MAJOR");

/// Where the things to install are.
pub struct Built {
    /// The workspace.
    pub root: PathBuf,
    /// The `perdure` program.
    pub command: PathBuf,
    /// The directory that holds all the libraries.
    pub libraries: PathBuf,
}

/// Where files for `prefix` go: under `DESTDIR`, if a packager has given one.
pub fn destination(prefix: &Path, staging: Option<&Path>) -> Result<PathBuf> {
    let prefix = std::path::absolute(prefix).context("the prefix is empty")?;
    Ok(match staging.filter(|staging| !staging.as_os_str().is_empty()) {
        Some(staging) => staging.join(prefix.strip_prefix("/")?),
        None => prefix,
    })
}

/// No file names the prefix, so the whole can be moved.
pub fn install(built: &Built, prefix: &Path) -> Result<()> {
    let copy = |from: &Path, to: &str, mode| {
        put(&prefix.join(to), Some(mode), |new| fs::copy(from, new).map(drop))
            .with_context(|| format!("cannot copy {}", from.display()))
    };
    let write = |text: &str, to: &str| {
        let text = text.replace("@VERSION@", VERSION).replace("@MAJOR@", MAJOR);
        put(&prefix.join(to), Some(0o644), |new| fs::write(new, &text))
    };
    let link =
        |to: &str, name: &str| put(&prefix.join("lib").join(name), None, |new| symlink(to, new));

    let (shared, soname) = (format!("libperdure.so.{VERSION}"), format!("libperdure.so.{MAJOR}"));
    copy(&built.command, "bin/perdure", 0o755)?;
    copy(&built.libraries.join("libperdure_c.a"), "lib/libperdure.a", 0o644)?;
    copy(&built.libraries.join("libperdure_c.so"), &format!("lib/{shared}"), 0o755)?;
    copy(&built.libraries.join("libperdure_sqlite.so"), "lib/libperdure_sqlite.so", 0o755)?;
    copy(&built.libraries.join("libperdure_preload.so"), "lib/libperdure_preload.so", 0o755)?;
    link(&shared, &soname)?;
    link(&soname, "libperdure.so")?;

    let unit = built.root.join("crates/daemon/package/perdure.service");
    copy(&unit, "lib/systemd/system/perdure.service", 0o644)?;

    let source = built.root.join("bindings/c");
    write(&header(&source.join("include/parts"))?, "include/perdure.h")?;
    for (name, directory) in [
        ("perdure.pc", "pkgconfig"),
        ("perdure-config.cmake", "cmake/perdure"),
        ("perdure-config-version.cmake", "cmake/perdure"),
    ] {
        write(&read(&source.join("package").join(name))?, &format!("lib/{directory}/{name}"))?;
    }
    Ok(())
}

/// The kernel and its first program go where `perdure boot` looks.
pub fn install_kernel(kernel: &Path, prefix: &Path) -> Result<()> {
    ["perdure-kernel", "perdure-system"].into_iter().try_for_each(|name| {
        let (from, to) = (kernel.with_file_name(name), prefix.join("lib/perdure").join(name));
        put(&to, Some(0o644), |new| fs::copy(&from, new).map(drop))
    })
}

/// The manual pages and completions that the command generates, and the licences.
pub fn install_manuals(built: &Built, prefix: &Path) -> Result<()> {
    let share = prefix.join("share");
    let ask = |verb: &str, argument: &Path| {
        let ran = Command::new(&built.command).arg(verb).arg(argument).output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        Ok(ran.stdout)
    };
    let write =
        |bytes: &[u8], to: &str| put(&share.join(to), Some(0o644), |new| fs::write(new, bytes));
    ask("manual", &share.join("man/man1"))?;
    for (shell, to) in [
        ("bash", "bash-completion/completions/perdure"),
        ("zsh", "zsh/site-functions/_perdure"),
        ("fish", "fish/vendor_completions.d/perdure.fish"),
    ] {
        write(&ask("completions", shell.as_ref())?, to)?;
    }
    ["LICENSE-APACHE", "LICENSE-MIT"].into_iter().try_for_each(|name| {
        write(read(&built.root.join(name))?.as_bytes(), &format!("doc/perdure/{name}"))
    })
}

/// The parts, joined in the order of their names.
pub fn header(parts: &Path) -> Result<String> {
    let listed = fs::read_dir(parts).with_context(|| format!("cannot list {}", parts.display()))?;
    let mut paths = listed.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "h"));
    paths.sort();
    Ok(paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?.join("\n"))
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Makes a file under another name first, since a running program may have the old one mapped.
fn put(path: &Path, mode: Option<u32>, make: impl Fn(&Path) -> std::io::Result<()>) -> Result<()> {
    let new = path.with_file_name(".perdure-new");
    let place = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let _ = fs::remove_file(&new);
        make(&new)?;
        mode.map_or(Ok(()), |mode| fs::set_permissions(&new, fs::Permissions::from_mode(mode)))?;
        fs::rename(&new, path)
    };
    place().with_context(|| format!("cannot write {}", path.display()))
}
