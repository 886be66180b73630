//! The calls that change nothing. `None` always means that the registry itself said that it has no such thing.

use penstock_net::{Failure, Method};
use serde::Deserialize;

use crate::{Body, Config, Registered, Registry, Version, client::Call};

pub(crate) const NO_SUBJECT: u32 = 40401;
pub(crate) const NO_VERSION: u32 = 40402;
pub(crate) const NO_SCHEMA: u32 = 40403;
const NO_CONFIG: u32 = 40408;

impl Registry {
    pub async fn subjects(&self) -> Result<Vec<String>, Failure> {
        // AxonOps' registry answers `null` while it has none.
        self.call(Call::get(["subjects"])).await?.json().map(Option::unwrap_or_default)
    }

    /// In rising order, less those that are soft-deleted. Empty if there is no such subject.
    pub async fn versions(&self, subject: &str) -> Result<Vec<u32>, Failure> {
        let reply = self.call(Call::get(["subjects", subject, "versions"])).await?;
        let mut versions: Vec<u32> = reply.json_unless_lacking(&[NO_SUBJECT])?.unwrap_or_default();
        versions.sort_unstable();
        Ok(versions)
    }

    /// The versions of the subjects that start with `prefix`. A registry may lack this call, ignore the prefix, or
    /// stop early without saying so.
    pub async fn schemas(&self, prefix: &str) -> Result<Vec<Registered>, Failure> {
        self.call(Call::get(["schemas"]).query("subjectPrefix", Some(prefix))).await?.json()
    }

    /// With `deleted`, a soft-deleted version is found too.
    pub async fn version(
        &self,
        subject: &str,
        version: Version,
        deleted: bool,
    ) -> Result<Option<Registered>, Failure> {
        let version = version.to_string();
        let call = Call::get(["subjects", subject, "versions", &version]).flag("deleted", deleted);
        self.call(call).await?.json_unless_lacking(&[NO_SUBJECT, NO_VERSION, NO_SCHEMA])
    }

    /// The version that holds this schema. It need not be the latest.
    pub async fn lookup(&self, subject: &str, body: &Body) -> Result<Option<Registered>, Failure> {
        let call = Call::new(Method::POST, ["subjects", subject]).json(body);
        let reply = self.call(call).await?;
        // A schema that the registry cannot parse is not one that it holds.
        if reply.status().as_u16() == 422 {
            return Ok(None);
        }
        reply.json_unless_lacking(&[NO_SUBJECT, NO_VERSION, NO_SCHEMA])
    }

    /// The subjects that refer to this version. Empty if the registry has no call that says.
    pub async fn users_of(&self, subject: &str, version: u32) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct Use {
            subject: String,
        }
        let version = version.to_string();
        let path = ["subjects", subject, "versions", &version, "referencedby"];
        let reply = self.call(Call::get(path)).await?;
        let mut users = Vec::new();
        for id in reply.json_unless_unknown::<Vec<u32>>()?.unwrap_or_default() {
            let id = id.to_string();
            let call = Call::get(["schemas", "ids", &id, "versions"])
                .query("subject", Some(subject).filter(|name| name.starts_with(":.")));
            let uses: Option<Vec<Use>> = self.call(call).await?.json_unless_unknown()?;
            users.extend(uses.into_iter().flatten().map(|found| found.subject));
        }
        Ok(users)
    }

    /// A subject's own settings, or with no subject the global ones. Some registries answer for a subject with those.
    pub async fn config(&self, subject: Option<&str>) -> Result<Config, Failure> {
        let reply = self.call(Call::get(["config"].into_iter().chain(subject))).await?;
        Ok(reply.json_unless_lacking(&[NO_SUBJECT, NO_CONFIG])?.unwrap_or_default())
    }
}
