//! Reaching a store on S3, or on a server that speaks its protocol.

mod refusal;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, S3ConditionalPut};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, Certificate, ClientOptions, ObjectStore, RetryConfig};
use quadrat_core::{Error, Result, invalid};
use reqwest::Url;

use self::refusal::RefusalConnector;
pub use self::refusal::{causes, explain, is_full, is_outage};

const ACCESS_KEY: &str = "AWS_ACCESS_KEY_ID";
const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";
/// The first that is set wins.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
const REGIONS: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const ENCRYPTION: &str = "AWS_SERVER_SIDE_ENCRYPTION";
const KMS_KEY: &str = "AWS_SSE_KMS_KEY_ID";
const CA_BUNDLE: &str = "AWS_CA_BUNDLE";

/// Far less than the client's three minutes, so that a caller hears of an outage in time.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(50),
        max_backoff: Duration::from_secs(2),
        base: 3.0,
    },
    max_retries: 10,
    retry_timeout: Duration::from_secs(20),
};
/// A connection that has gone silent is given up, and the request sent again on another.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// Where the credentials for S3 may come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credentials {
    /// Only from the keys in the environment.
    Keys,
    /// Without keys, from the role of the machine, container or service account.
    KeysOrInstance,
}

/// The `AWS_*` variables. An empty one counts as unset, since that is how templates pass none.
struct Variables(HashMap<String, String>);

impl Variables {
    fn from_environment() -> Result<Self> {
        let mut variables = HashMap::new();
        for (name, value) in std::env::vars_os() {
            let Some(name) = name.to_str().filter(|name| name.starts_with("AWS_")) else {
                continue;
            };
            // A key that was read from a file often ends in a newline.
            let value = value.to_str().map(str::trim).ok_or_else(|| unprintable(name))?;
            if !value.is_empty() {
                variables.insert(name.to_owned(), value.to_owned());
            }
        }
        Ok(Self(variables))
    }

    fn first_of<'a>(&'a self, names: &[&'a str]) -> Option<(&'a str, &'a str)> {
        names.iter().find_map(|name| Some((*name, self.0.get(*name)?.as_str())))
    }

    fn has_keys(&self) -> Result<bool> {
        let lacks = |set, unset| invalid!("{set} is set but {unset} is not; set both");
        match (self.0.contains_key(ACCESS_KEY), self.0.contains_key(SECRET_KEY)) {
            (true, false) => Err(lacks(ACCESS_KEY, SECRET_KEY)),
            (false, true) => Err(lacks(SECRET_KEY, ACCESS_KEY)),
            (both, _) => Ok(both),
        }
    }

    /// The client panics on a URL that it can't parse, and would print a password.
    fn endpoint(&self) -> Result<Option<Url>> {
        let Some((name, value)) = self.first_of(&ENDPOINTS) else { return Ok(None) };
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
                && url.as_str().chars().all(|c| is_plain(c) || "/:[]".contains(c))
        };
        Url::parse(value).ok().filter(is_usable).map(Some).ok_or_else(|| {
            invalid!("{name} must be like `https://HOST` or `http://HOST:PORT`, with no password")
        })
    }

    fn certificates(&self) -> Result<Vec<Certificate>> {
        let Some(path) = self.0.get(CA_BUNDLE) else { return Ok(Vec::new()) };
        let pem = std::fs::read(path).map_err(|error| {
            Error::from(error).context(format_args!("can't read {CA_BUNDLE} (`{path}`)"))
        })?;
        let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
        certificates.ok_or_else(|| invalid!("{CA_BUNDLE} (`{path}`) has no certificate in PEM"))
    }
}

/// `location` is what follows `s3://`. Nothing is sent yet.
pub fn connect(location: &str, credentials: Credentials) -> Result<Arc<dyn ObjectStore>> {
    let (bucket, prefix) = bucket_and_prefix(location)?;
    let variables = Variables::from_environment()?;
    let has_keys = variables.has_keys()?;
    if !has_keys && credentials == Credentials::Keys {
        return Err(invalid!(
            "there are no credentials for `s3://{location}`; set {ACCESS_KEY} and {SECRET_KEY}, or \
             pass --instance-credentials to use the role of this machine, container or pod"
        ));
    }
    if let Some((name, region)) = variables.first_of(&REGIONS)
        && !region.chars().all(is_plain)
    {
        return Err(invalid!("{name} must be the name of a region, such as `us-east-1`"));
    }
    let endpoint = variables.endpoint()?;

    let is_plain_text = endpoint.as_ref().is_some_and(|url| url.scheme() == "http");
    let mut options =
        ClientOptions::new().with_timeout(REQUEST_TIMEOUT).with_allow_http(is_plain_text);
    if is_plain_text && has_keys {
        // The client would insist on the system's certificates, which a bare image lacks.
        options = options.with_no_system_certificates(true);
    } else {
        let certificates = variables.certificates()?.into_iter();
        options = certificates.fold(options, ClientOptions::with_root_certificate);
    }
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(RETRIES);
    for (name, value) in &variables.0 {
        let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
        // The client panics on what no header can hold.
        if value.chars().any(char::is_control) && name != "AWS_PROXY_CA_CERTIFICATE" {
            return Err(unprintable(name));
        }
        if !ENDPOINTS.contains(&name.as_str()) {
            builder = builder.with_config(key, value);
        }
    }
    // The client ignores a key unless it is also told to use KMS.
    match (variables.0.get(KMS_KEY), variables.0.get(ENCRYPTION)) {
        (Some(key), None) => builder = builder.with_sse_kms_encryption(key),
        (Some(_), Some(kind)) if !kind.starts_with("aws:kms") => {
            return Err(invalid!("{KMS_KEY} needs {ENCRYPTION} to be `aws:kms`, or unset"));
        }
        _ => {}
    }
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, as the manual says")]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if one is installed already.
    _ = provider.install_default();
    let bucket = builder
        .with_bucket_name(bucket)
        .with_http_connector(RefusalConnector)
        .with_conditional_put(S3ConditionalPut::ETagMatch)
        // Files are deleted one by one, and not every server has the call for many.
        .with_disable_bulk_delete(true)
        .build()
        .map_err(|error| invalid!("can't use `s3://{location}`: {}", explain(&error)))?;
    Ok(Arc::new(PrefixStore::new(bucket, prefix)))
}

fn bucket_and_prefix(location: &str) -> Result<(&str, Path)> {
    let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
    let is_usable = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
        && location.chars().all(|c| is_plain(c) || c == '/' || c == '=');
    // The URL is not repeated, since someone may have put keys in it.
    match Path::parse(prefix) {
        Ok(prefix) if is_usable => Ok((bucket, prefix)),
        _ => Err(invalid!(
            "a store on S3 is `s3://BUCKET` or `s3://BUCKET/PREFIX`, in letters, digits and `-_.=`, \
             with single `/` between parts; its keys go in {ACCESS_KEY} and {SECRET_KEY}"
        )),
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

fn unprintable(variable: &str) -> Error {
    invalid!("{variable} has a character that is not printable; check how it was set")
}
