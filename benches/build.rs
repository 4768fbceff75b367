//! Compiles the C peers. Each is a program of its own, because PMDK reads its
//! settings from the environment once, when it is loaded.

use std::path::PathBuf;

const PEERS: [(&str, &str); 4] = [
    ("pmdk_list", "-lpmemobj"),
    ("pmdk_transaction", "-lpmemobj"),
    ("lmdb_commit", "-llmdb"),
    ("lmdb_deferred", "-llmdb"),
];

fn main() {
    println!("cargo::rerun-if-changed=peers");
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let compiler = cc::Build::new()
        .opt_level(2)
        .debug(false)
        // Code for a shared library would reach PMDK's per-thread pool cache through a call.
        .pic(false)
        // GCC would move a PMEMoid through a vector register and the stack at every step of a
        // walk, which makes PMDK look more than twice as slow as it is.
        .flag("-fno-tree-slp-vectorize")
        .warnings(true)
        .extra_warnings(true)
        .get_compiler();
    for (peer, library) in PEERS {
        let status = compiler
            .to_command()
            .arg(format!("peers/{peer}.c"))
            .arg(library)
            .arg("-o")
            .arg(out_dir.join(peer))
            .status();
        if !status.is_ok_and(|status| status.success()) {
            eprintln!(
                "cannot build peers/{peer}.c: it needs a C compiler, libpmemobj-dev and \
                 liblmdb-dev, which `cargo xtask bench` installs"
            );
            std::process::exit(1);
        }
    }
}
