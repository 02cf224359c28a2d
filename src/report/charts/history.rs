//! The strategies' runs as lines over time. A mean of runs that collapsed and runs that did not
//! describes none of them, so one real run is drawn, over a band that holds them all.

use indexmap::IndexMap;
use plotters::style::RGBColor;

use super::figure::{Band, Figure, Key, Line, Marks, Panel, Point, Span, Window};
use super::lettering::can_spell;
use super::palette::{Marker, Pen};
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Column, Metric};
use crate::report::text::{self, outline};
use crate::results::{Engine, Results, StrategyResults};
use crate::scenario::Effect;

pub struct History<'a> {
    pub results: &'a Results,
    pub subjects: Vec<Subject<'a>>,
    /// When the longest run ended.
    pub end: f64,
    bin: f64,
}

/// A strategy as the charts show it.
pub struct Subject<'a> {
    pub strategy: &'a StrategyResults,
    pub name: String,
    pub marker: Marker,
    /// The median run by requests and deliveries, so that every chart shows the same one.
    pub shown: &'a Measurement,
}

/// A name that the font cannot spell is told from the others by its place.
pub fn legible(name: &str, place: usize) -> String {
    if can_spell(name) {
        name.into()
    } else {
        format!("#{} {name}", place + 1)
    }
}

impl<'a> Subject<'a> {
    fn new((place, strategy): (usize, &'a StrategyResults)) -> Self {
        let load = |run: &Measurement| -> f64 {
            [Metric::Requests, Metric::Deliveries]
                .iter()
                .filter_map(|of| run.measures.get(*of))
                .sum()
        };
        let mut runs: Vec<_> = strategy.runs.iter().collect();
        runs.sort_by(|a, b| load(a).total_cmp(&load(b)));
        let name = legible(&strategy.name, place);
        Self {
            strategy,
            name,
            marker: Marker::of(place),
            shown: runs[runs.len() / 2],
        }
    }

    pub fn pen(&self) -> Pen {
        Pen::solid(self.marker.colour)
    }

    pub fn key(&self) -> Key {
        Key {
            label: self.name.clone(),
            pen: Some(self.pen()),
            marker: Some(self.marker),
        }
    }
}

/// A run's value in each bin, or `None` if it did not measure that.
pub type Reading<'a> = &'a dyn Fn(&Measurement) -> Option<Vec<f64>>;

/// A column's levels, or its counts as rates.
pub fn level_or_rate(run: &Measurement, column: Column) -> Option<Vec<f64>> {
    let mut values = run.series.values(column)?;
    if column.is_count() {
        let width = run.series.width().as_secs_f64();
        values.iter_mut().for_each(|count| *count /= width);
        // A run can end a moment into its last bin. Alone, that would be a false dip or spike.
        let share = end_of(run) / width - (values.len() - 1) as f64;
        match &mut values[..] {
            [.., before, last] if share < 1.0 => *last = (*before + *last) / (1.0 + share),
            [only] => *only /= share,
            _ => {}
        }
    }
    Some(values)
}

/// Each value as the mean of the `window` that end with it.
pub fn trailing_mean(values: &[f64], window: usize) -> Vec<f64> {
    let mean = |part: &[f64]| part.iter().sum::<f64>() / part.len() as f64;
    (1..=values.len())
        .map(|end| mean(&values[end.saturating_sub(window)..end]))
        .collect()
}

fn end_of(run: &Measurement) -> f64 {
    let width = run.series.width().as_secs_f64();
    let binned = run.series.bins() as f64 * width;
    run.measures
        .get(Metric::RunTime)
        .map_or(binned, |end| end.clamp(binned - width + 1.0, binned))
}

impl<'a> History<'a> {
    pub fn of(results: &'a Results) -> Self {
        let runs = || {
            results
                .strategies
                .iter()
                .flat_map(|strategy| &strategy.runs)
        };
        Self {
            results,
            subjects: results
                .strategies
                .iter()
                .enumerate()
                .map(Subject::new)
                .collect(),
            end: runs().map(end_of).fold(1.0, f64::max),
            bin: runs()
                .map(|run| run.series.width().as_secs_f64())
                .fold(1.0, f64::max),
        }
    }

    /// A round number of bins that is about a hundredth of the time shown, and that time in words.
    pub fn smoothing(&self) -> (usize, String) {
        let fits = |bins: &usize| *bins as f64 * self.bin <= self.end / 100.0;
        let bins = [30, 10, 5, 2].into_iter().find(fits).unwrap_or(1);
        (bins, text::seconds(bins as f64 * self.bin))
    }

    /// The middle of a bin.
    fn time_of(&self, bin: usize) -> f64 {
        ((bin as f64 + 0.5) * self.bin).min(self.end)
    }

    /// Adds one strategy's line, and the band of its runs.
    pub fn trace(
        &self,
        marks: &mut Marks,
        of: &Subject<'_>,
        pen: Pen,
        marker: Option<Marker>,
        reading: Reading<'_>,
    ) {
        if of.strategy.runs.len() > 1 {
            let runs = of.strategy.runs.iter().filter_map(reading);
            marks
                .bands
                .push(band(runs, |bin| self.time_of(bin), pen.colour));
        }
        let Some(values) = reading(of.shown) else {
            return;
        };
        let ends = [
            (0.0, values[0]),
            (end_of(of.shown), values[values.len() - 1]),
        ];
        let middles = values.iter().enumerate();
        let middles = middles.map(|(bin, value)| (self.time_of(bin).min(ends[1].0), *value));
        let points: Vec<Point> = [ends[0]]
            .into_iter()
            .chain(middles)
            .chain([ends[1]])
            .collect();
        marks.lines.push(Line {
            points,
            pen,
            marker,
        });
    }

    pub fn panel(&self, title: &str, y: Scale, mut marks: Marks) -> Panel {
        if let Some(x) = self.arrivals_end() {
            marks
                .lines
                .insert(0, Line::plain(vec![(x, 0.0), (x, y.high)], Pen::LANDMARK));
        }
        Panel {
            title: title.into(),
            caption: String::new(),
            x: Scale::time(self.end),
            y,
            marks,
        }
    }

    /// When `duration` cut the work off, if all strategies agree and it is well before the end.
    fn arrivals_end(&self) -> Option<f64> {
        let duration = outline::duration(self.results)?.as_secs_f64();
        (duration < self.end * 0.98).then_some(duration)
    }

    /// A figure with the notes that every chart of these results needs.
    pub fn figure(&self, file_name: &'static str, title: &str, note: &str) -> Figure {
        let stopped = if self.results.interrupted {
            " · INTERRUPTED"
        } else {
            ""
        };
        let source = format!(
            "{} · {}{stopped}",
            self.results.name,
            outline::provenance(self.results)
        );
        Figure {
            file_name,
            title: title.into(),
            source,
            notes: vec![note.into()],
            ..Figure::default()
        }
    }

    /// Says which of several runs the lines are.
    pub fn runs_note(&self) -> Option<String> {
        let note = "Lines: each strategy's median run by load, the same run in every chart. \
                    Bands: the lowest to the highest of all its runs.";
        (outline::most_runs(self.results) > 1).then(|| note.into())
    }

    /// Gives a figure its panels over time, with the faults.
    pub fn over_time(&self, mut figure: Figure, panels: Vec<Panel>) -> Figure {
        let (lasting, windows): (Vec<_>, Vec<_>) = self
            .faults()
            .into_iter()
            .partition(|fault| fault.from == 0.0 && fault.until == self.end);
        if self.bin > 1.0 {
            let bin = text::seconds(self.bin);
            figure.notes.push(format!(
                "A bin of {bin} gives its mean rate or highest level."
            ));
        }
        if !windows.is_empty() {
            figure.notes.push("Faults are shaded grey.".into());
        }
        if !lasting.is_empty() {
            let names: Vec<_> = lasting.into_iter().map(|fault| fault.name).collect();
            figure.notes.push(format!(
                "Faults that span the whole run: {}.",
                names.join(", ")
            ));
        }
        figure.notes.extend(self.runs_note());
        figure.legend.extend(
            self.arrivals_end()
                .map(|_| Key::line("arrivals end", Pen::LANDMARK)),
        );
        Figure {
            windows,
            panels,
            ..figure
        }
    }

    /// In order of time. One that only some strategies meet says which.
    fn faults(&self) -> Vec<Window> {
        let mut met: IndexMap<_, Vec<&str>> = IndexMap::new();
        for subject in &self.subjects {
            for (name, fault) in &subject.strategy.scenario.faults {
                // Someone else's server does not stage the scenario's faults.
                if self.results.engine != Engine::Target || fault.effect == Effect::WorkerCrash {
                    met.entry((fault.from, fault.until, name))
                        .or_default()
                        .push(&subject.name);
                }
            }
        }
        met.sort_keys();
        let windows = met
            .into_iter()
            .map(|((from, until, name), strategies)| Window {
                name: match strategies.len() == self.subjects.len() {
                    true => name.clone(),
                    false => format!("{name} ({})", strategies.join(", ")),
                },
                from: from.as_secs_f64(),
                until: until.as_secs_f64().min(self.end),
            });
        windows.filter(|window| window.from < self.end).collect()
    }
}

/// The lowest and highest of the runs at each place.
pub fn band(
    runs: impl Iterator<Item = Vec<f64>>,
    x: impl Fn(usize) -> f64,
    colour: RGBColor,
) -> Band {
    let mut spans: Vec<Span> = Vec::new();
    for values in runs {
        let unknown = |place| Span {
            x: x(place),
            low: f64::NAN,
            high: f64::NAN,
        };
        spans.extend((spans.len()..values.len()).map(unknown));
        for (span, value) in spans.iter_mut().zip(values) {
            (span.low, span.high) = (span.low.min(value), span.high.max(value));
        }
    }
    Band { spans, colour }
}
