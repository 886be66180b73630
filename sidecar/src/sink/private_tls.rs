//! An HTTP client with a sink's `tls`, for the cloud libraries that make their own requests.

use penstock_crds::Tls;
use penstock_manifest::Secrets;
use penstock_net::{Failure, Rotating, Service, tls_config};
use reqwest::{Client, ClientBuilder, redirect::Policy};

/// It is built again when a certificate changes.
pub(super) fn client(
    service: &Service,
    tls: &Tls,
    secrets: &Secrets,
    adjust: fn(ClientBuilder) -> ClientBuilder,
) -> Rotating<Client> {
    let (service, settings) = (service.clone(), tls.clone());
    Rotating::new(secrets, tls.references(), move |secrets| {
        let config = tls_config(&service, &settings, secrets)?;
        let builder = Client::builder().tls_backend_preconfigured(config).redirect(Policy::none());
        adjust(builder).build().map_err(|_| {
            let message = "no HTTP client can be made with a sink's tls";
            Failure::misconfiguration("InvalidSink", message, "report this bug")
        })
    })
}
