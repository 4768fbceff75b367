//! Compiles the contestants in C and C++. Each is a program of its own, because PMDK reads its
//! settings from the environment once, when it is loaded.

use std::fs;
use std::path::{Path, PathBuf};

const HEADER_PARTS: &str = "../bindings/c/include/parts";

/// What is made, from what, and with which flags. Perdure's library may not be built yet, so the
/// programs that need it are left as object files, for `peer::link_to_library`.
const PEERS: &[(&str, &str, &str)] = &[
    ("boost_records", "peers/boost_records.cpp", "-std=c++17 -pthread -lrt"),
    ("file_calls", "peers/file_calls.c", "-std=gnu17"),
    ("file_mixes", "peers/file_mixes.c", "-pthread -lm"),
    ("leveldb_records", "peers/leveldb_records.c", "-lleveldb"),
    ("lmdb_commit", "peers/lmdb_commit.c", "-llmdb"),
    ("lmdb_deferred", "peers/lmdb_deferred.c", "-llmdb"),
    ("lmdb_records", "peers/lmdb_records.c", "-llmdb"),
    ("malloc_b_tree", "peers/b_tree.c", "-DIN_MALLOC"),
    ("malloc_linked_list", "peers/linked_list.c", "-DIN_MALLOC"),
    ("pmdk_aggregate", "peers/pmdk_aggregate.c", "-lpmemobj"),
    ("pmdk_b_tree", "peers/b_tree.c", "-DIN_PMDK -lpmemobj"),
    ("pmdk_hash", "peers/pmdk_hash.c", "-lpmemobj"),
    ("pmdk_list", "peers/pmdk_list.c", "-lpmemobj"),
    ("pmdk_recovery", "peers/recovery.c", "-DIN_PMDK -lpmemobj"),
    ("pmdk_red_black", "peers/pmdk_red_black.c", "-lpmemobj"),
    ("pmdk_transaction", "peers/pmdk_transaction.c", "-lpmemobj"),
    ("aggregate.o", "../examples/c/aggregate.c", "-c"),
    ("pool_b_tree.o", "peers/b_tree.c", "-c -DIN_POOL"),
    ("pool_linked_list.o", "peers/linked_list.c", "-c -DIN_POOL"),
    ("pool_recovery.o", "peers/recovery.c", "-c -DIN_POOL"),
    ("pool_relocation.o", "peers/pool_relocation.c", "-c"),
    ("pool_threads.o", "peers/pool_threads.c", "-c -pthread"),
];

fn main() -> anyhow::Result<()> {
    for input in ["peers", "../examples/c", HEADER_PARTS] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out_dir.join("perdure.h"), xtask::install::header(Path::new(HEADER_PARTS))?)?;
    for (made, source, flags) in PEERS {
        let mut command = compiler(source.ends_with(".cpp")).to_command();
        command.arg("-I").arg(&out_dir).arg(source).args(flags.split(' '));
        if !command.arg("-o").arg(out_dir.join(made)).status().is_ok_and(|it| it.success()) {
            eprintln!(
                "cannot build {source}: it needs C and C++ compilers, libpmemobj-dev, \
                 liblmdb-dev, libleveldb-dev and libboost-dev, which `cargo xtask bench` installs"
            );
            std::process::exit(1);
        }
    }
    Ok(())
}

fn compiler(is_cpp: bool) -> cc::Tool {
    cc::Build::new()
        .cpp(is_cpp)
        .opt_level(2)
        .debug(false)
        // Code for a shared library would reach PMDK's per-thread pool cache through a call.
        .pic(false)
        // GCC would move a PMEMoid through a vector register and the stack at every step of a
        // walk, which makes PMDK look more than twice as slow as it is.
        .flag("-fno-tree-slp-vectorize")
        .warnings(true)
        .extra_warnings(true)
        .get_compiler()
}
