//! The two steps that talk to a registry about a plan: asking its verdict, and carrying the plan out.

use std::collections::HashMap;

use penstock_net::Failure;
use penstock_registry::{Refusal, Registry, Version};
use penstock_schema::compat::Level;

use crate::history::{each, with_retries};
use crate::plan::{Action, Code, Finding, Plan, SubjectPlan};
use crate::resolve::{PENDING, pins_others};

impl Plan {
    /// Adds the registry's no, wherever it can judge: the level stays, and the references are registered.
    pub async fn ask(&mut self, registry: &Registry) -> Result<(), Failure> {
        let explained = |name: &str| {
            self.errors().any(|found| {
                found.code == Code::Incompatible && found.subject.as_deref() == Some(name)
            })
        };
        let open = self.subjects.iter().filter(|subject| {
            let keeps_level =
                subject.level.from == subject.level.to && subject.level.to != Level::None;
            // A new subject has nothing to be compatible with, but the registry may not parse it.
            (subject.action == Action::Create || (subject.action == Action::Update && keeps_level))
                && subject.body.references.iter().all(|reference| reference.version != PENDING)
                && !explained(&subject.name)
        });
        let verdicts = each(open.map(|subject| verdict(subject, registry)).collect()).await?;
        self.findings.extend(verdicts.into_iter().flatten());
        Ok(())
    }

    /// Writes nothing unless the plan passes. If the registry then refuses a step, that becomes the plan's error
    /// and the rest is not tried; a later run takes up from there.
    pub async fn apply(&mut self, registry: &Registry) -> Result<(), Failure> {
        if !self.passes() {
            return Ok(());
        }
        match self.write(registry).await {
            Ok(()) => Ok(()),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::Refused(finding)) => {
                self.findings.push(*finding);
                Ok(())
            }
        }
    }

    async fn write(&mut self, registry: &Registry) -> Result<(), Stop> {
        if let Some(level) = self.level {
            let level = level.to.to_string();
            step(
                None,
                "set the global level",
                with_retries(|| registry.set_level(None, &level)).await,
            )?;
        }
        if let Some(normalize) = self.normalize {
            step(
                None,
                "set `normalize`",
                with_retries(|| registry.set_normalize(normalize.to)).await,
            )?;
        }
        let mut registered = HashMap::new();
        for subject in &mut self.subjects {
            // A level goes first so that it governs the change, but some registries take none for an unknown subject.
            if subject.action != Action::Create {
                set_level(subject, registry).await?;
            }
            if subject.action != Action::Keep {
                register(subject, &registered, registry).await?;
                registered.extend(subject.version.map(|version| (subject.name.clone(), version)));
            }
            if subject.action == Action::Create {
                set_level(subject, registry).await?;
            }
        }
        for name in &self.deletes {
            step(
                Some(name),
                "delete the subject",
                with_retries(|| registry.delete_subject(name)).await,
            )?;
        }
        Ok(())
    }
}

async fn verdict(subject: &SubjectPlan, registry: &Registry) -> Result<Option<Finding>, Failure> {
    let test = |against| {
        with_retries(move || registry.test_compatibility(&subject.name, &subject.body, against))
    };
    let verdict = match test(None).await? {
        None => test(Some(Version::Latest)).await?,
        verdict => verdict,
    };
    Ok(verdict.filter(|verdict| !verdict.compatible).map(|verdict| Finding {
        subject: Some(subject.name.clone()),
        detail: Some(verdict.messages.join("; ")).filter(|words| !words.is_empty()),
        ..Finding::error(
            Code::RegistryRefuses,
            format!("the registry refuses this schema under {}", subject.level.to),
        )
        .fix("undo part of the change, or use a new subject")
        .at(subject.place.clone())
    }))
}

enum Stop {
    Failed(Failure),
    Refused(Box<Finding>),
}

fn step<T>(
    subject: Option<&str>,
    what: &str,
    result: Result<Result<T, Refusal>, Failure>,
) -> Result<T, Stop> {
    let answer = result.map_err(Stop::Failed)?;
    let done = answer.map_err(|refusal| {
        let message = format!(
            "the registry refused to {what} (error {}); the steps before it stand",
            refusal.error_code
        );
        let code = if refusal.incompatible { Code::RegistryRefuses } else { Code::WriteFailed };
        let finding = Finding::error(code, message);
        Stop::Refused(Box::new(Finding {
            subject: subject.map(Into::into),
            detail: Some(refusal.message),
            ..finding
        }))
    })?;
    tracing::debug!(subject, "done: {what}");
    Ok(done)
}

async fn set_level(subject: &SubjectPlan, registry: &Registry) -> Result<(), Stop> {
    if !subject.sets_level {
        return Ok(());
    }
    let (name, level) = (Some(subject.name.as_str()), subject.level.to.to_string());
    step(name, "set the level", with_retries(|| registry.set_level(name, &level)).await)
}

async fn register(
    subject: &mut SubjectPlan,
    registered: &HashMap<String, u32>,
    registry: &Registry,
) -> Result<(), Stop> {
    for reference in
        subject.body.references.iter_mut().filter(|reference| reference.version == PENDING)
    {
        reference.version =
            registered.get(&reference.subject).map_or(PENDING, |&version| version as i32);
    }
    let (name, body) = (&subject.name, &subject.body);
    let id = step(
        Some(name),
        "register the schema",
        with_retries(|| registry.register(name, body)).await,
    )?;
    // The answer is only an id. Somebody else may have registered since, so the latest version need not be this one.
    let found = match with_retries(|| registry.version(name, Version::Latest, false))
        .await
        .map_err(Stop::Failed)?
    {
        Some(latest) if latest.id == id => Some(latest),
        _ => with_retries(|| registry.lookup(name, body)).await.map_err(Stop::Failed)?,
    };
    let lagging = || {
        Failure::outage(
            "RegistryLags",
            format!("the registry does not yet show the new version of {name}"),
        )
    };
    let found = found.ok_or_else(|| Stop::Failed(lagging()))?;
    let refused = |message: &str, fix: &str| {
        let finding = Finding::error(Code::WriteFailed, message).fix(fix).at(subject.place.clone());
        Err(Stop::Refused(Box::new(Finding { subject: Some(name.clone()), ..finding })))
    };
    if pins_others(name, &found.body, body, registry.context()) {
        return refused(
            "the registry holds the same text with other references, and keeps those",
            "change the text too, if only a doc, or pin the references' `version`",
        );
    }
    if !body.contract.is_kept_in(&found.body.contract) {
        return refused(
            "the registry took the schema but dropped its `ruleSet` or `metadata`, so no producer will carry the rules out",
            "use a registry that keeps data contracts, or remove the two fields",
        );
    }
    subject.version = Some(found.version);
    subject.id = Some(id);
    subject.registered = true;
    Ok(())
}
