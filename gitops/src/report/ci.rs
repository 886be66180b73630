//! The plan as JSON, as JUnit XML and as GitHub annotations.

use indexmap::IndexMap;
use minijinja::HtmlEscape;
use serde_json::json;

use super::one_line;
use crate::plan::{Finding, Plan, Severity};

pub(super) fn json(plan: &Plan, applied: bool) -> String {
    let findings = plan.findings.iter().map(|finding| {
        json!({
            "severity": finding.severity,
            "code": finding.code,
            "subject": finding.subject,
            "field": finding.field,
            "pipe": finding.pipe,
            "policy": finding.policy,
            "message": finding.message,
            "fix": finding.fix,
            "registryMessage": finding.detail,
            "file": finding.place.as_ref().map(|place| &place.file),
            "line": finding.place.as_ref().map(|place| place.line).filter(|&line| line > 0),
        })
    });
    let report = json!({
        "passed": plan.passes(),
        "changed": plan.changes_anything(),
        "applied": applied,
        "compatibility": plan.level,
        "normalize": plan.normalize,
        "subjects": plan.subjects,
        "deletes": plan.deletes,
        "findings": findings.collect::<Vec<_>>(),
    });
    format!("{report:#}\n")
}

/// One test for each subject, and one for each other thing that has a finding.
pub(super) fn junit(plan: &Plan) -> String {
    let mut cases: IndexMap<String, Vec<&Finding>> =
        plan.subjects.iter().map(|subject| (subject.name.clone(), vec![])).collect();
    for finding in &plan.findings {
        let name = finding
            .subject
            .clone()
            .or_else(|| finding.pipe.as_ref().map(|pipe| format!("Pipe {pipe}")));
        cases.entry(name.unwrap_or_else(|| "manifests".into())).or_default().push(finding);
    }
    let escape = |text: &str| HtmlEscape(&one_line(text)).to_string();
    let lines = |findings: &[&Finding]| {
        let line = |finding: &&Finding| {
            let place =
                finding.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
            escape(&format!("{place}{}", in_full(finding))) + "\n"
        };
        findings.iter().map(line).collect::<String>()
    };
    let (tests, mut failures, mut body) = (cases.len(), 0, String::new());
    for (name, findings) in cases {
        let (errors, others): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| finding.severity == Severity::Error);
        let place = errors.first().and_then(|first| first.place.as_ref());
        let place = place
            .map(|place| format!(r#" file="{}" line="{}""#, escape(&place.file), place.line))
            .unwrap_or_default();
        body += &format!(r#"    <testcase classname="penstock" name="{}"{place}>"#, escape(&name));
        if let Some(first) = errors.first() {
            failures += 1;
            body += &format!(
                r#"<failure type="{}" message="{}">{}</failure>"#,
                first.code,
                escape(&first.message),
                lines(&errors)
            );
        }
        if !others.is_empty() {
            body += &format!("<system-out>{}</system-out>", lines(&others));
        }
        body += "</testcase>\n";
    }
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"penstock check\" tests=\"{tests}\" failures=\"{failures}\">\n{body}  </testsuite>\n</testsuites>\n"
    )
}

pub(super) fn github(plan: &Plan) -> String {
    let data = |text: &str| one_line(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |finding: &Finding| {
        let command = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        let place = finding.place.as_ref().map(|place| {
            format!(
                "file={},line={},",
                property(place.file.trim_start_matches("./")),
                place.line.max(1)
            )
        });
        format!(
            "::{command} {}title={}::{}\n",
            place.unwrap_or_default(),
            finding.code,
            data(&in_full(finding))
        )
    };
    plan.findings.iter().map(annotation).collect()
}

fn in_full(finding: &Finding) -> String {
    finding.detail.as_ref().map_or_else(
        || finding.sentence(),
        |detail| format!("{}. The registry says: {detail}", finding.sentence()),
    )
}
