//! A plot of lines, steps, points and intervals on two numeric axes.

use maud::{Markup, html};

use super::labels::{self, Label};
use super::short;
use crate::schema::number::round_ticks;

/// One for each of the most horizons that a report has. The first six stay apart in colour blindness (after Okabe and Ito).
pub const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#a8508a", "#b07d00", "#3d9bd1", "#1b2430", "#882255", "#5b3fc4", "#6b8e23",
    "#e0607e", "#8c6d5a",
];
pub const GREY: &str = "#7b8794";
pub const GRID: &str = "#e6eaef";

/// The width of the page, in the units of the drawings. It makes their text 8 points in print.
pub const PAGE_WIDTH: f64 = 720.0;
/// A plot's height grows with its width, up to a limit. Like the other sizes in the plots, these are a matter of appearance only.
const BASE_HEIGHT: f64 = 100.0;
const HEIGHT_PER_WIDTH: f64 = 0.42;
const MAX_HEIGHT: f64 = 280.0;
/// The least space between two labels of an axis.
const TICK_GAP: f64 = 6.0;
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

/// The labels of a horizontal axis, each at its position. One that would overprint the one before it, or leave the
/// drawing, is skipped.
pub fn axis_ticks(ticks: impl IntoIterator<Item = (f64, String)>, bottom: f64, drawing_width: f64) -> Markup {
    let mut taken_to = -TICK_GAP;
    let has_room = |(x, label): &(f64, String)| {
        let half = labels::width(label) / 2.0;
        let fits = x - half >= taken_to + TICK_GAP && x + half <= drawing_width;
        if fits {
            taken_to = x + half;
        }
        fits
    };
    html! {
        @for (x, label) in ticks.into_iter().filter(has_room) {
            path d={ "M" (pixels(x)) " " (bottom) "v4" } stroke=(GREY) {}
            text x=(pixels(x)) y=(bottom + 17.0) text-anchor="middle" { (label) }
        }
    }
}

/// The name of an axis, centred on a line of this length.
pub fn axis_name(name: &str, axis: Axis, [x, y]: [f64; 2], length: f64) -> Markup {
    let turn = if axis == Axis::Y { " rotate(-90)" } else { "" };
    html! { text transform={ "translate(" (pixels(x)) " " (pixels(y)) ")" (turn) } text-anchor="middle" { (Label::new(name, length)) } }
}

/// Each entry is a label, its colour, and whether its line is dashed. One without a label is left out.
pub fn legend<'a>(entries: impl Iterator<Item = (&'a str, &'a str, bool)>) -> Markup {
    html! {
        div.legend { @for (label, colour, is_dashed) in entries.filter(|(label, ..)| !label.is_empty()) {
            span { i.dashed[is_dashed] style={ "color:" (colour) } {} (label) }
        } }
    }
}

/// What stands in the place of a figure that would be empty.
pub fn nothing_to_draw(title: &str) -> Markup {
    html! { p.method { b { (title) ": " } "the sample is too small to draw this." } }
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
            @let drawing = html! { svg viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(title) { (drawing) } };
            @if width < PAGE_WIDTH { (drawing) } @else { div.scrolls tabindex="0" { (drawing) } }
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
        if self.series.iter().all(|series| series.points.is_empty()) {
            return nothing_to_draw(&self.title);
        }
        let ([width, height], ranges) = (self.size, self.ranges.map(padded));
        let round = |axis: usize, count: f64| {
            round_ticks(ranges[axis][0], ranges[axis][1], count as u32).into_iter().map(|tick| (tick, short(tick)))
        };
        let widest = round(1, 7.0).map(|(_, label)| labels::width(&label)).fold(20.0, f64::max);
        let [left, top, right, bottom] = [(widest + 26.0).round(), 8.0, width - 14.0, height - 40.0];
        let along = |axis: usize, value: f64| (value - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]);
        let across = |value: f64| left + along(0, value) * (right - left);
        let x = |value: f64| pixels(across(value));
        let y = |value: f64| pixels(bottom - along(1, value).clamp(-MAX_OVERSHOOT, MAX_OVERSHOOT) * (bottom - top));
        let x_ticks = self.x_ticks.clone().unwrap_or_else(|| round(0, (width / 45.0).min(9.0)).collect());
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
            (axis_ticks(x_ticks.into_iter().map(|(tick, label)| (across(tick), label)), bottom, width))
            path d={ "M" (left) " " (top) "V" (bottom) "H" (right) } stroke=(GREY) fill="none" {}
            (axis_name(&self.labels[0], Axis::X, [left.midpoint(right), height - 5.0], right - left + 24.0))
            (axis_name(&self.labels[1], Axis::Y, [12.0, top.midpoint(bottom)], bottom + top))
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
        let entries = self.series.iter().map(|own| (own.label.as_str(), own.colour, own.mark == Mark::Dashes));
        figure(&self.title, self.size, &legend(entries), &drawing)
    }
}
