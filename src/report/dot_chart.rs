//! A chart with a named row for each thing and its dots along one axis.

use maud::{Markup, html};

use super::labels::Label;
use super::plot::{
    Axis, COLOURS, GREY, GRID, PAGE_WIDTH, axis_name, axis_ticks, figure, legend, nothing_to_draw, padded, pixels,
};
use super::short;
use crate::schema::number::round_ticks;

const ROW_HEIGHT: f64 = 17.0;
const MAX_LABEL_SHARE: f64 = 0.53;

pub struct DotRow {
    pub label: String,
    /// One for each series.
    pub values: Vec<f64>,
    pub interval: Option<[f64; 2]>,
}

#[derive(Default)]
pub struct DotChart<'a> {
    pub title: &'a str,
    pub axis: &'a str,
    pub rows: Vec<DotRow>,
    /// The names of the series, if there are several.
    pub series: Vec<&'a str>,
    /// Where there is a reference line.
    pub rule: Option<f64>,
    /// Values that the axis covers too, so that charts side by side share it.
    pub covers: Vec<f64>,
    pub is_logarithmic: bool,
    /// Whether it takes the whole width of the page, and not half.
    pub is_wide: bool,
}

impl DotRow {
    pub fn new(label: &str, value: f64, interval: Option<[f64; 2]>) -> Self {
        Self { label: label.to_owned(), values: vec![value], interval }
    }
}

/// Round ratios between two, in finer steps the closer those are.
fn ratio_ticks(low: f64, high: f64) -> Vec<f64> {
    let steps: &[f64] = match high / low {
        ..4.0 => return round_ticks(low, high, 6),
        ..100.0 => &[1.0, 2.0, 5.0],
        _ => &[1.0],
    };
    let decades = (low.log10().floor() as i32..=high.log10() as i32).map(|power| 10f64.powi(power));
    decades
        .flat_map(|decade| steps.iter().map(move |step| step * decade))
        .filter(|tick| (low..=high).contains(tick))
        .collect()
}

impl DotChart<'_> {
    pub fn draw(&self) -> Markup {
        if self.rows.is_empty() {
            return nothing_to_draw(self.title);
        }
        let width = if self.is_wide { PAGE_WIDTH } else { PAGE_WIDTH / 2.0 };
        let labels = Label::all(self.rows.iter().map(|row| row.label.as_str()), MAX_LABEL_SHARE * width);
        let left = (labels.iter().map(Label::width).fold(20.0, f64::max) + 8.0).round();
        let (right, bottom) = (width - 14.0, self.rows.len() as f64 * ROW_HEIGHT + 6.0);
        let scaled = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let own = self.rows.iter().flat_map(|row| row.values.iter().chain(row.interval.iter().flatten()));
        let all =
            own.chain(&self.rule).chain(&self.covers).map(|&value| scaled(value)).filter(|value| value.is_finite());
        let [low, high] = padded(
            all.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)]),
        );
        let across = |value: f64| left + (scaled(value).clamp(low, high) - low) / (high - low) * (right - left);
        let x = |value: f64| pixels(across(value));
        let ticks = if self.is_logarithmic { ratio_ticks(low.exp(), high.exp()) } else { round_ticks(low, high, 5) };
        let drawing = html! {
            @for ((row, label), place) in self.rows.iter().zip(&labels).zip(0..) {
                @let y = f64::from(place) * ROW_HEIGHT + 12.0;
                path d={ "M" (left) " " (y) "H" (right) } stroke=(GRID) {}
                text x=(left - 6.0) y=(y + 4.0) text-anchor="end" { (label) }
                @if let Some([from, to]) = row.interval { path d={ "M" (x(from)) " " (y) "H" (x(to)) } stroke=(COLOURS[0]) stroke-width="1.5" {} }
                @for (&value, colour) in row.values.iter().zip(COLOURS) { circle cx=(x(value)) cy=(y) r="3.4" fill=(colour) {} }
            }
            @if let Some(rule) = self.rule { path d={ "M" (x(rule)) " 2V" (bottom) } stroke=(COLOURS[1]) stroke-dasharray="4 3" {} }
            path d={ "M" (left) " " (bottom) "H" (right) } stroke=(GREY) {}
            (axis_ticks(ticks.into_iter().map(|tick| (across(tick), short(tick))), bottom, width))
            @let half = super::labels::width(self.axis).min(width) / 2.0;
            (axis_name(self.axis, Axis::X, [left.midpoint(right).clamp(half, width - half), bottom + 35.0], width))
        };
        let entries = self.series.iter().zip(COLOURS).map(|(&name, colour)| (name, colour, false));
        figure(self.title, [width, bottom + 40.0], &legend(entries), &drawing)
    }
}
