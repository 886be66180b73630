"""Segment's batch call.

From https://github.com/segmentio/segment-docs, src/connections/sources/catalog/libraries/server/http-api/index.md: the
write key as a user with no password; 400 for bad JSON, past 500 KB, or past 32 KB for one event; and 200 for all else,
even where an event is then dropped for want of a user or a name, or for a `messageId` that was seen before.
"""

import base64
import json

from apis.base import parsed
from harness import Reply

WRITE_KEY = "wk-123"
TYPES = {"identify", "group", "track", "page", "screen"}


class Segment:
    def __init__(self):
        self.events, self.dropped = {}, []

    def __call__(self, request):
        if (request.method, request.path) != ("POST", "/v1/batch"):
            return 404
        body = parsed(request)
        if request.headers.get("Content-Type") != "application/json" or body is None or len(request.body) > 500_000:
            return 400
        events = body.get("batch", []) if isinstance(body, dict) else []
        if any(len(json.dumps(event)) > 32_000 for event in events):
            return 400
        has_key = request.headers.get("Authorization") == "Basic " + base64.b64encode(f"{WRITE_KEY}:".encode()).decode()
        for event in events:
            has_name = event.get("type") != "track" or event.get("event")
            if (
                has_key
                and event.get("type") in TYPES
                and has_name
                and (event.get("userId") or event.get("anonymousId"))
            ):
                self.events.setdefault(event.get("messageId", object()), event)
            else:
                self.dropped.append(event)
        return Reply(200, {"success": True})
