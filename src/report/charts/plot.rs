//! Lays out what is inside one panel: faults, bands, lines, markers and the labels of dots.

use super::area::PlotArea;
use super::figure::{FaultWindow, Point};
use super::font::TextStyle;
use super::palette::MUTED;
use super::sheet::{Item, Sheet};

impl<'a> PlotArea<'a> {
    pub(super) fn add_to(self, sheet: &mut Sheet<'a>, windows: &[FaultWindow]) {
        sheet.add(None, Item::Axes(self));
        for window in windows {
            let (from, until) = self.extent(window);
            // A darker left edge separates two windows that touch.
            for (right, opacity) in [(until, 0.14), (from + 1.0, 0.25)] {
                let corners = [(from, self.top), (right, self.bottom())];
                sheet.add(None, Item::Rectangle(corners, MUTED, opacity));
            }
        }
        for band in &self.panel.marks.bands {
            for spans in band.spans.split(|span| span.high.is_nan()) {
                let highs = Vec::from_iter(spans.iter().map(|span| (span.x, span.high)));
                let lows = Vec::from_iter(spans.iter().map(|span| (span.x, span.low)));
                let mut outline = self.reduce(&highs);
                outline.extend(self.reduce(&lows).iter().rev());
                sheet.add(
                    band.pen.series,
                    Item::Area(self, outline, band.pen.colour, band.opacity),
                );
            }
        }
        self.add_lines(sheet);
        self.add_dots(sheet);
    }

    fn add_lines(self, sheet: &mut Sheet<'a>) {
        let mut marked = Vec::new();
        for line in &self.panel.marks.lines {
            let points = self.reduce(&line.points);
            let path = Vec::from_iter(points.iter().map(|point| self.pixel_of(*point)));
            let mut pen = line.pen;
            // At full width, a jagged line would fill the area that it crosses.
            if is_jagged(&path) {
                pen.width /= 2.0;
            }
            for known in points
                .split(|(_, y)| y.is_nan())
                .filter(|part| part.len() > 1)
            {
                sheet.add(pen.series, Item::Line(self, known.to_vec(), pen));
            }
            marked.extend(line.marker.map(|marker| (marker, path)));
        }
        let spacing = (marked.len() as f64 * 30.0).max(170.0);
        for (index, (marker, path)) in marked.iter().enumerate() {
            let mut x = self.left + spacing * (index as f64 + 0.5) / marked.len() as f64;
            while x < self.right() {
                if let Some(at) = point_at(path, x) {
                    sheet.add(marker.series, Item::Marker(at, *marker));
                }
                x += spacing;
            }
        }
    }

    fn add_dots(self, sheet: &mut Sheet<'a>) {
        let style = TextStyle::SMALL;
        let mut taken = Vec::new();
        for dot in &self.panel.marks.dots {
            let (x, y) = self.pixel_of(dot.at);
            let radius = dot.marker.radius;
            sheet.add(dot.marker.series, Item::Marker((x, y), dot.marker));
            taken.push([(x - radius, y - radius), (x + radius, y + radius)]);
        }
        // The dots on top matter most, so their labels are placed first.
        for dot in self.panel.marks.dots.iter().rev() {
            let Some(label) = &dot.label else { continue };
            let label = style.shorten(label, self.width * 0.6);
            let (x, y) = self.pixel_of(dot.at);
            let gap = dot.marker.radius + 4.0;
            let (width, height) = (style.width(&label), style.line_height() - 4.0);
            let tops = [y - gap - height, y - height / 2.0, y + gap];
            let mut places = [x + gap, x - gap - width, x - width / 2.0]
                .into_iter()
                .flat_map(|left| tops.map(|top| [(left, top), (left + width, top + height)]));
            if let Some(corners) = places.find(|corners| self.has_room(*corners, &taken)) {
                sheet.add(dot.marker.series, Item::Text(label, style, corners[0]));
                taken.push(corners);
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

    fn reduce(&self, points: &[Point]) -> Vec<Point> {
        downsample(points, |x| (self.panel.x.share(x) * self.width).floor())
    }
}

/// Keeps the first, lowest, highest and last point in each column of pixels, which draws the same
/// as all of them would.
fn downsample(points: &[Point], column_of: impl Fn(f64) -> f64) -> Vec<Point> {
    let mut path = Vec::new();
    for column in points.chunk_by(|a, b| column_of(a.0) == column_of(b.0) && !(a.1 + b.1).is_nan())
    {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let lowest = (0..column.len()).min_by(by_height).unwrap_or(0);
        let highest = (0..column.len()).max_by(by_height).unwrap_or(0);
        let mut kept = vec![0, lowest, highest, column.len() - 1];
        kept.sort_unstable();
        kept.dedup();
        path.extend(kept.into_iter().map(|index| column[index]));
    }
    // A point in the middle of a level stretch adds nothing.
    let is_level = |index: usize| {
        index > 0
            && path
                .get(index - 1..index + 2)
                .is_some_and(|three| three.iter().all(|(_, y)| *y == three[0].1))
    };
    (0..path.len())
        .filter(|index| !is_level(*index))
        .map(|index| path[index])
        .collect()
}

fn is_jagged(path: &[Point]) -> bool {
    let climbs = path.windows(2).map(|pair| (pair[1].1 - pair[0].1).abs());
    let climbed: f64 = climbs.filter(|climb| !climb.is_nan()).sum();
    climbed > 4_000.0 && path.len() > 400
}

fn point_at(path: &[Point], x: f64) -> Option<Point> {
    let next = path.partition_point(|point| point.0 < x);
    let (from, to) = (*path.get(next.checked_sub(1)?)?, *path.get(next)?);
    let y = from.1 + (to.1 - from.1) * (x - from.0) / (to.0 - from.0);
    (!y.is_nan()).then_some((x, y))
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
        let points =
            Vec::from_iter((0..10_000).map(|index| (f64::from(index) / 100.0, height(index))));
        let path = downsample(&points, f64::floor);
        assert!(path.len() <= 20);
        assert!(path.contains(&(12.34, 99.0)) && path.contains(&(23.45, -7.0)));
        assert!(path.iter().any(|point| point.1.is_nan()));
    }
}
