//! The method and the URL of one kind of request: the sink's usual one, or its `onDelete`.

use std::sync::Arc;

use penstock_crds::{HttpMethod, HttpParameter};
use penstock_manifest::Secrets;
use penstock_net::{Failure, Method, Request, Rotating, Url, read_secret};

use super::escape;

pub struct Operation {
    pub method: Method,
    query: Vec<(String, Source)>,
}

enum Source {
    Fixed(String),
    Secret(Rotating<String>),
    Expression,
}

impl Operation {
    pub fn new(method: HttpMethod, query: &[HttpParameter], secrets: &Secrets) -> Self {
        let source = |parameter: &HttpParameter| match (&parameter.value, &parameter.value_from) {
            (Some(value), _) => Source::Fixed(value.clone()),
            (_, Some(reference)) => {
                let wanted = reference.clone();
                let read = move |it: &Secrets| Ok(read_secret(it, &wanted)?.expose().to_owned());
                Source::Secret(Rotating::new(secrets, [reference], read))
            }
            (None, None) => Source::Expression,
        };
        Self {
            method: match method {
                HttpMethod::Post => Method::POST,
                HttpMethod::Put => Method::PUT,
                HttpMethod::Patch => Method::PATCH,
                HttpMethod::Delete => Method::DELETE,
            },
            query: query.iter().map(|it| (it.name.clone(), source(it))).collect(),
        }
    }

    pub fn secrets(&self) -> impl Iterator<Item = Arc<String>> {
        self.query.iter().filter_map(|(_, source)| match source {
            Source::Secret(secret) => secret.get().ok(),
            _ => None,
        })
    }

    /// `computed` has the result of each of the query's expressions, in order.
    pub fn request(
        &self,
        base: &Url,
        segments: &[String],
        computed: &[Option<String>],
    ) -> Result<Request, Failure> {
        let (mut url, mut computed) = (escape::url(base, segments)?, computed.iter());
        for (name, source) in &self.query {
            let mut add = |value: &str| escape::add_to_query(&mut url, name, value);
            match source {
                Source::Fixed(value) => add(value)?,
                Source::Secret(secret) => add(&secret.get()?)?,
                Source::Expression => {
                    computed.next().into_iter().flatten().try_for_each(|it| add(it))?
                }
            }
        }
        Ok(Request::new(self.method.clone(), url))
    }
}
