//! Accepts connections, up to the limit and through TLS, and closes them so that the last answer is read.

use std::{sync::Arc, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{http, limits::OPENING_TIME, state::State, tcp};

/// To close a socket with unread input resets it, and the client may then never see why it was refused.
const LINGER: Duration = Duration::from_secs(2);
/// A connection past the limit is not counted, so it must not last.
const REFUSAL_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Protocol {
    Http,
    Tcp,
}

/// Ends once a stop has begun and every connection has closed.
pub async fn serve(listener: TcpListener, protocol: Protocol, state: Arc<State>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => _ = connections.spawn(connect(stream, protocol, state.clone())),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(REFUSAL_TIME).await;
                }
            },
            Some(_) = connections.join_next() => {}
            () = state.stop_begun() => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn connect(mut stream: TcpStream, protocol: Protocol, state: Arc<State>) {
    _ = stream.set_nodelay(true);
    let (mut claim, acceptor) = (state.budget.connections.claim(), state.credentials.acceptor());
    if let Err(refusal) = claim.resize(1).await {
        state.metrics.answered(Some(&refusal));
        // Under TLS, to say why would cost a handshake.
        if acceptor.is_none() {
            let answer = match protocol {
                Protocol::Http => http::unasked_answer(&refusal),
                Protocol::Tcp => refusal.at(0).to_json(),
            };
            _ = stream.write_all(answer.as_bytes()).await;
            close(&mut stream, REFUSAL_TIME).await;
        }
        return;
    }
    match acceptor {
        None => converse(stream, protocol, &state).await,
        // Boxed, so that a connection without TLS does not carry the room for it.
        Some(Ok(acceptor)) => {
            Box::pin(async {
                tokio::select! {
                    opened = acceptor.accept(stream) => if let Ok(stream) = opened {
                        converse(stream, protocol, &state).await;
                    },
                    _ = state.budget.time_is_up(OPENING_TIME) => {}
                }
            })
            .await
        }
        Some(Err(_)) => {}
    }
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    protocol: Protocol,
    state: &State,
) {
    let has_answered = match protocol {
        Protocol::Http => http::serve(&mut stream, state).await,
        Protocol::Tcp => Box::pin(tcp::serve(&mut stream, state)).await,
    };
    if has_answered {
        close(&mut stream, LINGER).await;
    }
}

async fn close(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), linger: Duration) {
    let discard_input = async {
        stream.shutdown().await?;
        tokio::io::copy(stream, &mut tokio::io::sink()).await
    };
    _ = timeout(linger, discard_input).await;
}
