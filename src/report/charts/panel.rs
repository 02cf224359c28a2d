//! Draws one panel: axes, windows, bands, lines and dots.

use plotters::prelude::*;

use super::canvas::{Canvas, Drawn, between};
use super::figure::{Band, Panel, Point, Window};
use super::lettering::Lettering;
use super::palette::{GREY, GRID, MUTED, Pen};

/// Where a panel's data goes, in pixels.
#[derive(Clone, Copy)]
pub struct Frame {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
    /// To its left, for the axis.
    pub gutter: f64,
}

impl Frame {
    pub fn right(self) -> f64 {
        self.left + self.width
    }

    fn bottom(self) -> f64 {
        self.top + self.height
    }

    fn place(self, panel: &Panel, (x, y): Point) -> Point {
        (
            self.left + panel.x.share(x) * self.width,
            self.bottom() - panel.y.share(y) * self.height,
        )
    }

    /// A window's left and right, far enough apart to be seen.
    pub fn extent(self, panel: &Panel, window: &Window) -> (f64, f64) {
        let [from, until] = [window.from, window.until].map(|x| self.place(panel, (x, 0.0)).0);
        (from, until.max(from + 2.0))
    }
}

pub fn draw(canvas: &mut Canvas<'_>, panel: &Panel, frame: Frame, windows: &[Window]) -> Drawn {
    axes(canvas, panel, frame)?;
    for window in windows {
        let (from, until) = frame.extent(panel, window);
        canvas.shade((from, frame.top), (until, frame.bottom()), MUTED.mix(0.14))?;
        // An edge tells it from a window that ends where it starts.
        canvas.shade(
            (from, frame.top),
            (from + 1.0, frame.bottom()),
            MUTED.mix(0.25),
        )?;
    }
    for each in &panel.marks.bands {
        band(canvas, panel, frame, each)?;
    }
    let mut marked = Vec::new();
    for line in &panel.marks.lines {
        let path = reduce(line.points.iter().map(|point| frame.place(panel, *point)));
        canvas.line(
            &path,
            Pen {
                width: width_for(&path, line.pen),
                ..line.pen
            },
        )?;
        marked.extend(line.marker.map(|marker| (marker, path)));
    }
    let spacing = (marked.len() as f64 * 30.0).max(170.0);
    for (turn, (marker, path)) in marked.iter().enumerate() {
        let first = frame.left + spacing * (turn as f64 + 0.5) / marked.len() as f64;
        let places = (0..).map(|index| first + spacing * f64::from(index));
        for at in places
            .take_while(|x| *x < frame.right())
            .filter_map(|x| point_at(path, x))
        {
            canvas.marker(at, *marker)?;
        }
    }
    dots(canvas, panel, frame)
}

fn axes(canvas: &Canvas<'_>, panel: &Panel, frame: Frame) -> Drawn {
    let size = (frame.width as u32 + 1, frame.height as u32 + 1);
    let area = canvas
        .area
        .clone()
        .shrink((frame.left as u32, frame.top as u32), size);
    let mut chart = ChartBuilder::on(&area).build_cartesian_2d(panel.x.clone(), panel.y.clone())?;
    chart.configure_mesh().bold_line_style(GRID).draw()?;
    let (x, y) = (&panel.x, &panel.y);
    chart.draw_series(LineSeries::new(
        [(x.low, y.high), (x.low, y.low), (x.high, y.low)],
        GREY,
    ))?;

    let lettering = Lettering::SMALL;
    let widest = x
        .ticks
        .iter()
        .map(|(_, label)| lettering.width(label))
        .fold(0.0, f64::max);
    let stride = ((widest + 8.0) * (x.ticks.len() - 1) as f64 / frame.width)
        .ceil()
        .max(1.0);
    for (tick, label) in x.ticks.iter().step_by(stride as usize) {
        let middle = frame.place(panel, (*tick, y.low)).0;
        canvas.text(
            label,
            lettering,
            (middle - lettering.width(label) / 2.0, frame.bottom() + 9.0),
        )?;
    }
    for (tick, label) in &y.ticks {
        let level = frame.place(panel, (x.low, *tick)).1;
        canvas.text(
            label,
            lettering,
            (frame.left - 9.0 - lettering.width(label), level - 8.0),
        )?;
    }
    let title = lettering.shorten(&y.title, frame.height + 40.0);
    let start = frame.top + (frame.height + lettering.width(&title)) / 2.0;
    canvas.upright_text(&title, lettering, (frame.left - frame.gutter, start))
}

/// Keeps the first, lowest, highest and last point in each column of pixels, which draws the same
/// as all of them would.
fn reduce(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let points: Vec<Point> = points.collect();
    let columns = points.chunk_by(|a, b| a.0.floor() == b.0.floor() && !(a.1 + b.1).is_nan());
    let kept = columns.flat_map(|column| {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let extremes = [
            (0..column.len()).min_by(by_height),
            (0..column.len()).max_by(by_height),
        ];
        let mut kept: Vec<usize> = extremes.into_iter().flatten().collect();
        kept.extend([0, column.len() - 1]);
        kept.sort_unstable();
        kept.dedup();
        kept.into_iter().map(|index| column[index])
    });
    kept.collect()
}

/// A jagged line is drawn finer, or it would be a blot.
fn width_for(path: &[Point], pen: Pen) -> f64 {
    let climbs = path.windows(2).map(|pair| (pair[1].1 - pair[0].1).abs());
    let climbed: f64 = climbs.filter(|climb| !climb.is_nan()).sum();
    if climbed > 4_000.0 && path.len() > 400 {
        pen.width / 2.0
    } else {
        pen.width
    }
}

fn point_at(path: &[Point], x: f64) -> Option<Point> {
    let next = path.partition_point(|point| point.0 < x);
    let (from, to) = (*path.get(next.checked_sub(1)?)?, *path.get(next)?);
    Some(between(from, to, (x - from.0) / (to.0 - from.0))).filter(|point| !point.1.is_nan())
}

fn band(canvas: &Canvas<'_>, panel: &Panel, frame: Frame, band: &Band) -> Drawn {
    let mut columns = vec![(f64::INFINITY, f64::NEG_INFINITY); frame.width as usize + 1];
    let edges: [Vec<Point>; 2] = [
        band.spans
            .iter()
            .map(|span| frame.place(panel, (span.x, span.low)))
            .collect(),
        band.spans
            .iter()
            .map(|span| frame.place(panel, (span.x, span.high)))
            .collect(),
    ];
    for edge in &edges {
        // Its own points hold the peaks, and those in between fill columns that have none.
        let filling = (0..=frame.width as u32).map(|x| point_at(edge, frame.left + f64::from(x)));
        for (x, y) in edge.iter().copied().chain(filling.flatten()) {
            if let Some((top, bottom)) = columns.get_mut((x - frame.left).round() as usize) {
                (*top, *bottom) = (top.min(y), bottom.max(y));
            }
        }
    }
    for (x, (top, bottom)) in (0..).map(|x| frame.left + f64::from(x)).zip(columns) {
        if top < bottom {
            canvas.shade((x, top), (x + 1.0, bottom), band.colour.mix(0.2))?;
        }
    }
    Ok(())
}

fn dots(canvas: &Canvas<'_>, panel: &Panel, frame: Frame) -> Drawn {
    let lettering = Lettering::SMALL;
    let mut taken: Vec<[Point; 2]> = Vec::new();
    for dot in &panel.marks.dots {
        let ((x, y), radius) = (frame.place(panel, dot.at), dot.marker.radius);
        canvas.marker((x, y), dot.marker)?;
        taken.push([(x - radius, y - radius), (x + radius, y + radius)]);
    }
    // The dots on top matter most, so they have the first choice of places.
    for dot in panel.marks.dots.iter().rev() {
        let Some(label) = &dot.label else { continue };
        let label = lettering.shorten(label, frame.width * 0.6);
        let ((x, y), gap) = (frame.place(panel, dot.at), dot.marker.radius + 4.0);
        let (width, height) = (lettering.width(&label), lettering.line_height() - 4.0);
        let (right, left, middle) = (x + gap, x - gap - width, x - width / 2.0);
        let (above, level, below) = (y - gap - height, y - height / 2.0, y + gap);
        let corners = [right, left, middle]
            .into_iter()
            .flat_map(|x| [(x, above), (x, level), (x, below)]);
        let is_free = |[from, to]: &[Point; 2]| {
            let is_inside = from.0 > frame.left && to.0 < frame.right() + 20.0;
            let meets =
                |[a, b]: &[Point; 2]| a.0 < to.0 && from.0 < b.0 && a.1 < to.1 && from.1 < b.1;
            is_inside && from.1 > frame.top && to.1 < frame.bottom() && !taken.iter().any(meets)
        };
        if let Some(place) = corners
            .map(|at| [at, (at.0 + width, at.1 + height)])
            .find(is_free)
        {
            canvas.text(&label, lettering, place[0])?;
            taken.push(place);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reducing_to_the_pixel_keeps_a_lone_peak_a_lone_dip_and_a_gap() {
        let height = |index| match index {
            1_234 => 99.0,
            2_345 => -7.0,
            3_456 => f64::NAN,
            _ => 1.0,
        };
        let path = reduce((0..10_000).map(|index| (f64::from(index) / 100.0, height(index))));
        assert!(path.len() <= 4 * 100);
        assert!(path.contains(&(12.34, 99.0)) && path.contains(&(23.45, -7.0)));
        assert!(path.iter().any(|point| point.1.is_nan()));
    }
}
