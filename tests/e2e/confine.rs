//! Confined runs and commands, and their quotas. Every file and socket that is tried is the test's own.

use std::fs::{self, File};
use std::io::ErrorKind::WouldBlock;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const SECRET: &str = "the_secret_text";
const NO_LANDLOCK: &str = "this kernel has no Landlock";

/// The confined folder `work`, with `secret` and `data` beside it.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::Builder::new().prefix("odd, name").tempdir().unwrap());
        ["work/out", "secret", "data"].iter().for_each(|name| fs::create_dir_all(site.path(name)).unwrap());
        fs::write(site.path("secret/file"), SECRET).unwrap();
        fs::write(site.path("data/file"), "data").unwrap();
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `m2s-rs`, started in the confined folder.
    fn m2s(&self) -> Command {
        let mut command = m2s();
        command.current_dir(self.path("work"));
        command
    }

    fn run(&self, options: &[&str], program: impl AsRef<Path>, arguments: &[&str]) -> Finished {
        run_with(self.m2s(), &[&["--confine", "."], options].concat(), program.as_ref(), arguments)
    }

    fn confined(&self, options: &[&str], program: impl AsRef<Path>, arguments: &[&str]) -> Finished {
        let mut command = self.m2s();
        finish(command.args(["confined", "--write", "."]).args(options).arg("--").arg(program.as_ref()).args(arguments))
    }

    fn names_in_work(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("work")).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }
}

/// Does `work` on a thread whose children find no Landlock in the kernel.
fn without_landlock<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let (rules, missing) = ([(libc::SYS_landlock_create_ruleset, vec![])], SeccompAction::Errno(libc::ENOSYS as u32));
    let filter =
        SeccompFilter::new(rules.into(), SeccompAction::Allow, missing, std::env::consts::ARCH.try_into().unwrap());
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    let thread = || seccompiler::apply_filter(&filter).map(|()| work()).unwrap();
    std::thread::scope(|scope| scope.spawn(thread).join().unwrap())
}

fn has_landlock() -> bool {
    !Site::new().confined(&[], "true", &[]).success().stderr.contains(NO_LANDLOCK)
}

/// Runs `tests/linux/confined.c` behind the words of `launcher`, and returns what was added to the standard error.
fn check_walls(launcher: &[&str], program: &Path, layer: &str) -> String {
    let site = Site::new();
    fs::copy(program, site.path("secret/program")).unwrap();
    fs::write(site.path("log"), "earlier\n").unwrap();
    let name = site.0.path().to_str().unwrap();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let named = UnixDatagram::bind(site.path("data/socket")).unwrap();
    let nameless = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let state = || {
        let describe = |file: PathBuf| {
            let status = file.metadata().unwrap();
            (status.permissions(), status.modified().unwrap(), status.len(), file)
        };
        ["secret", "data"].map(|folder| Vec::from_iter(files_under(&site.path(folder)).into_iter().map(describe)))
    };
    let before = state();

    let mut shell = Command::new("sh");
    shell.args(["-c", r#"exec "$@" 9<../secret/file 0<>../data/file 2>>../log"#, "sh", env!("CARGO_BIN_EXE_m2s-rs")]);
    let ports = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port().to_string());
    shell.args(launcher).arg(program).arg(layer).args(ports).arg(name).arg(std::process::id().to_string());
    let finished = finish(shell.current_dir(site.path("work")).env("TOKEN", SECRET));
    let log = fs::read_to_string(site.path("log")).unwrap();
    assert_eq!(finished.status, 0, "{}{log}", finished.stdout);
    assert!(log.starts_with("earlier\n") && log.ends_with("later\n"), "{log}");
    assert_eq!((state(), fs::read_to_string(site.path("data/file")).unwrap()), (before, "data".into()));
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    assert_eq!([tcp.accept().unwrap_err().kind(), udp.recv(&mut [0]).unwrap_err().kind()], [WouldBlock; 2]);
    for socket in [named, nameless] {
        assert_eq!(socket.set_nonblocking(true).and_then(|()| socket.recv(&mut [0])).unwrap_err().kind(), WouldBlock);
    }
    if layer == "emulated" {
        let stats: Value = serde_json::from_slice(&fs::read(site.path("work/out/stats.json")).unwrap()).unwrap();
        assert_eq!(stats["exit"]["status"], 0);
    }
    log
}

const RUN: [&str; 8] =
    ["run", "--mode=functional", "--confine=.", "--confine-read", "../data", "--stats", "out/stats.json", "--"];

fn prober() -> PathBuf {
    build("tests/linux/confined.c", &[])
}

#[test]
fn the_emulated_calls_confine_a_guest_alone() {
    let program = prober();
    assert!(without_landlock(|| check_walls(&RUN, &program, "emulated")).contains(NO_LANDLOCK));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_kernel_confines_a_command_alone() {
    if has_landlock() {
        check_walls(&["confined", "--write=.", "--read=../data", "--"], &prober(), "kernel");
    }
}

#[test]
fn both_layers_together_leave_a_guest_its_own_folder() {
    check_walls(&RUN, &prober(), "emulated");
}

#[test]
fn every_thread_of_the_simulator_is_restricted() {
    let site = Site::new();
    let mut command = site.m2s();
    command.args(["run", "--confine=.", "sh", "-c", "echo; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
    let statuses = Vec::from_iter(threads.map(|it| fs::read_to_string(it.unwrap().path().join("status")).unwrap()));
    child.wait().unwrap();
    assert!(!has_landlock() || statuses.iter().all(|it| it.contains("NoNewPrivs:\t1") && it.contains("Seccomp:\t2")));
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_confined_cuda_program_has_the_same_statistics_and_outputs() {
    let site = Site::new();
    let outputs = ["--trace", "../secret/run.trace", "--report", "../secret/page.html", "--threads", "2"];
    let (sources, cache) = (repo("examples"), cuda_home().parent().unwrap().to_owned());
    let passed = ["--confine-env=M2S_CACHE_DIR", "--confine=.", "--confine-read", sources.to_str().unwrap()];
    let shared = build_with_real_nvcc("examples/horner.cu", &["-arch=sm_35", "-cudart", "shared"]);
    for program in [build("examples/horner.cu", &[]), shared] {
        let [confined, plain] = [&passed[..], &[]].map(|options| {
            let mut command = site.m2s();
            let same = [("HOME", "/.home"), ("PATH", "/usr/local/bin:/usr/bin:/bin"), ("TMPDIR", "/.home")];
            command.env_clear().envs(same).env("M2S_CACHE_DIR", &cache);
            let mut finished = run_with(command, &[&outputs, options].concat(), &program, &[]).success();
            finished.stats["host"].take();
            assert!(fs::read(site.path("secret/page.html")).unwrap().starts_with(b"<!doctype html>"));
            (finished.stdout, finished.stats, fs::read(site.path("secret/run.trace")).unwrap())
        });
        assert_eq!((confined.0, confined.1), (plain.0, plain.1));
        assert!(confined.2 == plain.2, "the traces differ");
    }
    assert_eq!(site.names_in_work(), ["out"]);
}

#[test]
fn an_output_does_not_follow_a_link_in_the_confined_folder() {
    let site = Site::new();
    symlink("../secret/new.json", site.path("work/s.json")).unwrap();
    site.run(&["--stats", "s.json"], "true", &[]).expect_status(125).stderr_has("is a link in the confined folder");
    symlink("../secret/file", site.path("work/linked.c")).unwrap();
    assert!(!site.run(&[], "linked.c", &[]).expect_status(126).stderr.contains(SECRET));
}

#[test]
fn a_source_is_compiled_confined() {
    let site = Site::new();
    let run_source = |text: &str| {
        fs::write(site.path("work/main.c"), text).unwrap();
        site.run(&["--confine-read", "../data"], "main.c", &[])
    };
    for text in ["#include \"../secret/file\"", r#"asm(".incbin \"../secret/file\""); int main() {}"#] {
        assert!(!run_source(text).expect_status(126).stderr_has("cannot be built").stderr.contains(SECRET));
    }
    run_source("int data = 7; int main() { return\n#include \"../data/file\"\n; }").expect_status(7);
    assert_eq!(site.names_in_work(), ["main.c", "out"]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn the_driver_reads_no_file_for_a_guest_that_the_guest_could_not() {
    let text = r#"#include <cuda.h>
        #include <stdio.h>
        int main() {
            CUcontext context; CUmodule module; CUfunction kernel;
            cuInit(0); cuCtxCreate(&context, 0, 0);
            printf("%d", cuModuleLoad(&module, "../secret/file"));
            cuModuleLoadData(&module, ".version 6.0\n.target sm_35\n.address_size 64\n.file 1 \"../secret/file\"\n"
                ".visible .entry k() {\n.loc 1 1 1\ntrap;\n}\n");
            cuModuleGetFunction(&kernel, module, "k");
            printf(" %d", cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
            cuCtxSynchronize();
        }"#;
    let (site, program) = (Site::new(), build(source("reader.cu", text), &["-lcuda"]));
    let run = || site.run(&[], &program, &[]).success();
    for finished in [run(), without_landlock(run)] {
        assert_eq!(finished.stdout, "301 0");
        assert!(!format!("{finished:?}").contains(SECRET));
    }
    assert_eq!(site.names_in_work(), ["out"]);
}

const QUOTAS: [&str; 3] = ["--max-processes=20", "--max-memory=64MiB", "--max-output=100KiB"];
const PROCESSES: &str = "20 processes";
const MEMORY: &str = "67108864 bytes of memory";
const OUTPUT: &str = "102400 bytes of output";

#[test]
fn each_quota_ends_a_run_at_the_same_instruction_every_time() {
    let program = build("tests/linux/greedy.c", &[]);
    let cases = [
        (PROCESSES, "threads children"),
        (MEMORY, "heap shared segments memfd"),
        (OUTPUT, "text names holes length nameless"),
    ];
    for (quota, (cause, kinds)) in QUOTAS.into_iter().zip(cases) {
        for kind in kinds.split(' ') {
            let [first, second] = [(); 2].map(|()| Site::new().run(&[quota], &program, &[kind]).expect_status(124));
            assert_eq!(first.stats["exit"]["cause"], cause, "{kind}");
            assert_eq!(first.stats["x86"]["instructions"], second.stats["x86"]["instructions"], "{kind}");
            assert_eq!(first.stdout.len(), if kind == "text" { 100 << 10 } else { 0 });
            first.stderr_has(&format!("stopped at the limit of {cause}"));
        }
    }
    Site::new().run(&QUOTAS, &program, &["nothing"]).success();
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn device_memory_and_device_printf_count_too() {
    let text = r#"#include <stdio.h>
        __global__ void talk() { printf("%0100d\n", 0); }
        int main(int argc, char **) {
            void *memory;
            if (argc > 1) return cudaMalloc(&memory, 100 << 20);
            talk<<<4, 512>>>();
            cudaDeviceSynchronize();
        }"#;
    let program = build(source("greedy.cu", text), &[]);
    let options = [&QUOTAS[..], &["--mode=functional"]].concat();
    assert_eq!(run(&options, &program, &["memory"]).expect_status(124).stats["exit"]["cause"], MEMORY);
    let finished = run(&options, &program, &[]).expect_status(124);
    assert_eq!((finished.stats["exit"]["cause"].as_str(), finished.stdout.len()), (Some(OUTPUT), 100 << 10));
}

#[test]
fn a_guest_that_waits_for_ever_ends() {
    let site = Site::new();
    site.run(&[], "sleep", &["infinity"]).expect_status(125).stderr_has("deadlock");
    site.run(&["--max-instructions=2000000"], "sh", &["-c", "while :; do sleep 1000; done"]).expect_status(124);
    let ticking =
        "#include <signal.h>\n#include <unistd.h>\nint main() { signal(SIGALRM, SIG_IGN); ualarm(9, 9); pause(); }";
    site.run(&[], build(source("ticking.c", ticking), &[]), &[]).expect_status(125).stderr_has("deadlock");
    let (_reader, unread) = std::io::pipe().unwrap();
    let mut command = site.m2s();
    command.stdout(unread);
    run_with(command, &["--max-seconds=1"], "dd", &["if=/dev/zero", "bs=1M"]).expect_status(124);
    let (reader, _writer) = std::io::pipe().unwrap();
    let mut command = site.m2s();
    command.stdin(reader);
    run_with(command, &["--confine=.", "--max-seconds=1"], "cat", &[]).expect_status(124).stderr_has("host time");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_command_is_stopped_at_each_limit_and_leaves_no_process() {
    if !has_landlock() {
        return;
    }
    let program = build("tests/linux/greedy.c", &[]);
    let cases = [(PROCESSES, "children"), (MEMORY, "heap memfd"), (OUTPUT, "text names holes nameless")];
    for (quota, (cause, kinds)) in QUOTAS.into_iter().zip(cases) {
        for kind in kinds.split(' ') {
            let finished = Site::new().confined(&[quota], &program, &[kind]).expect_status(124);
            assert!(finished.stderr.ends_with(&format!("stopped at the limit of {cause}\n")), "{kind}: {finished:?}");
            assert!(finished.stdout.len() <= 100 << 10);
        }
    }
    let site = Site::new();
    for (script, status) in [("exit 3", 3), ("exit 124", 1), ("wait", 124)] {
        let script = format!("exec 3>held; flock 3; sleep 20 & setsid sleep 20 & {script}");
        site.confined(&["--max-seconds=1"], "sh", &["-c", &script]).expect_status(status);
        File::open(site.path("work/held")).unwrap().try_lock().unwrap();
    }
    site.confined(&[], "./missing", &[]).expect_status(127);
    fs::write(site.path("work/five.c"), "int main() { return 5; }").unwrap();
    site.confined(&[], env!("CARGO_BIN_EXE_m2s-rs"), &["cc", "-o", "five", "five.c"]).success();
    site.confined(&[], "./five", &[]).expect_status(5);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn without_landlock_a_command_runs_in_the_emulator() {
    let site = Site::new();
    let finished = without_landlock(|| site.confined(&[], "sh", &["-c", "cat ../secret/file || echo kept > made"]));
    finished.success().stderr_has(NO_LANDLOCK);
    assert_eq!(fs::read_to_string(site.path("work/made")).unwrap(), "kept\n");
}
