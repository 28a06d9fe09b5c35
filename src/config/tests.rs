use std::fs;

use proptest::prelude::*;

use super::key::Kind;
use super::*;

fn load_bytes(bytes: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("card.toml");
    fs::write(&path, bytes).unwrap();
    Config::load(path)
}

fn values(config: &Config) -> serde_json::Value {
    serde_json::to_value(config).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, ConfigError>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "no {parts:?} in {message:?}");
}

#[test]
fn every_preset_gives_every_key_a_value_and_a_source() {
    for name in Config::presets() {
        let config = Config::load(name).unwrap();
        for key in config.keys() {
            let source = config.sources.get(&key.name).map(String::as_str);
            assert!(source.is_some_and(|source| Config::presets().all(|preset| preset != source)), "{}", key.name);
        }
    }
}

#[test]
fn presets_have_the_published_peak_bandwidths() {
    let peak = |name| (Config::preset(name).unwrap().peak_dram_bandwidth() / 1e9).round();
    assert_eq!([peak("K20c"), peak("k40C"), peak("GTX Titan")], [208.0, 288.0, 288.0]);
}

#[test]
fn what_is_shown_reads_back_the_same() {
    let mut config = Config::preset("gtx-titan").unwrap();
    config.set("gpu.name", r#"a "quoted" \ name # with 'more'"#).unwrap();
    assert_eq!(load_bytes(config.to_toml()).unwrap().to_toml(), config.to_toml());
}

#[test]
fn both_ends_of_every_range_fit_the_field_and_no_more_is_accepted() {
    let mut config = Config::default();
    for key in Config::default().keys() {
        let (least, most) = match key.kind {
            Kind::Whole(_, least, most) | Kind::Size(least, most) | Kind::PowerOfTwoSize(least, most) => {
                (least as f64, most as f64)
            }
            Kind::Real(_, least, most) => (least, most),
            _ => continue,
        };
        for value in [least, most].map(|value| value.to_string()) {
            config.set(&key.name, &value).unwrap();
            assert_eq!(config.get(&key.name).unwrap(), value);
        }
        for value in [least - 1.0, most + 1.0, f64::NAN, f64::INFINITY] {
            assert_refused(config.set(&key.name, &value.to_string()), &[&key.name, "must be"]);
        }
    }
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let mut config = Config::default();
    for text in ["49152", "49_152", "0xc000", "48KiB", "48 kB", "48k", "\"48 KIB\"", "0.046875MiB", "49152 bytes"] {
        config.set("texture.size", text).unwrap();
        assert_eq!(config.texture.size, 49152, "{text}");
    }
    for text in ["", "KiB", "-1", "1.5", "48 kilos", "4 8"] {
        assert_refused(config.set("texture.size", text), &["texture.size"]);
    }
}

#[test]
fn encodings_line_ends_and_letter_case_do_not_matter() {
    let text = "format = 1\nextends = \"K40C\"\n[L2]\nsize = \"2 MB\" # größer\nreplacement = \"SRRIP\"\n";
    let expected = load_bytes(text).unwrap();
    assert_eq!((expected.gpu.sm_count, expected.l2.size, expected.l2.replacement.as_str()), (15, 2 << 20, "srrip"));
    for text in [text.to_owned(), text.replace('\n', "\r\n"), text.replace('\n', "\r")] {
        let marked = format!("\u{feff}{text}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_refused(load_bytes(&little[2..]), &["byte-order mark"]);
        for bytes in [text.into_bytes(), marked.into_bytes(), little, big] {
            assert_eq!(values(&load_bytes(bytes).unwrap()), values(&expected));
        }
    }
}

#[test]
fn a_file_extends_another_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("base.toml", "extends = 'teaching'\ngpu.sm_count = 3\nl2.ways = 4");
    write("mine.toml", "extends = 'base.toml'\nl2.ways = 8");
    let config = Config::load(folder.path().join("mine.toml")).unwrap();
    assert_eq!((config.dram.channels, config.gpu.sm_count, config.l2.ways), (2, 3, 8));

    write("base.toml", "extends = 'mine.toml'");
    assert_refused(Config::load(folder.path().join("mine.toml")), &["circle"]);
}

#[test]
fn a_mistyped_name_suggests_the_right_one() {
    let mut config = Config::default();
    for (typed, meant) in [
        ("dram.clock_mzh", "dram.clock_mhz"),
        ("dram.clock", "dram.clock_mhz"),
        ("sm_count", "gpu.sm_count"),
        ("smx.sm_count", "gpu.sm_count"),
        ("l2.sise", "l2.size"),
        ("l1d.size", "l1.size` or `cpu_l1d.size"),
        ("cpu.l1d.size", "cpu_l1d.size"),
    ] {
        assert_refused(config.set(typed, "1"), &[typed, &format!("did you mean `{meant}`")]);
    }
    // Other caches have a `line`, and none of them is what was meant.
    assert_refused(config.set("l1.line", "64"), &["`l1` has enabled, size,"]);
    assert_refused(config.apply("l1.size"), &["write l1.size=VALUE"]);
    assert_refused(Config::load("k20"), &["did you mean `k20c`", "teaching"]);
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    for (text, line, cause) in [
        ("format = 2", 1, "reads format 1"),
        ("\nextends = 'k90'", 2, "`k90` is neither"),
        ("extends = '.'", 1, "`.` is neither"),
        ("extends = 4", 1, "`extends` must be"),
        ("[gpu]\nsm_count = 0", 2, "`gpu.sm_count` cannot be `0`"),
        ("[gpu]\nname = ['a']", 2, "`gpu.name` cannot be"),
        ("[gpu]\nsm_count = 1\nSM_COUNT = 2", 3, "twice"),
        ("[l2]\nsize = 48KiB", 2, "in quotes"),
        ("[l4]", 1, "unknown key `l4`"),
    ] {
        assert_refused(load_bytes(text), &[&format!("card.toml, line {line}"), cause]);
    }
    assert_refused(load_bytes(b"# caf\xe9"), &["card.toml", "UTF-8"]);
    assert_refused(Config::load("/dev/zero"), &["/dev/zero", "bytes long"]);
}

#[test]
fn values_that_contradict_each_other_are_refused_by_name() {
    for (assignment, other) in
        [("l2.size=4KiB", "l2.ways"), ("dram.t_refi=10", "dram.t_rfc"), ("l2.bypass_start=1MiB", "l2.bypass_end")]
    {
        let mut config = Config::default();
        config.apply(assignment).unwrap();
        assert_refused(config.validate(), &[assignment.split('=').next().unwrap(), other]);
    }
}

#[test]
fn a_changed_setting_of_a_policy_that_is_not_chosen_is_reported() {
    let mut config = load_bytes(Config::default().to_toml()).unwrap();
    assert_eq!(config.idle_settings(), [""; 0]);
    config.set("l3.size", "1MiB").unwrap();
    assert_eq!(config.idle_settings(), ["`l3.size` has no effect unless `l3.model` is write-back"]);
    config.set("l3.model", "Write-Back").unwrap();
    assert_eq!(config.idle_settings(), [""; 0]);
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn a_damaged_file_is_refused_by_name_or_reads_back_the_same(
        preset in 0..presets::ALL.len(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..8usize, "[ -~\n\t\0é]{0,3}"), 1..4),
    ) {
        let mut bytes = presets::ALL[preset].text.as_bytes().to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        match load_bytes(bytes) {
            Ok(config) => prop_assert_eq!(values(&load_bytes(config.to_toml()).unwrap()), values(&config)),
            Err(error) => prop_assert!(error.to_string().contains("card.toml"), "{}", error),
        }
    }

    #[test]
    fn any_text_is_refused_by_name_or_is_a_value_that_can_be_set_again(
        key in prop::sample::select(Config::default().keys().map(|key| key.name.to_string()).collect::<Vec<_>>()),
        text in "[-+0-9._xe]{0,12} ?[kKMGiB]{0,3}|\\PC{0,8}",
    ) {
        let mut config = Config::default();
        let key = key.as_str();
        match config.set(key, &text) {
            Ok(()) => prop_assert!(config.set(key, &config.get(key).unwrap()).is_ok()),
            Err(error) => prop_assert!(error.to_string().contains(key)),
        }
    }
}
