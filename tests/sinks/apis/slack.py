"""A Slack incoming webhook.

From https://api.slack.com/changelog/2016-05-17-changes-to-errors-for-incoming-webhooks, for the statuses and their
text, and from page_rate_limits.md in https://github.com/slackhq/slack-api-docs, for 429 with `Retry-After`.
"""

from apis.base import parsed
from harness import Reply

PATH = "/services/T000/B000/hunter2"


def text(status, words, **headers):
    return Reply(status, words.encode(), {"Content-Type": "text/html", **headers})


class Slack:
    def __init__(self):
        self.messages, self.is_archived, self.throttled_calls = [], False, 0

    def __call__(self, request):
        if request.path != PATH:
            return text(404, "channel_not_found")
        if self.is_archived:
            return text(410, "channel_is_archived")
        if self.throttled_calls:
            self.throttled_calls -= 1
            return text(429, "rate_limited", **{"Retry-After": "1"})
        body = parsed(request)
        is_json = request.method == "POST" and request.headers.get("Content-Type") == "application/json"
        if not is_json or not isinstance(body, dict) or not body.get("text") or not isinstance(body["text"], str):
            return text(400, "invalid_payload")
        self.messages.append(body["text"])
        return text(200, "ok")
