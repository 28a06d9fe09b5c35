//! Multi2Sim's command line.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::run::{echo, vector_add};
use crate::support::*;

type Ini = BTreeMap<String, BTreeMap<String, String>>;

fn parse(text: &str) -> Ini {
    let (mut ini, mut section) = (Ini::new(), String::new());
    for line in text.lines() {
        if line.starts_with('[') {
            section = line.trim_matches(['[', ']', ' ']).into();
        } else if let Some((key, value)) = line.split_once(" = ") {
            ini.entry(section.clone()).or_default().insert(key.into(), value.into());
        }
    }
    ini
}

fn sum(ini: &Ini, sections: &str, keys: &str) -> u64 {
    let entries = ini.iter().filter(|(name, _)| name.starts_with(sections)).flat_map(|(_, entries)| entries);
    entries.filter(|(key, _)| key.ends_with(keys)).map(|(_, value)| value.parse::<u64>().unwrap()).sum()
}

fn m2s_in(folder: &Path, options: &str, program: &Path, arguments: &[&str]) -> Finished {
    finish(m2s().current_dir(folder).args(options.split_whitespace()).arg(program).args(arguments))
}

#[test]
fn the_defaults_are_functional_mode_and_status_0() {
    let summary =
        parse(&finish(m2s().arg(vector_add())).success().stderr_has("; Simulation Statistics Summary").stderr);
    assert_eq!(summary["General"]["SimEnd"], "ContextsFinished");
    assert!(!summary["General"].contains_key("Cycles"));
    assert_eq!(summary["Kepler"]["FP32Instructions"], "65536");
    assert_eq!(sum(&summary, "Kepler", "Instructions"), 2 * sum(&summary, "Kepler", "TotalInstructions"));
    let detailed = parse(&m2s_in(&repo(""), "--kpl-sim detailed", &vector_add(), &[]).success().stderr);
    assert_eq!(summary["Kepler"], detailed["Kepler"]);
    finish(m2s().arg(echo()).arg("fail")).success();
}

#[test]
fn reports_follow_the_configuration_and_add_up() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("gpu.ini"), "\u{feff}[ device ]\r\nnumsms = 0x4\r\n[ SPU ]\r\nReadLatency = 3\r\n")
        .unwrap();
    let options = "--kpl-sim detailed --kpl-config gpu.ini --kpl-report r.ini --mem-report m.ini";
    m2s_in(folder.path(), options, &vector_add(), &[])
        .success()
        .stderr_has("ReadLatency has no meaning")
        .stderr_has("units.fp32_latency");
    let [report, memory] = ["r.ini", "m.ini"].map(|name| parse(&fs::read_to_string(folder.path().join(name)).unwrap()));
    assert_eq!(report["Config.Device"]["NumSM"], "4");
    assert!(report.contains_key("SM 3") && !report.contains_key("SM 4"));
    assert_eq!(sum(&report, "SM ", "BlockCount"), 256);
    assert_eq!(sum(&report, "SM ", " Instructions"), sum(&report, "Device", "Instructions"));
    assert_eq!(sum(&memory, "kpl-l2-", "Writes"), 65536 * 4 / 128);
}

#[test]
fn the_detailed_cpu_follows_both_files_and_reports_under_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let cpu = "[ General ]\nCores = 2\nFrequency = 2000\n[ Pipeline ]\nDecodeWidth = 2\nCommitWidth = 2\n\
               [ Queues ]\nRobSize = 32\nRfIntSize = 80\n[ BranchPredictor ]\nKind = NotTaken\n\
               [ FunctionalUnits ]\nIntMult.OpLat = 10\n";
    let mut memory = String::from(
        "[CacheGeometry small]\nSets = 64\nAssoc = 2\nBlockSize = 32\nLatency = 2\nPolicy = FIFO\nPorts = 2\n\
         [CacheGeometry large]\nSets = 512\nAssoc = 4\nBlockSize = 32\nLatency = 20\n\
         [Module last]\nType = Cache\nGeometry = large\nLowModules = mm\n[Module mm]\nType = MainMemory\nLatency = 200\n",
    );
    for core in 0..2 {
        memory += &format!(
            "[Module first-{core}]\nType = Cache\nGeometry = small\nLowModules = last\n\
             [Entry core-{core}]\nArch = x86\nCore = {core}\nThread = 0\nModule = first-{core}\n"
        );
    }
    fs::write(folder.path().join("cpu.ini"), cpu).unwrap();
    fs::write(folder.path().join("mem.ini"), &memory).unwrap();
    let options = "--x86-sim detailed --x86-config cpu.ini --mem-config mem.ini --x86-report r.ini --mem-report m.ini";
    let chains = build_with("gcc", "examples/cpu/chains.c", &["-O2"]);
    let finished = m2s_in(folder.path(), options, &chains, &["100000"]).success();
    let finished = finished.stderr_has("RfIntSize has no meaning").stderr_has("] Ports has no meaning");
    assert_eq!(finished.stderr.matches("warning").count(), 2, "{}", finished.stderr);
    // Ten cycles at 2 GHz.
    assert!(finished.stdout.starts_with("dependent: 5.0"), "{}", finished.stdout);
    let [report, modules] =
        ["r.ini", "m.ini"].map(|name| parse(&fs::read_to_string(folder.path().join(name)).unwrap()));
    assert_eq!([&report["Config.Queues"]["RobSize"], &report["Config.Pipeline"]["CommitWidth"]], ["32", "2"]);
    assert_eq!(report["Global"]["Cycles"], parse(&finished.stderr)["x86"]["Cycles"]);
    assert!(sum(&report, "Core 0", "Mispred") > 50000);
    assert_eq!([&modules["first-0"]["ReplacementPolicy"], &modules["last"]["Sets"]], ["FIFO", "512"]);
    assert_eq!(modules["last"]["Misses"], modules["mm"]["Reads"]);

    fs::write(folder.path().join("mem.ini"), memory.replace("LowModules = mm", "LowModules = last")).unwrap();
    m2s_in(folder.path(), options, &chains, &[]).expect_status(1).stderr_has("lead to no main memory");
}

#[test]
fn contexts_run_beside_the_program_on_the_command_line() {
    let folder = tempfile::tempdir().unwrap();
    let contexts = format!(
        "[ Context 0 ]\nExe = {}\nArgs = a  b\nEnv = 'WORD=c d'\nStdout = out\nColour = red\nStdn = in\n",
        echo().display()
    );
    fs::write(folder.path().join("ctx.ini"), contexts).unwrap();
    let finished = m2s_in(folder.path(), "--ctx-config ctx.ini", &echo(), &["typed"])
        .success()
        .stderr_has("Colour")
        .stderr_has("is Stdin");
    assert_eq!(finished.stdout, "typed\n");
    assert_eq!(fs::read_to_string(folder.path().join("out")).unwrap(), "a\nb\nc d\n");
}

#[test]
fn a_limit_ends_the_run_under_its_old_name() {
    let summary = parse(&m2s_in(&repo(""), "--x86-max-inst 100K", &echo(), &["spin"]).success().stderr);
    assert_eq!([&summary["General"]["SimEnd"], &summary["x86"]["Instructions"]], ["x86MaxInst", "100000"]);
}

#[test]
fn no_option_is_ignored_in_silence() {
    let with = |options| m2s_in(&repo(""), options, &echo(), &[]);
    with("--x86-config cpu.ini --net-config net.ini --net-msg-size 4 --dram-sim --dram-config dram.ini")
        .success()
        .stderr_has("without --x86-sim detailed")
        .stderr_has("crossbar");
    with("--net-traffic-pattern uniform").success().stderr_has("--net-traffic-pattern has no meaning here");
    m2s_in(&repo(""), "", &echo(), &["--kpl-sim", "detailed"]).success().stderr_has("--kpl-sim goes to the program");
    with("--kpl-simm detailed").expect_status(1).stderr_has("--kpl-sim,");
    with("--max-time 1 --max-time 2").expect_status(1).stderr_has("twice");
    with("--kpl-config absent.ini").expect_status(1).stderr_has("absent.ini");
    with("--kpl-config /dev/zero").expect_status(1).stderr_has("limit of 16 MiB");
    with("--si-sim detailed").expect_status(1).stderr_has("--kpl-sim, since only x86 and Kepler");
    with("--kpl-sim=detailed").expect_status(1).stderr_has("write --kpl-sim detailed");
    with("--kpl-disasm examples/vector_add.cubin").expect_status(1).stderr_has("runs nothing");
}

#[test]
fn the_reports_of_a_run_that_was_cut_short_say_so_and_logs_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let options = "--kpl-sim detailed --kpl-max-cycles 9 --kpl-report r.ini --cuda-debug log --x86-debug-syscall log";
    m2s_in(folder.path(), options, &vector_add(), &[]).success();
    let [report, log] = ["r.ini", "log"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
    assert!(report.starts_with("; These statistics are partial: the run ended by KplMaxCycles."), "{report}");
    assert!(log.starts_with("[pid  1000] brk(") && log.contains("Announce(") && log.contains("ioctl("), "{log}");
}

#[test]
fn host_code_is_listed_at_the_addresses_that_objdump_gives() {
    let object =
        build_with("gcc", "tests/fuzz/launch.c", &["-O2", "-c", "-I", repo("guest-lib/include").to_str().unwrap()]);
    let places = |listing: Finished| -> Vec<String> {
        let lines = listing.success().stdout.lines().map(String::from).collect::<Vec<_>>();
        lines.iter().filter_map(|line| Some(line.rsplit_once('\t')?.0.split_whitespace().collect())).collect()
    };
    let ours = finish(m2s().arg("--x86-disasm").arg(&object));
    assert!(ours.stdout.contains("<main>:") && ours.stdout.contains("\tret"), "{}", ours.stdout);
    assert_eq!(
        places(ours),
        places(finish(std::process::Command::new("objdump").args(["-d", "--insn-width=15"]).arg(object)))
    );
}
