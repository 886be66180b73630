//! One connection, in HTTP/1.1 or HTTP/2. A task of its own does its I/O, and sees the server close it.

use std::{mem, time::Duration};

use bytes::Bytes;
use http::{Response, header::HOST};
use http_body_util::Full;
use hyper::{
    body::Incoming,
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::route::{BoxFuture, Outgoing, Route, Stream};
use crate::send_error::cause;

/// All HTTP/2 requests share one connection, which a request's timeout never replaces. An unanswered ping does.
const PING_INTERVAL: Duration = Duration::from_secs(20);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Connection {
    /// Carries one request at a time.
    Http1 {
        sender: http1::SendRequest<Full<Bytes>>,
        /// Started only once the first request is queued, so that an early error reaches that request. In TLS 1.3,
        /// this is how the refusal of a client's certificate arrives.
        task: Option<BoxFuture<hyper::Result<()>>>,
    },
    Http2(http2::SendRequest<Full<Bytes>>),
}

/// A request comes back if the service has certainly not acted on it.
pub(super) enum Failed {
    /// The connection had ended before the request was written.
    Unwritten(Box<Outgoing>, hyper::Error),
    /// An HTTP/2 server turned it away unread.
    Refused(Box<Outgoing>, hyper::Error),
    Unanswered(hyper::Error),
}

impl Connection {
    pub async fn handshake(stream: Stream) -> hyper::Result<Self> {
        if !stream.is_http2 {
            let (sender, task) = http1::handshake(stream.io).await?;
            return Ok(Self::Http1 { sender, task: Some(Box::pin(task)) });
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new());
        builder.keep_alive_interval(PING_INTERVAL).keep_alive_timeout(PING_TIMEOUT);
        let (sender, task) = builder.handshake(stream.io).await?;
        tokio::spawn(task);
        Ok(Self::Http2(sender))
    }

    /// Another handle on a connection that carries many requests at a time.
    pub fn share(&self) -> Option<Self> {
        match self {
            Self::Http1 { .. } => None,
            Self::Http2(sender) => Some(Self::Http2(sender.clone())),
        }
    }

    /// False too while a server that has answered early has not read all of the request.
    pub fn is_ready(&self) -> bool {
        match self {
            Self::Http1 { sender, .. } => sender.is_ready(),
            Self::Http2(sender) => sender.is_ready(),
        }
    }

    pub fn is_closed(&self) -> bool {
        match self {
            Self::Http1 { sender, .. } => sender.is_closed(),
            Self::Http2(sender) => sender.is_closed(),
        }
    }

    /// A request that comes back is as it was given, since its next connection may speak the other version.
    pub async fn send(
        &mut self,
        mut request: Outgoing,
        route: &Route,
    ) -> Result<Response<Incoming>, Failed> {
        match self {
            Self::Http1 { sender, task } => {
                let mut adds_host = false;
                request.headers_mut().entry(HOST).or_insert_with(|| {
                    adds_host = true;
                    route.host.clone()
                });
                if route.is_forwarded {
                    *request.uri_mut() = route.absolute(request.uri());
                }
                let reply = sender.try_send_request(request);
                if let Some(task) = task.take() {
                    tokio::spawn(task);
                }
                let mut failed = match reply.await {
                    Ok(reply) => return Ok(reply),
                    Err(failed) => failed,
                };
                let Some(mut request) = failed.take_message() else {
                    return Err(Failed::Unanswered(failed.into_error()));
                };
                if adds_host {
                    request.headers_mut().remove(HOST);
                }
                let path = mem::take(request.uri_mut()).into_parts().path_and_query;
                *request.uri_mut() = path.map(Into::into).unwrap_or_default();
                Err(Failed::Unwritten(Box::new(request), failed.into_error()))
            }
            Self::Http2(sender) => {
                // hyper does not give back a request that the server refuses, so it gets a copy. The body is shared.
                let mut copy = request.clone();
                *copy.uri_mut() = route.absolute(request.uri());
                match sender.try_send_request(copy).await {
                    Ok(reply) => Ok(reply),
                    Err(failed) if failed.message().is_some() => {
                        Err(Failed::Unwritten(Box::new(request), failed.into_error()))
                    }
                    Err(failed) if is_refusal(failed.error()) => {
                        Err(Failed::Refused(Box::new(request), failed.into_error()))
                    }
                    Err(failed) => Err(Failed::Unanswered(failed.into_error())),
                }
            }
        }
    }
}

/// The two ways in which a server promises that it has not acted on a request (RFC 9113, 8.7).
fn is_refusal(error: &hyper::Error) -> bool {
    cause::<h2::Error>(error).is_some_and(|error| {
        let promise =
            if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
        error.is_remote() && error.reason() == Some(promise)
    })
}
