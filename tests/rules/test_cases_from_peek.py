"""A line that `penstock peek` prints is a case's record."""

from harness import Record, pipe

HEAD = "apiVersion: penstock.dev/v1alpha1\nkind: PipeTest\nmetadata: {name: orders}\nspec:\n  cases:\n"


def test_a_pasted_line_is_the_record_that_the_pipe_would_see(penstock, kafka, registry, tmp_path):
    topic = kafka.topic()
    schema = {"type": "record", "name": "Order", "fields": [{"name": "n", "type": "long"}]}
    avro = b"\0" + registry.register(f"{topic}-value", schema).to_bytes(4) + b"\x0e"
    kafka.produce(topic, [Record(avro, key="k", headers=[("h", "é")]), Record({"n": 7}), Record(None, key="k")])
    steps = [{"replace": "[value.n, key, schema.format, offset, headers[?'h']]"}]
    manifest = penstock.write(pipe(topic, "https://sink.example", name="orders", map=steps))

    def run_lines(*source):
        lines = penstock.call("peek", *source, "--kafka", kafka.address, "--registry", registry.url).stdout.splitlines()
        values = ["[7, k, avro, 0, é]", "[7, null, json, 1, null]", "null"]
        cases = zip(lines, values, strict=True)
        text = "".join(
            f"    - name: pasted\n      record: {line}\n      expect: {{value: {it}}}\n" for line, it in cases
        )
        (tmp_path / "cases.yaml").write_text(HEAD + text)
        return penstock.call("test", manifest, tmp_path / "cases.yaml")

    result = run_lines(topic)
    assert result.stdout.endswith("3 passed, 0 failed\n"), result.stdout + result.stderr
    assert "without `--pipe`" in run_lines("--pipe", manifest).stderr


def test_a_null_that_is_no_tombstone_and_a_huge_number_stay_what_they_were(penstock, kafka, tmp_path):
    topic = kafka.topic()
    kafka.produce(topic, [Record(b"null"), Record(b"[1e400]")])
    lines = penstock.call("peek", topic, "--kafka", kafka.address).stdout.splitlines()
    (tmp_path / "cases.yaml").write_text(
        HEAD + "".join(f"    - {{name: a, record: {it}, expect: {{sinks: [out]}}}}\n" for it in lines)
    )
    manifest = penstock.write(pipe(topic, "https://sink.example", name="orders"))
    shown = penstock.call("test", manifest, tmp_path / "cases.yaml", "--show-requests").stdout
    assert "2 passed" in shown and "[1e400]" in shown and "kafka-tombstone" not in shown, shown
