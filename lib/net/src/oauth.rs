//! Tokens from the OAuth client credentials grant, shared by all of a client's requests.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use http::{
    Method,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use penstock_crds::{ClientAuth, OAuth, Tls, ValueRef};
use penstock_manifest::Secrets;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::{
    Failure, Request, Rotating, Service, auth, read_secret,
    transport::{SystemRoots, Transport},
};

/// However many requests fail or are refused, the endpoint is asked no more often than this.
const PAUSE: Duration = Duration::from_secs(1);
const UNSTATED_LIFETIME_SECONDS: f64 = 300.0;
const LONGEST_LIFETIME_SECONDS: f64 = 86_400.0;

pub struct TokenSource {
    transport: Transport,
    url: Url,
    client: Rotating<Client>,
    current: Mutex<Option<Arc<Token>>>,
    /// Held while asking, so that one request serves all who wait.
    last_failure: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

/// The parts of a token request that hold the client's credentials.
#[derive(PartialEq)]
struct Client {
    authorization: Option<HeaderValue>,
    form: String,
}

pub struct Token {
    text: String,
    pub(crate) header: HeaderValue,
    client: Arc<Client>,
    asked_at: Instant,
    lifetime: Duration,
}

impl Token {
    pub fn expose(&self) -> &str {
        &self.text
    }

    pub fn time_left(&self) -> Duration {
        self.lifetime.saturating_sub(self.asked_at.elapsed())
    }

    /// Sooner than librdkafka asks again, at four fifths, so that it gets a new token then.
    fn is_due(&self) -> bool {
        self.time_left() <= self.lifetime / 4
    }
}

impl TokenSource {
    /// `settings` names the block that holds `auth.oauth` and `tls`. The endpoint may be signed by that block's CA or by
    /// one of the system's, and is never shown the client certificate.
    pub fn new(
        settings: &str,
        oauth: &OAuth,
        tls: Option<&Tls>,
        secrets: &Secrets,
    ) -> Result<Self, Failure> {
        let (service, url) = Service::token_endpoint(settings).locate(&oauth.token_url)?;
        let tls = Tls { ca: tls.and_then(|tls| tls.ca.clone()), ..Tls::default() };
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(oauth.scope.iter().map(|scope| ("scope", scope)))
            .extend_pairs(&oauth.parameters)
            .finish();
        let client_auth = oauth.client_auth;
        let (id, secret) = (oauth.client_id.clone(), ValueRef::from(&oauth.client_secret));
        let client = Rotating::new(secrets, oauth.references(), move |secrets| {
            // RFC 6749, 2.3.1: both parts are form-encoded first.
            let encoded = |reference: &ValueRef| -> Result<String, Failure> {
                Ok(form_urlencoded::byte_serialize(
                    read_secret(secrets, reference)?.expose().as_bytes(),
                )
                .collect())
            };
            let (id, secret) = (encoded(&id)?, encoded(&secret)?);
            Ok(match client_auth {
                ClientAuth::Basic => {
                    Client { authorization: Some(auth::basic(&id, &secret)), form: form.clone() }
                }
                ClientAuth::Body => Client {
                    authorization: None,
                    form: format!("{form}&client_id={id}&client_secret={secret}"),
                },
            })
        });
        let transport = Transport::new(service, &url, &tls, SystemRoots::Kept, secrets);
        Ok(Self {
            transport,
            url,
            client,
            current: Mutex::default(),
            last_failure: Default::default(),
        })
    }

    /// A token that is due for renewal goes on serving while it is renewed, and if that fails.
    pub async fn token(&self) -> Result<Arc<Token>, Failure> {
        let client = self.client.get()?;
        let usable = || {
            self.current()
                .clone()
                .filter(|token| token.client == client && !token.time_left().is_zero())
        };
        let mut last_failure = match usable() {
            Some(token) if !token.is_due() => return Ok(token),
            Some(token) => match self.last_failure.try_lock() {
                Ok(turn) => turn,
                Err(_) => return Ok(token),
            },
            None => self.last_failure.lock().await,
        };
        if let Some(token) = usable().filter(|token| !token.is_due()) {
            return Ok(token);
        }
        if let Some((_, failure)) =
            last_failure.as_ref().filter(|(until, _)| Instant::now() < *until)
        {
            return usable().ok_or_else(|| failure.clone());
        }
        // Boxed, so that the future of every request that needs no new token stays small.
        match Box::pin(self.ask(client.clone())).await {
            Ok(token) => Ok(self.current().insert(Arc::new(token)).clone()),
            Err(failure) => {
                let pause = failure.retry_after.unwrap_or_default().max(PAUSE);
                *last_failure = Some((Instant::now() + pause, failure.clone()));
                usable().ok_or(failure)
            }
        }
    }

    /// Drops a token that a service refused, unless it is brand new. Says whether another is worth trying.
    pub(crate) fn refused(&self, token: &Arc<Token>) -> bool {
        let stale = token.asked_at.elapsed() >= PAUSE;
        self.current().take_if(|current| stale && Arc::ptr_eq(current, token));
        stale
    }

    pub(crate) fn current(&self) -> MutexGuard<'_, Option<Arc<Token>>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn ask(&self, client: Arc<Client>) -> Result<Token, Failure> {
        let mut request = Request::new(Method::POST, self.url.clone());
        request.headers_mut().extend(client.authorization.clone().map(|it| (AUTHORIZATION, it)));
        request.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ]);
        *request.body_mut() = Some(client.form.clone().into());
        let (asked_at, service) = (Instant::now(), &self.transport.service);
        let response = self.transport.send(request).await?;
        if !response.status.is_success() {
            return Err(Failure {
                retry_after: response.retry_after(),
                ..service.refusal(response.status)
            });
        }
        let grant: Value = serde_json::from_slice(response.body()?).unwrap_or_default();
        let text = grant["access_token"].as_str().filter(|text| !text.is_empty());
        let token = text
            .and_then(|text| Some((text.to_owned(), auth::sensitive(format!("Bearer {text}"))?)));
        let (text, header) = token.ok_or_else(|| service.unexpected("no access token"))?;
        Ok(Token { text, header, client, asked_at, lifetime: lifetime(&grant["expires_in"]) })
    }
}

/// Some providers write the number as a string.
fn lifetime(expires_in: &Value) -> Duration {
    let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse().ok());
    let seconds = seconds.filter(|&seconds| seconds > 0.0).unwrap_or(UNSTATED_LIFETIME_SECONDS);
    Duration::from_secs_f64(seconds.min(LONGEST_LIFETIME_SECONDS))
}
