//! The client against scripted replies on loopback.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{Method, StatusCode, Uri},
};
use penstock_crds::RegistryConnection;
use penstock_manifest::Secrets;
use penstock_net::Class;
use serde_json::{Value, json};

use super::*;

type Asked = Arc<Mutex<Vec<String>>>;

/// Answers by `METHOD /path?query`, under a base path.
async fn serve(
    answer: impl Fn(&str) -> (u16, Value) + Clone + Send + Sync + 'static,
) -> (String, Asked) {
    let asked = Asked::default();
    let log = asked.clone();
    let reply = async move |method: Method, uri: Uri| {
        let call = format!("{method} {}", uri.to_string().strip_prefix("/base").unwrap());
        let (status, body) = answer(&call);
        log.lock().unwrap().push(call);
        (StatusCode::from_u16(status).unwrap(), Json(body))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/base/", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, Router::new().fallback(reply)).await });
    (url, asked)
}

fn registry(url: String) -> Registry {
    Registry::new(&RegistryConnection { url, ..Default::default() }, &Secrets::default()).unwrap()
}

async fn answering(status: u16, body: Value) -> Registry {
    registry(serve(move |_| (status, body.clone())).await.0)
}

fn version(subject: &str, references: &[&str]) -> (u16, Value) {
    let references: Vec<_> =
        references.iter().map(|it| json!({"name": it, "subject": it, "version": 1})).collect();
    (
        200,
        json!({"subject": subject, "version": 1, "id": 1, "schema": subject, "references": references}),
    )
}

#[tokio::test]
async fn a_null_list_of_subjects_is_empty() {
    assert_eq!(answering(200, Value::Null).await.subjects().await, Ok(Vec::new()));
}

#[tokio::test]
async fn a_subject_stays_one_path_segment() {
    let (url, asked) = serve(|_| (200, json!([]))).await;
    for subject in ["a/b +%;?#.proto", ".."] {
        registry(url.clone()).delete_subject(subject).await.unwrap().unwrap();
    }
    assert_eq!(
        *asked.lock().unwrap(),
        ["DELETE /subjects/a%2Fb%20%2B%25%3B%3F%23.proto", "DELETE /subjects/:.:.."]
    );
}

#[tokio::test]
async fn only_the_registrys_own_word_makes_an_id_unknown() {
    for (status, body, class) in [
        (404, json!({"error_code": 40403}), Class::BadRecord),
        (404, json!({"error_code": 404}), Class::Misconfiguration),
        (404, json!("not found"), Class::Misconfiguration),
        (401, json!({"error_code": 40403}), Class::Misconfiguration),
        (403, json!({"error_code": 40301}), Class::Misconfiguration),
        (422, json!({}), Class::Misconfiguration),
        (200, json!("a login page"), Class::Misconfiguration),
        (429, json!({}), Class::Outage),
        (500, json!({"error_code": 50001}), Class::Outage),
    ] {
        let failure = answering(status, body)
            .await
            .resolve_id(&SchemaId::Id(7), "t-value")
            .await
            .unwrap_err();
        assert_eq!(failure.class, class, "{status}");
    }
}

#[tokio::test]
async fn a_negative_id_is_unknown_without_asking() {
    let failure = answering(500, json!({}))
        .await
        .resolve_id(&SchemaId::Id(1 << 31), "t-value")
        .await
        .unwrap_err();
    assert_eq!(failure.reason, "UnknownSchema");
}

#[tokio::test]
async fn an_id_is_found_where_the_subject_acts_as_a_filter() {
    let (url, _) = serve(|call| match call {
        "GET /schemas/ids/7" => {
            (200, json!({"schema": "\"int\"", "schemaType": null, "references": null}))
        }
        _ => (404, json!({"error_code": 40403})),
    })
    .await;
    let found = registry(url).resolve_id(&SchemaId::Id(7), "t-value").await.unwrap();
    assert_eq!((found.source.text.as_str(), found.id, found.subject), ("\"int\"", Some(7), None));
}

#[tokio::test]
async fn references_inherit_the_context_and_are_fetched_once() {
    let (url, asked) = serve(|call| match call {
        "GET /schemas/ids/7?subject=t" => {
            (200, json!({"schema": "t", "references": version("", &["a", "b"]).1["references"]}))
        }
        "GET /schemas/ids/7/versions?subject=t" => (
            200,
            json!([{"subject": ":.x:other", "version": 1}, {"subject": ":.x:t", "version": 4}]),
        ),
        "GET /subjects/:.x:a/versions/1?deleted=true" => version("a", &[":.y:c"]),
        "GET /subjects/:.x:b/versions/1?deleted=true" => version("b", &[":.y:c"]),
        "GET /subjects/:.y:c/versions/1?deleted=true" => version("c", &[]),
        _ => (500, json!({})),
    })
    .await;
    let found = registry(url).resolve_id(&SchemaId::Id(7), "t").await.unwrap();
    assert_eq!((found.subject.as_deref(), found.version, found.bytes), (Some(":.x:t"), Some(4), 4));
    assert_eq!(found.source.references[1].source.references[0].source.text, "c");
    assert_eq!(asked.lock().unwrap().len(), 5);
}

#[tokio::test]
async fn references_without_end_make_the_schema_unusable() {
    let subject_in = |call: &str| call.split('/').nth(2).unwrap().to_owned();
    let cycle = serve(move |call| version(&subject_in(call), &["a"])).await.0;
    let chain = serve(move |call| version(&subject_in(call), &[&(subject_in(call) + "a")])).await.0;
    for (url, words) in [(cycle, "cycle"), (chain, "32 deep")] {
        let failure = registry(url).resolve_version("a", Version::Latest).await.unwrap_err();
        assert!(failure.class == Class::BadRecord && failure.message.contains(words), "{failure}");
    }
}

#[tokio::test]
async fn the_url_that_answered_is_tried_first_next_time() {
    let (down, asked) = serve(|_| (503, json!({}))).await;
    let registry = registry(format!("{down}, {}", serve(|_| (200, json!(["a"]))).await.0));
    for _ in 0..3 {
        assert_eq!(registry.subjects().await.unwrap(), ["a"]);
    }
    assert_eq!(asked.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_refused_change_is_an_answer_and_a_missing_call_is_none() {
    let body = Body::default();
    for (status, error_code, incompatible) in
        [(409, 409, true), (409, 40901, true), (422, 42205, false)]
    {
        let registry = answering(status, json!({"error_code": error_code, "message": "no"})).await;
        let refusal = Refusal { incompatible, error_code, message: "no".into() };
        assert_eq!(registry.register("s", &body).await, Ok(Err(refusal)));
    }
    for (error_code, compatible) in [(0, None), (40402, Some(true))] {
        let registry = answering(404, json!({"error_code": error_code})).await;
        let verdict = registry.test_compatibility("s", &body, None).await.unwrap();
        assert_eq!(verdict.map(|it| it.compatible), compatible);
    }
}
