//! The commit log and Parquet files. Internal to Quadrat.
