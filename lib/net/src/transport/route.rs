//! The way to one origin, directly or through a proxy: how a stream is opened, and how a request is addressed.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use http::{
    HeaderMap, HeaderName, HeaderValue, Uri,
    header::{ACCEPT, PROXY_AUTHORIZATION, USER_AGENT},
    uri::{PathAndQuery, Scheme},
};
use http_body_util::Full;
use hyper_rustls::HttpsConnector;
use hyper_util::client::{
    legacy::connect::{
        Connection, HttpConnector,
        dns::{GaiAddrs, GaiResolver, Name},
        proxy::Tunnel,
    },
    proxy::matcher::{Intercept, Matcher},
};
use rustls::ClientConfig;
use tower_service::Service as _;
use url::{Host, Position, Url};

use crate::{
    Failure, Request, Service,
    send_error::{BoxError, Unresolved},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);
const AGENT: &str = concat!("penstock/", env!("CARGO_PKG_VERSION"));

/// A request as hyper takes it. Its URI is only a path and query until a connection sends it.
pub(super) type Outgoing = http::Request<Full<bytes::Bytes>>;

pub(super) trait Io: hyper::rt::Read + hyper::rt::Write + Send + Unpin {}

impl<T: hyper::rt::Read + hyper::rt::Write + Send + Unpin> Io for T {}

pub(super) struct Stream {
    pub io: Box<dyn Io>,
    /// Whether TLS has negotiated HTTP/2.
    pub is_http2: bool,
}

pub(super) struct Route {
    connector: Connector,
    /// What the connector is called with: the origin, or a proxy that forwards requests.
    peer: Uri,
    /// The client's own URL, parsed once since most requests go to it.
    base: Uri,
    base_path: Uri,
    /// Each is added to a request that lacks it.
    headers: Vec<(HeaderName, HeaderValue)>,
    pub host: HeaderValue,
    /// Whether the peer is a proxy that reads each request, and so needs its whole URL.
    pub is_forwarded: bool,
}

type Tcp = HttpConnector<Resolver>;

enum Connector {
    Plain(Tcp),
    Tls(HttpsConnector<Tcp>),
    Tunnel(Box<HttpsConnector<Tunnel<HttpsConnector<Tcp>>>>),
}

impl Route {
    /// `tls` is called only if needed: loading the system's certificates costs memory, and fails where there are none.
    pub fn new(
        service: &Service,
        url: &Url,
        tls: impl FnOnce() -> Result<ClientConfig, Failure>,
    ) -> Result<Self, Failure> {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let base = format!("{}://{host}{}", url.scheme(), path_of(url));
        let base: Uri = base.parse().map_err(|_| service.invalid_url())?;
        let base_path = path_of(url).parse().map_err(|_| service.invalid_url())?;
        let host = HeaderValue::from_str(host).map_err(|_| service.invalid_url())?;
        let mut headers = vec![
            (ACCEPT, HeaderValue::from_static("*/*")),
            (USER_AGENT, HeaderValue::from_static(AGENT)),
        ];
        let proxy = if is_loopback(url) { None } else { Matcher::from_env().intercept(&base) };
        let is_forwarded = proxy.is_some() && is_plain(&base);
        let (connector, peer) = match proxy {
            None if is_plain(&base) => (Connector::Plain(tcp()), base.clone()),
            None => (Connector::Tls((tcp(), offering_http2(tls()?)).into()), base.clone()),
            Some(proxy) if is_forwarded => {
                headers.extend(login(&proxy));
                let connector = match is_plain(proxy.uri()) {
                    true => Connector::Plain(tcp()),
                    false => Connector::Tls((tcp(), tls()?).into()),
                };
                (connector, proxy.uri().clone())
            }
            Some(proxy) => (tunnel(&proxy, tls()?), base.clone()),
        };
        Ok(Self { connector, peer, base, base_path, headers, host, is_forwarded })
    }

    pub async fn open(&self) -> Result<Stream, BoxError> {
        // These connectors are always ready, so none is polled for that first.
        let peer = self.peer.clone();
        let opening = match &self.connector {
            Connector::Plain(connector) => boxed(connector.clone().call(peer)),
            Connector::Tls(connector) => boxed(connector.clone().call(peer)),
            Connector::Tunnel(connector) => boxed(connector.as_ref().clone().call(peer)),
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, opening).await {
            Ok(opened) => opened,
            Err(_) => Err(io::Error::from(io::ErrorKind::TimedOut).into()),
        }
    }

    /// `None` if the path is one that HTTP cannot carry.
    pub fn outgoing(&self, request: Request) -> Option<Outgoing> {
        let Request { method, url, mut headers, body } = request;
        for (name, value) in &self.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        let path = path_of(&url);
        let mut outgoing = Outgoing::new(Full::new(body.unwrap_or_default().0));
        *outgoing.uri_mut() = match self.base_path.path_and_query() {
            Some(usual) if usual.as_str() == path => self.base_path.clone(),
            _ => PathAndQuery::try_from(path).ok()?.into(),
        };
        *outgoing.method_mut() = method;
        *outgoing.headers_mut() = headers;
        Some(outgoing)
    }

    /// Puts the origin before a request's path.
    pub fn absolute(&self, path: &Uri) -> Uri {
        let mut parts = self.base.clone().into_parts();
        parts.path_and_query = path.path_and_query().cloned();
        Uri::from_parts(parts).expect("a scheme, a host and a path make a URI")
    }
}

/// With the query.
fn path_of(url: &Url) -> &str {
    &url[Position::BeforePath..Position::AfterQuery]
}

fn is_plain(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTP)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn login(proxy: &Intercept) -> Option<(HeaderName, HeaderValue)> {
    proxy.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone()))
}

/// The proxy is asked to CONNECT in HTTP/1.1, so only the origin is offered HTTP/2.
fn tunnel(proxy: &Intercept, tls: ClientConfig) -> Connector {
    let mut headers = HeaderMap::new();
    headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
    headers.extend(login(proxy));
    let to_proxy = HttpsConnector::from((tcp(), tls.clone()));
    let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy).with_headers(headers);
    Connector::Tunnel(Box::new((tunnel, offering_http2(tls)).into()))
}

fn offering_http2(mut tls: ClientConfig) -> ClientConfig {
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    tls
}

/// Tries a name's IPv6 and IPv4 addresses side by side, and notices a peer that has vanished.
fn tcp() -> Tcp {
    let mut tcp = HttpConnector::new_with_resolver(Resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // Shared out among a name's addresses, so that one that drops packets leaves time for the next.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_interval(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_retries(Some(3));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(2 * TCP_KEEPALIVE));
    tcp
}

pub(super) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Gives every kind of stream one type, so that hyper is compiled once.
fn boxed<T, E>(
    opening: impl Future<Output = Result<T, E>> + Send + 'static,
) -> BoxFuture<Result<Stream, BoxError>>
where
    T: Io + Connection + 'static,
    E: Into<BoxError> + 'static,
{
    Box::pin(async move {
        match opening.await {
            Ok(io) => Ok(Stream { is_http2: io.connected().is_negotiated_h2(), io: Box::new(io) }),
            Err(error) => Err(error.into()),
        }
    })
}

/// The system's resolver, with an error that can be told from the connector's others.
#[derive(Clone)]
struct Resolver;

impl tower_service::Service<Name> for Resolver {
    type Response = GaiAddrs;
    type Error = Unresolved;
    type Future = BoxFuture<Result<GaiAddrs, Unresolved>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Unresolved>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let lookup = GaiResolver::new().call(name);
        Box::pin(async move { lookup.await.map_err(|_| Unresolved) })
    }
}
