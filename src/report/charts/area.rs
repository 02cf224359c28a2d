//! Where a panel's data lies, in pixels.

use super::figure::{FaultWindow, Panel, Point};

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
}
