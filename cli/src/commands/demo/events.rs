//! Thirty days of a made-up shop, the same on every run. As in real traffic, a few users, pages and
//! countries account for most rows, weekends are quieter, and the audience grows.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::{
    Float64Builder, Int64Builder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::{ArrayRef, RecordBatch};
use quadrat_core::time::DAY_MICROS;
use quadrat_core::{DataType, Error, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const SEED: u64 = 2026;
const BATCH_ROWS: u64 = 65_536;
/// 2026-01-01, a Thursday, in days since 1970.
const FIRST_DAY: i64 = 20_454;
const DAYS: usize = 30;
const ROWS_PER_USER: u64 = 4;
const ROWS_PER_PAGE: u64 = 10;
const ITEMS: f64 = 200_000.0;

/// Each list starts with its commonest.
const EVENTS: [&str; 10] = [
    "view",
    "search",
    "scroll",
    "add_to_cart",
    "log_in",
    "checkout",
    "purchase",
    "review",
    "share",
    "refund",
];
const PLATFORMS: [(&str, f64); 5] =
    [("web", 0.46), ("android", 0.29), ("ios", 0.22), ("tv", 0.025), ("watch", 0.005)];
const COUNTRIES: [&str; 24] = [
    "US", "IN", "BR", "DE", "GB", "JP", "FR", "MX", "CA", "ID", "ES", "IT", "AU", "KR", "NL", "PL",
    "TR", "NG", "SE", "AR", "ZA", "KE", "NZ", "IS",
];
const SECTIONS: [&str; 6] = ["books", "garden", "kitchen", "music", "shoes", "toys"];

/// `rows` events, in order of time.
pub fn generate(rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut random = StdRng::seed_from_u64(SEED);
    let traffic = Traffic::new();
    (0..rows).step_by(BATCH_ROWS as usize).map(move |first| {
        let mut columns = EventColumns::default();
        for row in first..rows.min(first + BATCH_ROWS) {
            columns.push(traffic.instant(row as f64 / rows as f64), rows, &mut random);
        }
        columns.finish()
    })
}

/// The share of all traffic that has come by the start of each day, and by the end of the last.
struct Traffic([f64; DAYS + 1]);

impl Traffic {
    fn new() -> Self {
        let mut totals = [0.0; DAYS + 1];
        for day in 0..DAYS {
            let weekend_dip = if matches!(day % 7, 2 | 3) { 0.75 } else { 1.0 };
            totals[day + 1] = totals[day] + weekend_dip * 1.012_f64.powi(day as i32);
        }
        Self(totals.map(|total| total / totals[DAYS]))
    }

    /// When `share` of the traffic has come, for a share below 1.
    fn instant(&self, share: f64) -> i64 {
        let day = self.0.partition_point(|start| *start <= share) - 1;
        let part_of_day = (share - self.0[day]) / (self.0[day + 1] - self.0[day]);
        (FIRST_DAY + day as i64) * DAY_MICROS + (part_of_day * DAY_MICROS as f64) as i64
    }
}

#[derive(Default)]
struct EventColumns {
    ts: TimestampMicrosecondBuilder,
    user_id: Int64Builder,
    event: StringBuilder,
    platform: StringBuilder,
    country: StringBuilder,
    url: StringBuilder,
    item_id: Int64Builder,
    amount: Float64Builder,
}

impl EventColumns {
    fn push(&mut self, instant: i64, rows: u64, random: &mut StdRng) {
        let mut draw = || random.random::<f64>();
        let user = skewed(draw(), rows.div_ceil(ROWS_PER_USER) as usize, 2);
        let page = skewed(draw(), rows.div_ceil(ROWS_PER_PAGE) as usize, 3);
        let event = EVENTS[skewed(draw(), EVENTS.len(), 3)];
        // Multiples of an irrational number spread evenly, so each user gets traits of their own.
        let trait_of_user = |step: f64| (user as f64 * step).fract();
        let on_second_device = draw() < 0.15;
        let device = trait_of_user(if on_second_device { 5.0_f64 } else { 2.0 }.sqrt());
        let country = skewed(trait_of_user(3.0_f64.sqrt()), COUNTRIES.len(), 3);

        self.ts.append_value(instant);
        self.user_id.append_value(100_000 + user as i64);
        self.event.append_value(event);
        self.platform.append_value(platform(device));
        self.country.append_value(COUNTRIES[country]);
        _ = write!(self.url, "https://shop.example/{}/{page}", SECTIONS[page % SECTIONS.len()]);
        self.url.append_value("");
        self.item_id.append_value(ITEMS.powf(draw()) as i64);
        let has_amount = matches!(event, "checkout" | "purchase" | "refund");
        self.amount
            .append_option(has_amount.then(|| (300.0 * 80.0_f64.powf(draw())).round() / 100.0));
    }

    fn finish(mut self) -> Result<RecordBatch> {
        let ts = self.ts.finish().with_data_type(DataType::Timestamp.to_arrow());
        let columns: [(&str, ArrayRef); 8] = [
            ("ts", Arc::new(ts)),
            ("user_id", Arc::new(self.user_id.finish())),
            ("event", Arc::new(self.event.finish())),
            ("platform", Arc::new(self.platform.finish())),
            ("country", Arc::new(self.country.finish())),
            ("url", Arc::new(self.url.finish())),
            ("item_id", Arc::new(self.item_id.finish())),
            ("amount", Arc::new(self.amount.finish())),
        ];
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true)))
            .map_err(|error| Error::Internal(error.to_string()))
    }
}

/// Turns an even draw below 1 into one of `choices`, favouring the first more as `power` grows.
fn skewed(draw: f64, choices: usize, power: i32) -> usize {
    (draw.powi(power) * choices as f64) as usize
}

fn platform(mut draw: f64) -> &'static str {
    let found = PLATFORMS.iter().find(|(_, share)| {
        draw -= share;
        draw < 0.0
    });
    found.unwrap_or(&PLATFORMS[0]).0
}
