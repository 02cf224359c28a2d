//! Each strategy's colour and marker, the same in every chart.

pub(super) type Rgb = [u8; 3];

pub(super) const WHITE: Rgb = [0xff, 0xff, 0xff];
pub(super) const INK: Rgb = [0x1f, 0x23, 0x28];
pub(super) const MUTED: Rgb = [0x59, 0x63, 0x6e];
pub(super) const GREY: Rgb = [0xa4, 0xab, 0xb3];
pub(super) const GRID: Rgb = [0xe4, 0xe7, 0xea];

/// Okabe and Ito's colour-blind-safe set without its yellow and black, then six of Paul Tol's.
const COLOURS: [u32; 12] = [
    0xd55e00, 0x0072b2, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x332288, 0x999933, 0x882255,
    0x117733, 0x44aa99, 0xaa4499,
];

/// Five shapes and twelve colours give sixty different markers.
const SHAPES: [Shape; 5] = [
    Shape::Circle,
    Shape::Square,
    Shape::Triangle,
    Shape::Diamond,
    Shape::TriangleDown,
];

/// The colour of the strategy at this index.
pub(crate) fn colour(index: usize) -> Rgb {
    let [_, red, green, blue] = COLOURS[index % COLOURS.len()].to_be_bytes();
    [red, green, blue]
}

#[derive(Clone, Copy)]
pub(super) struct Pen {
    pub colour: Rgb,
    pub width: f64,
    /// The lengths of a dash and of a gap, in pixels.
    pub dash: Option<(f64, f64)>,
}

impl Pen {
    /// For what comes from the settings, and was not measured.
    pub(super) const DASHED: Self = Self {
        colour: INK,
        width: 1.8,
        dash: Some((8.0, 7.0)),
    };
    pub(super) const DOTTED: Self = Self {
        colour: MUTED,
        width: 1.4,
        dash: Some((1.0, 4.0)),
    };

    pub(super) const fn solid(colour: Rgb, width: f64) -> Self {
        Self {
            colour,
            width,
            dash: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Circle,
    Square,
    Triangle,
    Diamond,
    TriangleDown,
}

impl Shape {
    /// The radius of the shape whose edge passes through this offset from its centre.
    pub(super) fn radius_at(self, x: f64, y: f64) -> f64 {
        let triangle = |y: f64| y.max(0.866 * x.abs() - 0.5 * y) / 0.7;
        match self {
            Self::Circle => (x * x + y * y).sqrt(),
            Self::Square => x.abs().max(y.abs()) / 0.88,
            Self::Triangle => triangle(y),
            Self::Diamond => (x.abs() + y.abs()) / 1.25,
            Self::TriangleDown => triangle(-y),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub shape: Shape,
    pub colour: Rgb,
    pub radius: f64,
    pub fill: Fill,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fill {
    Solid,
    Faint,
    Hollow,
}

impl Marker {
    /// The marker of the strategy at this index.
    pub(super) fn of(index: usize) -> Self {
        Self {
            shape: SHAPES[index % SHAPES.len()],
            colour: colour(index),
            radius: 5.5,
            fill: Fill::Solid,
        }
    }
}
