//! Charts over time with a panel for each measure, and all the strategies in each.

use super::data::{ChartData, ReadSeries, StrategyView, level_or_rate, trailing_mean};
use super::figure::{Figure, Line, Marks, Swatch};
use super::palette::Pen;
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Column, Unit};

/// Builds a figure one panel at a time. A panel that is unknown or zero throughout is left out.
struct Timeline<'a> {
    data: &'a ChartData<'a>,
    figure: Figure,
}

impl<'a> Timeline<'a> {
    fn new(data: &'a ChartData<'a>, title: &str, note: &str) -> Self {
        let mut figure = data.figure(title, note);
        figure.legend = data.legend();
        let figure = data.annotate(figure);
        Self { data, figure }
    }

    /// Returns whether the panel had anything to show.
    fn panel(&mut self, title: &str, axis: &str, unit: Unit, read: ReadSeries<'_>) -> bool {
        let mut marks = Marks::default();
        for view in &self.data.views {
            let drawn = marks.lines.len();
            self.data.plot(&mut marks, view, view.pen(), read);
            // The strategies share the panel, so each one's line also gets its marker.
            for line in &mut marks.lines[drawn..] {
                line.marker = Some(view.marker);
            }
        }
        let highest = marks.highest();
        if highest > 0.0 {
            let y = Scale::rounded(axis, unit, highest);
            self.figure.panels.push(self.data.panel(title, y, marks));
        }
        highest > 0.0
    }

    fn column(&mut self, title: &str, axis: &str, column: Column) -> bool {
        let unit = match column {
            Column::OldestAge => Unit::Seconds,
            _ if column.is_count() => Unit::Number,
            _ => Unit::Count,
        };
        self.panel(title, axis, unit, &|run| level_or_rate(run, column))
    }

    fn running_total(&mut self, title: &str, axis: &str, column: Column) {
        self.panel(title, axis, Unit::Count, &|run| {
            let mut totals = run.series.values(column)?;
            for bin in 1..totals.len() {
                totals[bin] += totals[bin - 1];
            }
            Some(totals)
        });
    }
}

pub(super) fn load(data: &ChartData<'_>) -> Figure {
    let mut chart = Timeline::new(data, "Load on the provider", "");
    chart.column("Request rate", "Requests/s", Column::Requests);
    let title = "Most requests at the provider at once";
    if chart.column(title, "Requests", Column::Concurrency) {
        chart.figure.title = "Request rate and concurrency".into();
    }
    chart.figure
}

const OUTCOMES: [(&str, Column); 8] = [
    ("200 OK", Column::Status200),
    ("202 Accepted", Column::Status202),
    ("304 Not Modified", Column::Status304),
    ("429 Too Many Requests", Column::Status429),
    ("503 Service Unavailable", Column::Status503),
    ("Other statuses", Column::StatusOther),
    ("No answer: timed out", Column::Timeouts),
    (
        "No answer: connection refused or reset",
        Column::ConnectionErrors,
    ),
];

pub(super) fn responses(data: &ChartData<'_>) -> Figure {
    let note = "Each status has its own scale. One that never came is left out.";
    let mut chart = Timeline::new(data, "Responses by status", note);
    for (title, outcome) in OUTCOMES {
        chart.column(title, "Requests/s", outcome);
    }
    chart.figure
}

pub(super) fn lanes(data: &ChartData<'_>) -> Figure {
    let mut chart = Timeline::new(data, "Backlog by lane", "");
    chart.column("Live lane", "Records waiting", Column::LiveBacklog);
    chart.column("Backfill lane", "Records waiting", Column::BackfillBacklog);
    chart.figure
}

pub(super) fn oldest_age(data: &ChartData<'_>) -> Figure {
    let mut chart = Timeline::new(data, "Age of the oldest waiting record", "");
    chart.column("", "Age", Column::OldestAge);
    let mut figure = chart.figure;
    // The deadline is drawn only if all the strategies have the same one.
    let deadline = |view: &StrategyView<'_>| view.strategy.scenario.ingest.as_ref()?.deadline;
    let mut deadlines = data.views.iter().map(deadline);
    if let Some(Some(deadline)) = deadlines.next()
        && deadlines.all(|other| other == Some(deadline))
        && let Some(panel) = figure.panels.first_mut()
    {
        let age = deadline.as_secs_f64();
        if age <= panel.y.high {
            let points = vec![(0.0, age), (data.end, age)];
            panel.marks.lines.push(Line::new(points, Pen::DASHED, None));
            let label = format!("deadline, {deadline}");
            figure.add_to_legend(&label, Swatch::Line(Pen::DASHED));
        } else {
            let note = format!("The deadline, {deadline}, is above the chart.");
            figure.notes.push(note);
        }
    }
    figure
}

pub(super) fn dead_letters(data: &ChartData<'_>) -> Figure {
    let note = "A running total, which includes those that were replayed later.";
    let mut chart = Timeline::new(data, "Dead letters", note);
    chart.running_total("", "Records", Column::RecordsDeadLettered);
    chart.figure
}

pub(super) fn indeterminate(data: &ChartData<'_>) -> Figure {
    let (window, length) = data.smoothing();
    let note = format!(
        "Writes whose effect is unknown, among the requests that ended in the {length} before. \
         A gap means that none ended."
    );
    let read = |run: &Measurement| {
        let smooth = |column| Some(trailing_mean(&run.series.values(column)?, window));
        let ended: Vec<_> = OUTCOMES.iter().filter_map(|each| smooth(each.1)).collect();
        let mut shares = smooth(Column::Indeterminate)?;
        for (bin, share) in shares.iter_mut().enumerate() {
            let total: f64 = ended.iter().map(|counts| counts[bin]).sum();
            *share /= if total > 0.0 { total } else { f64::NAN };
        }
        Some(shares)
    };
    let mut chart = Timeline::new(data, "Indeterminate ÷ total", &note);
    chart.panel("", "Share of requests", Unit::Ratio, &read);
    chart.figure
}

pub(super) fn deliveries(data: &ChartData<'_>) -> Figure {
    let mut chart = Timeline::new(data, "Webhook deliveries", "");
    chart.column("All deliveries", "Deliveries/s", Column::Deliveries);
    chart.column("Redeliveries", "Deliveries/s", Column::Redeliveries);
    let reconciliation = Column::ReconciliationRequests;
    chart.column("Reconciliation", "Requests/s", reconciliation);
    chart.figure
}

pub(super) fn events(data: &ChartData<'_>) -> Figure {
    let mut chart = Timeline::new(data, "Outstanding events", "");
    let title = "Published and not yet applied";
    chart.column(title, "Events", Column::EventsOutstanding);
    let title = "False acknowledgements so far";
    chart.running_total(title, "Deliveries", Column::FalseAcks);
    chart.figure
}
