//! The stated limits on input. Each is far above what a real cohort or request needs.

/// Rows of a cohort.
pub const MAX_ROWS: usize = 10_000_000;
/// Columns of a table, and fields of a model.
pub const MAX_COLUMNS: usize = 20_000;
/// Levels of one category.
pub const MAX_LEVELS: usize = 2_000;
/// Bytes in one cell of a table.
pub const MAX_CELL_BYTES: usize = 64 << 10;
/// Bytes in one row of a text file.
pub const MAX_ROW_BYTES: u64 = 16 << 20;
/// Trees in a forest.
pub const MAX_TREES: u32 = 100_000;
/// Bytes in a model file.
pub const MAX_MODEL_BYTES: u64 = 4 << 30;
/// Times in one curve.
pub const MAX_TIMES: usize = 1_000;
/// Patients in one batch request.
pub const MAX_BATCH_PATIENTS: usize = 10_000;
/// Patients times the model's fields in one batch request.
pub const MAX_BATCH_VALUES: usize = 10_000_000;
/// Patients times curve points in one batch answer.
pub const MAX_BATCH_POINTS: usize = 1_000_000;
/// Bytes in a request for one patient.
pub const MAX_PATIENT_BODY_BYTES: usize = 1 << 20;
/// Bytes in a batch request.
pub const MAX_BATCH_BODY_BYTES: usize = 32 << 20;
/// Bytes in a request that carries a FHIR chart.
pub const MAX_CHART_BODY_BYTES: usize = 64 << 20;
/// Members of all the resources in one chart. A real chart of the largest size has about half as many.
pub const MAX_CHART_MEMBERS: usize = 3_000_000;
/// A compressed file may unpack to this many times its size.
pub const MAX_EXPANSION: u64 = 200;
/// A compressed file may unpack to this many bytes, however small it is.
pub const FREE_UNPACKED_BYTES: u64 = 64 << 20;
