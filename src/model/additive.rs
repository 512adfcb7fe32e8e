//! The additive model's stored form: one step function for each field.

/// One field's additive effect on ln(relative risk), in small steps. Like a tree, it sees only the order of values.
///
/// Effects are centred, so that the average training patient has an effect of 0.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AdditiveEffect {
    /// The values at which the effect changes, in rising order. With none, the field has no effect.
    pub thresholds: Vec<f64>,
    /// The effect up to each threshold, and then the effect beyond the last.
    pub effects: Vec<f32>,
}

impl AdditiveEffect {
    /// The effect of an encoded value. A gap has none.
    pub fn at(&self, value: f64) -> f64 {
        if value.is_nan() || self.thresholds.is_empty() {
            return 0.0;
        }
        self.effects[self.thresholds.partition_point(|&threshold| threshold < value)].into()
    }
}
