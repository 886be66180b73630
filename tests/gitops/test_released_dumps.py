"""What earlier releases wrote with `dump --format history` still opens whole."""

from pathlib import Path

from checkout import inline, policy, record


def test_a_history_of_0_1_0_gives_its_versions_levels_and_references(checkout):
    history = ["--history", Path(__file__).with_name("history-0.1.0.json")]
    references = [{"name": "Money", "subject": "money"}]
    clicks = inline(":.eu:clicks-value", {"type": "object"}, type="JSON")

    checkout.write("policy.yaml", policy(inline("orders-value", record(total="Money"), references=references), clicks))
    assert checkout.run("check", ".", *history).stdout == "No changes: 2 up to date.\n"

    # Only the first version has `id`, and only the subject's own level looks that far back.
    wider = record(total="Money", note="string")
    checkout.write("policy.yaml", policy(inline("orders-value", wider, references=references)))
    assert checkout.errors("check", ".", *history) == [("Incompatible", "id")]
