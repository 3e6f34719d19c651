pub mod arrow;
pub mod arrow_text;
pub mod batch;
pub mod column_survey;
pub mod names;
pub mod row_sink;
pub mod survey;
