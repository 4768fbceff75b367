//! What each task runs, in order.

use anyhow::Result;

use crate::shell::{Workspace, run};
use crate::{python, setup};

pub fn test(workspace: &Workspace) -> Result<()> {
    setup::system_packages()?;
    setup::rust_linters(workspace)?;
    setup::rust_targets(workspace)?;
    python::install_tools(workspace)?;

    run(&mut workspace.cargo("fmt --all --check"))?;
    run(&mut workspace.cargo("clippy --workspace --all-targets -- -D warnings"))?;
    python::check(workspace)?;
    run(workspace
        .cargo("check --package perdure-store --no-default-features --target")
        .arg(setup::BARE_TARGET))?;
    run(workspace.cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))?;
    run(&mut workspace.cargo("test --workspace --no-fail-fast"))?;
    eprintln!("xtask: every check and test passed");
    Ok(())
}

pub fn soak(workspace: &Workspace) -> Result<()> {
    setup::system_packages()?;
    setup::rust_targets(workspace)?;
    run(workspace.cargo("test --workspace --release --no-fail-fast").env("PERDURE_SOAK", "100"))
}

pub fn bench(workspace: &Workspace, filter: Option<&str>) -> Result<()> {
    setup::system_packages()?;
    run(&mut workspace.cargo("build --release --package perdure-cli"))?;
    run(workspace.cargo("run --release --package perdure-benches --").args(filter))
}
