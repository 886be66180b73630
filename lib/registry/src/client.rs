//! Carries a call to whichever of the registry's URLs answers.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use penstock_codec::{ApicurioIds, RegistryKind};
use penstock_crds::{self as crds, RegistryConnection};
use penstock_manifest::{Secrets, apicurio_root};
use penstock_net::{
    Class, Failure, HttpClient, Method, Request, Response, Service, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Context, Throttle, glue::Glue};

/// The reason of the failure for a call that the credentials do not cover.
pub const FORBIDDEN: &str = "RegistryForbidden";

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const ACCEPTED: &str = "application/vnd.schemaregistry.v1+json, application/json";
/// Room for the largest schema with every quote escaped.
pub(crate) const BODY_LIMIT: usize = 2 * penstock_schema::MAX_SCHEMA_BYTES;

/// Cheap to clone. It connects on first use.
#[derive(Clone)]
pub struct Registry(Arc<Servers>);

struct Servers {
    /// Empty for Glue.
    clients: Vec<HttpClient>,
    glue: Option<Glue>,
    kind: RegistryKind,
    context: Context,
    headers: HeaderMap,
    last_to_answer: AtomicUsize,
    throttle: OnceLock<Arc<Throttle>>,
}

pub(crate) struct Call<'a> {
    /// Whether it is one of Apicurio's own API, and not of Confluent's.
    is_native: bool,
    method: Method,
    path: Vec<&'a str>,
    query: Vec<(&'a str, &'a str)>,
    body: Option<Vec<u8>>,
}

/// Any reply but an outage.
pub(crate) struct Reply<'a> {
    client: &'a HttpClient,
    /// Its method and path.
    call: String,
    response: Response,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ErrorBody {
    pub error_code: u32,
    pub message: Option<String>,
    /// The exception, in Apicurio's own API.
    pub name: Option<String>,
}

impl Registry {
    pub fn new(connection: &RegistryConnection, secrets: &Secrets) -> Result<Self, Failure> {
        let (tls, auth) = (connection.tls.as_ref(), connection.auth.as_ref());
        let client = |url| {
            Ok(HttpClient::new(Service::registry(), url, tls, auth, secrets)?
                .with_body_limit(BODY_LIMIT))
        };
        let glue = connection.glue.as_ref().map(|glue| Glue::new(glue, secrets)).transpose()?;
        let urls = connection.url.split(',').filter(|_| glue.is_none());
        let clients: Vec<_> = urls.map(client).collect::<Result<_, Failure>>()?;
        let context = clients
            .first()
            .map(|first| Context::of_url_path(first.url().path()))
            .unwrap_or_default();
        let kind = if glue.is_some() {
            RegistryKind::Glue
        } else if clients.iter().any(|client| apicurio_root(client.url().path()).is_some()) {
            RegistryKind::Apicurio(connection.apicurio_ids.map(|ids| match ids {
                crds::ApicurioIds::Global => ApicurioIds::Global,
                crds::ApicurioIds::Content => ApicurioIds::Content,
            }))
        } else {
            RegistryKind::Confluent
        };
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(ACCEPTED))]);
        for (name, value) in &connection.headers {
            let (Ok(name), Ok(value)) =
                (name.parse::<penstock_net::header::HeaderName>(), value.parse())
            else {
                let message = format!("{name:?} in registry.headers is not a valid header");
                return Err(Failure::misconfiguration(
                    "InvalidHeader",
                    message,
                    "correct its name or value",
                ));
            };
            headers.insert(name, value);
        }
        Ok(Self(Arc::new(Servers {
            clients,
            glue,
            kind,
            context,
            headers,
            last_to_answer: AtomicUsize::new(0),
            throttle: OnceLock::new(),
        })))
    }

    /// From now on each request of this client and of its clones, retries included, waits for its turn.
    pub fn throttle(&self, throttle: Arc<Throttle>) {
        self.0.throttle.get_or_init(|| throttle);
    }

    pub fn context(&self) -> &Context {
        &self.0.context
    }

    pub fn kind(&self) -> RegistryKind {
        self.0.kind
    }

    pub(crate) fn glue(&self) -> Option<&Glue> {
        self.0.glue.as_ref()
    }

    /// Apicurio 2 has no level `NONE`: it shows that for a subject with no level of its own, and setting it
    /// removes the subject's level.
    pub fn confuses_none_with_inherited(&self) -> bool {
        matches!(self.kind(), RegistryKind::Apicurio(_))
    }

    /// Tries each URL once. Every call of the API is safe to repeat.
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Reply<'_>, Failure> {
        let Servers { clients, headers, last_to_answer, .. } = &*self.0;
        if clients.is_empty() {
            return Err(Failure::misconfiguration(
                "RegistryUnsupported",
                "this needs a registry with Confluent's API, and the connection's is AWS Glue",
                "use a connection with registry.url; Glue's registry only serves to decode records",
            ));
        }
        let first = last_to_answer.load(Ordering::Relaxed);
        let mut index = first;
        loop {
            if let Some(throttle) = self.0.throttle.get() {
                throttle.wait().await;
            }
            let client = &clients[index];
            let failure = match client.send(call.request(client, headers)).await {
                Err(failure) => failure,
                Ok(response) => match outage(client, &response) {
                    Some(failure) => failure,
                    None => {
                        last_to_answer.store(index, Ordering::Relaxed);
                        let call = format!("{} /{}", call.method, call.path.join("/"));
                        return Ok(Reply { client, call, response });
                    }
                },
            };
            index = (index + 1) % clients.len();
            if index == first {
                return Err(failure);
            }
        }
    }
}

fn outage(client: &HttpClient, response: &Response) -> Option<Failure> {
    let refusal = (!response.status.is_success()).then(|| client.refusal(response));
    refusal.into_iter().chain(response.body().err()).find(|failure| failure.class == Class::Outage)
}

impl<'a> Call<'a> {
    pub fn new(method: Method, path: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            is_native: false,
            method,
            path: path.into_iter().collect(),
            query: Vec::new(),
            body: None,
        }
    }

    pub fn get(path: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn get_native(path: impl IntoIterator<Item = &'a str>) -> Self {
        Self { is_native: true, ..Self::get(path) }
    }

    pub fn query(mut self, name: &'a str, value: Option<&'a str>) -> Self {
        self.query.extend(value.map(|value| (name, value)));
        self
    }

    pub fn flag(self, name: &'a str, on: bool) -> Self {
        self.query(name, on.then_some("true"))
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self {
            body: Some(serde_json::to_vec(body).expect("request bodies have only string keys")),
            ..self
        }
    }

    fn request(&self, client: &HttpClient, headers: &HeaderMap) -> Request {
        use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
        // Stricter than a URL asks, since registries read `+` as a space and `;` as the start of a parameter.
        const ESCAPED: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
        let mut url = client.url().clone();
        let mut path = api_path(url.path().trim_end_matches('/'), self.is_native);
        for segment in &self.path {
            path.push('/');
            // A URL drops these two, which would turn a call on a subject into one on the whole registry.
            let segment =
                if matches!(*segment, "." | "..") { &format!(":.:{segment}") } else { *segment };
            path.extend(utf8_percent_encode(segment, ESCAPED));
        }
        url.set_path(&path);
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        let mut request = Request::new(self.method.clone(), url);
        *request.headers_mut() = headers.clone();
        if self.is_native {
            // It answers with a schema's own media type.
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static("*/*"));
        }
        if let Some(body) = &self.body {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
            *request.body_mut() = Some(body.clone().into());
        }
        request
    }
}

/// Apicurio serves its own API and Confluent's side by side, and `configured` may be either.
fn api_path(configured: &str, is_native: bool) -> String {
    let Some(root) = apicurio_root(configured) else { return configured.into() };
    match &configured[root.len()..] {
        _ if is_native => format!("{root}/apis/registry/v2"),
        "/apis/registry/v2" => format!("{root}/apis/ccompat/v6"),
        "/apis/registry/v3" => format!("{root}/apis/ccompat/v7"),
        _ => configured.into(),
    }
}

impl Reply<'_> {
    pub fn status(&self) -> StatusCode {
        self.response.status
    }

    pub fn error(&self) -> ErrorBody {
        self.response
            .body()
            .ok()
            .and_then(|body| serde_json::from_slice(body).ok())
            .unwrap_or_default()
    }

    /// Whether the registry itself says that it has no such thing. Any other 404 may be a proxy's, or a wrong path's.
    pub fn lacks(&self, error_codes: &[u32]) -> bool {
        self.status() == StatusCode::NOT_FOUND && error_codes.contains(&self.error().error_code)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(self.body()?).map_err(|_| self.unexpected())
    }

    pub fn text(&self) -> Result<String, Failure> {
        String::from_utf8(self.body()?.into()).map_err(|_| self.unexpected())
    }

    fn unexpected(&self) -> Failure {
        self.client.service().unexpected("what no schema registry sends")
    }

    fn body(&self) -> Result<&[u8], Failure> {
        if !self.status().is_success() {
            let mut failure = self.client.refusal(&self.response);
            if failure.reason == FORBIDDEN {
                failure.message += &format!(" to {}", self.call.escape_debug());
            }
            return Err(failure);
        }
        self.response.body()
    }

    /// For a call that not every registry has.
    pub fn json_unless_unknown<T: DeserializeOwned>(&self) -> Result<Option<T>, Failure> {
        if matches!(self.status().as_u16(), 404 | 405) { Ok(None) } else { self.json().map(Some) }
    }

    pub fn json_unless_lacking<T: DeserializeOwned>(
        &self,
        error_codes: &[u32],
    ) -> Result<Option<T>, Failure> {
        if self.lacks(error_codes) { Ok(None) } else { self.json().map(Some) }
    }
}
