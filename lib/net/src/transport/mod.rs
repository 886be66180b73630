//! Requests to one origin, with a timeout and a bounded reply.
//!
//! A `Route` opens streams to the origin, a `Connection` speaks HTTP on one, and the `Pool` keeps them for later
//! requests. These are hyper's bare connections, because a general client's layers take a third of the CPU of a Pipe
//! that sends one record a request.

mod connection;
mod pool;
mod route;
mod self_signed;
mod tls;

use std::{
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use penstock_crds::Tls;
use penstock_manifest::Secrets;
pub(crate) use tls::SystemRoots;
pub use tls::tls_config;
use tokio::time::Sleep;
use url::Url;

use self::{
    connection::{Connection, Failed},
    pool::Pool,
    route::{Outgoing, Route},
};
use crate::{Failure, Request, Response, Rotating, Service, send_error::SendError};

/// How often a request goes again at once after an HTTP/2 server has turned it away unread.
const MAX_REFUSALS: u32 = 2;

pub(crate) struct Transport {
    pub service: Service,
    pub timeout: Duration,
    pub body_limit: usize,
    /// A change to a certificate replaces the pool, and so its connections.
    pool: Rotating<Pool>,
}

impl Transport {
    pub fn new(
        service: Service,
        url: &Url,
        tls: &Tls,
        roots: SystemRoots,
        secrets: &Secrets,
    ) -> Self {
        let build = {
            let (service, url, tls) = (service.clone(), url.clone(), tls.clone());
            move |secrets: &Secrets| {
                let config = || tls::config(&service, &tls, roots, secrets);
                Route::new(&service, &url, config).map(Pool::new)
            }
        };
        let pool = Rotating::new(secrets, tls.references(), build);
        Self { service, timeout: Duration::from_secs(15), body_limit: 64 << 10, pool }
    }

    pub async fn send(&self, request: Request) -> Result<Response, Failure> {
        self.send_with_limit(request, self.body_limit).await
    }

    /// A redirect is a reply like any other: following it could turn a POST into a GET whose 200 looks like delivery.
    pub async fn send_with_limit(
        &self,
        request: Request,
        body_limit: usize,
    ) -> Result<Response, Failure> {
        let pool = self.pool.get()?;
        let request = pool.route.outgoing(request).ok_or_else(|| self.service.invalid_url())?;
        let mut deadline = pin!(tokio::time::sleep(self.timeout));
        let sent = exchange(&pool, request, deadline.as_mut()).await;
        let (connection, reply) = sent.map_err(|error| self.failure(&error))?;
        let (head, mut incoming) = reply.into_parts();
        let mut body = Vec::new();
        let incomplete = match before(deadline, read(&mut incoming, &mut body, body_limit)).await {
            Some(Ok(true)) => {
                pool.put_back(connection);
                None
            }
            Some(Ok(false)) => {
                Some(self.service.unexpected(&format!("more than {} KiB", body_limit >> 10)))
            }
            Some(Err(error)) => {
                Some(self.failure(&SendError::Connection { error, maybe_sent: true }))
            }
            None => Some(self.failure(&SendError::Deadline { maybe_sent: true })),
        };
        Ok(Response { status: head.status, headers: head.headers, body, incomplete })
    }

    fn failure(&self, error: &SendError) -> Failure {
        self.service.unreachable(error, self.timeout).with_symptom(error.symptom())
    }
}

/// Sends a request and waits for the head of its reply. It goes again only if the service has certainly not acted on it.
async fn exchange(
    pool: &Arc<Pool>,
    mut request: Outgoing,
    mut deadline: Pin<&mut Sleep>,
) -> Result<(Connection, http::Response<Incoming>), SendError> {
    let mut refusals = 0;
    loop {
        let (mut connection, is_reused) = match pool.take() {
            Some(connection) => (connection, true),
            None => {
                // Boxed, so that the future of every request that needs no new connection stays small.
                let connected = before(deadline.as_mut(), Box::pin(pool.connect())).await;
                (connected.ok_or(SendError::Deadline { maybe_sent: false })??, false)
            }
        };
        let sent = before(deadline.as_mut(), connection.send(request, &pool.route)).await;
        request = match sent.ok_or(SendError::Deadline { maybe_sent: true })? {
            Ok(reply) => return Ok((connection, reply)),
            // The server closed the connection while it was idle.
            Err(Failed::Unwritten(request, _)) if is_reused => *request,
            Err(Failed::Refused(request, _)) if refusals < MAX_REFUSALS => {
                refusals += 1;
                *request
            }
            Err(Failed::Unwritten(_, error) | Failed::Refused(_, error)) => {
                return Err(SendError::Connection { error, maybe_sent: false });
            }
            Err(Failed::Unanswered(error)) => {
                return Err(SendError::Connection { error, maybe_sent: true });
            }
        };
    }
}

/// Reads up to `limit` bytes, and says whether that was the whole body.
async fn read(incoming: &mut Incoming, body: &mut Vec<u8>, limit: usize) -> hyper::Result<bool> {
    while let Some(frame) = incoming.frame().await {
        let Ok(chunk) = frame?.into_data() else { continue };
        let room = limit - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `None` if the deadline comes first. All the steps of a request share one timer this way.
async fn before<T>(deadline: Pin<&mut Sleep>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = deadline => None,
    }
}
