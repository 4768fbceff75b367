//! Building the kernel, and programs for it.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::setup::{self, BARE_TARGET};
use crate::shell::{Workspace, run};

const PACKAGES: &str = "-p perdure-kernel -p perdure-programs --features bare";

/// Gives the kernel's path. Its first program lies beside it.
pub fn build(workspace: &Workspace) -> Result<PathBuf> {
    let programs = "--bin perdure-*";
    setup::rust_target(workspace, BARE_TARGET)?;
    run(&mut workspace
        .cargo(&format!("build {PACKAGES} {programs} --profile os --target {BARE_TARGET}")))?;
    Ok(workspace.target_dir.join(BARE_TARGET).join("os/perdure-kernel"))
}

/// This also shows that the library builds with no `std`.
pub fn lint(workspace: &Workspace) -> Result<()> {
    let packages = format!("{PACKAGES} -p perdure-runtime --target {BARE_TARGET}");
    run(&mut workspace.cargo(&format!("clippy {packages} -- -D warnings")))
}

/// Prints the path of each program that it builds. Cargo runs here, so `.cargo/config.toml` holds.
pub fn build_program(workspace: &Workspace, directory: &Path, name: Option<&str>) -> Result<()> {
    let manifest = std::path::absolute(directory.join("Cargo.toml"))?;
    ensure!(manifest.is_file(), "there is no {}: name a program's directory", manifest.display());
    setup::rust_target(workspace, BARE_TARGET)?;
    let is_ours =
        manifest.canonicalize()? == workspace.root.join("examples/Cargo.toml").canonicalize()?;
    let profile = if is_ours { "--profile os" } else { "--release" };
    let mut cargo = workspace.cargo(&format!("build {profile} --target {BARE_TARGET}"));
    cargo.arg("--manifest-path").arg(&manifest).args(name.iter().flat_map(|name| ["--bin", name]));
    let built =
        cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(
        built.status.success(),
        "it did not build. A program for our kernel and all that it uses are `no_std`: see docs/kernel.md"
    );
    for line in String::from_utf8_lossy(&built.stdout).lines() {
        let message: serde_json::Value =
            serde_json::from_str(line).context("cannot read Cargo's report")?;
        message["executable"].as_str().inspect(|path| println!("{path}"));
    }
    Ok(())
}
