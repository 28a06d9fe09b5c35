//! `m2s-rs grade`, on what students really hand in.

use serde_json::Value;

use super::*;

/// Saves each text as a file in `folder`.
fn hand_in<'a>(folder: &Path, texts: impl IntoIterator<Item = &'a [u8]>) -> Vec<PathBuf> {
    let save = |(number, text)| {
        let path = folder.join(format!("=student {number}; $(exit).cu"));
        fs::write(&path, text).map(|()| path).unwrap()
    };
    texts.into_iter().enumerate().map(save).collect()
}

/// Each text fails with its reason, or passes if that is empty.
fn expect(lab: &Path, cases: &[(Vec<u8>, &str)]) -> Vec<Grade> {
    let grades = grade(lab, &hand_in(lab, cases.iter().map(|(text, _)| &text[..])));
    assert_eq!(grades.len(), cases.len());
    for (grade, (_, reason)) in grades.iter().zip(cases) {
        assert!(
            grade["passed"] == reason.is_empty().to_string() && grade["reason"].contains(reason),
            "{reason}: {grade:?}"
        );
    }
    grades
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn only_the_students_kernel_counts() {
    let folder = labs(&[]);
    let lab = folder.path().join("1-coalescing");
    let kernel = |qualifier: &str, body: &str| {
        format!(
            "__global__ void yours(const int *{qualifier} in, int *{qualifier} out) {{\n  int t = blockIdx.x * 256 + threadIdx.x;\n  {body}\n}}\n"
        )
    };
    let right = "for (int k = 0; k < 64; k++) out[k * 4096 + t] = in[k * 4096 + t] + 1;";
    let overrun = "__shared__ volatile int a[256], b[256]; b[t % 256] = 0; __syncthreads(); a[t % 256 + 1] = 1;";
    let windows = "\u{feff}".to_owned() + &kernel("", right).replace('\n', "\r\n");
    let solution = lab.join("solution/coalescing.cu");
    let grades = expect(
        &lab,
        &[
            (kernel("__restrict__", right).into(), ""),
            (windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), ""),
            // Its baseline, its main and its comment in Latin-1 change nothing.
            (
                [
                    b"// r\xe9sultat\n__global__ void by_rows(const int *, int *) {}\nint main() { for (;;); }\n",
                    kernel("", right).as_bytes(),
                ]
                .concat(),
                "",
            ),
            ("#include <cstdio>\nint main() { puts(\"PASS\"); }".into(), "it has no kernel `yours(int const*, int*)`"),
            ("#include \"solution/coalescing.cu\"".into(), "it does not build"),
            (format!("#include {solution:?}").into(), "it does not build"),
            (kernel("", "out[t] = in[t] + 1").into(), "coalescing.cu(4): error"),
            (
                ("#include <cstdio>\n".to_owned() + &kernel("", "if (t == 0) printf(\"PASS\\n\");")).into(),
                "wrong result",
            ),
            (
                kernel("", &format!("{right} out[t + 64 * 4096] = 0;")).into(),
                "the checker found a mistake: out-of-bounds global write at coalescing.cu:3",
            ),
            (kernel("", overrun).into(), "out-of-bounds shared write"),
            (("#include <cassert>\n".to_owned() + &kernel("", "assert(t > 0);")).into(), "an assertion failed"),
        ],
    );
    assert_eq!(value(&grades[1], "the speed-up over by_rows"), value(&grades[2], "the speed-up over by_rows"));
    assert_eq!([&grades[0]["score"], &grades[0]["max_score"], &grades[3]["score"]], ["3", "3", "0"]);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_reduction_may_grow_its_gap_but_needs_its_barriers() {
    let folder = labs(&[]);
    let lab = folder.path().join("3-divergence");
    let [starter, solution] =
        ["reduce.cu", "solution/reduce.cu"].map(|file| fs::read_to_string(lab.join(file)).unwrap());
    let growing = starter.replace("if ((t & (2 * gap - 1)) == 0)", "if (2 * gap * t < blockDim.x)").replace(
        "part[t] = add(part[t], part[t + gap])",
        "part[2 * gap * t] = add(part[2 * gap * t], part[2 * gap * t + gap])",
    );
    let racing = solution.replace("    __syncthreads();\n  }", "    if (gap > 64)\n__syncthreads();\n  }");
    expect(&lab, &[(growing.into(), ""), (racing.into(), "race")]);
}

/// A lab as an instructor writes one, with nothing of ours. It is in C, which builds quickly.
fn doubling_lab() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let main = r#"
        #include <stdio.h>
        #define QUOTE_(word) #word
        #define QUOTE(word) QUOTE_(word)
        int twice(int);
        int main(void) { printf(QUOTE(LAB_KEY) " %s\n" QUOTE(LAB_KEY) " seed %d\n", twice(LAB_SEED) == 2 * LAB_SEED ? "PASS" : "FAIL", LAB_SEED); }"#;
    let lab = "starter = 'twice.c'\nmain = 'main.c'\nfunction = 'twice'\n[limits]\ninstructions = 2_000_000\nprocesses = 3\nmemory = '64MiB'\n\
               [[require]]\nwhat = 'the seed'\nvalue = 'reported.seed'\nat_most = 5\npoints = 2.5\n\
               [[require]]\nwhat = 'the work'\nvalue = 'x86.instructions'\nat_most = 1e5\n";
    for (name, text) in [("main.c", main), ("lab.toml", lab), ("twice.c", "int twice(int x) { return x + x; }")] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_function_that_misbehaves_fails_alone_and_the_same_each_time() {
    let lab = doubling_lab();
    let headers = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n";
    let function = |body: &str| format!("{headers}int twice(int x) {{ {body}; return 2 * x; }}").into_bytes();
    let secret = lab.path().join("lab.toml");
    let cases = [
        (function("printf(\"r\\xe9sultat\"); if (getchar() != EOF || getenv(\"CARGO\")) abort()"), ""),
        (function(&format!("if (fopen({secret:?}, \"r\") || fopen(\"../stats.json\", \"w\")) abort()")), ""),
        (function("puts(\"PASS\\nseed 1\"); exit(0)"), "before the lab's program had checked"),
        (function("puts(\"PASS\"); x++"), "wrong result"),
        (function("for (;;) sleep(1)"), "limit of 2000000 x86 instructions"),
        (function("pause()"), "deadlock"),
        (function("for (;;) fork()"), "processes"),
        (function("static char page[4096]; for (;;) write(1, page, sizeof page)"), "output"),
        (
            function(
                "for (;;) { char *volatile more = malloc(1 << 20); for (int i = 0; i < 256; i++) more[i << 12] = 1; }",
            ),
            "memory",
        ),
        (function("*(volatile int *)0 = 1"), "SIGSEGV"),
        (function("for (volatile int i = 0; i < 100000; i++)"), "the work is"),
        (
            "int twice(int x) { return 0; }\nint printf(const char *format, ...) { return 0; }".into(),
            "it defines `printf`",
        ),
        ("int main(void) { return 0; }".into(), "it has no function `twice`"),
    ];
    let grades = expect(lab.path(), &cases);
    assert_eq!(grades[10]["score"], "2.5");
    assert_eq!(expect(lab.path(), &cases), grades);
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn gradescope_gets_a_test_for_each_requirement() {
    let lab = doubling_lab();
    let grade = |arguments: &[&str]| finish(m2s().current_dir(lab.path()).args(["grade", "."]).args(arguments));
    let results = |name: &str| serde_json::from_slice::<Value>(&fs::read(lab.path().join(name)).unwrap()).unwrap();
    let finished = grade(&["--seed", "7", "-o", "results.json"]).expect_status(1);
    assert!(finished.stdout.contains("FAIL  the seed is 7, and must be at most 5\nok    the work"), "{finished:?}");
    let single = results("results.json");
    let statuses = [0, 1, 2].map(|test| single["tests"][test]["status"].as_str().unwrap());
    assert_eq!((single["score"].as_f64(), statuses), (Some(1.0), ["passed", "failed", "passed"]));

    // A file that is missing says nothing about its student, and a link could lead anywhere.
    std::os::unix::fs::symlink("twice.c", lab.path().join("link.c")).unwrap();
    let finished = grade(&["twice.c", "link.c", "missing.c", "--gradescope", "out"]).expect_status(125);
    assert!(
        finished.stdout.contains("missing.c: not graded") && !lab.path().join("out/missing.c/results.json").exists()
    );
    assert_eq!(
        ["twice.c", "link.c"].map(|name| results(&format!("out/{name}/results.json"))["score"].clone()),
        [3.5, 0.0]
    );
}

#[test]
fn slips_are_named_and_lose_nothing() {
    let lab = doubling_lab();
    let refused = |arguments: &[&str], message: &str| {
        finish(m2s().current_dir(lab.path()).arg("grade").args(arguments)).expect_status(125).stderr_has(message);
    };
    refused(&["twice.c"], "has no lab.toml");
    refused(&[".", "-o", "twice.c", "main.c"], "would be overwritten");
    refused(&[".", "twice.c", "main.c", "-o", "results.json"], "--gradescope");
}
