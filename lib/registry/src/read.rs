//! The calls that change nothing. `None` always means that the registry itself said that it has no such thing.

use penstock_net::{Failure, Method};
use serde::Deserialize;

use crate::{Body, Config, FORBIDDEN, Registered, Registry, Version, client::Call};

pub(crate) const NO_SUBJECT: u32 = 40401;
pub(crate) const NO_VERSION: u32 = 40402;
pub(crate) const NO_SCHEMA: u32 = 40403;
const NO_CONFIG: u32 = 40408;

impl Registry {
    /// From a plain URL, those of every context.
    pub async fn subjects(&self) -> Result<Vec<String>, Failure> {
        // AxonOps' registry answers `null` while it has none.
        let listed: Option<Vec<String>> = self.call(Call::get(["subjects"])).await?.json()?;
        Ok(listed.iter().flatten().map(|name| self.context().shorten(name).into()).collect())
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
        let call = Call::get(["schemas"]).query("subjectPrefix", Some(prefix));
        let mut listed: Vec<Registered> = self.call(call).await?.json()?;
        for found in &mut listed {
            found.subject = self.context().shorten(&found.subject).into();
        }
        Ok(listed)
    }

    /// With `deleted`, a soft-deleted version is found too.
    pub async fn version(
        &self,
        subject: &str,
        version: Version,
        deleted: bool,
    ) -> Result<Option<Registered>, Failure> {
        let found = self.version_in_any_context(subject, version, deleted).await?;
        self.unless_namesake(subject, found).await
    }

    /// What a serializer gets: where the default context lacks the version, the registry tries every other context.
    pub(crate) async fn version_in_any_context(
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
        let found = reply.json_unless_lacking(&[NO_SUBJECT, NO_VERSION, NO_SCHEMA])?;
        self.unless_namesake(subject, found).await
    }

    /// Drops an answer from another context's subject of the same name, unless `subject` is an alias of that.
    async fn unless_namesake(
        &self,
        subject: &str,
        found: Option<Registered>,
    ) -> Result<Option<Registered>, Failure> {
        match found {
            Some(found) if self.context().is_namesake(subject, &found.subject) => {
                match self.config(Some(subject)).await {
                    Err(failure) if failure.reason == FORBIDDEN => Ok(None),
                    config => Ok(config?.alias.map(|_| found)),
                }
            }
            found => Ok(found),
        }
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
            let names = uses.iter().flatten().map(|found| self.context().shorten(&found.subject));
            users.extend(names.map(str::to_owned));
        }
        Ok(users)
    }

    /// A subject's own settings, or with no subject the global ones. Some registries answer for a subject with those.
    pub async fn config(&self, subject: Option<&str>) -> Result<Config, Failure> {
        self.settings(subject, false).await
    }

    /// The settings that govern a subject, or with no subject the URL's context, wherever they are inherited from.
    pub async fn config_in_force(&self, subject: Option<&str>) -> Result<Config, Failure> {
        self.settings(subject, true).await
    }

    async fn settings(&self, subject: Option<&str>, inherited: bool) -> Result<Config, Failure> {
        let call =
            Call::get(["config"].into_iter().chain(subject)).flag("defaultToGlobal", inherited);
        Ok(self
            .call(call)
            .await?
            .json_unless_lacking(&[NO_SUBJECT, NO_CONFIG])?
            .unwrap_or_default())
    }
}
