//! Thirty days of a made-up shop, the same on every run, as batches of rows.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::{
    Float64Builder, Int64Builder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::{ArrayRef, RecordBatch};
use quadrat_core::{DataType, Error, Result};

use super::shop::{Event, Shop};

const BATCH_ROWS: u64 = 65_536;
const FIRST_USER_ID: i64 = 100_000;
const SECTIONS: [&str; 6] = ["books", "garden", "kitchen", "music", "shoes", "toys"];

/// `rows` events, a visit at a time.
pub fn generate(rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut shop = Shop::new(rows);
    (0..rows).step_by(BATCH_ROWS as usize).map(move |_| {
        let mut columns = EventColumns::default();
        shop.by_ref().take(BATCH_ROWS as usize).for_each(|event| columns.push(&event));
        columns.finish()
    })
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
    fn push(&mut self, Event { instant, action, visitor, product }: &Event) {
        self.ts.append_value(*instant);
        self.user_id.append_value(FIRST_USER_ID + visitor.user as i64);
        self.event.append_value(action.name());
        self.platform.append_value(visitor.platform);
        self.country.append_value(visitor.country);
        let section = SECTIONS[product.page % SECTIONS.len()];
        _ = write!(self.url, "https://shop.example/{section}/{}", product.page);
        self.url.append_value("");
        self.item_id.append_value(product.item);
        self.amount.append_option(action.has_amount().then_some(product.price));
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
