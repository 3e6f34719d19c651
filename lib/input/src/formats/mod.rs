pub mod arrow;
pub mod columnar;
pub mod csv;
pub mod detect;
pub mod json;
pub mod parquet;
