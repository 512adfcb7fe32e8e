//! Charts with named rows: dot charts, heat maps and dendrograms.

use maud::{Markup, html};

use super::plot::{COLOURS, GREY, GRID, clipped, figure, padded, pixels};
use super::short;
use crate::analysis::Interactions;
use crate::schema::number::round_ticks;

const ROW_HEIGHT: f64 = 18.0;

/// One row of a dot chart.
pub struct Dot {
    pub label: String,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

/// A chart half a page wide, with a dot for each row and a reference line at `rule`.
pub fn dot_chart(title: &str, axis: &str, dots: &[Dot], rule: f64) -> Markup {
    let (left, right, bottom) = (175.0, 488.0, dots.len() as f64 * ROW_HEIGHT + 6.0);
    let values = dots.iter().flat_map(|dot| dot.interval.unwrap_or([dot.value; 2]));
    let [low, high] = padded(values.fold([rule; 2], |[low, high], value| [low.min(value), high.max(value)]));
    let x = |value: f64| pixels(left + (value - low) / (high - low) * (right - left));
    let drawing = html! {
        @for (dot, y) in dots.iter().zip(0..).map(|(dot, row)| (dot, f64::from(row) * ROW_HEIGHT + 12.0)) {
            path d={ "M" (left) " " (y) "H" (right) } stroke=(GRID) {}
            text x=(left - 8.0) y=(y + 4.0) text-anchor="end" { (clipped(&dot.label, 26)) }
            @if let Some([from, to]) = dot.interval { path d={ "M" (x(from)) " " (y) "H" (x(to)) } stroke=(COLOURS[0]) stroke-width="1.5" {} }
            circle cx=(x(dot.value)) cy=(y) r="3.8" fill=(COLOURS[0]) {}
        }
        path d={ "M" (x(rule)) " 2V" (bottom) } stroke=(COLOURS[1]) stroke-dasharray="4 3" {}
        path d={ "M" (left) " " (bottom) "H" (right) } stroke=(GREY) {}
        @for tick in round_ticks(low, high, 7) {
            path d={ "M" (x(tick)) " " (bottom) "v4" } stroke=(GREY) {}
            text x=(x(tick)) y=(bottom + 17.0) text-anchor="middle" { (short(tick)) }
        }
        text x=((left + right) / 2.0) y=(bottom + 35.0) text-anchor="middle" { (axis) }
    };
    figure(title, [500.0, bottom + 40.0], &html! {}, &drawing)
}

/// White at 0, deepening to blue at -1 and to orange at 1.
pub fn shade(strength: f64) -> String {
    let full: [f64; 3] = if strength < 0.0 { [40.0, 125.0, 190.0] } else { [225.0, 105.0, 30.0] };
    let [red, green, blue] = full.map(|part| (250.0 + (part - 250.0) * strength.abs().min(1.0)) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// A heat map of relative risk. `cells` holds the logarithms, from the bottom row up, and a cell has its full colour at
/// plus or minus `full_colour_at`. In `axes` and `labels`, the horizontal axis comes first.
pub fn risk_map(
    title: &str,
    axes: [&str; 2],
    labels: [&[String]; 2],
    cells: &[Vec<Option<f64>>],
    full_colour_at: f64,
) -> Markup {
    let (left, right, bottom) = (96.0, 494.0, 200.0);
    let (width, height) = ((right - left) / labels[0].len() as f64, (bottom - 4.0) / labels[1].len() as f64);
    // Neighbouring ranges share a bound, so the upper one is enough.
    let bound = |label: &str| {
        clipped(
            label.rsplit_once(", ≤").map_or_else(|| label.to_owned(), |(_, upper)| format!("≤{upper}")).as_str(),
            11,
        )
    };
    let drawing = html! {
        @for (row, (cells, label)) in cells.iter().zip(labels[1]).enumerate() {
            @let y = bottom - (row + 1) as f64 * height;
            text x=(left - 6.0) y=(pixels(y + height / 2.0 + 4.0)) text-anchor="end" { (bound(label)) }
            @for (column, cell) in cells.iter().enumerate() { @if let Some(value) = cell {
                @let x = left + column as f64 * width;
                rect x=(pixels(x)) y=(pixels(y)) width=(pixels(width - 1.5)) height=(pixels(height - 1.5)) fill=(shade(value / full_colour_at)) {}
                text x=(pixels(x + width / 2.0)) y=(pixels(y + height / 2.0 + 3.5)) text-anchor="middle" style="fill:#000" { (format!("{:.2}", value.exp())) }
            } }
        }
        @for (column, label) in labels[0].iter().enumerate() {
            text x=(pixels(left + (column as f64 + 0.5) * width)) y=(bottom + 14.0) text-anchor="middle" { (bound(label)) }
        }
        text x=((left + right) / 2.0) y=(bottom + 33.0) text-anchor="middle" { (clipped(axes[0], 60)) }
        text transform={ "translate(11 " (bottom / 2.0) ") rotate(-90)" } text-anchor="middle" { (clipped(axes[1], 30)) }
    };
    figure(title, [500.0, bottom + 40.0], &html! {}, &drawing)
}

/// The interaction matrix in the order of its dendrogram, which stands beside it.
pub fn interaction_map(found: &Interactions, titles: &[String]) -> Markup {
    let count = titles.len();
    let mut members: Vec<Vec<usize>> = (0..count).map(|field| vec![field]).collect();
    for merge in &found.dendrogram {
        members.push([&members[merge.clusters[0]][..], &members[merge.clusters[1]]].concat());
    }
    let order = members.pop().unwrap_or_default();
    let cell = (440.0 / count as f64).min(34.0).floor();
    let (left, size) = (230.0, cell * count as f64);
    let tallest = found.dendrogram.last().map_or(1.0, |merge| merge.height.max(1e-9));
    let centre = |field: usize| (order.iter().position(|&other| other == field).unwrap_or(0) as f64 + 0.5) * cell;
    let mut joints: Vec<[f64; 2]> = (0..count).map(|field| [left + size + 6.0, centre(field)]).collect();
    let mut branches = String::new();
    for merge in &found.dendrogram {
        let ([a, b], x) =
            (merge.clusters.map(|cluster| joints[cluster]), left + size + 6.0 + 260.0 * merge.height / tallest);
        branches += &format!("M{:.1} {:.1}H{x:.1}V{:.1}H{:.1}", a[0], a[1], b[1], b[0]);
        joints.push([x, a[1].midpoint(b[1])]);
    }
    let lowest = found.matrix.iter().flatten().fold(0.99f64, |lowest, &entry| lowest.min(entry));
    let drawing = html! {
        @for &row in &order {
            text x=(left - 6.0) y=(centre(row) + 4.0) text-anchor="end" { (clipped(&titles[row], 34)) }
            text transform={ "translate(" (left + centre(row) + 4.0) " " (size + 8.0) ") rotate(-50)" } text-anchor="end" { (clipped(&titles[row], 24)) }
            @for &column in &order {
                @let entry = found.matrix[row][column];
                rect x=(left + centre(column) - cell / 2.0) y=(centre(row) - cell / 2.0) width=(cell - 1.0) height=(cell - 1.0)
                    fill=(shade(-((1.0 - entry) / (1.0 - lowest)).sqrt())) { title { (format!("{entry:.3}")) } }
            }
        }
        path d=(branches) fill="none" stroke="#39434f" stroke-width="1.3" {}
    };
    let legend = html! { div.legend { "From white at 1 to the deepest blue at " (format!("{lowest:.2}")) "." } };
    figure("Relative minimal depth, clustered by complete linkage", [1000.0, size + 130.0], &legend, &drawing)
}
