//! Where a queue's requests go, and the region that they are signed for.

use penstock_crds::SqsSink;
use url::Url;

/// For a server that is not AWS and checks no region.
const ANY_REGION: &str = "us-east-1";

#[derive(Debug, PartialEq)]
pub struct Address {
    pub region: String,
    /// `None` leaves it to the SDK, which knows of FIPS, dual stack and `AWS_ENDPOINT_URL`.
    pub endpoint: Option<String>,
}

impl Address {
    pub fn new(settings: &SqsSink, region_from_environment: Option<String>) -> Self {
        let url = Url::parse(&settings.queue_url).ok();
        let labels: Vec<_> =
            url.as_ref().and_then(Url::host_str).unwrap_or_default().split('.').collect();
        let (region, is_public) = match labels[..] {
            ["sqs", region, "amazonaws", ..] | [region, "queue", "amazonaws", ..] => {
                (Some(region), true)
            }
            ["queue", "amazonaws", "com"] => (Some("us-east-1"), true),
            ["sqs" | "sqs-fips", region, "amazonaws" | "api", ..]
            | [_, "sqs" | "sqs-fips", region, "vpce", ..] => (Some(region), false),
            _ => (None, false),
        };
        // The SDK ignores the host in a queue's URL: unless told, it would send a local queue's records to AWS.
        let own_origin =
            url.as_ref().filter(|_| !is_public).map(|url| url.origin().ascii_serialization());
        let region = settings.region.as_deref().or(region).or(region_from_environment.as_deref());
        Self {
            region: region.unwrap_or(ANY_REGION).into(),
            endpoint: settings.endpoint.clone().or(own_origin),
        }
    }

    pub fn whereabouts(&self) -> String {
        match self.endpoint.as_deref().and_then(|endpoint| Url::parse(endpoint).ok()) {
            Some(url) => format!("at {}", url.origin().ascii_serialization()),
            None => format!("in {}", self.region),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(origin: &str) -> SqsSink {
        SqsSink { queue_url: format!("{origin}/111122223333/orders"), ..Default::default() }
    }

    #[test]
    fn the_queues_url_gives_the_region_and_any_unusual_endpoint() {
        for (origin, region, is_endpoint) in [
            ("https://sqs.eu-west-1.amazonaws.com", "eu-west-1", false),
            ("https://sqs.cn-north-1.amazonaws.com.cn", "cn-north-1", false),
            ("https://eu-west-1.queue.amazonaws.com", "eu-west-1", false),
            ("https://queue.amazonaws.com", "us-east-1", false),
            ("https://sqs-fips.us-east-2.amazonaws.com", "us-east-2", true),
            ("https://sqs.eu-west-1.api.aws", "eu-west-1", true),
            ("https://vpce-1a.sqs.eu-west-1.vpce.amazonaws.com", "eu-west-1", true),
            ("http://localhost:9324", "from-environment", true),
        ] {
            let expected =
                Address { region: region.into(), endpoint: is_endpoint.then(|| origin.into()) };
            assert_eq!(Address::new(&queue(origin), Some("from-environment".into())), expected);
        }
    }

    #[test]
    fn settings_come_first() {
        let (region, endpoint) =
            ("ap-south-1".to_owned(), Some("http://localhost:9324".to_owned()));
        let settings = queue("https://sqs.eu-west-1.amazonaws.com");
        let settings =
            SqsSink { region: Some(region.clone()), endpoint: endpoint.clone(), ..settings };
        assert_eq!(Address::new(&settings, None), Address { region, endpoint });
    }
}
