//! A database's address. It may list several hosts, which a general parser of URLs refuses.

use penstock_crds::Database;
use percent_encoding::percent_decode_str;
use url::Host;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatabaseUrl {
    pub user: Option<String>,
    /// Each with its port. An IPv6 address has no brackets.
    pub hosts: Vec<(String, u16)>,
    pub database: String,
}

impl DatabaseUrl {
    /// No error repeats the text, since it could hold a password.
    pub fn parse(text: &str, database: Database) -> Result<Self, &'static str> {
        const FORM: &str = "write postgresql://host:port/database";
        let (scheme, rest) = text.trim().split_once("://").ok_or(FORM)?;
        let default_port = match (&*scheme.to_ascii_lowercase(), database) {
            ("postgresql" | "postgres", Database::Postgres) => 5432,
            ("postgresql" | "postgres" | "redshift", Database::Redshift) => 5439,
            (scheme, _) if scheme.starts_with("jdbc:") => return Err("leave out `jdbc:`"),
            _ => return Err(FORM),
        };
        if rest.contains(['?', '#']) {
            return Err(
                "must not hold parameters: `tls` takes the place of sslmode, and `auth` of user and password",
            );
        }
        let (user, rest) = rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
        if user.is_some_and(|user| user.contains(':')) {
            return Err("must not hold a password; keep it in a Secret and set `auth`");
        }
        let (hosts, name) = rest.split_once('/').ok_or(FORM)?;
        let hosts: Option<_> = hosts.split(',').map(|it| host(it, default_port)).collect();
        Ok(Self {
            user: user.map(|user| decoded(user).ok_or(FORM)).transpose()?,
            hosts: hosts.ok_or(FORM)?,
            database: decoded(name).filter(|_| !name.contains('/')).ok_or(FORM)?,
        })
    }

    /// The hosts, as messages name them.
    pub fn address(&self) -> String {
        let shown = |(host, port): &(String, u16)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{host}:{port}"),
        };
        Vec::from_iter(self.hosts.iter().map(shown)).join(",")
    }
}

fn host(text: &str, default_port: u16) -> Option<(String, u16)> {
    let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((name, port)) => (name, port.parse().ok().filter(|&port| port != 0)?),
        None => (text, default_port),
    };
    Some((Host::parse(name).ok()?.to_string().replace(['[', ']'], ""), port))
}

fn decoded(text: &str) -> Option<String> {
    let text = percent_decode_str(text).decode_utf8().ok()?;
    (!text.is_empty() && !text.contains(char::is_control)).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_a_user_hosts_and_a_database() {
        let url = "postgres://app%40eu@db-1,[::1]:6432,[::2]/my%20shop";
        let url = DatabaseUrl::parse(url, Database::Postgres).unwrap();
        assert_eq!((url.user.as_deref(), &*url.database), (Some("app@eu"), "my shop"));
        assert_eq!(url.address(), "db-1:5432,[::1]:6432,[::2]:5432");
        let url = DatabaseUrl::parse("redshift://a/b", Database::Redshift).unwrap();
        assert_eq!(url.address(), "a:5439");
    }

    #[test]
    fn a_password_a_parameter_or_a_socket_is_refused() {
        for url in [
            "postgresql://app:hunter2@db/shop",
            "postgresql://app:hun/ter@2@db/shop",
            "postgresql://db/shop?password=hunter2",
            "jdbc:postgresql://db/shop",
            "postgresql://%2Fvar%2Frun/shop",
            "postgresql:///shop",
            "postgresql://db",
            "postgresql://db/",
            "postgresql://db:0/shop",
            "redshift://db/shop",
        ] {
            assert!(DatabaseUrl::parse(url, Database::Postgres).is_err(), "{url}");
        }
    }
}
