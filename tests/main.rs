//! Whole-cluster tests, on real `quadrat` processes. They are one binary, because linking is slow.

mod api;
mod calendar;
mod cli;
mod counting;
mod differential;
mod files;
mod harness;
mod index;
mod layout;
mod loading;
mod loads;
mod loadtest;
mod manual;
mod monitoring;
mod real_data;
mod recipes;
mod reference;
mod sampling;
mod security;
mod shards;
mod sql;
mod statistics;
mod stores;
mod streams;
mod theta;
mod upkeep;
