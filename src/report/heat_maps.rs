//! Heat maps: of the risk over two fields, and of the interactions between fields.

use maud::{Markup, html};

use super::labels::Label;
use super::plot::{Axis, PAGE_WIDTH, axis_name, figure, pixels};
use crate::analysis::Interactions;

const MAX_SLANTED_LABEL: f64 = 70.0;

/// White at 0, deepening to blue at -1 and to orange at 1.
fn shade(strength: f64) -> String {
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
    let (left, right, bottom) = (84.0, PAGE_WIDTH / 2.0, 170.0);
    let (width, height) = ((right - left) / labels[0].len() as f64, (bottom - 4.0) / labels[1].len() as f64);
    // Neighbouring ranges share a bound, so the upper one is enough.
    let bound = |label: &String| {
        label.rsplit_once(", ").map_or(label.as_str(), |(_, upper)| upper).replace("≤ ", "≤").replace("> ", ">")
    };
    let fitted = |labels: &[String], room| {
        Label::all(labels.iter().map(bound).collect::<Vec<_>>().iter().map(String::as_str), room)
    };
    let (across, up) = (fitted(labels[0], MAX_SLANTED_LABEL), fitted(labels[1], left - 24.0));
    let slant = if across.iter().all(|label| label.width() < width) { 0.0 } else { MAX_SLANTED_LABEL / 2.0 };
    let drawing = html! {
        @for (row, (cells, label)) in cells.iter().zip(&up).enumerate() {
            @let y = bottom - (row + 1) as f64 * height;
            text x=(left - 6.0) y=(pixels(y + height / 2.0 + 4.0)) text-anchor="end" { (label) }
            @for (column, cell) in cells.iter().enumerate() { @if let Some(value) = cell {
                @let x = left + column as f64 * width;
                rect x=(pixels(x)) y=(pixels(y)) width=(pixels(width - 1.5)) height=(pixels(height - 1.5)) fill=(shade(value / full_colour_at)) {}
                text x=(pixels(x + width / 2.0)) y=(pixels(y + height / 2.0 + 3.5)) text-anchor="middle" style="fill:#000" { (format!("{:.*}", if value.exp() < 10.0 { 2 } else { 0 }, value.exp())) }
            } }
        }
        @for (column, label) in across.iter().enumerate() {
            @let at = format!("translate({} {})", pixels(left + (column as f64 + 0.5) * width), bottom + 14.0);
            @if slant == 0.0 { text transform=(at) text-anchor="middle" { (label) } }
            @else { text transform={ (at) " rotate(-35)" } text-anchor="end" { (label) } }
        }
        (axis_name(axes[0], Axis::X, [left.midpoint(right), bottom + slant + 33.0], right - left))
        (axis_name(axes[1], Axis::Y, [12.0, bottom / 2.0], bottom))
    };
    figure(title, [right, bottom + slant + 40.0], &html! {}, &drawing)
}

/// The interaction matrix in the order of its dendrogram, which stands beside it.
pub fn interaction_map(found: &Interactions, titles: &[String]) -> Markup {
    let count = titles.len();
    let mut members: Vec<Vec<usize>> = (0..count).map(|field| vec![field]).collect();
    for merge in &found.dendrogram {
        members.push([&members[merge.clusters[0]][..], &members[merge.clusters[1]]].concat());
    }
    let order = members.pop().unwrap_or_default();
    let cell = (380.0 / count as f64).min(30.0).floor();
    let (left, size) = (200.0, cell * count as f64);
    let [beside, under] = [left - 8.0, 150.0].map(|room| Label::all(titles.iter().map(String::as_str), room));
    let tallest = found.dendrogram.last().map_or(1.0, |merge| merge.height.max(1e-9));
    let centre = |field: usize| (order.iter().position(|&other| other == field).unwrap_or(0) as f64 + 0.5) * cell;
    let mut joints: Vec<[f64; 2]> = (0..count).map(|field| [left + size + 6.0, centre(field)]).collect();
    let mut branches = String::new();
    for merge in &found.dendrogram {
        let ([a, b], x) =
            (merge.clusters.map(|cluster| joints[cluster]), left + size + 6.0 + 128.0 * merge.height / tallest);
        branches += &format!("M{:.1} {:.1}H{x:.1}V{:.1}H{:.1}", a[0], a[1], b[1], b[0]);
        joints.push([x, a[1].midpoint(b[1])]);
    }
    let lowest = found.matrix.iter().flatten().fold(0.99f64, |lowest, &entry| lowest.min(entry));
    let drawing = html! {
        @for &row in &order {
            text x=(left - 6.0) y=(centre(row) + 4.0) text-anchor="end" { (beside[row]) }
            text transform={ "translate(" (left + centre(row) + 4.0) " " (size + 8.0) ") rotate(-50)" } text-anchor="end" { (under[row]) }
            @for &column in &order {
                @let entry = found.matrix[row][column];
                rect x=(left + centre(column) - cell / 2.0) y=(centre(row) - cell / 2.0) width=(cell - 1.0) height=(cell - 1.0)
                    fill=(shade(-((1.0 - entry) / (1.0 - lowest)).sqrt())) { title { (format!("{entry:.3}")) } }
            }
        }
        path d=(branches) fill="none" stroke="#39434f" stroke-width="1.3" {}
    };
    let legend = html! { div.legend { "From white at 1 to the deepest blue at " (format!("{lowest:.2}")) "." } };
    figure(
        "Relative minimal depth, clustered by complete linkage",
        [PAGE_WIDTH, size + 16.0 + 0.77 * under.iter().map(Label::width).fold(0.0, f64::max)],
        &legend,
        &drawing,
    )
}
