//! Tells Cargo about the folders that are embedded in the executable, so that it notices a new file in them.

fn main() {
    for folder in ["guest-lib", "labs", "examples"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
