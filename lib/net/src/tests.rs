//! The client against a server on loopback.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{
    Json, Router,
    http::HeaderMap,
    routing::{any, post},
};
use penstock_crds::{HttpAuth, SecretKey};
use penstock_manifest::Secrets;
use serde_json::{Value, json};

use super::*;

async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    url
}

fn secret(key: &str) -> Value {
    json!({"secretKeyRef": {"name": "login", "key": key}})
}

fn client(url: &str, auth: Value) -> HttpClient {
    let values = [("user", "ann"), ("password", "p:ss w\n"), ("broken", "two\nlines")];
    let given = values
        .map(|(key, value)| (SecretKey { name: "login".into(), key: key.into() }, value.into()));
    let auth: Option<HttpAuth> = serde_json::from_value(auth).unwrap();
    HttpClient::new(
        Service::sink("out", "http"),
        url,
        None,
        auth.as_ref(),
        &Secrets::new(given, None),
    )
    .unwrap()
}

async fn get(client: &HttpClient) -> Result<Response, Failure> {
    client.send(Request::new(Method::GET, client.url().clone())).await
}

fn authorization(headers: &HeaderMap) -> String {
    headers[header::AUTHORIZATION].to_str().unwrap().into()
}

async fn echo() -> String {
    serve(Router::new().fallback(async |headers: HeaderMap| authorization(&headers))).await
}

/// Issues `t1`, `t2`... and answers 503 once it has issued `most`.
async fn issuer(expires_in: Value, most: usize) -> (Value, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let issue = async move |headers: HeaderMap, form: String| {
        assert_eq!(authorization(&headers), "Basic YW5uOnAlM0Fzcyt3");
        assert_eq!(form, "grant_type=client_credentials&scope=a+b&audience=x");
        let number = count.fetch_add(1, SeqCst) + 1;
        let grant = json!({"access_token": format!("t{number}"), "expires_in": expires_in});
        (number <= most).then_some(Json(grant)).ok_or(StatusCode::SERVICE_UNAVAILABLE)
    };
    let url = serve(Router::new().route("/", post(issue))).await;
    let oauth = json!({
        "tokenUrl": url, "clientId": secret("user"), "clientSecret": secret("password"),
        "scope": "a b", "parameters": {"audience": "x"},
    });
    (json!({"oauth": oauth}), asked)
}

#[test]
fn statuses_are_classed_and_only_a_sink_blames_a_record() {
    let class =
        |service: &Service, status| service.refusal(StatusCode::from_u16(status).unwrap()).class;
    let (sink, registry) = (Service::sink("out", "http"), Service::registry());
    for (statuses, expected) in [
        (&[400, 413, 415, 422][..], Class::BadRecord),
        (&[408, 425, 429, 500, 503, 599], Class::Outage),
        (&[301, 307, 401, 403, 404, 405, 409, 410, 418], Class::Misconfiguration),
    ] {
        for &status in statuses {
            assert_eq!(class(&sink, status), expected, "{status}");
            assert_ne!(class(&registry, status), Class::BadRecord, "{status}");
        }
    }
}

#[test]
fn a_gateway_that_heard_nothing_is_told_from_an_error_of_the_service() {
    let sink = Service::sink("out", "http");
    let symptom = |status| sink.refusal(StatusCode::from_u16(status).unwrap()).symptom;
    assert_eq!([502, 504].map(symptom), [Symptom::NoAnswer; 2]);
    assert_eq!([500, 503, 599].map(symptom), [Symptom::Error; 3]);
    assert_eq!([400, 401, 408, 425, 429].map(symptom), [Symptom::Other; 5]);
}

#[tokio::test]
async fn a_request_that_got_no_token_counts_as_not_sent() {
    let (auth, _) = issuer(json!(3600), 0).await;
    let failure = get(&client(&echo().await, auth)).await.err().unwrap();
    assert_eq!(failure.symptom, Symptom::NoConnection);
}

#[tokio::test]
async fn each_way_to_authenticate_sends_its_header() {
    let url = echo().await;
    for (url, auth, expected) in [
        (
            url.clone(),
            json!({"basic": {"username": secret("user"), "password": secret("password")}}),
            "Basic YW5uOnA6c3Mgdw==",
        ),
        (url.replace("//", "//ann:p%3Ass%20w@"), Value::Null, "Basic YW5uOnA6c3Mgdw=="),
        (url.clone(), json!({"bearer": {"token": secret("user")}}), "Bearer ann"),
        (url.clone(), json!({"apiKey": secret("user")}), "ApiKey ann"),
    ] {
        assert_eq!(get(&client(&url, auth)).await.unwrap().excerpt(), expected);
    }
}

#[tokio::test]
async fn a_secret_that_is_missing_or_unfit_is_a_misconfiguration() {
    let url = echo().await;
    for (key, reason) in [("absent", "SecretMissing"), ("broken", "SecretInvalid")] {
        let failure =
            get(&client(&url, json!({"bearer": {"token": secret(key)}}))).await.err().unwrap();
        assert_eq!((failure.class, failure.reason), (Class::Misconfiguration, reason));
        assert!(!failure.to_string().contains("lines"));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_the_message_quotes_only_the_origin() {
    let origin =
        serve(Router::new().fallback(async || {
            (StatusCode::SEE_OTHER, [("location", "/elsewhere")], "private body")
        }))
        .await;
    let client =
        client(&format!("{}/hook/key?token=key", origin.replace("//", "//ann:key@")), Value::Null);
    let failure = client.refusal(&get(&client).await.unwrap());
    assert_eq!(failure.message, format!("sink out at {origin} answered 303 See Other"));
    assert_eq!(failure.detail.as_deref(), Some("private body"));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_but_its_status_stands() {
    let url = serve(Router::new().fallback(async || "x".repeat(2048))).await;
    let response = get(&client(&url, Value::Null).with_body_limit(2047)).await.unwrap();
    assert!(response.status.is_success() && response.body().is_err());
    let response = get(&client(&url, Value::Null).with_body_limit(2048)).await.unwrap();
    assert_eq!(response.body().unwrap().len(), 2048);
}

#[tokio::test]
async fn silence_and_a_closed_port_are_outages() {
    let silent = serve(Router::new().fallback(any(std::future::pending::<()>))).await;
    let failure = get(&client(&silent, Value::Null).with_timeout(Duration::from_millis(50)))
        .await
        .err()
        .unwrap();
    assert_eq!((failure.class, failure.reason), (Class::Outage, "SinkTimedOut"));
    assert_eq!(failure.symptom, Symptom::NoAnswer);

    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}", unheard.local_addr().unwrap());
    let failure = get(&client(&closed, Value::Null)).await.err().unwrap();
    assert_eq!((failure.class, failure.symptom), (Class::Outage, Symptom::NoConnection));
    assert_eq!(failure.message, format!("cannot reach sink out at {closed}: connection refused"));
}

#[tokio::test]
async fn requests_side_by_side_share_one_token_or_one_failure() {
    for (most, expected) in [(1, Ok("Bearer t1".to_owned())), (0, Err("TokenEndpointUnavailable"))]
    {
        let (auth, asked) = issuer(json!("3600"), most).await;
        let client = Arc::new(client(&echo().await, auth));
        let requests =
            (0..20).map(|_| client.clone()).map(|client| async move { get(&client).await });
        for reply in tokio::task::JoinSet::from_iter(requests).join_all().await {
            assert_eq!(
                reply.map(|response| response.excerpt()).map_err(|failure| failure.reason),
                expected
            );
        }
        assert_eq!(asked.load(SeqCst), 1);
    }
}

#[tokio::test]
async fn a_token_is_renewed_before_it_ends() {
    let (auth, _) = issuer(json!(0.4), 9).await;
    let client = client(&echo().await, auth);
    assert_eq!(get(&client).await.unwrap().excerpt(), "Bearer t1");
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(get(&client).await.unwrap().excerpt(), "Bearer t2");
}

#[tokio::test]
async fn a_revoked_token_is_replaced_within_the_same_send() {
    let (auth, asked) = issuer(json!(3600), 9).await;
    let judge = async |headers: HeaderMap| match authorization(&headers).as_str() {
        "Bearer t1" => StatusCode::UNAUTHORIZED,
        _ => StatusCode::OK,
    };
    let client = client(&serve(Router::new().fallback(judge)).await, auth);
    get(&client).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(get(&client).await.unwrap().status, StatusCode::OK);
    assert_eq!(asked.load(SeqCst), 2);
}
