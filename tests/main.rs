//! Whole-cluster tests, on real `quadrat` processes. They are one binary, because linking is slow.

mod harness;
