//! What `m2s-rs labs` writes.

use super::*;

#[test]
fn writing_the_labs_again_keeps_a_students_work() {
    let folder = labs(&["--no-solutions"]);
    let work = folder.path().join("5-scheduler/main.rs");
    fs::write(&work, "mine").unwrap();
    finish(m2s().arg("labs").arg(folder.path())).success().stderr_has("kept 1");
    assert_eq!(fs::read_to_string(work).unwrap(), "mine");
}

#[test]
fn a_students_copy_has_the_checks_and_the_manual_and_does_not_lead_to_the_solutions() {
    let folder = labs(&["--no-solutions"]);
    assert!(folder.path().join("1-coalescing/lab.toml").exists());
    for file in files_under(folder.path()) {
        assert!(file.iter().all(|part| part != "solution"), "{file:?}");
        if file.extension().is_some_and(|it| it == "md") && !file.starts_with(folder.path().join("simulator")) {
            let text = fs::read_to_string(&file).unwrap();
            assert!(text.split("m2s-rs labs ").skip(1).all(|rest| rest.starts_with("--no-solutions")), "{file:?}");
            let links = text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
            for link in links.filter(|link| !link.contains("://") && !file.parent().unwrap().ends_with("maintainers")) {
                assert!(file.parent().unwrap().join(link).exists(), "{file:?} links to {link}");
            }
        }
    }
}

#[test]
fn the_crates_find_the_simulators_source() {
    let folder = labs(&[]);
    assert!(folder.path().join(".cargo/config.toml").exists());
    for name in [
        "5-scheduler",
        "8-branch-predictor",
        "examples/custom-policy",
        "examples/custom-prefetcher",
        "examples/custom-predictor",
    ] {
        let mut cargo = Command::new(env!("CARGO"));
        let tree =
            finish(cargo.args(["tree", "--offline", "--edges=normal"]).current_dir(folder.path().join(name))).success();
        assert!(tree.stdout.contains("/simulator)"), "{}", tree.stdout);
        assert!(!tree.stdout.contains("rustls") && !tree.stdout.contains("ratatui"), "{}", tree.stdout);
    }
}
