//! One session with one server: TCP, TLS and the login.

use std::sync::Arc;

use penstock_net::Failure;
use penstock_table::sql::Dialect;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    task::AbortHandle,
};
use tokio_postgres::{Client, Config, Error, NoTls};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, pki_types::ServerName},
};

use super::{catalog::Answer, classify::Classifier};

/// The protocol's `SSLRequest`: its length, and its code.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// All that a session needs but its host.
pub(super) struct Login {
    pub config: Config,
    pub tls: Option<Arc<ClientConfig>>,
    pub dialect: Dialect,
}

pub(super) struct Session {
    pub client: Client,
    pub current_schema: String,
    /// PostgreSQL's major version. Redshift says 8.
    pub version: u32,
    task: AbortHandle,
}

impl Session {
    /// It fails on a server that takes no writes.
    pub async fn open(
        (host, port): (&str, u16),
        login: &Login,
        classifier: &Classifier,
    ) -> Result<Self, Failure> {
        let broken = |error| classifier.connecting(&error);
        let mut socket = TcpStream::connect((host, port)).await.map_err(broken)?;
        socket.set_nodelay(true).map_err(broken)?;
        let session = match &login.tls {
            None => Self::log_in(socket, login).await,
            Some(tls) => {
                socket.write_all(&ASK_FOR_TLS).await.map_err(broken)?;
                if socket.read_u8().await.map_err(broken)? != b'S' {
                    return Err(classifier.no_tls());
                }
                let name = ServerName::try_from(host.to_owned())
                    .map_err(|_| classifier.unreachable("no certificate can have its name"))?;
                let stream = TlsConnector::from(tls.clone()).connect(name, socket).await;
                Self::log_in(stream.map_err(broken)?, login).await
            }
        };
        let (session, is_read_only) = session.map_err(|error| classifier.logging_in(&error))?;
        if is_read_only { Err(classifier.read_only()) } else { Ok(session) }
    }

    async fn log_in(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        login: &Login,
    ) -> Result<(Self, bool), Error> {
        let (client, connection) = login.config.connect_raw(stream, NoTls).await?;
        let version = connection.parameter("server_version").unwrap_or_default();
        let version = version.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
        let version = version.parse().unwrap_or(0);
        let task = tokio::spawn(connection).abort_handle();
        let mut session = Self { client, current_schema: "public".into(), version, task };
        let mut statements = "SELECT 'schema', current_schema()".to_owned();
        if login.dialect == Dialect::Postgres {
            statements +=
                "; SELECT 'read-only' WHERE current_setting('transaction_read_only') = 'on'";
        }
        let answer = session.ask(&statements).await?;
        if let Some(schema) = answer.rows("schema").find_map(|row| row.get(1)) {
            session.current_schema = schema.into();
        }
        Ok((session, answer.has("read-only")))
    }

    /// Several statements take one round trip, and the first that fails ends them.
    pub async fn ask(&self, statements: &str) -> Result<Answer, Error> {
        self.client.simple_query(statements).await.map(Answer)
    }
}

impl Drop for Session {
    /// Left alone, the task would wait for the answers of a server that may be gone.
    fn drop(&mut self) {
        self.task.abort();
    }
}
