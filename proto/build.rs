//! Generates the gRPC code with protox, so that building needs no protoc.

use std::path::PathBuf;

const FILES: [&str; 3] =
    ["quadrat/v1/query.proto", "quadrat/v1/table.proto", "quadrat/internal/v1/shard.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=quadrat");
    tonic_prost_build::configure().bytes(".").compile_fds(protox::compile(FILES, ["."])?)?;

    // Reflection serves the public files alone.
    let public = FILES.iter().filter(|file| !file.contains("internal"));
    let descriptors = prost::Message::encode_to_vec(&protox::compile(public, ["."])?);
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("public.descriptors"), descriptors)?;
    Ok(())
}
