//! S3's error replies as typed errors.
//!
//! `object_store` keeps a reply's status in a private type, and puts its whole body in a message.
//! That body may repeat the request, session token and all. So its HTTP client is wrapped, and an
//! error reply becomes a [`Refusal`] that holds only the status and the code.

use std::error::Error as StdError;
use std::fmt;

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use reqwest::{Method, StatusCode};

use super::is_plain;

#[derive(Debug)]
struct Refusal {
    status: StatusCode,
    code: Option<String>,
}

impl Refusal {
    /// Whether the same request may succeed later. S3 can report a failure after it has sent 200.
    fn may_pass(&self) -> bool {
        matches!(self.status.as_u16(), 200 | 408 | 429 | 500 | 502..) && !self.is_full()
    }

    fn is_full(&self) -> bool {
        self.status == StatusCode::INSUFFICIENT_STORAGE
            || self.code.as_ref().is_some_and(|code| code.ends_with("QuotaExceeded"))
    }
}

impl StdError for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let way_out = match (self.status.as_u16(), self.code.as_deref()) {
            (_, Some("NoSuchBucket")) => "; create the bucket first",
            (301 | 307, _) | (_, Some("AuthorizationHeaderMalformed")) => "; check AWS_REGION",
            (_, Some("RequestTimeTooSkewed")) => "; set this machine's clock",
            (401 | 403, _) => "; check the credentials, and what they are allowed",
            _ => "",
        };
        let code = self.code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
        write!(out, "the server answered {}{code}{way_out}", self.status)
    }
}

#[derive(Debug)]
pub struct RefusalConnector;

impl HttpConnector for RefusalConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(RefusalClient(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct RefusalClient(HttpClient);

#[async_trait::async_trait]
impl HttpService for RefusalClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // The POST that completes an upload is the one that may fail under status 200.
        let is_post = request.method() == Method::POST;
        let asks_for_token = request.headers().contains_key("x-aws-ec2-metadata-token-ttl-seconds");
        let (head, body) = self.0.execute(request).await?.into_parts();
        if head.status.is_success() && !is_post {
            return Ok(HttpResponse::from_parts(head, body));
        }
        let body = body.bytes().await?;
        let (status, code) = (head.status, error_code(&String::from_utf8_lossy(&body)));
        if status.is_success() && code.is_none() {
            return Ok(HttpResponse::from_parts(head, body.into()));
        }
        // The client acts on these: an object is absent or exists, or the instance has no tokens.
        let is_expected =
            matches!(status.as_u16(), 304 | 404 | 409 | 412) || status == 403 && asks_for_token;
        if is_expected && code.as_deref() != Some("NoSuchBucket") {
            return Ok(HttpResponse::from_parts(head, code.unwrap_or_default().into()));
        }
        // The client sends a request again after an error of the kind `Request`.
        let refusal = Refusal { status, code };
        let kind = if refusal.may_pass() { HttpErrorKind::Request } else { HttpErrorKind::Unknown };
        Err(HttpError::new(kind, refusal))
    }
}

fn error_code(xml: &str) -> Option<String> {
    let (code, _) = xml.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() < 64 && code.chars().all(is_plain)).then(|| code.to_owned())
}

/// An error and its causes, from the outermost.
pub fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &dyn StdError), |&cause| cause.source())
}

/// The innermost cause. The others repeat the URL, and count the retries.
pub fn explain(error: &object_store::Error) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// Whether waiting may help: S3 is out of reach or overloaded, and has not refused the request.
pub fn is_outage(error: &object_store::Error) -> bool {
    let is_final = |cause: &(dyn StdError + 'static)| {
        cause.downcast_ref::<Refusal>().is_some_and(|refusal| !refusal.may_pass())
            || cause.downcast_ref::<reqwest::Error>().is_some_and(reqwest::Error::is_redirect)
    };
    matches!(error, object_store::Error::Generic { .. }) && !causes(error).any(is_final)
}

/// Whether the bucket, or the disks under it, have no room.
pub fn is_full(error: &object_store::Error) -> bool {
    causes(error).any(|cause| cause.downcast_ref().is_some_and(Refusal::is_full))
}
