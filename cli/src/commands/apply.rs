//! `penstock apply`: carries out what `penstock check` plans, if all of it passes.

use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::check::{Offline, PlanArgs, Planned};
use crate::registries::NO_REGISTRY;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut planned = args.plan.plan(&Offline::default()).await?;
    ensure!(planned.iter().all(|planned| planned.registry.is_some()), NO_REGISTRY);
    for next in 0..planned.len() {
        if planned.iter().all(|planned| planned.plan.passes())
            && let Planned { plan, registry: Some(registry) } = &mut planned[next]
        {
            plan.apply(registry)
                .await
                .context("the plan may be applied in part; run it again to finish")?;
        }
    }
    args.plan.report(planned, true)
}
