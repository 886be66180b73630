"""The commands in docs/ingest.md work as typed, with local addresses in place of theirs."""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness import eventually, free_port, unique

PAGE = (Path(__file__).parents[2] / "docs/ingest.md").read_text()
VIEW = {"type": "record", "name": "View", "fields": [{"name": name, "type": "string"} for name in ("user_id", "url")]}


def test_the_pages_ingest_takes_the_pages_records(binary, kafka, registry, tmp_path):
    topic, http, tcp = kafka.topic(name=unique("views")), free_port(), free_port()
    encode = registry.avro(VIEW, f"{topic}-value")
    local = {"localhost:9092": kafka.address, "http://localhost:8081": registry.url, "page-views": topic}
    local |= {"localhost:8080": f"127.0.0.1:{http}", "localhost:8090": f"127.0.0.1:{tcp}"}
    local |= {"localhost 8090": f"127.0.0.1 {tcp}", "penstock run": f"exec {binary} run"}
    page = re.sub("|".join(map(re.escape, local)), lambda found: local[found[0]], PAGE)
    (tmp_path / "ingest.yaml").write_text(re.findall("```yaml\n(.*?)```", page, re.S)[0])
    serve, post, send = (["sh", "-c", script] for script in re.findall("```sh\n(.*?)```", page, re.S))

    with subprocess.Popen(serve, cwd=tmp_path) as server:
        try:
            options = {"env": {**os.environ, "no_proxy": "*"}, "capture_output": True, "text": True}
            eventually(lambda: subprocess.run(post, **options).stdout == '{"accepted":1}\n')
            assert subprocess.run(send, **options).stdout == '{"ack":1}\n'
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0
    expected = [(b"u1", encode({"user_id": "u1", "url": url})) for url in ("/cart", "/pay")]
    assert [(record.key, record.value) for record in kafka.read(topic)] == expected
