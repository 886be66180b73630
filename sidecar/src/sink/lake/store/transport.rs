//! The HTTP client beneath `object_store`. It limits replies, which that library would read whole, and notices an
//! unfinished copy in Azure, which it would take for a file.

use std::time::Duration;

use http::Method;
use http_body_util::{BodyExt, Limited};
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpResponseBody, HttpService, ReqwestConnector,
    },
};

/// Long enough to upload a whole file.
pub(super) const TIMEOUT: Duration = Duration::from_secs(120);
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Many times what an error, a token or the answer to an upload takes.
const MAX_REPLY_BYTES: usize = 256 << 10;
/// A page of a bucket's listing has 1,000 names, of at most 1 KiB each. A manifest lists names too.
const MAX_LISTING_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(super) enum Connector {
    Usual,
    /// With the certificates of `tls`.
    Private(reqwest::Client),
}

/// A blob that is the target of a copy, and does not have its contents.
#[derive(Debug, thiserror::Error)]
#[error("the copy is not whole")]
pub(super) struct UnfinishedCopy {
    pub is_pending: bool,
}

#[derive(Debug)]
struct Checked(HttpClient);

pub(super) fn options() -> ClientOptions {
    ClientOptions::new()
        .with_timeout(TIMEOUT)
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_allow_http(true)
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Checked(match self {
            Self::Usual => ReqwestConnector::default().connect(options)?,
            Self::Private(client) => HttpClient::new(client.clone()),
        })))
    }
}

#[async_trait::async_trait]
impl HttpService for Checked {
    /// A reply that passes its limit fails, as one that broke off does.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let method = request.method().clone();
        let limit = if method == Method::GET { MAX_LISTING_BYTES } else { MAX_REPLY_BYTES };
        let unboxed = |error: Box<dyn std::error::Error + Send + Sync>| match error.downcast() {
            Ok(error) => *error,
            Err(too_long) => HttpError::new_boxed(HttpErrorKind::Decode, too_long),
        };
        let reply = self.0.execute(request).await?;
        if let Some(status) = reply.headers().get("x-ms-copy-status")
            && method == Method::HEAD
            && status != "success"
        {
            let copy = UnfinishedCopy { is_pending: status == "pending" };
            return Err(HttpError::new(HttpErrorKind::Unknown, copy));
        }
        Ok(reply.map(|body| HttpResponseBody::new(Limited::new(body, limit).map_err(unboxed))))
    }
}
