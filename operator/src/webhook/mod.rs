//! The admission webhooks: they refuse invalid resources, and inject sidecars.

mod certificate;
mod inject;
mod listener;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    routing::{MethodRouter, post},
};
use kube::core::{
    DynamicObject,
    admission::{AdmissionResponse, AdmissionReview},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::{Error, Operator, Webhooks, ingest, listen, pipe, policy, pool, resources::StoredPool};

/// A review holds an object twice, and etcd takes one of up to 1.5 MiB.
const MAX_REVIEW_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Admitted {
    warnings: Vec<String>,
    changed: Option<Value>,
}

/// The error is the reason for a refusal.
type Decision = Result<Admitted, String>;

/// Returns once the API server has been given this replica's certificate.
pub async fn start(
    operator: &Arc<Operator>,
    settings: &Webhooks,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let keeper = certificate::Keeper::new(operator.clone(), settings)?;
    let listener = listener::Tls::new(listen(settings.listen).await?, keeper.served());
    let routes = Router::new()
        .route("/pipes", review(admit_pipe))
        .route("/pipepools", review(admit_pool))
        .route("/ingests", review(admit_ingest))
        .route("/schemapolicies", review(admit_policy))
        .route("/pods", review(inject::admit))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state(operator.clone());
    tasks.spawn(async {
        if let Err(error) = axum::serve(listener, routes).await {
            tracing::error!(%error, "stopped serving webhooks");
        }
    });
    keeper.publish_first().await;
    tasks.spawn(keeper.run());
    Ok(())
}

fn review<F>(decide: fn(Arc<Operator>, Value) -> F) -> MethodRouter<Arc<Operator>>
where
    F: Future<Output = Decision> + Send + 'static,
{
    post(async move |State(operator), Json(review): Json<AdmissionReview<DynamicObject>>| {
        let Some(mut request) = review.request else {
            return Json(AdmissionResponse::invalid("the review holds no request").into_review());
        };
        request.types = review.types;
        let mut response = AdmissionResponse::from(&request);
        let mut object = json!(request.object);
        // A pod that a controller creates names no namespace itself.
        object["metadata"]["namespace"] = json!(request.namespace);
        response = match decide(operator, object.clone()).await {
            Ok(Admitted { warnings, changed }) => {
                response.warnings = Some(warnings);
                match changed
                    .map(|changed| response.clone().with_patch(json_patch::diff(&object, &changed)))
                {
                    Some(patched) => patched.unwrap_or_else(|error| response.deny(error)),
                    None => response,
                }
            }
            Err(reason) => response.deny(reason),
        };
        Json(response.into_review())
    })
}

fn parse<T: DeserializeOwned>(object: &Value) -> Result<T, String> {
    T::deserialize(object).map_err(|error| error.to_string())
}

async fn admit_pipe(operator: Arc<Operator>, object: Value) -> Decision {
    pipe::plan(&operator, Arc::new(parse(&object)?)).await?;
    Ok(Admitted::default())
}

async fn admit_pool(_: Arc<Operator>, object: Value) -> Decision {
    pool::validate(&parse::<StoredPool>(&object)?.parsed()?)?;
    Ok(Admitted::default())
}

async fn admit_ingest(operator: Arc<Operator>, object: Value) -> Decision {
    ingest::plan(&operator, &parse(&object)?).await?;
    Ok(Admitted::default())
}

async fn admit_policy(operator: Arc<Operator>, object: Value) -> Decision {
    Ok(Admitted { warnings: policy::admit(&operator, &parse(&object)?).await?, changed: None })
}
