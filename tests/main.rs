//! Whole-cluster tests, on real `quadrat` processes. They are one binary, because linking is slow.

mod calendar;
mod counting;
mod differential;
mod harness;
mod loads;
mod real_data;
mod reference;
mod sql;
