use super::*;

/// A record for one sink, whose ids are the keys.
#[derive(Clone, Copy, Debug)]
struct Written {
    key: u8,
    is_tombstone: bool,
    reaches_sink: bool,
}

fn origin(offset: usize, key: u8) -> Origin {
    Origin { partition: 0, offset: offset as i64, timestamp: offset as i64, key: key.into() }
}

fn ids(key: u8) -> Ids {
    Ids::from_iter([(0, [key; 12])])
}

fn effect(key: u8) -> Effect {
    Effect { ids: ids(key), guarded: 1, ..Effect::default() }
}

/// The offsets that are left after compaction up to `cleaned`, of tombstones too up to `expired`, and retention.
fn left(log: &[Written], cleaned: usize, expired: usize, first: usize) -> Vec<usize> {
    let is_compacted = |&offset: &usize| {
        let later = log[..cleaned].get(offset + 1..).unwrap_or_default();
        later.iter().any(|it| it.key == log[offset].key)
            || (log[offset].is_tombstone && offset < expired)
    };
    (first..log.len()).filter(|offset| !is_compacted(offset)).collect()
}

#[test]
fn whatever_was_cleaned_a_finding_agrees_with_the_whole_history() {
    let mut seen = [0; 3];
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (sends_tombstones, has_filter) = (random.bool(), random.bool());
        let log: Vec<_> = (0..random.usize(1..12))
            .map(|_| {
                let is_tombstone = random.u8(..4) == 0;
                let passes = !has_filter || random.bool();
                let reaches_sink = if is_tombstone { sends_tombstones } else { passes };
                Written { key: random.u8(..3), is_tombstone, reaches_sink }
            })
            .collect();
        let cleaned = random.usize(..=log.len());
        let first = if random.bool() { 0 } else { random.usize(..=log.len()) };
        let left = left(&log, cleaned, random.usize(..=cleaned), first);
        let mut letters: Vec<_> =
            (0..log.len()).filter(|&offset| log[offset].reaches_sink && random.bool()).collect();
        random.shuffle(&mut letters);

        let mut evidence = Evidence::default();
        for (at, &offset) in letters.iter().enumerate() {
            let Written { key, is_tombstone, .. } = log[offset];
            let deleted_by_tombstone = sends_tombstones.into();
            let effect = Effect { is_tombstone, deleted_by_tombstone, ..effect(key) };
            evidence.add_letter((0, at as i64), origin(offset, key), effect);
        }
        evidence.begin(0, 0);
        for &offset in &left {
            let Written { key, reaches_sink, .. } = log[offset];
            let ids = if reaches_sink { ids(key) } else { Ids::new() };
            evidence.add_record(origin(offset, key), &ids, &[]);
        }
        evidence.skip_to(0, log.len() as i64);
        evidence.conclude(&HashMap::from_iter([(0, first as i64)]));

        for (at, &offset) in letters.iter().enumerate() {
            let mut newer = log[offset + 1..].iter().filter(|it| it.key == log[offset].key);
            let last = newer.rfind(|it| it.reaches_sink);
            let findings = evidence.findings((0, at as i64));
            if findings.superseded != 0 {
                assert!(last.is_some(), "seed {seed}: a letter is lost");
                seen[0] += 1;
            } else if findings.unverifiable != 0 {
                assert!(!left.contains(&offset), "seed {seed}: the evidence is there");
                assert!(first > offset || has_filter || !sends_tombstones, "seed {seed}");
                seen[1] += 1;
            } else {
                let deletes_again = |last: &Written| last.is_tombstone && log[offset].is_tombstone;
                assert!(last.is_none_or(deletes_again), "seed {seed}: a newer record is undone");
                seen[2] += 1;
            }
        }
    }
    assert!(seen.iter().all(|&count| count > 1000), "{seen:?}");
}

/// For a letter of key 1 at offset 5, once these records are read.
fn findings_after(effect: Effect, records: &[Origin]) -> Findings {
    let mut evidence = Evidence::default();
    evidence.add_letter((0, 0), origin(5, 1), effect);
    records.iter().for_each(|record| evidence.add_record(*record, &ids(record.key as u8), &[]));
    evidence.conclude(&HashMap::from_iter([(0, 0)]));
    evidence.findings((0, 0))
}

const SUPERSEDED: Findings = Findings { superseded: 1, unverifiable: 0, unchecked: 0 };

#[test]
fn timestamps_order_records_only_across_partitions() {
    let at = |partition, offset, timestamp| Origin { partition, timestamp, ..origin(offset, 1) };
    let found = |records: &[Origin]| findings_after(effect(1), records);
    assert_eq!(found(&[origin(5, 1), at(1, 0, 6)]), SUPERSEDED);
    assert_eq!(found(&[origin(5, 1), at(1, 9, 4)]), Findings::default());
    assert_eq!(found(&[origin(5, 1), at(0, 6, 4)]), SUPERSEDED);
    assert_eq!(found(&[at(0, 4, 6), origin(5, 1)]), Findings::default());
}

#[test]
fn in_a_topic_that_was_created_again_any_record_with_the_id_supersedes() {
    let later = |offset, key| Origin { timestamp: 100, ..origin(offset, key) };
    let unverifiable = Findings { unverifiable: 1, ..Findings::default() };
    for (records, expected) in [
        (&[later(0, 1)][..], SUPERSEDED),
        (&[later(0, 1), later(5, 2)], SUPERSEDED),
        (&[later(0, 2)], unverifiable),
        (&[later(5, 2), later(6, 2)], unverifiable),
        (&[], unverifiable),
    ] {
        assert_eq!(findings_after(effect(1), records), expected, "{records:?}");
    }
}

#[test]
fn a_letter_that_is_still_bad_is_superseded_only_where_its_key_gives_the_id() {
    let bad = |sinks| Effect { guarded: 1, if_bad: Some(sinks), ..Effect::default() };
    let unchecked = Findings { unchecked: 1, ..Findings::default() };
    assert_eq!(findings_after(bad(1), &[origin(5, 1), origin(6, 1)]), SUPERSEDED);
    assert_eq!(findings_after(bad(0), &[origin(5, 1), origin(6, 1)]), unchecked);
    assert_eq!(findings_after(bad(1), &[origin(5, 1), origin(6, 2)]), unchecked);
}

#[test]
fn after_a_redrive_each_field_has_its_newest_value() {
    let mut partly_sent = 0;
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let log: Vec<_> = (0..random.usize(1..8))
            .map(|_| {
                let is_whole = random.u8(..4) == 0;
                let fields =
                    (0..4).filter(|&field| is_whole || field == 0 || random.bool()).collect();
                Write { sink: 0, id: [0; 12], fields, is_whole }
            })
            .collect();
        let mut letters = Vec::from_iter((0..log.len()).filter(|_| random.bool()));
        random.shuffle(&mut letters);

        let mut evidence = Evidence::default();
        for (at, &offset) in letters.iter().enumerate() {
            let effect = Effect { writes: vec![log[offset].clone()], ..effect(0) };
            evidence.add_letter((0, at as i64), origin(offset, 0), effect);
        }
        evidence.begin(0, 0);
        // Each field holds the offset of the record that wrote it.
        let (mut row, mut newest) = ([None; 4], [None; 4]);
        for (offset, write) in log.iter().enumerate() {
            evidence.add_record(origin(offset, 0), &ids(0), std::slice::from_ref(write));
            for &field in &write.fields {
                newest[field as usize] = Some(offset);
                if !letters.contains(&offset) {
                    row[field as usize] = Some(offset);
                }
            }
        }
        evidence.conclude(&HashMap::from_iter([(0, 0)]));
        for (at, &offset) in letters.iter().enumerate() {
            if evidence.findings((0, at as i64)).superseded == 0 {
                let remainder = evidence.remainder((0, at as i64), 0);
                partly_sent += usize::from(remainder.is_some());
                let fields = remainder.unwrap_or(&log[offset].fields);
                fields.iter().for_each(|&field| row[field as usize] = Some(offset));
            }
        }
        assert_eq!(row, newest, "seed {seed}");
    }
    assert!(partly_sent > 1000, "{partly_sent}");
}
