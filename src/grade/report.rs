//! Grades as text, as CSV and as Gradescope's results.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::Setback;
use super::lab::Lab;
use super::requirement::Mark;
use crate::observe::statistics::{Row, write_table};

/// A submission chooses much of this text, so it is kept short: in characters, and in lines.
const LONGEST_LINE: usize = 300;
const LONGEST_LOG: usize = 30;
const RIGHT_RESULT: &str = "it builds, and gives the right result";

/// How one submission did.
pub struct Grade<'a> {
    lab: &'a Lab,
    submission: &'a Path,
    /// A mark for each requirement, if its result was right.
    marks: Result<Vec<Mark>, Setback>,
}

impl<'a> Grade<'a> {
    pub(super) fn new(lab: &'a Lab, submission: &'a Path, marks: Result<Vec<Mark>, Setback>) -> Self {
        let marks = marks.map_err(|setback| match setback {
            Setback::Failed { reason, log } => {
                let more = log.lines().nth(LONGEST_LOG).map(|_| "...".into());
                let log = Vec::from_iter(log.lines().take(LONGEST_LOG).map(tidy).chain(more));
                Setback::failed(tidy(&reason), log.join("\n"))
            }
            Setback::Unjudged(cause) => Setback::Unjudged(tidy(&format!("not graded: {cause}"))),
        });
        Self { lab, submission, marks }
    }

    pub fn passed(&self) -> bool {
        self.marks.as_ref().is_ok_and(|marks| marks.iter().all(|mark| mark.holds))
    }

    /// There is none if the submission could not be judged.
    pub fn score(&self) -> Option<f64> {
        match &self.marks {
            Ok(_) if self.passed() => Some(self.lab.points()),
            Ok(marks) => {
                let (met, missed): (Vec<_>, Vec<_>) =
                    self.lab.requirements.iter().zip(marks).partition(|it| it.1.holds);
                let is_void = missed.iter().any(|(requirement, _)| requirement.is_condition());
                Some(met.iter().filter(|_| !is_void).fold(0.0, |score, (requirement, _)| score + requirement.points))
            }
            Err(Setback::Failed { .. }) => Some(0.0),
            Err(Setback::Unjudged(_)) => None,
        }
    }

    /// Why it did not pass, in one line.
    pub fn reason(&self) -> String {
        match &self.marks {
            Ok(marks) => Vec::from_iter(marks.iter().filter(|it| !it.holds).map(|it| &*it.sentence)).join("; "),
            Err(Setback::Failed { reason, .. } | Setback::Unjudged(reason)) => reason.clone(),
        }
    }

    fn log(&self) -> &str {
        if let Err(Setback::Failed { log, .. }) = &self.marks { log } else { "" }
    }

    /// A line with its name and the reason.
    pub fn summary(&self) -> String {
        let name = tidy(&self.submission.to_string_lossy());
        line(self.passed(), &if self.passed() { name } else { format!("{name}: {}", self.reason()) })
    }

    /// A line for each requirement, or else what went wrong before them.
    pub fn details(&self) -> String {
        match &self.marks {
            Ok(marks) => {
                marks.iter().fold(line(true, RIGHT_RESULT), |text, mark| text + &line(mark.holds, &mark.sentence))
            }
            Err(_) => {
                self.log().lines().fold(line(false, &self.reason()), |text, logged| text + "      " + logged + "\n")
            }
        }
    }

    /// Writes Gradescope's `results.json`, in which all text is marked as plain.
    pub fn write_results(&self, output: &mut dyn Write) -> io::Result<()> {
        let test = |name: &str, holds: bool, points: f64, text: &str| {
            let (score, status) = if holds { (points, "passed") } else { (0.0, "failed") };
            json!({"name": name, "score": score, "max_score": points, "status": status, "output": text})
        };
        let points = if self.lab.requirements.is_empty() { self.lab.points() } else { 0.0 };
        let mut tests: Vec<Value> = vec![test(RIGHT_RESULT, self.marks.is_ok(), points, self.log())];
        for (number, requirement) in self.lab.requirements.iter().enumerate() {
            let mark = self.marks.as_ref().ok().map(|marks| &marks[number]);
            let (holds, text) = mark.map_or((false, "not measured"), |mark| (mark.holds, &mark.sentence));
            tests.push(test(&requirement.what, holds, requirement.points, text));
        }
        let results = json!({
            "score": self.score().unwrap_or(0.0),
            "output": if self.passed() { "passed".into() } else { self.reason() },
            "output_format": "text",
            "test_output_format": "text",
            "test_name_format": "text",
            "tests": tests,
        });
        serde_json::to_writer_pretty(&mut *output, &results)?;
        writeln!(output)
    }

    fn row(&self) -> Row {
        let number = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
        let cells = [
            ("submission", self.submission.to_string_lossy().into_owned()),
            ("passed", self.passed().to_string()),
            ("reason", self.reason()),
            ("score", number(self.score())),
            ("max_score", self.lab.points().to_string()),
        ];
        let values = self.lab.requirements.iter().enumerate().map(|(index, requirement)| {
            let value = self.marks.as_ref().ok().and_then(|marks| marks[index].value);
            // With its prefix, the column cannot take the place of one of the above.
            (format!("value: {}", requirement.what), number(value))
        });
        cells.into_iter().map(|(column, cell)| (column.to_owned(), cell)).chain(values).collect()
    }
}

/// A row for each submission.
pub fn write_csv(grades: &[Grade], output: &mut dyn Write) -> io::Result<()> {
    write_table(grades.iter().map(Grade::row), output)
}

fn line(holds: bool, text: &str) -> String {
    format!("{}  {text}\n", if holds { "ok  " } else { "FAIL" })
}

/// A line that a terminal can show.
fn tidy(line: &str) -> String {
    let shown = line.chars().take(LONGEST_LINE).map(|it| if it.is_control() { ' ' } else { it });
    shown.chain(line.chars().nth(LONGEST_LINE).into_iter().flat_map(|_| "...".chars())).collect()
}
