use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{Scratch, three_mistakes};
use crate::support::{MODES, finish, m2s, repo, run};

/// The page's markup after its scripts have run in Chromium, which must log no error.
fn rendered(scratch: &Scratch, page: &str) -> String {
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--enable-logging=stderr",
        "--dump-dom",
    ]);
    let finished =
        finish(chromium.arg(format!("--user-data-dir={}", scratch.path("chromium"))).arg(format!("file://{page}")))
            .success();
    assert!(!finished.stderr.contains(":CONSOLE"), "{}", finished.stderr);
    finished.stdout.split_once("<main>").unwrap().1.split_once("</main>").unwrap().0.to_owned()
}

fn report(scratch: &Scratch, runs: &[&Value]) -> String {
    let files = runs.iter().enumerate().map(|(n, stats)| {
        fs::write(scratch.path(&format!("{n}.json")), stats.to_string()).unwrap();
        scratch.path(&format!("{n}.json"))
    });
    finish(m2s().arg("report").args(files).args(["-o", &scratch.path("report.html")])).success();
    scratch.path("report.html")
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn the_counts_of_instructions_sum_to_their_launch() {
    for mode in MODES {
        let stats = run(&["--mode", mode], three_mistakes(), &[]).success().stats;
        for (launch, kernel) in stats["kernels"].as_array().unwrap().iter().enumerate() {
            let rows = stats["profile"]["launches"][launch]["detail"]["counts"].as_array().unwrap();
            let column = |index: usize| rows.iter().map(|row| row[index].as_u64().unwrap()).sum::<u64>();
            assert_eq!(kernel["warp_instructions"], column(1));
            if mode == "timing" {
                let metric = |name: &str| kernel["metrics"][name].as_u64().unwrap();
                let stalls = rows.iter().flat_map(|row| row[4].as_array().unwrap()).filter_map(Value::as_u64).sum();
                let transactions =
                    ["gld", "gst", "shared_load", "shared_store"].map(|name| metric(&format!("{name}_transactions")));
                assert_eq!(
                    [column(2), column(3), stalls],
                    [metric("shared_bank_conflicts"), transactions.iter().sum(), metric("stall_cycles")]
                );
                let progress = stats["profile"]["launches"][launch]["detail"]["progress"].as_array().unwrap();
                assert_eq!(progress.iter().filter_map(Value::as_u64).sum::<u64>(), column(1));
            }
        }
    }
}

#[test]
#[ignore = "needs nvcc and chromium; run scripts/test"]
fn the_page_shows_findings_charts_and_source() {
    let scratch = Scratch::new();
    let page = scratch.path("page.html");
    run(&["--report", &page], three_mistakes(), &[]).success();
    let markup = rendered(&scratch, &page);
    for text in ["line 18: 32 transactions per load", "line 11: bank conflicts", "sum += in[row * N + column];", "LD.E"]
    {
        assert!(markup.contains(text), "no {text:?}");
    }
    assert_eq!((markup.matches("<svg").count(), markup.matches("<canvas").count()), (6, 2));
    assert!(!markup.contains("NaN") && !markup.contains("undefined"));
}

#[test]
#[ignore = "needs chromium; run scripts/test"]
fn runs_compare_and_names_stay_text_however_many_launches() {
    let scratch = Scratch::new();
    let mut first = run(&[], repo("examples/vector_add.c"), &[]).success().stats;
    let slower = run(&["--set", "gpu.sm_count=1"], repo("examples/vector_add.c"), &[]).success().stats;
    let functional = run(&["--mode", "functional"], repo("examples/vector_add.c"), &[]).success().stats;
    first["kernels"][0]["name"] = "</script><img src=x>".into();
    first["profile"]["kernels"][0]["code"][0][1] = "<img src=y>".into();
    let mut later = first["kernels"][0].clone();
    later["metrics"] = serde_json::json!({"ipc": 1});
    first["kernels"].as_array_mut().unwrap().resize(10_000, later);

    let markup = rendered(&scratch, &report(&scratch, &[&first, &slower, &functional]));
    for text in [
        ">&lt;/script&gt;&lt;img src=x&gt;<",
        ">&lt;img src=y&gt;<",
        "gpu.sm_count",
        "speed-up of B",
        "1 to 12 of 10,000",
    ] {
        assert!(markup.contains(text), "no {text:?}");
    }
    assert!(markup.matches("<tr").count() < 1000 && !markup.contains("NaN"));
}

#[test]
fn report_names_a_file_that_is_not_statistics() {
    let scratch = Scratch::new();
    let finished = finish(m2s().arg("report").arg(repo("Cargo.toml")).args(["-o", &scratch.path("page.html")]));
    finished.expect_status(125).stderr_has("Cargo.toml: not statistics");
    assert!(!fs::exists(scratch.path("page.html")).unwrap());
}
