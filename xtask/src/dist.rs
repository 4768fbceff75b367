//! What users get: an installed prefix, and the files of a release.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::install::{self, Built};

use crate::shell::{Profile, Workspace, ask, run};
use crate::{kernel, python, setup};

pub fn install(workspace: &Workspace, prefix: &Path) -> Result<()> {
    let staging = env::var_os("DESTDIR").map(PathBuf::from);
    let destination = install::destination(prefix, staging.as_deref())?;
    install_release(workspace, &destination)?;
    eprintln!("xtask: installed under {}", destination.display());
    Ok(())
}

fn install_release(workspace: &Workspace, prefix: &Path) -> Result<()> {
    run(&mut workspace.cargo("build --release"))?;
    let programs = workspace.programs(Profile::RELEASE);
    lay_out(workspace, &programs, programs.clone(), prefix)
}

/// Installs what `cargo test` has built, and gives the prefix.
pub fn install_for_tests(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let programs = workspace.programs(profile);
    let prefix = programs.join("installed");
    lay_out(workspace, &programs, programs.join("deps"), &prefix)?;
    Ok(prefix)
}

fn lay_out(
    workspace: &Workspace,
    programs: &Path,
    libraries: PathBuf,
    prefix: &Path,
) -> Result<()> {
    let built =
        Built { root: workspace.root.clone(), command: programs.join("perdure"), libraries };
    install::install(&built, prefix)?;
    install::install_kernel(&kernel::build(workspace)?, prefix)?;
    install::install_manuals(&built, prefix)
}

pub fn dist(workspace: &Workspace) -> Result<()> {
    setup::system_packages()?;
    python::install_tools(workspace)?;
    let out = workspace.fresh_directory("dist")?;
    crates(workspace, &out.join("crates"))?;
    python::distributions(workspace, &out)?;
    archive(workspace, &out)?;
    let sums = "find . -type f ! -name SHA256SUMS | sort | xargs sha256sum > SHA256SUMS";
    run(Command::new("sh").args(["-c", sums]).current_dir(&out))?;
    eprintln!("xtask: the release is in {}; `xtask/try-dist` installs and runs it", out.display());
    Ok(())
}

/// `try-dist` builds from these, which is quicker than Cargo's build of each by itself.
fn crates(workspace: &Workspace, out: &Path) -> Result<()> {
    let metadata = ask(&mut workspace.cargo("metadata --no-deps --format-version 1"));
    let metadata: serde_json::Value =
        serde_json::from_str(&metadata.context("`cargo metadata` failed")?)?;
    let packages = metadata["packages"].as_array().context("Cargo listed no packages")?;
    let published = packages.iter().filter(|package| package["publish"].is_null());
    let names = Vec::from_iter(published.filter_map(|package| package["name"].as_str()));
    let mut cargo = workspace.cargo("package --no-verify --exclude-lockfile");
    run(cargo.args(names.iter().flat_map(|name| ["--package", name])))?;
    fs::create_dir(out)?;
    for name in names {
        let file = format!("{name}-{}.crate", install::VERSION);
        fs::copy(workspace.target_dir.join("package").join(&file), out.join(&file))
            .with_context(|| format!("Cargo made no {file}"))?;
    }
    Ok(())
}

fn archive(workspace: &Workspace, out: &Path) -> Result<()> {
    let name = format!("perdure-{}-{}-linux", install::VERSION, env::consts::ARCH);
    let staging = workspace.fresh_directory("archive")?;
    install_release(workspace, &staging.join(&name))?;
    run(Command::new("tar")
        .args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--file"])
        .arg(out.join(format!("{name}.tar.gz")))
        .arg(name)
        .current_dir(staging))
}
