//! Sends the SDK's requests with the certificates of `sqs.tls`.

use std::{fmt, sync::Arc};

use aws_smithy_runtime_api::client::{
    http::{
        HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
    },
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::body::SdkBody;
use penstock_net::Rotating;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(super) struct PrivateTls(pub Arc<Rotating<reqwest::Client>>);

impl PrivateTls {
    pub fn for_sdk(self) -> SharedHttpClient {
        penstock_aws::bounded(http_client_fn(move |_, _| SharedHttpConnector::new(self.clone())))
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let request = request.try_into_http1x()?;
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let client = self.0.get()?;
        let reply = http::Response::from(client.execute(request.try_into()?).await?);
        Ok(reply.map(SdkBody::from_body_1_x).try_into()?)
    }
}

impl HttpConnector for PrivateTls {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = self.clone().send(request);
        HttpConnectorFuture::new(async { sent.await.map_err(ConnectorError::io) })
    }
}

impl fmt::Debug for PrivateTls {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("PrivateTls")
    }
}
