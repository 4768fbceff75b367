//! Building the benchmarks and their peers, and running them.

use anyhow::Result;

use crate::shell::{Profile, Workspace, run};
use crate::{python, setup};

const USERS_OF_THE_TREE: [&str; 4] =
    ["fs/tmpfs/tar-pack", "fs/tmpfs/git", "fs/disk/tar-pack", "fs/disk/git"];

pub fn bench(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    setup::system_packages()?;
    python::install_tools(workspace)?;
    python::install_package(workspace, Profile::RELEASE)?;
    if arguments.is_empty() || arguments == ["remote"] {
        python::bench_remotes(workspace)?;
    }
    if arguments == ["remote"] {
        return Ok(());
    }
    let is_named = |workload: &&str| arguments.iter().any(|filter| workload.contains(filter));
    if arguments.first().is_none_or(|it| it.starts_with('-'))
        || USERS_OF_THE_TREE.iter().any(is_named)
    {
        setup::source_tree();
    }
    let packages = "-p perdure-cli -p perdure-preload -p perdure-examples -p perdure-benches";
    run(&mut workspace
        .cargo(&format!("build --release {packages} --features perdure-benches/redb")))?;
    run(workspace.command(workspace.target_dir.join("release/perdure-benches")).args(arguments))
}
