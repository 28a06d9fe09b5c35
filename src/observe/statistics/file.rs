//! Saving statistics, whole or not at all, and reading them back.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::{FORMAT, Statistics, write_table};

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
    #[error("not statistics in JSON form: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("these statistics have format {0}, and this release of m2s-rs reads format {FORMAT}")]
    Version(u32),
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
        let write = |output: &mut dyn Write| match format {
            StatisticsFormat::Json => {
                serde_json::to_writer_pretty(&mut *output, self)?;
                writeln!(output)
            }
            StatisticsFormat::Csv => write_table(self.rows(), output),
        };
        write_whole(path, write).map_err(|error| Problem::from(error).at(path))
    }

    /// Reads JSON that this release or an earlier one saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, StatisticsError> {
        let path = path.as_ref();
        fs::read(path).map_err(Problem::from).and_then(|json| Self::parse(&json)).map_err(|problem| problem.at(path))
    }

    fn parse(json: &[u8]) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        match serde_json::from_slice::<Header>(json)?.format {
            FORMAT => Ok(serde_json::from_slice(json)?),
            other => Err(Problem::Version(other)),
        }
    }
}

/// Keeps rows of numbers from taking a line each in a file that is otherwise indented.
pub(super) fn on_one_line<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::value::to_raw_value(value).map_err(serde::ser::Error::custom)?.serialize(serializer)
}

/// Replaces the file at `path` by what `write` gives, or leaves it as it was. A device or a pipe is written in place.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: &File| {
        let mut output = BufWriter::new(file);
        write(&mut output)?;
        output.flush()
    };
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fill(&File::create(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(Path::new("/"));
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    // The library's message names the draft, which means nothing to the user.
    let draft = draft.map_err(|error| io::Error::from(error.kind()))?;
    fill(draft.as_file())?;
    draft.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::KernelStatistics;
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
        assert!(Statistics::parse(br#"{"format": 7}"#).unwrap_err().to_string().contains("format 7"));
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.json");
        fs::write(&path, "old").unwrap();
        let full_disk = |output: &mut dyn Write| output.write_all(b"new").and(Err(io::ErrorKind::StorageFull.into()));
        assert!(write_whole(&path, full_disk).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
