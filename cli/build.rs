//! Has the linker send the binary's calls of `malloc` and its kin to `src/allocator.rs`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for function in ["malloc", "calloc", "posix_memalign", "realloc", "free"] {
        println!("cargo::rustc-link-arg=-Wl,--wrap={function}");
    }
}
