//! A schema registry and a receiver, just large enough for the demo.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
};

use axum::{
    Json, Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use serde_json::json;

use super::orders;

/// One request to the receiver.
pub struct Arrival {
    pub key: String,
    pub body: String,
    pub status: StatusCode,
}

pub async fn registry() -> io::Result<String> {
    let schema = async |Path(id): Path<u32>| match orders::schema(id) {
        Some((kind, text)) => Ok(Json(json!({"schemaType": kind, "schema": text}))),
        None => Err((StatusCode::NOT_FOUND, Json(json!({"error_code": 40403})))),
    };
    let latest = async || {
        Json(json!({"subject": "orders-value", "version": 1, "id": 1, "schema": orders::AVRO}))
    };
    let routes = Router::new().route("/schemas/ids/{id}", get(schema));
    serve(routes.route("/subjects/orders-value/versions/latest", get(latest))).await
}

/// It fails its first request, to show a retry.
pub async fn receiver(arrivals: mpsc::Sender<Arrival>) -> io::Result<String> {
    let is_up = Arc::new(AtomicBool::new(false));
    let receive = async move |headers: HeaderMap, body: String| {
        let key =
            headers.get("Kafka-Key").and_then(|key| key.to_str().ok()).unwrap_or_default().into();
        let status = if is_up.swap(true, Ordering::Relaxed) {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        arrivals.send(Arrival { key, body, status }).map_or(StatusCode::GONE, |()| status)
    };
    serve(Router::new().route("/orders", post(receive))).await.map(|url| url + "/orders")
}

async fn serve(routes: Router) -> io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}
