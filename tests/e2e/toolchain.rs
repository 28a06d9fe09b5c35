//! `m2s-rs cc` and `m2s-rs setup`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;
use crate::workloads::WORKLOADS;

/// The toolkit as `setup` leaves it where there is no nvcc.
pub fn toolkit_for_clang(folder: &Path) {
    fs::create_dir_all(folder.join("bin")).unwrap();
    for part in ["bin/ptxas", "include", "lib64", "nvvm"] {
        std::os::unix::fs::symlink(cuda_home().join(part), folder.join(part)).unwrap();
    }
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn the_examples_cubin_is_what_its_source_builds_to() {
    let code = |cubin| finish(m2s().arg("disasm").arg(cubin)).success().stdout;
    assert_eq!(code(repo("examples/vector_add.cubin")), code(build("examples/vector_add.cu", &["-cubin"])));
}

#[test]
#[ignore = "needs nvcc and make; run scripts/test"]
fn a_makefile_for_nvcc_builds_a_static_guest() {
    let folder = tempfile::tempdir().unwrap();
    let rules = format!(
        "saxpy: saxpy.o\n\t$(NVCC) -cudart shared -o $@ $^ -lcuda\nsaxpy.o: {}\n\t\
         $(NVCC) -ccbin g++ -m64 -gencode arch=compute_35,code=sm_35 -c $<\n",
        repo("workloads/saxpy.cu").display()
    );
    fs::write(folder.path().join("Makefile"), rules).unwrap();
    finish(Command::new("make").arg(format!("NVCC={} cc", env!("CARGO_BIN_EXE_m2s-rs"))).current_dir(&folder))
        .success();
    assert_eq!(run(&[], folder.path().join("saxpy"), &["100"]).success().stdout, "PASS saxpy (0 wrong)\n");
}

#[test]
#[ignore = "needs clang and CUDA's headers; run scripts/test"]
fn clang_builds_the_workloads_and_says_what_needs_nvcc() {
    let folder = tempfile::tempdir().unwrap();
    toolkit_for_clang(folder.path());
    let with_clang =
        |arguments: &[&str]| finish(m2s().env("M2S_CUDA_HOME", folder.path()).current_dir(repo("")).args(arguments));
    for (name, size) in WORKLOADS {
        let finished = with_clang(&["run", &format!("workloads/{name}.cu"), size]).success();
        assert_eq!(finished.stdout, format!("PASS {name} (0 wrong)\n"));
    }
    with_clang(&["cc", "-rdc=true", "workloads/saxpy.cu"]).expect_status(125).stderr_has("-rdc=true needs nvcc");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn setup_uses_the_compiler_that_is_there_and_names_its_licence() {
    let finished = finish(m2s().arg("setup")).success().stderr_has("NVIDIA's licence");
    assert_eq!(Path::new(finished.stdout.trim_end()), cuda_home());
}

#[test]
fn a_toolkit_folder_without_a_compiler_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let finished = finish(m2s().env("M2S_CUDA_HOME", folder.path()).args(["cc", "x.cu"]));
    finished.expect_status(125).stderr_has("M2S_CUDA_HOME").stderr_has("bin/nvcc");
}
