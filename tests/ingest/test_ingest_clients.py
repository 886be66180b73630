"""What clients really send, over HTTP and TCP."""

import gzip
import json
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from harness import Reply, eventually, secret, secret_ref
from harness.ingests import Lines, connect, ingest, ndjson
from harness.process import OFFLINE_CHROMIUM

NDJSON = {"Content-Type": "application/x-ndjson"}
RECORDS = [{"n": 1, "city": "Évora"}, {"n": 2}]
ARRAY = json.dumps(RECORDS, ensure_ascii=False, indent=2)
UNTIDY_LINES = '\ufeff{"n": 1, "city": "Évora"}\r\n\r\n  \n{"n": 2}'.encode()


def test_each_way_of_posting_gives_the_same_records(plain, topic, written):
    ways = [
        (ARRAY.encode(), {}),
        (ARRAY.replace("\n", "\r\n").encode("utf-8-sig"), {"Content-Type": "application/json; charset=UTF-8"}),
        (ARRAY.encode("latin-1"), {"Content-Type": "text/plain;charset=ISO-8859-1"}),
        (ARRAY.encode("utf-16"), {"Content-Type": "application/json; charset=utf-16"}),
        (UNTIDY_LINES, NDJSON),
        (gzip.compress(UNTIDY_LINES[:9]) + gzip.compress(UNTIDY_LINES[9:]), {**NDJSON, "Content-Encoding": "gzip"}),
    ]
    for body, headers in ways:
        assert plain.post(topic, body, headers=headers).json() == {"accepted": 2}, headers
    chunks = (bytes([byte]) for byte in UNTIDY_LINES)
    assert plain.try_post(topic, chunks, headers=NDJSON).json() == {"accepted": 2}
    curl = ["curl", "-fsS", "--noproxy", "*", "-H", "Expect: 100-continue", "-d", ARRAY, f"{plain.url}/topics/{topic}"]
    assert json.loads(subprocess.check_output(curl)) == {"accepted": 2}
    assert plain.post(topic, b"[]").json() == {"accepted": 0}
    assert written() == RECORDS * (len(ways) + 2)


def test_one_bad_record_refuses_the_whole_request_and_is_named(plain, topic, written):
    for body, headers, status, record, cause in [
        (b'[{"n": 1}, {"n": 2,}]', {}, 400, 1, "expected a member's name"),
        (b'[{"n": 1}, {"n": 2}', {}, 400, 2, "not closed"),
        (b'{"n": 1}\n\n{"n": NaN}\n', NDJSON, 400, 1, "expected a value"),
        (b'{"n": 1}\n{"n": 2}\n', {}, 400, 0, "application/x-ndjson"),
        (b"[1, " + b"[" * 10_000, {}, 400, 1, "nested more than 200"),
        (b"", {}, 400, 0, "ends too early"),
        (json.dumps([1, "x" * (2 << 20)]).encode(), {}, 413, 1, "the topic's limit"),
        (gzip.compress(b"[1]"), {}, 400, None, "Content-Encoding"),
        (gzip.compress(b"[1]")[:-3], {"Content-Encoding": "gzip"}, 400, None, "not gzip"),
        (b"1", {"Content-Encoding": "br"}, 415, None, "gzip"),
        (b"<a/>", {"Content-Type": "application/xml"}, 415, None, "application/json"),
    ]:
        response = plain.post(topic, body, headers=headers)
        assert (response.status_code, response.json().get("record")) == (status, record), response.text
        assert cause in response.json()["error"]
    assert written() == []


def test_a_body_that_is_cut_short_writes_nothing(plain, topic, written):
    plain.post(topic, [])
    with connect(plain.http) as client:
        head = f"POST /topics/{topic} HTTP/1.1\r\nContent-Type: application/x-ndjson\r\nContent-Length: 99\r\n\r\n"
        client.sendall(head.encode() + b"1\n2\n")
        client.shutdown(1)
        assert client.recv(100).startswith(b"HTTP/1.1 400")
    assert written() == []


def test_untidy_lines_are_acknowledged_over_tcp(plain, topic, written):
    lines = Lines(plain.tcp)
    lines.socket.sendall(f'\ufeff\r\n{{"topic": "{topic}"}}\r\n'.encode() + UNTIDY_LINES)
    assert lines.finish()[-1] == {"ack": 2}
    assert written() == RECORDS


def test_over_tcp_the_records_before_a_bad_one_are_written_and_none_after_it(plain, topic, written):
    lines = plain.lines(topic)
    lines.send(0)
    lines.wait_for_ack(1)
    lines.socket.sendall(b'1\n\n2\n"\xff"\n' + b"4\n" * 500_000)
    *acks, error = lines.finish()
    assert (acks[-1], error["record"], error["error"]) == ({"ack": 3}, 3, "it is not UTF-8 text")
    assert written() == [0, 1, 2]


@pytest.mark.parametrize(
    "first", [b'{"topik": "a"}\n', b"POST / HTTP/1.1\r\n", b"x" * 100_000, b"\n" * 100_000], ids=len
)
def test_a_wrong_first_line_is_explained(plain, first):
    lines = Lines(plain.tcp)
    lines.socket.sendall(first)
    [error] = lines.finish()
    assert "the first line must be" in error["error"]


def test_a_key_keeps_its_order_through_a_long_request_and_a_long_connection(start, kafka):
    topic = kafka.topic(3)
    server = start(ingest({"name": topic, "keyExpression": "value.user"}))
    records = [{"user": f"u{n % 7}", "n": n, "padding": "." * 100} for n in range(12_000)]
    lines = server.lines(topic)
    lines.send(*records[:6000])
    lines.wait_for_ack(6000)
    assert server.post(topic, ndjson(records[6000:]), headers=NDJSON).json() == {"accepted": 6000}

    found = kafka.read(topic)
    for user in range(7):
        assert [it.json()["n"] for it in found if it.key == f"u{user}".encode()] == list(range(user, 12_000, 7))


def test_a_page_posts_from_a_listed_origin_and_from_no_other(start, topic, written, serve, chromium):
    shop, other = (serve(lambda _: Reply(headers={"Content-Type": "text/html"}, body=b"<p>")) for _ in range(2))
    http, token = {"corsOrigins": [shop.url]}, secret("apps", token="open-sesame")
    guarded = start(ingest(topic, http=http, auth={"tokens": [secret_ref("apps", "token")]}), token)
    anonymous = start(ingest(topic, http=http))
    guarded.post(topic, [], headers={"Authorization": "Bearer open-sesame"})
    anonymous.post(topic, [])
    fetch = """async ([url, token]) => {
        const headers = {Authorization: `Bearer ${token}`, "Content-Type": "application/json", traceparent: "1"};
        const answer = await fetch(url, {method: "POST", headers, body: '"fetched"'}).catch(() => null);
        return answer && [answer.status, await answer.json()];
    }"""
    beacons = """url => [navigator.sendBeacon(url, '"text"'),
        navigator.sendBeacon(url, new Blob(['"blob"'], {type: "application/json"}))]"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_CHROMIUM).new_page()
        page.goto(other.url)
        assert page.evaluate(fetch, [f"{guarded.url}/topics/{topic}", "open-sesame"]) is None
        page.evaluate(beacons, f"{anonymous.url}/topics/{topic}")
        eventually(lambda: anonymous.process.metric("penstock_ingest_requests_total", result="OriginNotAllowed") == 2)
        assert written() == []

        page.goto(shop.url)
        assert page.evaluate(fetch, [f"{guarded.url}/topics/{topic}", "open-sesame"]) == [200, {"accepted": 1}]
        assert page.evaluate(fetch, [f"{guarded.url}/topics/{topic}", "wrong"])[0] == 401
        page.evaluate(beacons, f"{anonymous.url}/topics/{topic}")
        eventually(lambda: sorted(written()) == ["blob", "fetched", "text"])
