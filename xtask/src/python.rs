//! Checks, builds and tests the project's Python with pinned tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{Profile, Workspace, ask, run};

const REQUIREMENTS: &str = "bindings/python/tests/requirements.txt";
const TESTS: &str = "bindings/python/tests";

/// Makes a virtual environment with the pinned tools, unless a working one is there.
pub fn install_tools(workspace: &Workspace) -> Result<()> {
    let wanted = fs::read(workspace.root.join(REQUIREMENTS)).context(REQUIREMENTS)?;
    let record = environment_dir(workspace).join("requirements.txt");
    let works = || ask(tool(workspace, "pip").arg("--version")).is_some();
    if fs::read(&record).is_ok_and(|installed| installed == wanted) && works() {
        return Ok(());
    }
    // The python3-venv package serves the system's Python, which need not be first on the path.
    let system_python = Some("/usr/bin/python3").filter(|path| Path::new(path).exists());
    run(workspace
        .command(system_python.unwrap_or("python3"))
        .args(["-m", "venv", "--clear"])
        .arg(environment_dir(workspace)))?;
    run(pip_install(workspace).args(["--requirement", REQUIREMENTS]))?;
    Ok(fs::write(record, wanted)?)
}

/// Builds the wheel with one of Cargo's profiles, and installs it beside the tools.
pub fn install_package(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let wheels = workspace.fresh_directory("python-wheel")?;
    // It takes only the time that tests leave, and in its own directory holds none of Cargo's locks.
    run(workspace
        .command("nice")
        .args(["-n", "19"])
        .arg(environment_dir(workspace).join("bin/maturin"))
        .args(["build", "--profile", profile.name, "--compression-level", "1", "--interpreter"])
        .arg(environment_dir(workspace).join("bin/python"))
        .arg("--target-dir")
        .arg(workspace.target_dir.join("python-build"))
        .arg("--out")
        .arg(&wheels)
        // Optimising would take longer than it saves the tests.
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0"))?;
    let wheel = fs::read_dir(&wheels)?.next().context("maturin made no wheel")??.path();
    run(pip_install(workspace).args(["--force-reinstall", "--no-index"]).arg(&wheel))?;
    Ok(wheel)
}

/// The source distribution, and the wheel.
pub fn distributions(workspace: &Workspace, out: &Path) -> Result<()> {
    run(tool(workspace, "maturin").args(["sdist", "--out"]).arg(out))?;
    run(tool(workspace, "maturin")
        .args(["build", "--release", "--strip", "--target-dir"])
        .arg(workspace.target_dir.join("python-build"))
        .arg("--out")
        .arg(out))
}

/// Checks or records the surfaces of the installed package, of `prefix`, and of Cargo's docs.
pub fn surface(workspace: &Workspace, verb: &str, prefix: &Path) -> Command {
    let mut python = tool(workspace, "python");
    python.args(["surface/compare.py", verb]).arg(prefix).arg(workspace.target_dir.join("doc"));
    python
}

/// Tests the package as a user gets it, beside the examples of `profile` and all that is in `prefix`.
pub fn pytest(
    workspace: &Workspace,
    profile: Profile,
    wheel: &Path,
    prefix: &Path,
) -> Result<Command> {
    let mut pytest = tool(workspace, "pytest");
    pytest.args(["--quiet", "-p", "no:cacheprovider", "--numprocesses", "2", TESTS]);
    pytest.env("PERDURE_WHEEL", wheel).env("PERDURE_PROGRAMS", workspace.programs(profile));
    pytest.env("PERDURE_PREFIX", prefix);
    pytest.env("HYPOTHESIS_STORAGE_DIRECTORY", workspace.target_dir.join("hypothesis"));
    pytest.env("PERDURE_WEED", crate::setup::seaweedfs(workspace)?);
    Ok(pytest)
}

pub fn bench_remotes(workspace: &Workspace) -> Result<()> {
    let server = crate::setup::seaweedfs(workspace)?;
    run(tool(workspace, "python").arg("benches/remote.py").env("PERDURE_WEED", server))
}

fn pip_install(workspace: &Workspace) -> Command {
    let mut pip = tool(workspace, "pip");
    pip.args(["install", "--quiet", "--disable-pip-version-check"]);
    pip
}

pub fn check(workspace: &Workspace) -> Result<()> {
    let files = python_files(&workspace.root).context("cannot list the Python files")?;
    let ruff = || {
        let mut ruff = tool(workspace, "ruff");
        ruff.env("RUFF_CACHE_DIR", workspace.target_dir.join("ruff-cache"));
        ruff
    };
    run(ruff().arg("check").args(&files))?;
    run(ruff().args(["format", "--check"]).args(&files))?;
    run(tool(workspace, "mypy")
        .env("MYPY_CACHE_DIR", workspace.target_dir.join("mypy-cache"))
        .args(files.iter().filter(|file| !is_test(file))))
}

fn environment_dir(workspace: &Workspace) -> PathBuf {
    workspace.target_dir.join("python-tools")
}

fn tool(workspace: &Workspace, name: &str) -> Command {
    workspace.command(environment_dir(workspace).join("bin").join(name))
}

/// Paths relative to `root`, leaving out hidden directories, build output and environments.
fn python_files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending_dirs = vec![PathBuf::new()];
    while let Some(dir) = pending_dirs.pop() {
        for entry in fs::read_dir(root.join(&dir))? {
            let entry = entry?;
            let path = dir.join(entry.file_name());
            if !entry.file_type()?.is_dir() {
                if path.extension().is_some_and(|e| e == "py" || e == "pyi") {
                    files.push(path);
                }
            } else if !is_generated(&entry) {
                pending_dirs.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

fn is_generated(dir: &fs::DirEntry) -> bool {
    let name = dir.file_name();
    let holds = |marker| dir.path().join(marker).exists();
    name == "target"
        || name.as_encoded_bytes().starts_with(b".")
        || holds("CACHEDIR.TAG")
        || holds("pyvenv.cfg")
}

fn is_test(file: &Path) -> bool {
    file.iter().any(|part| {
        part == "tests" || part == "conftest.py" || part.as_encoded_bytes().starts_with(b"test_")
    })
}
