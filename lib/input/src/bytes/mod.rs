pub mod compression;
pub mod file;
pub mod folder;
pub mod lines;
