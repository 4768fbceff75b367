fn main() {
    // A program may define `statx`, say, by way of `syscall`, which here leads back to `statx`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    println!("cargo::rerun-if-changed=build.rs");
}
