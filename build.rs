//! These folders are embedded in the executable. This makes Cargo notice a new file in one of them.

fn main() {
    for folder in ["guest-lib", "labs", "examples", "docs"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
