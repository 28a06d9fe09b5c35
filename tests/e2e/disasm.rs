//! `m2s-rs disasm`, against NVIDIA's disassemblers and on bad input.

use std::path::Path;
use std::process::Command;

use crate::support::{Finished, build, build_with_real_nvcc, finish, m2s, repo, source};

const MODULE: &str = "tests/disasm/module.cu";

fn disasm(options: &[&str], file: &Path) -> Finished {
    finish(m2s().arg("disasm").args(options).arg(file))
}

fn disasm_bytes(options: &[&str], bytes: &[u8]) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    disasm(options, file.path())
}

fn check_against_nvidia() -> Command {
    let mut command = Command::new(repo("scripts/check-disassembly"));
    command.args(["--program", env!("CARGO_BIN_EXE_m2s-rs")]);
    command
}

#[test]
fn bare_code_is_listed_and_unknown_words_fail_the_command() {
    let words = [0x0880_b8b0_a0a0_8cc0_u64, 0x1800_0000_0000_003c, 0x1200_7fff_fc1c_003c, 3];
    let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let listing = disasm_bytes(&["--raw"], &code[..24]).success().stdout;
    let expected = "/* 0x0880b8b0a0a08cc0 */ /*0008*/ @P0 EXIT; /* 0x180000000000003c */ \
                    /*0010*/ BRA 0x10; /* 0x12007ffffc1c003c */";
    assert_eq!(listing.split_whitespace().collect::<Vec<_>>().join(" "), expected);

    let failed = disasm_bytes(&["--raw"], &code).expect_status(125).stderr_has("1 word is not an sm_35 instruction");
    assert!(failed.stdout.contains("BRA 0x10") && failed.stdout.contains("(unknown)"));
}

#[test]
fn bad_input_is_named() {
    disasm(&[], Path::new("no-such-file")).expect_status(125).stderr_has("no-such-file: No such file");
    disasm(&[], &source("notes.txt", "text")).expect_status(125).stderr_has("not a cubin, a fat binary or an ELF file");
    disasm(&[], Path::new("/bin/true")).expect_status(125).stderr_has("no machine code for Kepler");
    disasm_bytes(&["--raw"], &[0; 12]).expect_status(125).stderr_has("12 bytes are not");
    disasm_bytes(&[], &[0x50, 0xed, 0x55, 0xba, 1]).expect_status(125).stderr_has("cut off");
}

#[test]
#[ignore = "needs nvdisasm and python3; run scripts/test"]
fn random_words_are_printed_or_rejected_as_nvdisasm_does() {
    finish(check_against_nvidia().args(["--words", "50000"])).success();
}

#[test]
#[ignore = "needs nvcc and python3; run scripts/test"]
fn every_kind_of_file_is_listed_as_cuobjdump_does() {
    let flags: [&[&str]; 5] =
        [&["-cubin"], &["-cubin", "-m32"], &["-fatbin", "-G"], &["-c", "-rdc=true"], &["-Xfatbin", "-compress-all"]];
    let host = source("main.cpp", "int main() {}");
    let files = flags.map(|flags| match flags {
        ["-Xfatbin", ..] => {
            let program = host.with_file_name("program");
            finish(m2s().arg("cc").args(flags).arg("-o").arg(&program).arg(repo(MODULE)).arg(&host)).success();
            program
        }
        _ => build(MODULE, flags),
    });
    finish(check_against_nvidia().args(files)).success();
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn source_lines_stand_before_their_instructions() {
    for flag in ["-lineinfo", "-G"] {
        let cubin = build(MODULE, &["-cubin", flag]);
        let listing = disasm(&["--source", "--function", "kernel"], &cubin).success().stdout;
        let before_barrier = listing.split("BAR.SYNC").next().unwrap();
        let line = before_barrier.rsplit("//## ").next().unwrap();
        assert!(line.contains("module.cu\", line 19\n\t// __syncthreads();"), "{line}");
        disasm(&["--function", "absent"], &cubin).expect_status(125).stderr_has("no function's name contains `absent`");
    }
    disasm(&["--source"], &build(MODULE, &["-cubin"])).expect_status(125).stderr_has("build it with -lineinfo");
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn code_for_another_architecture_is_named() {
    let cubin = build_with_real_nvcc(MODULE, &["-cubin", "-arch=sm_52"]);
    disasm(&[], &cubin).expect_status(125).stderr_has("the code is for sm_52");
    disasm(&["--arch", "sm_37"], &build(MODULE, &["-fatbin"]))
        .expect_status(125)
        .stderr_has("no machine code for sm_37");
}
