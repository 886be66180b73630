//! Puts a reply's items back in the order of the request.
//!
//! OpenSearch, and older versions of Elasticsearch, shuffle the items that an ingest pipeline failed on or dropped.
//! Going by position would take a document that failed for delivered.

use super::classify::Outcome;

/// An item that failed or was dropped, and so may stand in another such item's place.
pub struct Unplaced {
    pub place: usize,
    pub id: String,
}

/// `None` if ids cannot tell apart items whose outcomes differ: one id was sent twice, or the pipeline changed it.
pub fn restored(
    outcomes: Vec<Outcome>,
    mut answered: Vec<Unplaced>,
    id_sent_at: impl Fn(usize) -> String,
) -> Option<Vec<Outcome>> {
    let are_alike = |items: &[Unplaced]| {
        let class = |item: &Unplaced| match &outcomes[item.place] {
            Outcome::Failed(failure) => Some(failure.class),
            Outcome::Applied | Outcome::Superseded => None,
        };
        items.iter().all(|item| class(item) == class(&items[0]))
    };
    let mut sent: Vec<_> =
        answered.iter().map(|item| (id_sent_at(item.place), item.place)).collect();
    sent.sort();
    answered.sort_by(|a, b| a.id.cmp(&b.id));
    if !sent.iter().map(|(id, _)| id).eq(answered.iter().map(|item| &item.id)) {
        return are_alike(&answered).then_some(outcomes);
    }
    answered.chunk_by(|a, b| a.id == b.id).all(are_alike).then_some(())?;
    let mut placed: Vec<_> = outcomes.into_iter().enumerate().collect();
    for (item, (_, place)) in answered.iter().zip(sent) {
        placed[item.place].0 = place;
    }
    placed.sort_by_key(|(place, _)| *place);
    Some(placed.into_iter().map(|(_, outcome)| outcome).collect())
}

#[cfg(test)]
mod tests {
    use penstock_net::Failure;

    use super::*;

    /// Each letter is an id. In a reply a capital failed, a small letter was dropped, and a dot was indexed.
    fn failed(sent: &str, reply: &str) -> Option<Vec<usize>> {
        let outcome = |id: char| match id.is_uppercase() {
            true => Outcome::Failed(Failure::bad_record("SinkRefusedRecord", "")),
            false => Outcome::Applied,
        };
        let unplaced = reply.char_indices().filter(|(_, id)| *id != '.');
        let unplaced =
            unplaced.map(|(place, id)| Unplaced { place, id: id.to_lowercase().collect() });
        let outcomes = reply.chars().map(outcome).collect();
        let outcomes = restored(outcomes, unplaced.collect(), |place| sent[place..=place].into())?;
        Some(
            (0..sent.len())
                .filter(|&place| matches!(outcomes[place], Outcome::Failed(_)))
                .collect(),
        )
    }

    #[test]
    fn outcomes_go_by_id_and_are_not_guessed_where_ids_do_not_tell() {
        assert_eq!(failed("abcd", "b.Ac"), None);
        assert_eq!(failed("abcd", "c.Ad"), Some(vec![0]));
        assert_eq!(failed("abc", "cAB"), Some(vec![0, 1]));
        assert_eq!(failed("aab", "AA."), Some(vec![0, 1]));
        assert_eq!(failed("aab", "aA."), None);
        assert_eq!(failed("abc", "X.Y"), Some(vec![0, 2]));
    }
}
