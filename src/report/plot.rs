//! A plot of lines, steps, points and intervals on two numeric axes.

use maud::{Markup, html};

use super::short;
use crate::schema::number::round_ticks;

/// Colours that stay apart in colour blindness (Okabe and Ito).
pub const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#a8508a", "#b07d00", "#3d9bd1"];
pub const GREY: &str = "#7b8794";
pub const GRID: &str = "#e6eaef";

/// The width of the page, in the units of the drawings. A plot's height grows with its width, up to a limit. Like the
/// other sizes in the plots, these are a matter of appearance only.
const PAGE_WIDTH: f64 = 1000.0;
const BASE_HEIGHT: f64 = 110.0;
const HEIGHT_PER_WIDTH: f64 = 0.42;
const MAX_HEIGHT: f64 = 340.0;
/// The rough width of a character, for deciding how much of a label fits.
const CHARACTER_WIDTH: f64 = 7.0;
/// A point is drawn at most this many plot heights outside the axes, to keep the coordinates small.
const MAX_OVERSHOOT: f64 = 20.0;

/// As a number, an axis is a position in a point `[x, y]` and in the other pairs of a [`Plot`].
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    X,
    Y,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    Dashes,
    Steps,
    Points,
    LineAndPoints,
}

struct Series {
    mark: Mark,
    colour: &'static str,
    label: String,
    points: Vec<[f64; 2]>,
}

pub struct Plot {
    title: String,
    size: [f64; 2],
    labels: [String; 2],
    /// What each axis covers at the least; it grows to hold the data, unless it is fixed.
    ranges: [[f64; 2]; 2],
    fixed: [bool; 2],
    x_ticks: Option<Vec<(f64, String)>>,
    series: Vec<Series>,
    /// Each is an x with a low and a high y.
    intervals: Vec<(f64, [f64; 2])>,
    /// Reference lines, each at one value of an axis.
    rules: Vec<(Axis, f64)>,
}

pub fn pixels(value: f64) -> String {
    format!("{value:.1}")
}

/// A label cut to so many characters.
pub fn clipped(label: &str, most: usize) -> String {
    if label.chars().count() <= most { label.to_owned() } else { label.chars().take(most - 1).chain(['…']).collect() }
}

/// Widens a range a little, so that no point lies on the edge of a plot. An empty or zero-width range gets some width.
pub fn padded([low, high]: [f64; 2]) -> [f64; 2] {
    if low > high {
        return [0.0, 1.0];
    }
    let room = if high - low > 1e-9 * high.abs() { (high - low) * 0.04 } else { low.abs().max(1.0) * 0.1 };
    [low - room, high + room]
}

pub fn figure(title: &str, [width, height]: [f64; 2], above: &Markup, drawing: &Markup) -> Markup {
    html! {
        figure {
            figcaption { (title) }
            (above)
            svg viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(title) { (drawing) }
        }
    }
}

impl Plot {
    /// A plot that is to stand in a grid of so many columns.
    pub fn new(title: &str, columns: usize, x: &str, y: &str) -> Self {
        let width = PAGE_WIDTH / columns as f64;
        Self {
            title: title.to_owned(),
            size: [width.round(), (BASE_HEIGHT + width * HEIGHT_PER_WIDTH).round().min(MAX_HEIGHT)],
            labels: [x.to_owned(), y.to_owned()],
            ranges: [[f64::INFINITY, f64::NEG_INFINITY]; 2],
            fixed: [false; 2],
            x_ticks: None,
            series: Vec::new(),
            intervals: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// Makes an axis cover these values.
    pub fn cover(mut self, axis: Axis, values: impl IntoIterator<Item = f64>) -> Self {
        let axis = axis as usize;
        for value in values.into_iter().filter(|value| value.is_finite() && !self.fixed[axis]) {
            self.ranges[axis] = [self.ranges[axis][0].min(value), self.ranges[axis][1].max(value)];
        }
        self
    }

    /// Fixes an axis. What lies outside is cut off.
    pub fn fix(mut self, axis: Axis, range: [f64; 2]) -> Self {
        (self.ranges[axis as usize], self.fixed[axis as usize]) = (range, true);
        self
    }

    pub fn x_ticks(self, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        Self { x_ticks: Some(ticks.into_iter().collect()), ..self }
    }

    /// Adds a series. One with a label is in the legend.
    pub fn add(
        self,
        mark: Mark,
        colour: &'static str,
        label: &str,
        points: impl IntoIterator<Item = [f64; 2]>,
    ) -> Self {
        let points: Vec<[f64; 2]> =
            points.into_iter().filter(|point| point.iter().all(|value| value.is_finite())).collect();
        let mut plot = self
            .cover(Axis::X, points.iter().map(|point| point[0]))
            .cover(Axis::Y, points.iter().map(|point| point[1]));
        plot.series.push(Series { mark, colour, label: label.to_owned(), points });
        plot
    }

    pub fn intervals(self, intervals: impl IntoIterator<Item = (f64, [f64; 2])>) -> Self {
        let intervals: Vec<_> = intervals.into_iter().collect();
        Self { intervals: intervals.clone(), ..self.cover(Axis::Y, intervals.iter().flat_map(|(_, ends)| *ends)) }
    }

    /// A reference line at one value of an axis.
    pub fn rule(mut self, axis: Axis, value: f64) -> Self {
        self.rules.push((axis, value));
        self.cover(axis, [value])
    }

    pub fn draw(&self) -> Markup {
        let [width, height] = self.size;
        let [left, top, right, bottom] = [54.0, 8.0, width - 12.0, height - 40.0];
        let ranges = self.ranges.map(padded);
        let along = |axis: usize, value: f64| (value - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]);
        let x = |value: f64| pixels(left + along(0, value) * (right - left));
        let y = |value: f64| pixels(bottom - along(1, value).clamp(-MAX_OVERSHOOT, MAX_OVERSHOOT) * (bottom - top));
        let round = |axis: usize, count: f64| {
            round_ticks(ranges[axis][0], ranges[axis][1], count as u32).into_iter().map(|tick| (tick, short(tick)))
        };
        let x_ticks = self.x_ticks.clone().unwrap_or_else(|| round(0, (width / 50.0).min(9.0)).collect());
        let room = ((right - left) / CHARACTER_WIDTH) as usize / x_ticks.len().max(1);
        let path = |series: &Series| {
            let point = |(at, point): (usize, &[f64; 2])| match (at, series.mark) {
                (0, _) => format!("M{} {}", x(point[0]), y(point[1])),
                (_, Mark::Steps) => format!("H{}V{}", x(point[0]), y(point[1])),
                _ => format!("L{} {}", x(point[0]), y(point[1])),
            };
            series.points.iter().enumerate().map(point).collect::<String>()
        };
        let frame = [left, top, right - left, bottom - top].map(pixels);
        let drawing = html! {
            @for (tick, label) in round(1, 7.0) {
                path d={ "M" (left) " " (y(tick)) "H" (right) } stroke=(GRID) {}
                text x=(left - 6.0) y=(y(tick)) dy="4" text-anchor="end" { (label) }
            }
            @for (tick, label) in &x_ticks {
                path d={ "M" (x(*tick)) " " (bottom) "v4" } stroke=(GREY) {}
                text x=(x(*tick)) y=(bottom + 17.0) text-anchor="middle" { (clipped(label, room.max(4))) }
            }
            path d={ "M" (left) " " (top) "V" (bottom) "H" (right) } stroke=(GREY) fill="none" {}
            text x=((left + right) / 2.0) y=(height - 5.0) text-anchor="middle" { (clipped(&self.labels[0], (width / CHARACTER_WIDTH) as usize)) }
            text transform={ "translate(11 " ((top + bottom) / 2.0) ") rotate(-90)" } text-anchor="middle" { (self.labels[1]) }
            // An inner viewport cuts off what lies outside the axes.
            svg x=(frame[0]) y=(frame[1]) width=(frame[2]) height=(frame[3]) viewBox=(frame.join(" ")) {
                @for &(axis, value) in &self.rules {
                    @let line = if axis == Axis::X { format!("M{} {top}V{bottom}", x(value)) } else { format!("M{left} {}H{right}", y(value)) };
                    path d=(line) stroke=(GREY) stroke-dasharray="2 3" {}
                }
                @for &(at, [low, high]) in &self.intervals {
                    path d={ "M" (x(at)) " " (y(low)) "V" (y(high)) } stroke=(COLOURS[0]) stroke-opacity=".55" stroke-width="1.5" {}
                }
                @for series in &self.series {
                    @if series.mark != Mark::Points {
                        path d=(path(series)) fill="none" stroke=(series.colour) stroke-linejoin="round"
                            stroke-width=(if series.mark == Mark::Dashes { 1.3 } else { 1.9 })
                            stroke-dasharray=[(series.mark == Mark::Dashes).then_some("5 4")] {}
                    }
                    @if matches!(series.mark, Mark::Points | Mark::LineAndPoints) {
                        @for point in &series.points { circle cx=(x(point[0])) cy=(y(point[1])) r="3.2" fill=(series.colour) {} }
                    }
                }
            }
        };
        let labelled: Vec<&Series> = self.series.iter().filter(|series| !series.label.is_empty()).collect();
        let legend = html! {
            @if !labelled.is_empty() {
                div.legend { @for series in labelled {
                    @let dashed = if series.mark == Mark::Dashes { ";border-top-style:dashed" } else { "" };
                    span { i style={ "color:" (series.colour) (dashed) } {} (series.label) }
                } }
            }
        };
        figure(&self.title, self.size, &legend, &drawing)
    }
}
