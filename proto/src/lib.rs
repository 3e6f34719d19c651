//! The gRPC messages, and their conversions to and from the core's types.
//!
//! Internal to Quadrat: not published. The promise to clients is the files in `quadrat/v1`.

pub mod frequencies;
mod json;
mod pages;
mod scan;

pub use pages::{arrow_pages, from_page, pages, parameters, summary_of, to_cell, to_value};
pub use scan::{decode_scan, encode_scan};

/// The public API.
pub mod v1 {
    tonic::include_proto!("quadrat.v1");

    /// What reflection serves.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/public.descriptors"));
}

/// The calls between servers.
pub mod internal {
    tonic::include_proto!("quadrat.internal.v1");

    pub const DESCRIPTORS: &[u8] =
        include_bytes!(concat!(env!("OUT_DIR"), "/internal.descriptors"));
}

/// The largest message that a server reads.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// The largest query, with its parameters, over gRPC or HTTP.
pub const MAX_QUERY_REQUEST_BYTES: usize = 4 << 20;
