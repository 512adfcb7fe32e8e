//! Conditional panels: patients' own predictions, averaged in cells of up to four fields.

use serde::Serialize;

use super::groups::{Group, groups};
use crate::cohort::Cohort;
use crate::survival::Scores;

/// A cell with fewer rows is left blank.
const MIN_CELL_ROWS: u32 = 3;
/// Two fields make the axes of a panel, and two more say which panel a patient is in.
const MAX_FIELDS: usize = 4;
/// An axis is cut into more ranges in a large sample, whose cells can still be filled.
const LARGE_SAMPLE_ROWS: usize = 2000;
const SMALL_SAMPLE_RANGES: u32 = 4;
const LARGE_SAMPLE_RANGES: u32 = 7;
/// A category keeps up to this many levels even where a number would only be halved.
const MIN_LEVELS_SHOWN: u32 = 3;

/// Mean ln(relative risk) over two fields, in panels by two more, like the 2004 paper's figure 6.
#[derive(Debug, Clone, Serialize)]
pub struct RiskPanels {
    pub across: Axis,
    pub up: Axis,
    /// Each panel's conditions, and its cells by `up` and then `across`.
    pub panels: Vec<Panel<Option<f64>>>,
}

/// Mean survival against one field, with a line for each group of another, in panels by two more, like the 2011
/// paper's supplemental figure 5.
#[derive(Debug, Clone, Serialize)]
pub struct SurvivalPanels {
    pub time: f64,
    pub across: Axis,
    pub lines: Axis,
    /// Each panel's conditions, and for each line its points: the mean value and the mean survival.
    pub panels: Vec<Panel<Option<[f64; 2]>>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Axis {
    pub field: String,
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Panel<Cell> {
    /// The field and the group that this panel's patients share, for each conditioning field.
    pub conditions: Vec<[String; 2]>,
    pub cells: Vec<Vec<Cell>>,
}

impl<Cell> Panel<Option<Cell>> {
    pub fn has_cells(&self) -> bool {
        self.cells.iter().flatten().any(Option::is_some)
    }
}

/// The groups into which one field divides the patients.
struct Grouping {
    field: usize,
    groups: Vec<Group>,
}

/// Both kinds of panel for the first four `fields`. `None` without two fields, one of them with an order.
pub fn panels(cohort: &Cohort, scores: &Scores, fields: &[usize], time: f64) -> Option<(RiskPanels, SurvivalPanels)> {
    // Numeric fields come first, so that they become the axes.
    let mut fields: Vec<usize> = fields.iter().copied().take(MAX_FIELDS).collect();
    fields.sort_by_key(|&field| !cohort.fields[field].levels.is_empty());
    let (&across, &second) = (fields.first().filter(|&&field| !cohort.fields[field].splits_by_set())?, fields.get(1)?);
    let divide = |field: usize, parts: u32| Grouping {
        field,
        groups: groups(&cohort.fields[field], &cohort.columns[field], parts, parts.max(MIN_LEVELS_SHOWN) as usize),
    };
    let parts = if scores.rows.len() < LARGE_SAMPLE_ROWS { SMALL_SAMPLE_RANGES } else { LARGE_SAMPLE_RANGES };
    let conditions: Vec<Grouping> = fields[2..].iter().map(|&field| divide(field, 2)).collect();
    let axis = |Grouping { field, groups }: &Grouping| Axis {
        field: cohort.fields[*field].name.clone(),
        groups: groups.iter().map(|group| group.label.clone()).collect(),
    };
    let (columns, rows, lines) = (divide(across, parts), divide(second, parts), divide(second, 2));
    let risks = cell_means(cohort, scores, &rows, &columns, &conditions, |at| [scores.log_risks[at], 0.0]);
    let first = |panel: Panel<Option<[f64; 2]>>| Panel {
        conditions: panel.conditions,
        cells: panel.cells.iter().map(|row| row.iter().map(|cell| cell.map(|means| means[0])).collect()).collect(),
    };
    let survival: Vec<f64> = scores.survival_at(time).collect();
    let point = |at: usize| [cohort.columns[across].value(scores.rows[at] as usize), survival[at]];
    Some((
        RiskPanels { across: axis(&columns), up: axis(&rows), panels: risks.into_iter().map(first).collect() },
        SurvivalPanels {
            time,
            across: axis(&columns),
            lines: axis(&lines),
            panels: cell_means(cohort, scores, &lines, &columns, &conditions, point),
        },
    ))
}

/// The means of two `values` over the patients in each cell. There is a panel for each combination of the `conditions`.
fn cell_means(
    cohort: &Cohort,
    scores: &Scores,
    rows: &Grouping,
    columns: &Grouping,
    conditions: &[Grouping],
    values: impl Fn(usize) -> [f64; 2],
) -> Vec<Panel<Option<[f64; 2]>>> {
    let groupings = || conditions.iter().chain([rows, columns]);
    let mut cells = vec![(0, 0.0, [0.0; 2]); groupings().map(|grouping| grouping.groups.len()).product()];
    for (at, &row) in scores.rows.iter().enumerate() {
        let place = groupings().try_fold(0, |place, Grouping { field, groups }| {
            let value = cohort.columns[*field].value(row as usize);
            Some(place * groups.len() + groups.iter().position(|group| group.holds(value))?)
        });
        if let Some((count, weight, sums)) = place.map(|place| &mut cells[place]) {
            let (values, own) = (values(at), scores.outcomes[at].weight);
            (*count, *weight, *sums) =
                (*count + 1, *weight + own, [sums[0] + own * values[0], sums[1] + own * values[1]]);
        }
    }
    let labels =
        conditions.iter().fold(vec![Vec::new()], |labels: Vec<Vec<[String; 2]>>, Grouping { field, groups }| {
            let with = |earlier: &Vec<[String; 2]>, group: &Group| {
                [&earlier[..], &[[cohort.fields[*field].name.clone(), group.label.clone()]]].concat()
            };
            labels.iter().flat_map(|earlier| groups.iter().map(|group| with(earlier, group))).collect()
        });
    let mean =
        |&(count, weight, sums): &(u32, f64, [f64; 2])| (count >= MIN_CELL_ROWS).then(|| sums.map(|sum| sum / weight));
    let panel = |(conditions, cells): (_, &[(u32, f64, [f64; 2])])| Panel {
        conditions,
        cells: cells.chunks(columns.groups.len()).map(|row| row.iter().map(mean).collect()).collect(),
    };
    labels.into_iter().zip(cells.chunks((rows.groups.len() * columns.groups.len()).max(1))).map(panel).collect()
}
