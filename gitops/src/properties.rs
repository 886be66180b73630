//! The registry's address and credentials as schema-registry-gitops takes them: a Java properties file, then the
//! environment, then a flag.

use std::collections::BTreeMap;
use std::path::Path;

use penstock_crds::{
    Bearer, HttpAuth, Login, OAuth, RegistryConnection, SecretKey, SecretRef, Tls,
};
use penstock_manifest::{Secrets, apicurio_root, read_text};
use penstock_rules::{closest, did_you_mean};
use percent_encoding::percent_decode_str;

const VARIABLE_PREFIX: &str = "SCHEMA_REGISTRY_GITOPS_";
const PREFIX: &str = "schema.registry.";
const URL: &str = "url";
const KNOWN: [&str; 18] = [
    "schema.registry.url",
    "basic.auth.credentials.source",
    "basic.auth.user.info",
    "bearer.auth.credentials.source",
    "bearer.auth.token",
    "bearer.auth.issuer.endpoint.url",
    "bearer.auth.client.id",
    "bearer.auth.client.secret",
    "bearer.auth.scope",
    "bearer.auth.logical.cluster",
    "bearer.auth.identity.pool.id",
    "schema.registry.basic.auth.user.info",
    "schema.registry.ssl.truststore.location",
    "schema.registry.ssl.truststore.certificates",
    "schema.registry.ssl.keystore.location",
    "schema.registry.ssl.keystore.certificate.chain",
    "schema.registry.ssl.keystore.key",
    "schema.registry.ssl.keystore.type",
];
const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

/// It has no `Debug`, since it holds credentials. Keys are without their optional `schema.registry.`.
#[derive(Default)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    /// `None` if neither the file nor the environment says anything.
    pub fn load(
        file: Option<&Path>,
        environment: impl IntoIterator<Item = (String, String)>,
        url: Option<&str>,
    ) -> Result<Option<Self>, String> {
        let variables = environment.into_iter().filter_map(|(name, value)| {
            Some((name.strip_prefix(VARIABLE_PREFIX)?.to_lowercase().replace('_', "."), value))
        });
        let variables: Vec<_> = variables.collect();
        if file.is_none() && variables.is_empty() && !url.is_some_and(|url| url.contains('@')) {
            return Ok(None);
        }
        let mut properties = Self::default();
        if let Some(file) = file {
            let in_file = |message| format!("{}: {message}", file.display());
            properties.lay_over(read(file).map_err(in_file)?).map_err(in_file)?;
        }
        properties
            .lay_over(variables)
            .map_err(|message| format!("a {VARIABLE_PREFIX} variable: {message}"))?;
        properties.lay_over(Vec::from_iter(url.map(|url| (KNOWN[0].into(), url.into()))))?;
        Ok(Some(properties))
    }

    /// A layer that names another address leaves behind the credentials that were written beside the old one.
    fn lay_over(&mut self, layer: Vec<(String, String)>) -> Result<(), String> {
        let mut own = BTreeMap::new();
        for (key, value) in layer {
            let short = key.strip_prefix(PREFIX);
            if !KNOWN.contains(&short.unwrap_or(&key))
                && !KNOWN.contains(&key.as_str())
                && closest(&key, KNOWN).is_some()
            {
                return Err(format!("unknown property `{key}`{}", did_you_mean(&key, KNOWN)));
            }
            // Without the prefix, `ssl.` is Kafka's: the file is often shared with its clients.
            if short.is_some() || !key.starts_with("ssl.") {
                own.insert(short.unwrap_or(&key).to_owned(), value.trim().to_owned());
            }
        }
        let moved =
            self.get(URL).zip(own.get(URL)).is_some_and(|(old, new)| !same_registry(old, new));
        if moved && self.0.keys().any(|key| key.contains(".auth.") || key.starts_with("ssl.")) {
            tracing::warn!(
                "the registry's URL is overridden, so the credentials that stand beside the other URL are not sent"
            );
            self.0.clear();
        }
        self.0.extend(own);
        Ok(())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn require(&self, key: &str) -> Result<&str, String> {
        self.get(key).ok_or_else(|| format!("the property `{key}` is missing"))
    }

    pub fn connection(&self) -> Result<(RegistryConnection, Secrets), String> {
        if self.get("proxy.host").is_some() {
            return Err("`proxy.host` is not read: set HTTPS_PROXY instead".into());
        }
        let urls =
            self.get(URL).ok_or("no registry: set `schema.registry.url`, or pass --registry")?;
        let (mut plain, mut user_info) = (Vec::new(), None);
        for text in urls.split(',') {
            let mut url = url::Url::parse(text.trim())
                .map_err(|error| format!("the registry's URL is not valid: {error}"))?;
            if let Some(password) = url.password() {
                user_info = Some(
                    percent_decode_str(&format!("{}:{password}", url.username()))
                        .decode_utf8_lossy()
                        .into_owned(),
                );
                let _ = (url.set_username(""), url.set_password(None));
            }
            plain.push(String::from(url));
        }

        let mut values = Values::default();
        let headers = [
            ("target-sr-cluster", "bearer.auth.logical.cluster"),
            ("Confluent-Identity-Pool-Id", "bearer.auth.identity.pool.id"),
        ];
        let connection = RegistryConnection {
            url: plain.join(","),
            tls: self.tls(&mut values)?,
            auth: self.auth(user_info.as_deref(), &mut values)?,
            headers: headers
                .iter()
                .filter_map(|(header, key)| Some((header.to_string(), self.get(key)?.into())))
                .collect(),
            ..RegistryConnection::default()
        };
        Ok((connection, Secrets::new(values.0, None)))
    }

    fn auth(&self, in_url: Option<&str>, values: &mut Values) -> Result<Option<HttpAuth>, String> {
        let mut auth = HttpAuth::default();
        let bearer = self
            .get("bearer.auth.credentials.source")
            .or(self.get("bearer.auth.token").and(Some("STATIC_TOKEN")));
        let user_info = match self.get("basic.auth.credentials.source") {
            Some("USER_INFO") => Some(self.require("basic.auth.user.info")?),
            Some("URL") => in_url,
            None => in_url.or(self.get("basic.auth.user.info")),
            Some(_) => {
                return Err("`basic.auth.credentials.source` must be USER_INFO or URL".into());
            }
        };
        match (bearer, user_info) {
            (None, None) => return Ok(None),
            (None, Some(user_info)) => {
                let (username, password) = user_info
                    .split_once(':')
                    .ok_or("`basic.auth.user.info` must be user:password")?;
                auth.basic = Some(Login {
                    username: values.keep("username", username).into(),
                    password: values.keep("password", password),
                });
            }
            (Some("STATIC_TOKEN"), _) => {
                auth.bearer =
                    Some(Bearer { token: values.keep("token", self.require("bearer.auth.token")?) })
            }
            (Some("OAUTHBEARER"), _) => {
                auth.oauth = Some(OAuth {
                    token_url: self.require("bearer.auth.issuer.endpoint.url")?.into(),
                    client_id: values
                        .keep("client.id", self.require("bearer.auth.client.id")?)
                        .into(),
                    client_secret: values
                        .keep("client.secret", self.require("bearer.auth.client.secret")?),
                    scope: self.get("bearer.auth.scope").map(Into::into),
                    ..OAuth::default()
                });
            }
            (Some(_), _) => {
                return Err(
                    "`bearer.auth.credentials.source` must be STATIC_TOKEN or OAUTHBEARER".into()
                );
            }
        }
        Ok(Some(auth))
    }

    fn tls(&self, values: &mut Values) -> Result<Option<Tls>, String> {
        let (trusted, own) = match (self.store("truststore"), self.store("keystore")) {
            (Ok(trusted), Ok(own)) => (trusted, own),
            (trusted, own) => {
                return Err([trusted.err(), own.err()]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join("\n"));
            }
        };
        let mut pem = |key: &str, store: &Option<String>| {
            // A properties file joins continued lines, and PEM needs its markers on lines of their own.
            let inline = self.get(key).map(|text| {
                text.replace("-----BEGIN", "\n-----BEGIN").replace("-----END", "\n-----END")
            });
            let inline = inline.map(|text| {
                text.replace("CERTIFICATE-----", "CERTIFICATE-----\n")
                    .replace("KEY-----", "KEY-----\n")
            });
            inline.as_ref().or(store.as_ref()).map(|text| values.keep(key, text))
        };
        let tls = Tls {
            ca: pem("ssl.truststore.certificates", &trusted).map(Into::into),
            certificate: pem("ssl.keystore.certificate.chain", &own),
            key: pem("ssl.keystore.key", &own),
            ..Tls::default()
        };
        Ok(Some(tls).filter(|tls| *tls != Tls::default()))
    }

    /// A store's PEM text, or the command that makes it.
    fn store(&self, kind: &str) -> Result<Option<String>, String> {
        let key = format!("ssl.{kind}.location");
        let Some(file) = self.get(&key) else { return Ok(None) };
        let bytes = std::fs::read(file)
            .map_err(|error| format!("{PREFIX}{key}: {file} cannot be read: {error}"))?;
        let text = String::from_utf8_lossy(&bytes);
        let is_pem = text.contains("-----BEGIN ");
        if is_pem && !text.contains("ENCRYPTED") {
            return Ok(Some(text.into_owned()));
        }
        let quoted = format!("'{}'", file.replace('\'', r"'\''"));
        let is_jks = bytes.starts_with(&JKS_MAGIC);
        let command = match kind {
            _ if is_pem => format!(
                "(openssl pkey -in {quoted} && openssl crl2pkcs7 -nocrl -certfile {quoted} | openssl pkcs7 -print_certs) > {kind}.plain.pem"
            ),
            "truststore" if is_jks => format!("keytool -list -rfc -keystore {quoted} > {kind}.pem"),
            "truststore" => format!("openssl pkcs12 -in {quoted} -nokeys -out {kind}.pem"),
            _ if is_jks => format!(
                "keytool -importkeystore -srckeystore {quoted} -destkeystore {kind}.p12 -deststoretype PKCS12 && openssl pkcs12 -in {kind}.p12 -nodes -out {kind}.pem"
            ),
            _ => format!("openssl pkcs12 -in {quoted} -nodes -out {kind}.pem"),
        };
        let form = if is_pem {
            "an encrypted PEM"
        } else if is_jks {
            "a JKS"
        } else {
            "a PKCS#12"
        };
        Err(format!(
            "{file} is {form} store, and Penstock reads plain PEM. Run this, and set {PREFIX}{key} to the result:\n  {command}"
        ))
    }
}

/// Whether two lists of URLs have one in common. Apicurio serves one registry through several APIs.
pub fn same_registry(a: &str, b: &str) -> bool {
    let plain = |url: &str| {
        let url = url.trim().trim_end_matches('/');
        apicurio_root(url).unwrap_or(url).to_owned()
    };
    a.split(',').any(|a| b.split(',').any(|b| plain(a) == plain(b)))
}

fn read(file: &Path) -> Result<Vec<(String, String)>, String> {
    let text = read_text(file).map_err(|error| format!("cannot be read: {error}"))?;
    let mut pairs = Vec::new();
    let mut lines =
        java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    // The parser's own message may quote the line, and so a password.
    let refused = |error: java_properties::PropertiesError| {
        format!("line {} is not a valid property", error.line_number().unwrap_or(1))
    };
    lines.read_into(|key, value| pairs.push((key, value))).map_err(refused)?;
    Ok(pairs)
}

/// Credentials, kept as the keys of one Secret, since that is how a connection names them.
#[derive(Default)]
struct Values(Vec<(SecretKey, String)>);

impl Values {
    fn keep(&mut self, key: &str, value: &str) -> SecretRef {
        let key = SecretKey { name: "properties".into(), key: key.into() };
        self.0.push((key.clone(), value.into()));
        SecretRef { secret_key_ref: key }
    }
}
