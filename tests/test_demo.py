"""`penstock demo` needs nothing around it."""

import json
import re


def test_three_formats_come_out_as_the_same_json(penstock, tmp_path, receiver):
    result = penstock.call("demo", cwd=tmp_path, env={"HTTP_PROXY": receiver.url, "NO_PROXY": "", "no_proxy": ""})
    assert (result.returncode, result.stderr) == (0, "")
    delivered = sorted(re.findall(r"(order-\d)  200  (.*)", result.stdout))
    assert [json.loads(body, parse_float=str) for _, body in delivered] == [
        {"id": 1, "total": "19.99", "placed": "2026-03-01T09:30:00.125Z"},
        {"id": 2, "total": "120.50", "placed": "2026-03-01T09:31:00.250Z"},
        {"id": 3, "total": "7.25", "placed": "2026-03-01T09:32:00.500Z"},
    ]
    assert re.findall(r"\n    (\d{3}) ", result.stdout) == ["200", "400"]
    assert "value.total has more digits than its type keeps" in result.stdout
    assert re.search(r"order-\d  503", result.stdout)
    assert "order-4  the value cannot be decoded" in result.stdout
    assert "3 delivered, 1 dropped by the filter, 1 dead letter" in result.stdout
    assert receiver.requests == [], "loopback went through the proxy"
