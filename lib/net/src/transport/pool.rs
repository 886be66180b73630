//! The connections to one origin that can take another request.

use std::{
    sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak},
    time::Duration,
};

use super::{connection::Connection, route::Route};
use crate::send_error::SendError;

/// A connection is closed once it has gone unused for 60 to 90 seconds. Counting sweeps saves reading the clock for
/// each request.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
const MAX_IDLE_SWEEPS: u8 = 3;

pub(super) struct Pool {
    pub route: Route,
    /// The last used comes last and is taken first, so that the spare ones expire.
    idle: Mutex<Vec<Idle>>,
    sweeper: Once,
}

struct Idle {
    connection: Connection,
    sweeps: u8,
}

impl Pool {
    pub fn new(route: Route) -> Self {
        Self { route, idle: Mutex::default(), sweeper: Once::new() }
    }

    /// An HTTP/2 connection also stays in the pool, for other requests.
    pub fn take(&self) -> Option<Connection> {
        let mut idle = self.idle();
        let index = idle.iter().rposition(|it| it.connection.is_ready())?;
        idle[index].sweeps = 0;
        idle[index].connection.share().or_else(|| Some(idle.remove(index).connection))
    }

    /// For a connection whose reply has been read to its end.
    pub fn put_back(&self, connection: Connection) {
        if matches!(connection, Connection::Http1 { .. }) {
            self.idle().push(Idle { connection, sweeps: 0 });
        }
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Connection, SendError> {
        self.sweeper.call_once(|| drop(tokio::spawn(keep_sweeping(Arc::downgrade(self)))));
        let stream = self.route.open().await.map_err(SendError::Connect)?;
        let connection = Connection::handshake(stream).await;
        Ok(self.admit(connection.map_err(|error| SendError::Connect(error.into()))?))
    }

    /// Requests that start together each connect, before any knows the version. Of HTTP/2, the first one serves all.
    fn admit(&self, new: Connection) -> Connection {
        let mut idle = self.idle();
        // A server that closes each connection after one reply would otherwise fill the pool between two sweeps.
        idle.retain(|it| !it.connection.is_closed());
        let Some(shared) = new.share() else { return new };
        idle.iter().find_map(|it| it.connection.share()).unwrap_or_else(|| {
            idle.push(Idle { connection: shared, sweeps: 0 });
            new
        })
    }

    fn sweep(&self) {
        self.idle().retain_mut(|it| {
            it.sweeps += 1;
            it.sweeps < MAX_IDLE_SWEEPS && !it.connection.is_closed()
        });
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn keep_sweeping(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.sweep();
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::Tls;
    use penstock_manifest::Secrets;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::{TcpListener, TcpStream},
    };

    use super::*;
    use crate::{
        Method, Request, Service, StatusCode, Symptom, Url,
        transport::{SystemRoots, Transport},
    };

    const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

    struct Peers {
        transport: Transport,
        listener: TcpListener,
        url: Url,
    }

    impl Peers {
        async fn new() -> Self {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url: Url =
                format!("http://{}/a?b", listener.local_addr().unwrap()).parse().unwrap();
            let (service, secrets) = (Service::sink("out", "http"), Secrets::new([], None));
            let transport =
                Transport::new(service, &url, &Tls::default(), SystemRoots::Replaced, &secrets);
            Self { transport, listener, url }
        }

        async fn get(&self) -> Result<crate::Response, crate::Failure> {
            self.transport.send(Request::new(Method::GET, self.url.clone())).await
        }

        /// Requires that a request opens a connection, and returns the server's end of it.
        async fn get_on_a_new_connection(&self) -> TcpStream {
            let serve = async {
                let (mut stream, _) = self.listener.accept().await.unwrap();
                assert!(answer(&mut stream, OK).await.starts_with("GET /a?b HTTP/1.1\r\n"));
                stream
            };
            let get = async { assert_eq!(self.get().await.unwrap().status, StatusCode::OK) };
            tokio::join!(serve, get).0
        }
    }

    async fn answer(stream: &mut TcpStream, reply: &str) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        stream.write_all(reply.as_bytes()).await.unwrap();
        head
    }

    #[tokio::test]
    async fn a_connection_is_kept_while_it_is_used_and_closed_once_it_is_not() {
        let peers = Peers::new().await;
        let mut stream = peers.get_on_a_new_connection().await;
        let pool = peers.transport.pool.get().unwrap();
        for _ in 0..3 {
            (1..MAX_IDLE_SWEEPS).for_each(|_| pool.sweep());
            tokio::join!(answer(&mut stream, OK), async { peers.get().await.unwrap() });
        }
        (0..MAX_IDLE_SWEEPS).for_each(|_| pool.sweep());
        assert!(pool.idle().is_empty());
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    }

    #[tokio::test]
    async fn a_request_that_a_closed_connection_never_wrote_goes_on_a_new_one() {
        let peers = Peers::new().await;
        let pool = peers.transport.pool.get().unwrap();
        let mut stale = pool.connect().await.unwrap();
        drop(peers.listener.accept().await.unwrap());
        // It looks ready, but ends between being taken and being written to.
        let Connection::Http1 { task, .. } = &mut stale else { panic!("not HTTP/1.1") };
        let real = task.take();
        *task = Some(Box::pin(async move {
            drop(real);
            Ok(())
        }));
        assert!(stale.is_ready());
        pool.put_back(stale);
        peers.get_on_a_new_connection().await;
    }

    #[tokio::test]
    async fn a_request_that_was_written_is_not_sent_again() {
        let peers = Peers::new().await;
        let mut stream = peers.get_on_a_new_connection().await;
        let hang_up = async move { answer(&mut stream, "").await };
        let failure = tokio::join!(hang_up, peers.get()).1.err().unwrap();
        assert_eq!((failure.reason, failure.symptom), ("SinkUnreachable", Symptom::NoAnswer));
    }

    #[tokio::test]
    async fn a_body_that_stalls_times_out_and_its_connection_is_not_kept() {
        let mut peers = Peers::new().await;
        let mut stream = peers.get_on_a_new_connection().await;
        peers.transport.timeout = Duration::from_millis(200);
        let (_, reply) = tokio::join!(answer(&mut stream, &OK[..OK.len() - 1]), peers.get());
        let failure = reply.and_then(|reply| reply.body().map(drop)).unwrap_err();
        assert_eq!((failure.reason, failure.symptom), ("SinkTimedOut", Symptom::NoAnswer));
        assert!(peers.transport.pool.get().unwrap().idle().is_empty());
    }
}
