//! The calls that change the registry, and the one that asks whether a change would be taken.

use penstock_net::{Failure, Method};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    Body, Registry, Version,
    client::{Call, Reply},
    read::{NO_SUBJECT, NO_VERSION},
};

const ALREADY_DELETED: u32 = 40404;

/// The registry understood a change and said no.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Otherwise the schema is invalid, the subject read-only, or the like.
    pub incompatible: bool,
    pub error_code: u32,
    /// The registry's own words.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Verdict {
    #[serde(rename = "is_compatible")]
    pub compatible: bool,
    /// The registry's own words, if it gives any.
    #[serde(default)]
    pub messages: Vec<String>,
}

impl Registry {
    /// Against one version or, with none, as registering would. `None` if this registry has no such call.
    pub async fn test_compatibility(
        &self,
        subject: &str,
        body: &Body,
        against: Option<Version>,
    ) -> Result<Option<Verdict>, Failure> {
        let version = against.map(|version| version.to_string());
        let path = ["compatibility", "subjects", subject, "versions"]
            .into_iter()
            .chain(version.as_deref());
        let call = Call::new(Method::POST, path).flag("verbose", true).json(body);
        let reply = self.call(call).await?;
        if reply.lacks(&[NO_SUBJECT, NO_VERSION]) {
            return Ok(Some(Verdict { compatible: true, messages: Vec::new() }));
        }
        match refusal(&reply) {
            Some(refusal) => {
                Ok(Some(Verdict { compatible: false, messages: vec![refusal.message] }))
            }
            None => reply.json_unless_unknown(),
        }
    }

    /// Gives the schema's id. Registering a schema that the subject holds changes nothing.
    pub async fn register(
        &self,
        subject: &str,
        body: &Body,
    ) -> Result<Result<u32, Refusal>, Failure> {
        #[derive(Deserialize)]
        struct Created {
            id: u32,
        }
        let call = Call::new(Method::POST, ["subjects", subject, "versions"]).json(body);
        let reply = self.call(call).await?;
        refusal(&reply)
            .map_or_else(|| Ok(Ok(reply.json::<Created>()?.id)), |refusal| Ok(Err(refusal)))
    }

    /// Sets a subject's compatibility level, or with no subject the global one.
    pub async fn set_level(
        &self,
        subject: Option<&str>,
        level: &str,
    ) -> Result<Result<(), Refusal>, Failure> {
        let call = Call::new(Method::PUT, ["config"].into_iter().chain(subject))
            .json(&json!({"compatibility": level}));
        let reply = self.call(call).await?;
        if reply.status().as_u16() == 404 && level == "NONE" && self.confuses_none_with_inherited()
        {
            let is_off = self.config(None).await?.level.as_deref() == Some(level);
            let message = "Apicurio cannot exempt a subject from its global level".into();
            let refusal = Refusal { incompatible: false, error_code: 404, message };
            return Ok(if is_off { Ok(()) } else { Err(refusal) });
        }
        done(&reply)
    }

    /// Sets whether the registry normalizes every schema.
    pub async fn set_normalize(&self, normalize: bool) -> Result<Result<(), Refusal>, Failure> {
        let call = Call::new(Method::PUT, ["config"]).json(&json!({"normalize": normalize}));
        done(&self.call(call).await?)
    }

    /// A soft delete. A subject that is already gone is no error.
    pub async fn delete_subject(&self, subject: &str) -> Result<Result<(), Refusal>, Failure> {
        let reply = self.call(Call::new(Method::DELETE, ["subjects", subject])).await?;
        if reply.lacks(&[NO_SUBJECT, ALREADY_DELETED]) { Ok(Ok(())) } else { done(&reply) }
    }
}

fn done(reply: &Reply) -> Result<Result<(), Refusal>, Failure> {
    refusal(reply).map_or_else(|| reply.json().map(|IgnoredAny| Ok(())), |refusal| Ok(Err(refusal)))
}

/// Goes by the status, since the code for an incompatible schema differs between releases.
fn refusal(reply: &Reply) -> Option<Refusal> {
    let status = reply.status().as_u16();
    matches!(status, 409 | 422).then(|| {
        let error = reply.error();
        let message = error.message.unwrap_or_else(|| format!("status {status}"));
        Refusal { incompatible: status == 409, error_code: error.error_code, message }
    })
}
