//! Fetches schemas from AWS Glue Schema Registry.

use std::env;

use penstock_aws::Aws;
use penstock_crds::GlueRegistry;
use penstock_manifest::Secrets;
use penstock_net::{
    Class, Failure, HttpClient, Method, Request, Response, Service,
    header::{CONTENT_TYPE, HeaderName, HeaderValue},
};
use penstock_schema::{SchemaSource, SchemaType};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Contract, FORBIDDEN, Resolved, client::BODY_LIMIT};

pub(crate) struct Glue {
    client: HttpClient,
    aws: Aws,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SchemaVersion {
    schema_definition: String,
    data_format: SchemaType,
    /// It ends in `schema/REGISTRY/SCHEMA`.
    schema_arn: Option<String>,
    version_number: Option<u32>,
}

impl Glue {
    pub fn new(
        GlueRegistry { region, endpoint }: &GlueRegistry,
        secrets: &Secrets,
    ) -> Result<Self, Failure> {
        let variables = ["AWS_ENDPOINT_URL_GLUE", "AWS_ENDPOINT_URL"];
        let from_environment =
            || variables.iter().find_map(|name| env::var(name).ok().filter(|url| !url.is_empty()));
        let url = endpoint.clone().or_else(from_environment).unwrap_or_else(|| {
            let domain =
                if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
            format!("https://glue.{region}.{domain}")
        });
        let client = HttpClient::new(Service::glue(), &url, None, None, secrets)?;
        Ok(Self { client: client.with_body_limit(BODY_LIMIT), aws: Aws::new(region) })
    }

    /// `None` if the account has no such version in this region.
    pub async fn schema_version(&self, id: &str) -> Result<Option<Resolved>, Failure> {
        let mut request = Request::new(Method::POST, self.client.url().clone());
        request.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static("application/x-amz-json-1.1")),
            (
                HeaderName::from_static("x-amz-target"),
                HeaderValue::from_static("AWSGlue.GetSchemaVersion"),
            ),
        ]);
        *request.body_mut() = Some(json!({"SchemaVersionId": id}).to_string().into());
        self.aws.sign(&mut request, "glue").await?;
        let response = self.client.send(request).await?;
        if !response.status.is_success() {
            return self.refusal(&response).map_or(Ok(None), Err);
        }
        let found: SchemaVersion = serde_json::from_slice(response.body()?)
            .map_err(|_| self.client.service().unexpected("no schema version"))?;
        let name = |arn: String| arn.rsplit('/').next().map(str::to_owned);
        Ok(Some(Resolved {
            bytes: found.schema_definition.len(),
            source: SchemaSource {
                schema_type: found.data_format,
                text: found.schema_definition,
                references: Vec::new(),
            },
            id: None,
            subject: found.schema_arn.and_then(name),
            version: found.version_number,
            contract: Contract::default(),
        }))
    }

    /// `None` for a version that is not there. Glue answers nearly every error with 400, so its name decides.
    fn refusal(&self, response: &Response) -> Option<Failure> {
        let body: Value = response
            .body()
            .ok()
            .and_then(|body| serde_json::from_slice(body).ok())
            .unwrap_or_default();
        let name =
            body["__type"].as_str().and_then(|name| name.rsplit('#').next()).unwrap_or_default();
        let (class, reason, fix) = match name {
            "EntityNotFoundException" => return None,
            "ThrottlingException" | "RequestLimitExceeded" => {
                (Class::Outage, "RegistryThrottled", "")
            }
            "InternalServiceException" | "OperationTimeoutException" => {
                (Class::Outage, "RegistryUnavailable", "")
            }
            "AccessDeniedException" => (
                Class::Misconfiguration,
                FORBIDDEN,
                "allow glue:GetSchemaVersion for the role of pod.serviceAccountName",
            ),
            "UnrecognizedClientException"
            | "InvalidSignatureException"
            | "ExpiredTokenException" => (
                Class::Misconfiguration,
                "RegistryUnauthorized",
                "check the AWS credentials, the clock and registry.glue.region",
            ),
            _ => return Some(self.client.refusal(response)),
        };
        Some(Failure::new(class, reason, format!("AWS Glue answered {name}")).with_fix(fix))
    }
}
