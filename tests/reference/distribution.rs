//! Percentiles, variances, correlations, modes and joined texts, by their definitions.

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percentile {
    pub share: f64,
    pub is_continuous: bool,
    pub descending: bool,
}

impl Percentile {
    pub const MEDIAN: Self = Self { share: 0.5, is_continuous: true, descending: false };

    pub fn of(self, mut values: Vec<Value>) -> Value {
        values.sort();
        if self.descending {
            values.reverse();
        }
        let count = values.len() as f64;
        if values.is_empty() {
            return Value::Null;
        } else if !self.is_continuous {
            let reached = |rank: &usize| *rank as f64 >= self.share * count;
            return values[(1..).find(reached).unwrap() - 1].clone();
        }
        let place = self.share * (count - 1.0);
        let [before, after] = [place.floor(), place.ceil()].map(|it| values[it as usize].number());
        let weighted = before * (1.0 - place.fract()) + after * place.fract();
        Value::Float(if place.fract() == 0.0 { before } else { weighted })
    }

    pub fn sql(self, argument: &str) -> String {
        let Self { share, is_continuous, descending } = self;
        let kind = if is_continuous { "cont" } else { "disc" };
        match descending {
            _ if self == Self::MEDIAN => format!("median({argument})"),
            false if share < 0.5 => format!("quantile_{kind}({argument}, {share:?})"),
            _ => {
                let direction = if descending { " DESC" } else { "" };
                format!(
                    "percentile_{kind}({share:?}) WITHIN GROUP (ORDER BY {argument}{direction})"
                )
            }
        }
    }
}

pub const VARIANCES: [&str; 6] =
    ["var_pop", "var_samp", "variance", "stddev_pop", "stddev_samp", "stddev"];

/// `name` is one of [`VARIANCES`].
pub fn variance(name: &str, values: &[Value]) -> Value {
    let divisor = values.len() as f64 - if name.ends_with("_pop") { 0.0 } else { 1.0 };
    let deviations = deviations(values);
    let variance = dot(&deviations, &deviations) / divisor;
    match name.starts_with("stddev") {
        _ if divisor <= 0.0 => Value::Null,
        true => Value::Float(variance.sqrt()),
        false => Value::Float(variance),
    }
}

pub fn correlation(first: &[Value], second: &[Value]) -> Value {
    let (a, b) = (deviations(first), deviations(second));
    match (dot(&a, &a), dot(&b, &b)) {
        (0.0, _) | (_, 0.0) => Value::Null,
        (of_a, of_b) => Value::Float(dot(&a, &b) / (of_a * of_b).sqrt()),
    }
}

/// From the mean. All are NaN if any value is not finite.
fn deviations(values: &[Value]) -> Vec<f64> {
    // So that equal values deviate by exactly 0, however their mean would round.
    let moved = Vec::from_iter(values.iter().map(|it| it.number() - values[0].number()));
    let mean = moved.iter().sum::<f64>() / moved.len() as f64;
    moved.iter().map(|it| if mean.is_finite() { it - mean } else { f64::NAN }).collect()
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

pub fn sorted(mut values: Vec<Value>, is_distinct: bool) -> Vec<Value> {
    values.sort();
    values.dedup_by(|value, before| is_distinct && value == before);
    values
}

pub fn mode(values: Vec<Value>) -> Value {
    let values = sorted(values, false);
    // Of several that are as long, this is the last that it meets.
    let longest = values.chunk_by(Value::eq).rev().max_by_key(|run| run.len());
    longest.map_or(Value::Null, |run| run[0].clone())
}

pub fn joined(values: &[Value]) -> Value {
    let texts = values.iter().map(|value| match value {
        Value::Text(text) => text.as_str(),
        other => panic!("{other} is no text"),
    });
    if values.is_empty() { Value::Null } else { Value::Text(Vec::from_iter(texts).join(",")) }
}
