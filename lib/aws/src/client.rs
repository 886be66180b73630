//! An HTTP client for the AWS SDK that limits replies, which the SDK would read whole.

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
use http_body_util::Limited;

/// Many times what credentials, an error, or the results of ten SQS messages take.
const MAX_REPLY_BYTES: usize = 256 << 10;

/// Makes a reply that passes the limit fail, as one that broke off does.
#[derive(Debug)]
struct Bounded(SharedHttpConnector);

/// The SDK's default client, with its proxy settings and certificates.
pub fn http_client() -> SharedHttpClient {
    let nothing = RuntimeComponentsBuilder::new("penstock");
    let usual = default_http_client_plugin_v2(BehaviorVersion::latest())
        .and_then(|plugin| plugin.runtime_components(&nothing).http_client())
        .expect("the SDK is built with its default client");
    bounded(usual)
}

/// The same client, with the limit on replies.
pub fn bounded(client: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, components| {
        SharedHttpConnector::new(Bounded(client.http_connector(settings, components)))
    })
}

impl sdk::HttpConnector for Bounded {
    fn call(&self, request: orchestrator::HttpRequest) -> HttpConnectorFuture {
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
            Ok(reply.await?.map(|body| SdkBody::from_body_1_x(Limited::new(body, MAX_REPLY_BYTES))))
        })
    }
}
