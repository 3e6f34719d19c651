//! Generates the gRPC code with protox, so that building needs no protoc.

use std::path::PathBuf;

const FILES: [&str; 3] =
    ["quadrat/v1/query.proto", "quadrat/v1/table.proto", "quadrat/internal/v1/shard.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=quadrat");
    tonic_prost_build::configure().bytes(".").compile_fds(protox::compile(FILES, ["."])?)?;

    // Reflection serves the public files alone.
    let (internal, public) = FILES.into_iter().partition::<Vec<_>, _>(|it| it.contains("internal"));
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    for (name, files) in [("public.descriptors", public), ("internal.descriptors", internal)] {
        let descriptors = prost::Message::encode_to_vec(&protox::compile(files, ["."])?);
        std::fs::write(out.join(name), descriptors)?;
    }
    Ok(())
}
