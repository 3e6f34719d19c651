//! The fields that JSON spells differently from gRPC. `build.rs` says which they are.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::v1;

pub fn empty_as_null<S: Serializer>(text: &str, json: S) -> Result<S::Ok, S::Error> {
    Some(text).filter(|text| !text.is_empty()).serialize(json)
}

pub fn null_as_empty<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

pub fn type_name<S: Serializer>(number: &i32, json: S) -> Result<S::Ok, S::Error> {
    v1::Column { name: String::new(), r#type: *number }.type_name().serialize(json)
}
