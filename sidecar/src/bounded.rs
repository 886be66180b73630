//! Limits on replies, for the libraries that would read one whole: the AWS SDK and `object_store`.

use aws_config::BehaviorVersion;
use aws_smithy_runtime::client::defaults::default_http_client_plugin_v2;
use aws_smithy_runtime_api::client::{
    http::{
        self as sdk, HttpClient as _, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector,
        http_client_fn,
    },
    orchestrator,
    runtime_components::RuntimeComponentsBuilder,
    runtime_plugin::RuntimePlugin,
};
use aws_smithy_types::body::SdkBody;
use http::Method;
use http_body_util::{BodyExt, Limited};
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpResponseBody, HttpService, ReqwestConnector,
    },
};

/// Many times what credentials, an error, or the results of ten SQS messages take.
const MAX_REPLY_BYTES: usize = 256 << 10;
/// A page of a bucket's listing has 1,000 names, of at most 1 KiB each. The only objects that are read list names too.
const MAX_LISTING_BYTES: usize = 4 << 20;

/// Makes a reply that passes its limit fail, as one that broke off does.
#[derive(Debug)]
struct Bounded<Inner>(Inner);

/// The SDK's default client, with its proxy settings and certificates.
pub fn aws_client() -> SharedHttpClient {
    let nothing = RuntimeComponentsBuilder::new("penstock");
    let usual = default_http_client_plugin_v2(BehaviorVersion::latest())
        .and_then(|plugin| plugin.runtime_components(&nothing).http_client())
        .expect("the SDK is built with its default client");
    http_client_fn(move |settings, components| {
        SharedHttpConnector::new(Bounded(usual.http_connector(settings, components)))
    })
}

impl sdk::HttpConnector for Bounded<SharedHttpConnector> {
    fn call(&self, request: orchestrator::HttpRequest) -> HttpConnectorFuture {
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
            Ok(reply.await?.map(|body| SdkBody::from_body_1_x(Limited::new(body, MAX_REPLY_BYTES))))
        })
    }
}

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
