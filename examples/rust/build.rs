//! Generates the client with protox, so that building needs no protoc.

/// The folder that holds `quadrat/v1`.
const PROTOS: &str = "../../proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={PROTOS}/quadrat/v1");
    let descriptors = protox::compile(["quadrat/v1/query.proto"], [PROTOS])?;
    tonic_prost_build::configure().build_server(false).compile_fds(descriptors)?;
    Ok(())
}
