//! The parts of a URL, split as in appendix B of RFC 3986.
//!
//! A browser's parser would refuse `/cart?step=2`, which logs are full of, and would respell the
//! paths and hosts that it accepts.

use super::kernel::{Rows, place_of};
use super::table::Entry;
use super::table::Takes::{Constant, Text};
use super::vector::Data;
use crate::DataType;

pub(super) const ENTRIES: &[Entry] = &[
    Entry::new(&["url_host"], &[Text])
        .manual(&["url_host(url)"], "the host in lower case, without a user or a port. NULL if there is none")
        .gives(DataType::Text, host),
    Entry::new(&["url_path"], &[Text])
        .manual(&["url_path(url)"], "the path as it is written, without the query or the fragment")
        .gives(DataType::Text, |rows| {
            rows.each_part(|_, url| Ok(Some(place_of(split(url).path, url))))
        }),
    Entry::new(&["url_parameter"], &[Text, Constant])
        .manual(
            &["url_parameter(url, 'name')"],
            "the first value of that name in the query, with `%20` and `+` decoded. NULL if there is none",
        )
        .gives(DataType::Text, parameter),
];

struct Parts<'a> {
    authority: &'a str,
    path: &'a str,
    query: &'a str,
}

fn split(url: &str) -> Parts<'_> {
    let url = url.split_once('#').map_or(url, |(before, _)| before);
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let is_scheme = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"+-.".contains(&it))
    };
    let rest = url.split_once(':').filter(|(name, _)| is_scheme(name)).map_or(url, |it| it.1);
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    Parts { authority, path, query }
}

fn host(rows: &mut Rows) -> Option<Data> {
    let urls = rows.texts(0)?;
    rows.each_text(|row, written| {
        let address = split(urls.str(row)).authority.rsplit('@').next().unwrap_or_default();
        let host = match address.strip_prefix('[') {
            Some(ipv6) => ipv6.split(']').next(),
            None => address.split(':').next(),
        };
        Ok(host.filter(|host| !host.is_empty()).map(|host| *written = host.to_lowercase()))
    })
}

fn parameter(rows: &mut Rows) -> Option<Data> {
    let (urls, names) = (rows.texts(0)?, rows.texts(1)?);
    rows.each_text(|row, written| {
        let mut pairs = form_urlencoded::parse(split(urls.str(row)).query.as_bytes());
        let pair = pairs.find(|(name, _)| name.as_bytes() == names.get(row));
        Ok(pair.map(|(_, value)| written.push_str(&value)))
    })
}
