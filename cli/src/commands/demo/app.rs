//! An app that posts orders to the demo's Ingest.

use std::{net::TcpListener, thread};

use anyhow::Context;
use penstock_ingest::Listeners;
use penstock_manifest::{Secrets, ValidatedIngest};
use tokio::sync::oneshot;

use super::{TOPIC, orders::POSTED};

/// One request, and the Ingest's answer.
pub struct Exchange {
    pub body: &'static str,
    pub status: u16,
    pub answer: String,
}

/// Runs the Ingest for as long as that takes.
pub async fn post_orders(ingest: ValidatedIngest) -> anyhow::Result<Vec<Exchange>> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/topics/{TOPIC}", listener.local_addr()?);
    let listeners = Listeners { http: Some(listener), tcp: None, status: None };
    let (_posting, posted) = oneshot::channel::<()>();
    thread::spawn(move || {
        penstock_ingest::run(&ingest, &Secrets::default(), listeners, async { _ = posted.await })
    });
    let (client, mut exchanges) =
        (reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, Vec::new());
    for body in POSTED {
        let response =
            client.post(&url).body(body).send().await.context("the demo's Ingest failed")?;
        exchanges.push(Exchange {
            body,
            status: response.status().as_u16(),
            answer: response.text().await?,
        });
    }
    Ok(exchanges)
}
