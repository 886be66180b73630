//! Serves one HTTP connection.

mod cors;
mod request;

use std::{convert::Infallible, pin::pin, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
pub use request::unasked_answer;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use crate::{
    budget::Pool,
    limits::{HTTP_IDLE_TIME, MAX_HEAD_BYTES, OPENING_TIME, SLOW_AFTER},
    state::State,
};

/// Since when the connection has waited for a request's head, and how long it may. `None` during a request.
type Waiting = watch::Sender<Option<(Instant, Duration)>>;

/// Says whether the client may have an answer still to read.
pub async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, state: &State) -> bool {
    let waiting = &Waiting::new(Some((Instant::now(), OPENING_TIME)));
    let service = service_fn(|request| async move {
        waiting.send_replace(None);
        // Boxed, so that a connection does not carry the room for a request while it has none.
        let response = Box::pin(request::answer(request, state)).await;
        waiting.send_replace(Some((Instant::now(), HTTP_IDLE_TIME)));
        Ok::<_, Infallible>(response)
    });
    // With `half_close`, a request is finished even if its client has gone, as a page does after `sendBeacon`.
    let mut connection = pin!(
        http1::Builder::new()
            .max_buf_size(MAX_HEAD_BYTES)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service)
    );
    let connections = &state.budget.connections;
    tokio::select! {
        biased;
        _ = connection.as_mut() => return true,
        () = waited_too_long(waiting, connections) => return false,
        () = state.stop_begun() => connection.as_mut().graceful_shutdown(),
    }
    let is_idle = waiting.borrow().is_some_and(|(since, _)| since.elapsed() > SLOW_AFTER);
    !is_idle
        && tokio::select! {
            _ = connection => true,
            () = waited_too_long(waiting, connections) => false,
        }
}

async fn waited_too_long(waiting: &Waiting, connections: &Pool) {
    loop {
        // This also keeps a flood of refused connections from waking every open one each time.
        sleep(SLOW_AFTER).await;
        let (since, limit) = waiting.borrow().unwrap_or((Instant::now(), SLOW_AFTER));
        let is_shortage = timeout_at(since + limit, connections.shortage()).await.is_ok();
        let is_over = |(since, limit): (Instant, _)| {
            since.elapsed() >= if is_shortage { SLOW_AFTER } else { limit }
        };
        if waiting.borrow().is_some_and(is_over) {
            return;
        }
    }
}
