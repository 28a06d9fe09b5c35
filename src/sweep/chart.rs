//! A line chart in SVG, over the values of one axis in the order that the plan gives them.

use std::fmt::{self, Display, Formatter};

/// Okabe and Ito's colours, which stay apart for colour-blind readers. Further lines are grey.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const GREY: &str = "#b4bcc9";

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 300.0;
/// The edges of the plot inside the picture.
const LEFT: f64 = 76.0;
const RIGHT: f64 = WIDTH - 8.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 44.0;
const MOST_LABELS: usize = 10;

/// Text that stays text in HTML.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"))
    }
}

pub struct Chart {
    title: String,
    axis: String,
    categories: Vec<String>,
    lines: Vec<Line>,
}

struct Line {
    name: String,
    /// The index of a category, and the value there.
    marks: Vec<(usize, f64)>,
}

impl Chart {
    pub fn new(title: &str, axis: &str) -> Self {
        Self { title: title.into(), axis: axis.into(), categories: Vec::new(), lines: Vec::new() }
    }

    pub fn add(&mut self, line: String, category: &str, value: f64) {
        let index = self.categories.iter().position(|known| known == category).unwrap_or_else(|| {
            self.categories.push(category.into());
            self.categories.len() - 1
        });
        match self.lines.iter_mut().find(|known| known.name == line) {
            Some(line) => line.marks.push((index, value)),
            None => self.lines.push(Line { name: line, marks: vec![(index, value)] }),
        }
    }

    fn x(&self, category: usize) -> f64 {
        LEFT + (RIGHT - LEFT) * (category as f64 + 0.5) / self.categories.len() as f64
    }

    fn draw_axes(&self, f: &mut Formatter<'_>, scale: &Scale) -> fmt::Result {
        for (value, label) in scale.ticks() {
            let (y, x) = (scale.y(value), LEFT - 6.0);
            write!(f, "<path d='M{LEFT} {y:.1}H{RIGHT}' stroke='#e3e7ee'/>")?;
            write!(f, "<text x='{x}' y='{y:.1}' dy='4' text-anchor='end'>{label}</text>")?;
        }
        let mut caption = |x: f64, y: f64, text: &str| {
            write!(f, "<text x='{x:.1}' y='{y}' text-anchor='middle'>{}</text>", Escaped(text))
        };
        for (index, category) in self.categories.iter().enumerate().step_by(self.categories.len().div_ceil(MOST_LABELS))
        {
            caption(self.x(index), BOTTOM + 17.0, category)?;
        }
        caption(LEFT.midpoint(RIGHT), HEIGHT - 6.0, &self.axis)
    }

    fn draw_line(&self, f: &mut Formatter<'_>, scale: &Scale, line: &Line, colour: &str) -> fmt::Result {
        let place = |&(category, value): &(usize, f64)| (self.x(category), scale.y(value));
        let corners: String = line.marks.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        write!(f, "<polyline points='{corners}' fill='none' stroke='{colour}' stroke-width='2'/>")?;
        line.marks.iter().try_for_each(|mark| {
            let ((x, y), name, category) = (place(mark), Escaped(&line.name), Escaped(&self.categories[mark.0]));
            write!(f, "<circle cx='{x:.1}' cy='{y:.1}' r='3.5' fill='{colour}'>")?;
            write!(f, "<title>{name} at {category}: {}</title></circle>", mark.1)
        })
    }
}

impl Display for Chart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let scale = Scale::covering(self.lines.iter().flat_map(|line| &line.marks).map(|mark| mark.1));
        write!(f, "<figure><figcaption>{} by {}</figcaption>", Escaped(&self.title), Escaped(&self.axis))?;
        write!(f, "<svg viewBox='0 0 {WIDTH} {HEIGHT}' role='img'>")?;
        self.draw_axes(f, &scale)?;
        for (index, line) in self.lines.iter().enumerate().rev() {
            self.draw_line(f, &scale, line, COLOURS.get(index).unwrap_or(&GREY))?;
        }
        write!(f, "</svg><ul class=legend>")?;
        for (line, colour) in self.lines.iter().zip(COLOURS) {
            write!(f, "<li><i style='background:{colour}'></i>{}", Escaped(&line.name))?;
        }
        if let Some(more @ 1..) = self.lines.len().checked_sub(COLOURS.len()) {
            write!(f, "<li><i style='background:{GREY}'></i>{more} more; point at a mark for its name")?;
        }
        write!(f, "</ul></figure>")
    }
}

/// A vertical scale that includes zero, so that the picture does not exaggerate. Its ends are whole numbers of steps.
struct Scale {
    step: f64,
    lowest: f64,
    highest: f64,
}

impl Scale {
    fn covering(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        let rough = if high > low { (high - low) / 5.0 } else { 1.0 };
        let decade = 10_f64.powf(rough.log10().floor());
        let step = decade * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0);
        Self { step, lowest: (low / step).floor(), highest: (high / step).ceil().max(1.0) }
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * (value / self.step - self.lowest) / (self.highest - self.lowest)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let (unit, suffix) = [(1e9, " G"), (1e6, " M"), (1e3, " k")]
            .into_iter()
            .find(|(unit, _)| self.step >= *unit)
            .unwrap_or((1.0, ""));
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        (self.lowest as i64..=self.highest as i64).map(move |steps| {
            let value = steps as f64 * self.step;
            (value, if steps == 0 { "0".into() } else { format!("{:.decimals$}{suffix}", value / unit) })
        })
    }
}
