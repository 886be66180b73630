//! What a receiver's reply means: by the sink's `replyExpression`, else by its `statusCodes`, else by the usual rule.

use std::sync::Arc;

use penstock_crds::{HttpSink, StatusCodes};
use penstock_net::{Class, Failure, Response, Service, StatusCode, Symptom, TokenVerdict};
use penstock_rules::{Judgement, Meaning, ReplyRule, SeenReply};

use crate::sink::{Declared, Reply, Verdict};

pub const UNAUTHORIZED: &str = "SinkUnauthorized";
/// Where only the status counts, the body is read to keep the connection, and for a dead letter to quote.
const UNJUDGED_BODY_BYTES: usize = 64 << 10;
/// A sink without `batch` has many more replies in memory at once.
const JUDGED_SINGLE_BYTES: usize = 256 << 10;
const JUDGED_BATCH_BYTES: usize = 1 << 20;
const JUDGED_BYTES_PER_RECORD: usize = 4 << 10;
const QUOTED_ITEM_BYTES: usize = 1024;

pub struct Classifier {
    codes: StatusCodes,
    rule: Option<Arc<ReplyRule>>,
    is_batched: bool,
}

/// What a reply answers.
#[derive(Clone, Copy)]
pub struct Sent {
    pub records: usize,
    pub is_delete: bool,
}

impl Classifier {
    pub fn new(sink: &Declared<'_>, settings: &HttpSink) -> Self {
        Self {
            codes: settings.status_codes.clone(),
            rule: sink.rules.reply_rule(sink.index),
            is_batched: sink.spec.batch.is_some(),
        }
    }

    pub fn may_judge_each(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.may_judge_each())
    }

    /// How much of a reply is read. Some receivers repeat each record in theirs.
    pub fn body_limit(&self, records: usize, request_bytes: usize) -> usize {
        match self.rule {
            Some(_) if self.is_batched => {
                JUDGED_BATCH_BYTES + records * JUDGED_BYTES_PER_RECORD + request_bytes
            }
            Some(_) => JUDGED_SINGLE_BYTES + request_bytes,
            None => UNJUDGED_BODY_BYTES,
        }
    }

    pub fn reply(&self, service: &Service, response: &Response, sent: Sent) -> Reply {
        let usual = self.by_status(service, response, sent);
        let Some(rule) = &self.rule else { return whole(usual) };
        let outcome = |meaning: Option<Meaning>| match meaning {
            Some(meaning) => by_meaning(meaning, service, response),
            None => usual.clone(),
        };
        match judge(rule, service, response, sent) {
            // An error page from a proxy has not the form that the expression expects, but its status still holds.
            Err(unjudged) => Reply::Failed(match usual {
                Err(failure) if !response.status.is_success() => failure,
                _ => unjudged,
            }),
            Ok(Judgement::Whole(meaning)) => whole(outcome(meaning)),
            Ok(Judgement::Each { meanings, .. })
                if meanings.iter().all(|it| *it == Some(Meaning::Delivered)) =>
            {
                Reply::Accepted
            }
            Ok(Judgement::Each { meanings, items }) => {
                let verdict = |(index, meaning)| match outcome(meaning) {
                    Ok(()) => Verdict::Accepted,
                    Err(failure) => Verdict::Failed(of_item(failure, items.get(index))),
                };
                Reply::Each(meanings.into_iter().enumerate().map(verdict).collect())
            }
        }
    }

    fn by_status(&self, service: &Service, response: &Response, sent: Sent) -> Result<(), Failure> {
        let (status, code) = (response.status, response.status.as_u16());
        let refusal = || response.refusal(service);
        let (class, reason) = match status {
            _ if self.codes.bad_record.contains(&code) => (Class::BadRecord, "SinkRefusedRecord"),
            _ if self.codes.outage.contains(&code) => (Class::Outage, "SinkUnavailable"),
            _ if self.codes.success.contains(&code) => return Ok(()),
            StatusCode::MULTI_STATUS => {
                return Err(refusal().with_fix(
                    "some records may have failed: judge each with http.replyExpression, or list 207 in http.statusCodes",
                ));
            }
            // The row is gone, as it is whenever a delete is sent a second time.
            StatusCode::NOT_FOUND | StatusCode::GONE if sent.is_delete => return Ok(()),
            _ if status.is_success() => return Ok(()),
            _ => return Err(refusal()),
        };
        Err(Failure { class, reason, fix: String::new(), ..refusal() })
    }
}

pub fn token_verdict(response: &Response, reply: &Reply) -> TokenVerdict {
    let is_refused = response.status == StatusCode::UNAUTHORIZED
        || reply.failures().any(|failure| failure.reason == UNAUTHORIZED);
    match (is_refused, reply.accepts_any()) {
        (false, _) => TokenVerdict::Accepted,
        (true, false) => TokenVerdict::Refused,
        (true, true) => TokenVerdict::RefusedInPart,
    }
}

fn whole(outcome: Result<(), Failure>) -> Reply {
    outcome.map_or_else(Reply::Failed, |()| Reply::Accepted)
}

/// Fails unless the expression has seen the whole reply, and has accounted for every record.
fn judge(
    rule: &ReplyRule,
    service: &Service,
    response: &Response,
    sent: Sent,
) -> Result<Judgement, Failure> {
    let body = response.body().map_err(|failure| match failure.class {
        Class::Outage => failure,
        _ => failure.with_fix(
            "http.replyExpression cannot judge so long a reply; ask the receiver for a shorter one",
        ),
    })?;
    let headers: Vec<_> =
        response.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
    let status = response.status.as_u16();
    let why = match rule.judge(&SeenReply { status, headers: &headers, body }) {
        Ok(Judgement::Each { meanings, .. }) if meanings.len() != sent.records => {
            format!("gave a list of {} for {} records", meanings.len(), sent.records)
        }
        Ok(judgement) => return Ok(judgement),
        Err(reason) => format!("failed: {reason}"),
    };
    let answered = response.refusal(service);
    Err(Failure {
        class: Class::Misconfiguration,
        reason: "SinkReplyNotUnderstood",
        message: format!("{}, and http.replyExpression {why}", answered.message),
        fix: "make it cover this reply; `penstock test` tries it on a sample".into(),
        ..answered
    })
}

fn by_meaning(meaning: Meaning, service: &Service, response: &Response) -> Result<(), Failure> {
    let (class, reason, fix) = match meaning {
        Meaning::Delivered => return Ok(()),
        Meaning::BadRecord => (Class::BadRecord, "SinkRefusedRecord", ""),
        Meaning::Outage => (Class::Outage, "SinkUnavailable", ""),
        Meaning::Misconfiguration => (
            Class::Misconfiguration,
            "SinkMisconfigured",
            "look at the replies for which the expression gives that, and at the receiver's own log",
        ),
        Meaning::Unauthorized => {
            (Class::Misconfiguration, UNAUTHORIZED, "check the credentials in http.auth")
        }
    };
    let answered = response.refusal(service);
    let message =
        format!("{}, for which http.replyExpression gave {}", answered.message, meaning.name());
    Err(Failure { class, reason, message, fix: fix.into(), ..answered })
}

/// The trouble is one record's own. As `Symptom::Error`, it is isolated if it lasts, and the other keys go on.
fn of_item(failure: Failure, item: Option<&String>) -> Failure {
    let quoted = item.map(|item| item[..item.floor_char_boundary(QUOTED_ITEM_BYTES)].to_owned());
    Failure { detail: quoted.or(failure.detail), symptom: Symptom::Error, ..failure }
}

#[cfg(test)]
mod tests {
    use penstock_rules::{Rules, SinkSpec, Spec, Written};

    use super::*;

    const ONE: Sent = Sent { records: 1, is_delete: false };

    fn reply(classifier: &Classifier, code: u16, body: &str, sent: Sent) -> Reply {
        let response =
            Response::new(StatusCode::from_u16(code).unwrap(), Default::default(), body.into());
        classifier.reply(&Service::sink("out", "http"), &response, sent)
    }

    fn class(codes: &StatusCodes, code: u16, sent: Sent) -> Option<Class> {
        let reply = reply(
            &Classifier { codes: codes.clone(), rule: None, is_batched: true },
            code,
            "",
            sent,
        );
        reply.failures().next().map(|failure| failure.class)
    }

    fn judging(expression: &str) -> Classifier {
        let sink =
            SinkSpec { reply: Some(Written::new("here", expression)), ..SinkSpec::default() };
        let rules = Rules::compile(&Spec { sinks: vec![sink], ..Spec::default() }).unwrap();
        Classifier { codes: StatusCodes::default(), rule: rules.reply_rule(0), is_batched: true }
    }

    #[test]
    fn only_2xx_is_success_and_only_four_statuses_blame_the_record() {
        for code in 100..600 {
            let expected = match code {
                200..300 if code != 207 => None,
                400 | 413 | 415 | 422 => Some(Class::BadRecord),
                408 | 425 | 429 | 500.. => Some(Class::Outage),
                _ => Some(Class::Misconfiguration),
            };
            assert_eq!(class(&StatusCodes::default(), code, ONE), expected, "{code}");
            let of_delete = expected.filter(|_| !matches!(code, 404 | 410));
            let delete = Sent { is_delete: true, ..ONE };
            assert_eq!(class(&StatusCodes::default(), code, delete), of_delete, "{code}");
        }
    }

    #[test]
    fn the_users_lists_come_first() {
        let codes =
            StatusCodes { success: vec![409, 207], bad_record: vec![404, 202], outage: vec![400] };
        assert_eq!(class(&codes, 409, ONE), None);
        assert_eq!(class(&codes, 207, ONE), None);
        assert_eq!(class(&codes, 404, Sent { is_delete: true, ..ONE }), Some(Class::BadRecord));
        assert_eq!(class(&codes, 202, ONE), Some(Class::BadRecord));
        assert_eq!(class(&codes, 400, ONE), Some(Class::Outage));
        assert_eq!(class(&codes, 401, ONE), Some(Class::Misconfiguration));
    }

    #[test]
    fn a_reply_that_the_expression_cannot_judge_delivers_nothing_whatever_its_status() {
        let classifier = judging("body.map(r, r.ok ? 'Delivered' : 'BadRecord')");
        let (two, ok) = (Sent { records: 2, is_delete: true }, r#"{"ok": true}"#);
        for body in [
            "",
            "<html>",
            "[]",
            &format!("[{ok}]"),
            &format!("[{ok},{ok},{ok}]"),
            &format!("[{ok},1]"),
        ] {
            for code in 100..600 {
                assert!(!reply(&classifier, code, body, two).accepts_any(), "{code} {body}");
            }
        }
        let reason =
            |code| reply(&classifier, code, "<html>", two).failures().next().unwrap().reason;
        assert_eq!([200, 207].map(reason), ["SinkReplyNotUnderstood"; 2]);
        assert_eq!(reason(503), "SinkUnavailable");
    }
}
