//! The stated limits on input. Each is far above what a real cohort or request needs.

pub const MAX_ROWS: usize = 10_000_000;
pub const MAX_COLUMNS: usize = 20_000;
pub const MAX_LEVELS: usize = 2_000;
pub const MAX_CELL_BYTES: usize = 64 << 10;
pub const MAX_ROW_BYTES: u64 = 16 << 20;
pub const MAX_TREES: u32 = 100_000;
pub const MAX_MODEL_BYTES: u64 = 4 << 30;
pub const MAX_TIMES: usize = 1_000;
pub const MAX_BATCH_PATIENTS: usize = 10_000;
/// Patients times curve points in one batch answer.
pub const MAX_BATCH_POINTS: usize = 1_000_000;
pub const MAX_PATIENT_BODY_BYTES: usize = 1 << 20;
pub const MAX_BATCH_BODY_BYTES: usize = 32 << 20;
pub const MAX_CHART_BODY_BYTES: usize = 64 << 20;
/// A compressed file may unpack to this many times its size, or to the free amount whatever its size.
pub const MAX_EXPANSION: u64 = 200;
pub const FREE_UNPACKED_BYTES: u64 = 64 << 20;
