//! Limits the replies of an object store, which `object_store` would read whole.

use http::Method;
use http_body_util::{BodyExt, Limited};
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpResponseBody, HttpService, ReqwestConnector,
    },
};

/// Many times what an error or the answer to an upload takes.
const MAX_REPLY_BYTES: usize = 256 << 10;
/// A page of a bucket's listing has 1,000 names, of at most 1 KiB each. The only objects that are read list names too.
const MAX_LISTING_BYTES: usize = 4 << 20;

/// Makes a reply that passes its limit fail, as one that broke off does.
#[derive(Debug)]
struct Bounded<Inner>(Inner);

pub fn store_connector() -> impl HttpConnector {
    Bounded(ReqwestConnector::default())
}

impl HttpConnector for Bounded<ReqwestConnector> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Bounded(self.0.connect(options)?)))
    }
}

#[async_trait::async_trait]
impl HttpService for Bounded<HttpClient> {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.method() == Method::GET;
        let limit = if is_listing { MAX_LISTING_BYTES } else { MAX_REPLY_BYTES };
        let unboxed = |error: Box<dyn std::error::Error + Send + Sync>| match error.downcast() {
            Ok(error) => *error,
            Err(too_long) => HttpError::new_boxed(HttpErrorKind::Decode, too_long),
        };
        let reply = self.0.execute(request).await?;
        Ok(reply.map(|body| HttpResponseBody::new(Limited::new(body, limit).map_err(unboxed))))
    }
}
