//! The one HTTP client: for the registry and for every sink that speaks plain HTTP.

use std::time::Duration;

use http::{
    StatusCode,
    header::{AUTHORIZATION, HeaderName, HeaderValue},
};
use penstock_crds::{HttpAuth, SecretRef, Tls};
use penstock_manifest::Secrets;
use url::Url;

use crate::{
    Failure, Redaction, Request, Response, Rotating, Service, Symptom, Token, TokenSource, auth,
    transport::{SystemRoots, Transport},
};

/// Talks to one origin. It follows no redirect, and reads its Secrets again when they change.
pub struct HttpClient {
    transport: Transport,
    url: Url,
    secrets: Secrets,
    secret_headers: Vec<(HeaderName, Rotating<HeaderValue>)>,
    tokens: Option<TokenSource>,
}

/// What a reply says of the OAuth token that its request bore.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenVerdict {
    Accepted,
    /// Nothing was carried out, so the request can go again with a new token.
    Refused,
    /// It expired on the way, after a part of the request had been carried out.
    RefusedInPart,
}

impl HttpClient {
    /// Fails only for a URL that is not one: a missing Secret is reported by `send`, until it appears.
    /// `auth.aws` is left to the caller, who signs each request.
    pub fn new(
        service: Service,
        url: &str,
        tls: Option<&Tls>,
        auth: Option<&HttpAuth>,
        secrets: &Secrets,
    ) -> Result<Self, Failure> {
        let (service, mut url) = service.locate(url)?;
        let login = auth::take_login(&mut url);
        let authorization = match auth {
            Some(auth) => auth::authorization(&service, auth, secrets),
            None => login
                .map(|login| Rotating::new(secrets, None::<SecretRef>, move |_| Ok(login.clone()))),
        };
        let oauth = auth.and_then(|auth| auth.oauth.as_ref());
        Ok(Self {
            tokens: oauth
                .map(|oauth| TokenSource::new(service.settings(), oauth, tls, secrets))
                .transpose()?,
            transport: Transport::new(
                service,
                &url,
                tls.unwrap_or(&Tls::default()),
                SystemRoots::Replaced,
                secrets,
            ),
            url,
            secrets: secrets.clone(),
            secret_headers: authorization.map(|value| (AUTHORIZATION, value)).into_iter().collect(),
        })
    }

    /// For the whole request, its reply's body included. Default: 15 seconds.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.transport.timeout = timeout;
        self
    }

    /// How much of a reply's body is read. Default: 64 KiB.
    pub fn with_body_limit(mut self, bytes: usize) -> Self {
        self.transport.body_limit = bytes;
        self
    }

    pub fn with_secret_header(mut self, name: HeaderName, value: &SecretRef) -> Self {
        let value = auth::secret_header(
            self.service(),
            &format!("headers ({name})"),
            "",
            value,
            &self.secrets,
        );
        self.secret_headers.push((name, value));
        self
    }

    /// What requests' URLs are made from.
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn service(&self) -> &Service {
        &self.transport.service
    }

    /// Any status is `Ok`. The only retry is with a new OAuth token, once, after a 401.
    pub async fn send(&self, request: Request) -> Result<Response, Failure> {
        self.send_with_limit(request, self.transport.body_limit).await
    }

    /// The same, for a request whose reply has a limit of its own.
    pub async fn send_with_limit(
        &self,
        request: Request,
        body_limit: usize,
    ) -> Result<Response, Failure> {
        let by_status = |response: Response| match response.status {
            StatusCode::UNAUTHORIZED => (response, TokenVerdict::Refused),
            _ => (response, TokenVerdict::Accepted),
        };
        self.send_and_judge(request, body_limit, by_status).await
    }

    /// The same, for a service that may refuse a token with another status than 401.
    pub async fn send_and_judge<T>(
        &self,
        mut request: Request,
        body_limit: usize,
        judge: impl Fn(Response) -> (T, TokenVerdict),
    ) -> Result<T, Failure> {
        let send = |request| self.transport.send_with_limit(request, body_limit);
        for (name, value) in &self.secret_headers {
            request.headers_mut().insert(name, HeaderValue::clone(&*value.get()?));
        }
        let Some(tokens) = &self.tokens else { return Ok(judge(send(request).await?).0) };
        // What became of the request for a token says nothing about this request, which is not sent without one.
        let unsent = |failure: Failure| failure.with_symptom(Symptom::NoConnection);
        let (token, again) = (tokens.token().await.map_err(unsent)?, request.clone());
        let (outcome, verdict) = judge(send(bearing(request, &token)).await?);
        let is_renewed = verdict != TokenVerdict::Accepted && tokens.refused(&token);
        if !is_renewed || verdict == TokenVerdict::RefusedInPart {
            return Ok(outcome);
        }
        let token = tokens.token().await.map_err(unsent)?;
        Ok(judge(send(bearing(again, &token)).await?).0)
    }

    /// Classes a reply that is not a success, with its `Retry-After`, and the start of its body as the detail.
    pub fn refusal(&self, response: &Response) -> Failure {
        let mut failure = response.refusal(self.service());
        self.redaction().apply(&mut failure);
        failure
    }

    /// Of the credentials that its requests now carry.
    pub fn redaction(&self) -> Redaction {
        let mut redaction = Redaction::default();
        for value in self.secret_headers.iter().filter_map(|(_, value)| value.get().ok()) {
            redaction.add(&String::from_utf8_lossy(value.as_bytes()));
        }
        if let Some(token) = self.tokens.as_ref().and_then(|tokens| tokens.current().clone()) {
            redaction.add(token.expose());
        }
        if self.service().is_concealed() {
            redaction.add(self.url.host_str().unwrap_or_default());
            redaction.add(&self.url[url::Position::BeforePath..]);
        }
        redaction
    }
}

fn bearing(mut request: Request, token: &Token) -> Request {
    request.headers_mut().insert(AUTHORIZATION, token.header.clone());
    request
}
