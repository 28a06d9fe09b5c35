//! Saving statistics, whole or not at all, and reading them back.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FORMAT, KernelStatistics, Statistics, write_table};
use crate::files::write_whole;

/// Why statistics could not be saved or read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct StatisticsError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the name of a statistics file must end in .json or .csv")]
    UnknownExtension,
    #[error("not statistics in a JSON form that can be read: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Problem {
    fn at(self, path: &Path) -> StatisticsError {
        StatisticsError { path: path.to_owned(), problem: self }
    }
}

/// The forms that a statistics file can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatisticsFormat {
    Json,
    Csv,
}

impl StatisticsFormat {
    /// The form that the name of the file asks for.
    pub fn of(path: &Path) -> Result<Self, StatisticsError> {
        match path.extension().unwrap_or_default() {
            extension if extension.eq_ignore_ascii_case("json") => Ok(Self::Json),
            extension if extension.eq_ignore_ascii_case("csv") => Ok(Self::Csv),
            _ => Err(Problem::UnknownExtension.at(path)),
        }
    }
}

impl Statistics {
    /// Writes JSON or CSV, as the name of the file says.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), StatisticsError> {
        let path = path.as_ref();
        let format = StatisticsFormat::of(path)?;
        write_whole(path, |output| self.write(format, output)).map_err(|error| Problem::from(error).at(path))
    }

    pub(crate) fn write(&self, format: StatisticsFormat, output: &mut dyn Write) -> io::Result<()> {
        match format {
            StatisticsFormat::Json => {
                // The pieces are a few bytes each, too small to be worth a call through `dyn`.
                let mut output = BufWriter::new(output);
                serde_json::to_writer_pretty(&mut output, self)?;
                writeln!(output).and_then(|()| output.flush())
            }
            StatisticsFormat::Csv => write_table(self.rows(), output),
        }
    }

    /// Reads JSON that this release or an earlier one saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, StatisticsError> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Problem::from);
        file.and_then(|file| Self::parse(BufReader::new(file))).map_err(|problem| problem.at(path))
    }

    /// Reads as it goes, since the text is several times the size of what it says.
    fn parse(mut json: impl BufRead) -> Result<Self, Problem> {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        if json.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            json.consume(BYTE_ORDER_MARK.len());
        }
        let mut statistics: Self = serde_json::from_reader(json)?;
        statistics.infer_coverage();
        Ok(statistics)
    }
}

/// The format comes first in a file, so a later one is refused by its number before anything else can go wrong.
pub(super) fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        FORMAT => Ok(FORMAT),
        other => {
            Err(D::Error::custom(format!("this release of m2s-rs reads format {FORMAT}, and found format {other}")))
        }
    }
}

/// Reads the launches, which share the names of their metrics as they did in the run.
pub(super) fn launches<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<KernelStatistics>, D::Error> {
    struct Launches;

    impl<'de> Visitor<'de> for Launches {
        type Value = Vec<KernelStatistics>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list of launches")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut launches: Self::Value = Vec::new();
            while let Some(mut launch) = list.next_element::<KernelStatistics>()? {
                launch.metrics.share_names_with(&launches);
                launches.push(launch);
            }
            Ok(launches)
        }
    }

    deserializer.deserialize_seq(Launches)
}

/// Keeps rows of numbers from taking a line each in a file that is otherwise indented.
pub(super) fn on_one_line<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::value::to_raw_value(value).map_err(serde::ser::Error::custom)?.serialize(serializer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_statistics_come_back() {
        let folder = tempfile::tempdir().unwrap();
        let metrics = [("ipc", 0.1 + 0.2), ("inst_executed", 32.0), ("undefined", f64::NAN)].into_iter().collect();
        let kernels = vec![KernelStatistics { metrics, ..Default::default() }];
        let saved = Statistics { format: FORMAT, kernels, ..Default::default() };
        saved.save(folder.path().join("s.json")).unwrap();
        let loaded = Statistics::load(folder.path().join("s.json")).unwrap();
        assert_eq!(loaded.kernels, saved.kernels);
        assert_eq!(loaded.kernels[0].metrics.iter().count(), 2);
    }

    #[test]
    fn a_later_format_is_refused_by_number() {
        assert!(
            Statistics::parse(&br#"{"format": 7, "kernels": 1}"#[..]).unwrap_err().to_string().contains("format 7")
        );
    }
}
