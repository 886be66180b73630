//! A container's CPU and memory: what the resource says, and defaults for the rest that never contradict it.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use penstock_crds::{Amounts, Resources};
use penstock_manifest::Problems;
use serde_json::{Value, json};

const MEBIBYTE: usize = 1 << 20;
/// What a process needs beside its budget.
const BASE_MEMORY: usize = 64 * MEBIBYTE;
/// Leaves room for a decompressed fetch from each broker, which the budget does not count.
const LIMIT_FACTOR: usize = 3;
/// The budget that the chart's amounts are written for.
const USUAL_BUDGET: usize = 32 * MEBIBYTE;

type Field = fn(&Amounts) -> Option<&IntOrString>;
const FIELDS: [(&str, Field); 2] =
    [("cpu", |it| it.cpu.as_ref()), ("memory", |it| it.memory.as_ref())];

/// What a container gets where its resource says nothing.
pub struct Usual {
    built_in: Resources,
    chart: Resources,
}

impl Usual {
    pub fn new(cpu: &str, memory_request: usize, memory_limit: usize) -> Self {
        let cpu = Some(IntOrString::String(cpu.to_owned()));
        let requests = Amounts { cpu, memory: Some(mebibytes(memory_request)) };
        let limits = Amounts { cpu: None, memory: Some(mebibytes(memory_limit)) };
        Self { built_in: Resources { requests, limits }, chart: Resources::default() }
    }

    /// For a process that runs one resource. A larger budget raises the chart's memory as it raises the built-in one.
    pub fn for_budget(budget: usize, chart: &Resources) -> Self {
        let request = budget.next_multiple_of(MEBIBYTE) + BASE_MEMORY;
        let (mut chart, excess) = (chart.clone(), budget.saturating_sub(USUAL_BUDGET));
        for (amounts, factor) in [(&mut chart.requests, 1), (&mut chart.limits, LIMIT_FACTOR)] {
            if let Some(memory) = amounts.memory.as_mut().filter(|_| excess > 0) {
                *memory = mebibytes(worth(memory) as usize + excess * factor);
            }
        }
        Self { chart, ..Self::new("50m", request, request * LIMIT_FACTOR) }
    }
}

pub fn of(own: &Resources, usual: &Usual) -> Value {
    let mut resources = json!({});
    for (name, field) in FIELDS {
        let (mut request, mut limit) = (None, None);
        for layer in [own, &usual.chart] {
            (request, limit) = filled(request, limit, field(&layer.requests), field(&layer.limits));
        }
        // Whoever sets a request has taken the sizing over, so the built-in limit no longer applies.
        let built_in_limit = field(&usual.built_in.limits).filter(|_| request.is_none());
        (request, limit) = filled(request, limit, field(&usual.built_in.requests), built_in_limit);
        for (part, amount) in [("requests", request), ("limits", limit)] {
            if let Some(amount) = amount {
                resources[part][name] = json!(amount);
            }
        }
    }
    resources
}

type Amount<'a> = Option<&'a IntOrString>;

/// Fills in what is unset, so that the request is never above the limit.
fn filled<'a>(
    request: Amount<'a>,
    limit: Amount<'a>,
    usual_request: Amount<'a>,
    usual_limit: Amount<'a>,
) -> (Amount<'a>, Amount<'a>) {
    let (filled_request, filled_limit) = (request.or(usual_request), limit.or(usual_limit));
    match filled_request.zip(filled_limit) {
        Some((low, high)) if worth(low) > worth(high) && request.is_some() => (request, request),
        Some((low, high)) if worth(low) > worth(high) => (filled_limit, filled_limit),
        _ => (filled_request, filled_limit),
    }
}

pub fn check(own: &Resources, problems: &mut Problems) {
    for (name, field) in FIELDS {
        let both = field(&own.requests).zip(field(&own.limits));
        if both.is_some_and(|(request, limit)| worth(request) > worth(limit)) {
            problems.add(format!("spec.pod.resources.requests.{name}"), "is above its limit");
        }
    }
}

fn mebibytes(bytes: usize) -> IntOrString {
    IntOrString::String(format!("{}Mi", bytes.div_ceil(MEBIBYTE)))
}

/// The schemas of the CRDs and of the chart let only quantities through.
fn worth(amount: &IntOrString) -> f64 {
    match amount {
        IntOrString::Int(number) => f64::from(*number),
        IntOrString::String(text) => quantity(text).unwrap_or_default(),
    }
}

/// A Kubernetes quantity, such as `500m` or `1.5Gi`, in cores or bytes.
pub fn quantity(text: &str) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = |units: [&str; 5]| (1..).zip(units).find(|(_, it)| *it == unit).map(|it| it.0);
    let scale = match unit {
        "" => 1.0,
        "m" => 1e-3,
        _ => (power(["k", "M", "G", "T", "P"]).map(|power| 1000_f64.powi(power)))
            .or(power(["Ki", "Mi", "Gi", "Ti", "Pi"]).map(|power| 1024_f64.powi(power)))?,
    };
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    /// The request and the limit of memory, from those of the resource and of the chart.
    fn memory(budget: usize, own: [&str; 2], chart: [&str; 2]) -> [String; 2] {
        let written = |amounts: [&str; 2]| -> Resources {
            let [request, limit] = amounts.map(|it| Some(it).filter(|it| !it.is_empty()));
            from_value(json!({"requests": {"memory": request}, "limits": {"memory": limit}}))
                .unwrap()
        };
        let found = of(&written(own), &Usual::for_budget(budget * MEBIBYTE, &written(chart)));
        assert_eq!(found["requests"]["cpu"], "50m");
        ["requests", "limits"].map(|it| found[it]["memory"].as_str().unwrap_or_default().into())
    }

    #[test]
    fn each_amount_that_is_left_out_gets_a_default_that_fits_the_others() {
        let none = ["", ""];
        for (budget, own, chart, expected) in [
            (36, none, none, ["100Mi", "300Mi"]),
            (32, ["", "1Gi"], none, ["96Mi", "1Gi"]),
            (32, ["", "64Mi"], none, ["64Mi", "64Mi"]),
            (32, ["1Gi", ""], none, ["1Gi", ""]),
            (32, none, ["48Mi", "200M"], ["48Mi", "200M"]),
            (32, none, ["", "64Mi"], ["64Mi", "64Mi"]),
            (32, ["", "40Mi"], ["48Mi", "200Mi"], ["40Mi", "40Mi"]),
            (32, ["0.5Gi", ""], ["48Mi", "200Mi"], ["0.5Gi", "0.5Gi"]),
            (132, none, ["48Mi", "200Mi"], ["148Mi", "500Mi"]),
        ] {
            assert_eq!(memory(budget, own, chart), expected, "{own:?} {chart:?}");
        }
    }

    #[test]
    fn a_cpu_limit_below_the_default_request_lowers_it() {
        let own = from_value(json!({"limits": {"cpu": "10m"}})).unwrap();
        let found = of(&own, &Usual::for_budget(USUAL_BUDGET, &Resources::default()));
        assert_eq!([&found["requests"]["cpu"], &found["limits"]["cpu"]], ["10m", "10m"]);
    }
}
