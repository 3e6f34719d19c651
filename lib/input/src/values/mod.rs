pub mod moment;
pub mod number;
pub mod options;
pub mod reading;
pub mod time_format;
