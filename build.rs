//! guest-lib is embedded in the executable. This makes Cargo notice a new file in it.

fn main() {
    println!("cargo::rerun-if-changed=guest-lib");
}
