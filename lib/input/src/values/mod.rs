//! One value as text: the ways to write a number or a time, and the options that choose among them.

pub mod id;
pub mod moment;
pub mod number;
pub mod options;
pub mod syntax;
pub mod time_format;
