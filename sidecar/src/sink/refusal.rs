//! Records that the rules keep from one sink, while others take them. Each fails as if that sink had refused it.

use futures_util::future::BoxFuture;
use penstock_net::Failure;

use super::{Reply, Request, Verdict};

/// Sends the records before the first that is refused. Those behind it come again, so that none overtakes it.
pub fn send_unless_refused(
    sink: usize,
    mut request: Request,
    send: impl FnOnce(Request) -> BoxFuture<'static, Reply>,
) -> BoxFuture<'static, Reply> {
    let refused = request.records.iter().enumerate().find_map(|(at, record)| {
        let bad = record.placement(sink).refusal.as_ref()?;
        Some((at, Failure::bad_record("RuleFailed", bad.message.clone())))
    });
    let Some((at, failure)) = refused else { return send(request) };
    let mut verdicts = vec![None; at];
    verdicts.push(Some(Verdict::Failed(failure)));
    verdicts.resize(request.records.len(), Some(Verdict::Unsent));
    request.records.truncate(at);
    let attempt = (at > 0).then(|| send(request));
    Box::pin(async move {
        let reply = if let Some(attempt) = attempt { attempt.await } else { Reply::Accepted };
        reply.merged_into(verdicts)
    })
}
