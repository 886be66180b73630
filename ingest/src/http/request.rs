//! Answers one HTTP request.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};

use super::cors;
use crate::{
    budget::{Budget, Claim},
    input::BodyFormat,
    limits::{MAX_BODY_BYTES, TRANSFER_TIME},
    refusal::{Reason, Refusal},
    state::State,
    topic::{Encoded, Patience, Topic},
};

type Response = http::Response<Full<Bytes>>;

const RETRY_AFTER_SECONDS: u16 = 2;

pub async fn answer(request: Request<Incoming>, state: &State) -> Response {
    let (head, mut body) = request.into_parts();
    let (origin, allowed) = match cors::allowed_origin(&head.headers, &state.cors_origins) {
        Ok(origin) => (origin, Ok(())),
        Err(refusal) => (None, Err(refusal)),
    };
    let mut response = match (&head.method, head.uri.path().strip_prefix("/topics/"), allowed) {
        (&Method::POST, Some(name), allowed) => {
            let taken = match allowed.and_then(|()| state.admit(name, bearer_token(&head.headers)))
            {
                Ok(topic) => take(topic, head, &mut body, &state.budget).await,
                Err(refusal) => Err(refusal),
            };
            state.metrics.answered(taken.as_ref().err());
            taken
                .map_or_else(|it| refused(&it), |count| json(format!("{{\"accepted\":{count}}}\n")))
        }
        (&Method::OPTIONS, Some(_), Err(refusal)) => {
            state.metrics.answered(Some(&refusal));
            refused(&refusal)
        }
        (&Method::OPTIONS, Some(_), Ok(())) => {
            let mut response = Response::default();
            *response.status_mut() = StatusCode::NO_CONTENT;
            cors::preflight(&head.headers, response.headers_mut());
            response
        }
        // Scanners and health checks end here, and are not counted as refused.
        (_, Some(_), _) => refused(&Reason::MethodNotAllowed.because("records are sent with POST")),
        (_, None, _) => {
            refused(&Reason::UnknownTopic.because("records are posted to /topics/NAME"))
        }
    };
    if let Some(origin) = origin {
        cors::allow(origin, response.headers_mut());
    }
    // A client must not send its next request on a connection whose last body was left unread.
    if !response.status().is_success() && !body.is_end_stream() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// Says how many records there were, once Kafka has them.
async fn take(
    topic: &Topic,
    head: Parts,
    body: &mut Incoming,
    budget: &Budget,
) -> Result<u64, Refusal> {
    let format = BodyFormat::of(&head.headers)?;
    // The head keeps the buffer that it was read into, which a slow body would otherwise hold too.
    drop(head);
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(Refusal::too_large("the body", MAX_BODY_BYTES));
    }
    topic.settings().await?;
    let mut encoded = encode(topic, &format, body, budget).await?;
    if let Some(refusal) = encoded.refusal.take() {
        topic.metrics.refused(&refusal);
        return Err(refusal);
    }
    topic.write(&mut encoded.batch, Patience::Brief).await?;
    Ok(encoded.batch.records)
}

async fn encode<'a>(
    topic: &'a Topic,
    format: &BodyFormat,
    body: &mut Incoming,
    budget: &'a Budget,
) -> Result<Encoded<'a>, Refusal> {
    let mut claim = budget.incoming.claim();
    let bytes = tokio::select! {
        biased;
        bytes = receive(body, &mut claim) => bytes?,
        refusal = budget.time_is_up(TRANSFER_TIME) => return Err(refusal),
    };
    // Nothing else runs until the claim covers what these two make, so only one request is ever beyond the budget.
    let bytes = format.inflate(bytes)?;
    let text = format.text(&bytes)?;
    claim
        .try_resize(bytes.capacity() + if let Cow::Owned(copy) = &text { copy.len() } else { 0 })?;
    Ok(topic.encode(format.records(&text), text.len(), budget).await)
}

/// Memory is claimed as the bytes come, since a declared length costs a client nothing.
async fn receive(body: &mut Incoming, claim: &mut Claim<'_>) -> Result<Vec<u8>, Refusal> {
    let (mut bytes, most) =
        (Vec::new(), body.size_hint().exact().map_or(MAX_BODY_BYTES, |it| it as usize));
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| {
            Reason::Unreadable.because("the body is cut short, or its chunks are malformed")
        })?;
        let Some(data) = frame.data_ref() else { continue };
        if bytes.len() + data.len() > MAX_BODY_BYTES {
            return Err(Refusal::too_large("the body", MAX_BODY_BYTES));
        }
        if bytes.len() + data.len() > bytes.capacity() {
            let capacity = (bytes.len() * 3 / 2).min(most).max(bytes.len() + data.len());
            claim.resize(capacity).await?;
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(data);
    }
    Ok(bytes)
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

fn json(text: String) -> Response {
    let mut response = Response::new(text.into());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn refused(refusal: &Refusal) -> Response {
    let mut response = json(refusal.to_json());
    *response.status_mut() = refusal.reason.status();
    response.headers_mut().extend(match refusal.reason {
        Reason::Unauthorized => {
            Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
        }
        Reason::MethodNotAllowed => {
            Some((header::ALLOW, HeaderValue::from_static("POST, OPTIONS")))
        }
        reason => reason.is_temporary().then(|| (header::RETRY_AFTER, RETRY_AFTER_SECONDS.into())),
    });
    response
}

/// For a connection that is turned away before its request is read.
pub fn unasked_answer(refusal: &Refusal) -> String {
    let (status, body) = (refusal.reason.status(), refusal.to_json());
    format!(
        "HTTP/1.1 {status}\r\nretry-after: {RETRY_AFTER_SECONDS}\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}
