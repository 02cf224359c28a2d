//! Draws one panel: axes, windows, bands, lines and dots.

use super::canvas::{Canvas, interpolate};
use super::figure::{Band, FaultWindow, Panel, Point};
use super::font::TextStyle;
use super::palette::{GREY, GRID, MUTED};

/// A panel, and the rectangle of pixels that its data goes in.
#[derive(Clone, Copy)]
pub(super) struct PlotArea<'a> {
    pub panel: &'a Panel,
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
    /// The space to its left, for the y axis.
    pub gutter: f64,
}

impl PlotArea<'_> {
    pub(super) fn right(&self) -> f64 {
        self.left + self.width
    }

    pub(super) fn bottom(&self) -> f64 {
        self.top + self.height
    }

    /// What lies beyond the y axis is drawn along its edge.
    pub(super) fn pixel_of(&self, (x, y): Point) -> Point {
        let x = self.left + self.panel.x.share(x) * self.width;
        let y = self.bottom() - self.panel.y.share(y).clamp(0.0, 1.0) * self.height;
        (x, y)
    }

    /// A window's left and right, far enough apart to be seen.
    pub(super) fn extent(&self, window: &FaultWindow) -> (f64, f64) {
        let (from, _) = self.pixel_of((window.from, 0.0));
        let (until, _) = self.pixel_of((window.until, 0.0));
        (from, until.max(from + 2.0))
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, windows: &[FaultWindow]) {
        self.draw_grid(canvas);
        self.draw_axis_labels(canvas);
        for window in windows {
            let (from, until) = self.extent(window);
            canvas.rectangle((from, self.top), (until, self.bottom()), MUTED, 0.14);
            // A darker left edge separates two windows that touch.
            canvas.rectangle((from, self.top), (from + 1.0, self.bottom()), MUTED, 0.25);
        }
        for band in &self.panel.marks.bands {
            self.draw_band(canvas, band);
        }
        self.draw_lines(canvas);
        self.draw_dots(canvas);
    }

    fn draw_grid(&self, canvas: &mut Canvas) {
        let Self { left, top, .. } = *self;
        let (right, bottom) = (self.right(), self.bottom());
        let mut rule =
            |from, (x, y), colour| canvas.rectangle(from, (x + 1.0, y + 1.0), colour, 1.0);
        for (tick, _) in &self.panel.x.ticks {
            let x = left + (self.panel.x.share(*tick) * self.width).round();
            rule((x, top), (x, bottom), GRID);
        }
        for (tick, _) in &self.panel.y.ticks {
            let y = bottom - (self.panel.y.share(*tick) * self.height).round();
            rule((left, y), (right, y), GRID);
        }
        rule((left, top), (left, bottom), GREY);
        rule((left, bottom), (right, bottom), GREY);
    }

    fn draw_axis_labels(&self, canvas: &mut Canvas) {
        let Panel { x, y, .. } = self.panel;
        let style = TextStyle::SMALL;
        // Some labels on the x axis are skipped if they would touch.
        let widths = x.ticks.iter().map(|(_, label)| style.width(label));
        let needed = (widths.fold(0.0, f64::max) + 8.0) * x.ticks.len().saturating_sub(1) as f64;
        let stride = (needed / self.width).ceil().max(1.0);
        for (tick, label) in x.ticks.iter().step_by(stride as usize) {
            let left = self.pixel_of((*tick, y.low)).0 - style.width(label) / 2.0;
            canvas.text(label, style, (left, self.bottom() + 9.0));
        }
        for (tick, label) in &y.ticks {
            let top = self.pixel_of((x.low, *tick)).1 - 8.0;
            canvas.text(label, style, (self.left - 9.0 - style.width(label), top));
        }
        let title = style.shorten(&y.title, self.height + 40.0);
        let start = self.top + (self.height + style.width(&title)) / 2.0;
        canvas.vertical_text(&title, style, (self.left - self.gutter, start));
    }

    fn draw_band(&self, canvas: &mut Canvas, band: &Band) {
        let mut columns = vec![(f64::INFINITY, f64::NEG_INFINITY); self.width as usize + 1];
        let mut edges = [Vec::new(), Vec::new()];
        for span in &band.spans {
            edges[0].push(self.pixel_of((span.x, span.low)));
            edges[1].push(self.pixel_of((span.x, span.high)));
        }
        for edge in &edges {
            // The edge's own points keep the peaks. Interpolated ones fill the other columns.
            let filling = (0..columns.len()).filter_map(|x| point_at(edge, self.left + x as f64));
            for (x, y) in edge.iter().copied().chain(filling) {
                if let Some((top, bottom)) = columns.get_mut((x - self.left).round() as usize) {
                    *top = top.min(y);
                    *bottom = bottom.max(y);
                }
            }
        }
        for (column, (top, bottom)) in columns.into_iter().enumerate() {
            let x = self.left + column as f64;
            canvas.rectangle((x, top), (x + 1.0, bottom), band.colour, band.opacity);
        }
    }

    fn draw_lines(&self, canvas: &mut Canvas) {
        let mut marked = Vec::new();
        for line in &self.panel.marks.lines {
            let path = downsample(line.points.iter().map(|point| self.pixel_of(*point)));
            let mut pen = line.pen;
            // At full width, a jagged line would fill the area that it crosses.
            if is_jagged(&path) {
                pen.width /= 2.0;
            }
            canvas.line(&path, pen);
            if let Some(marker) = line.marker {
                marked.push((marker, path));
            }
        }
        let spacing = (marked.len() as f64 * 30.0).max(170.0);
        for (index, (marker, path)) in marked.iter().enumerate() {
            let mut x = self.left + spacing * (index as f64 + 0.5) / marked.len() as f64;
            while x < self.right() {
                if let Some(at) = point_at(path, x) {
                    canvas.marker(at, *marker);
                }
                x += spacing;
            }
        }
    }

    fn draw_dots(&self, canvas: &mut Canvas) {
        let style = TextStyle::SMALL;
        let mut taken = Vec::new();
        for dot in &self.panel.marks.dots {
            let (x, y) = self.pixel_of(dot.at);
            let radius = dot.marker.radius;
            canvas.marker((x, y), dot.marker);
            taken.push([(x - radius, y - radius), (x + radius, y + radius)]);
        }
        // The dots on top matter most, so their labels are placed first.
        for dot in self.panel.marks.dots.iter().rev() {
            let Some(label) = &dot.label else { continue };
            let label = style.shorten(label, self.width * 0.6);
            let (x, y) = self.pixel_of(dot.at);
            let gap = dot.marker.radius + 4.0;
            let (width, height) = (style.width(&label), style.line_height() - 4.0);
            'search: for left in [x + gap, x - gap - width, x - width / 2.0] {
                for top in [y - gap - height, y - height / 2.0, y + gap] {
                    let corners = [(left, top), (left + width, top + height)];
                    if self.has_room(corners, &taken) {
                        canvas.text(&label, style, (left, top));
                        taken.push(corners);
                        break 'search;
                    }
                }
            }
        }
    }

    /// Whether a rectangle is inside the plot, and overlaps none of those in `taken`.
    fn has_room(&self, [from, to]: [Point; 2], taken: &[[Point; 2]]) -> bool {
        let fits_across = from.0 > self.left && to.0 < self.right() + 20.0;
        let fits_down = from.1 > self.top && to.1 < self.bottom();
        let overlaps =
            |[a, b]: &[Point; 2]| a.0 < to.0 && from.0 < b.0 && a.1 < to.1 && from.1 < b.1;
        fits_across && fits_down && !taken.iter().any(overlaps)
    }
}

/// Keeps the first, lowest, highest and last point in each column of pixels, which draws the same
/// as all of them would.
fn downsample(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let points: Vec<Point> = points.collect();
    let mut path = Vec::new();
    for column in points.chunk_by(|a, b| a.0.floor() == b.0.floor() && !(a.1 + b.1).is_nan()) {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let lowest = (0..column.len()).min_by(by_height).unwrap_or(0);
        let highest = (0..column.len()).max_by(by_height).unwrap_or(0);
        let mut kept = vec![0, lowest, highest, column.len() - 1];
        kept.sort_unstable();
        kept.dedup();
        path.extend(kept.into_iter().map(|index| column[index]));
    }
    path
}

fn is_jagged(path: &[Point]) -> bool {
    let climbs = path.windows(2).map(|pair| (pair[1].1 - pair[0].1).abs());
    let climbed: f64 = climbs.filter(|climb| !climb.is_nan()).sum();
    climbed > 4_000.0 && path.len() > 400
}

fn point_at(path: &[Point], x: f64) -> Option<Point> {
    let next = path.partition_point(|point| point.0 < x);
    let (from, to) = (*path.get(next.checked_sub(1)?)?, *path.get(next)?);
    let point = interpolate(from, to, (x - from.0) / (to.0 - from.0));
    (!point.1.is_nan()).then_some(point)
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
        let path = downsample((0..10_000).map(|index| (f64::from(index) / 100.0, height(index))));
        assert!(path.len() <= 4 * 100);
        assert!(path.contains(&(12.34, 99.0)) && path.contains(&(23.45, -7.0)));
        assert!(path.iter().any(|point| point.1.is_nan()));
    }
}
