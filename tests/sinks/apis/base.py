"""What the fakes with OAuth share: tokens, and faults that a test can turn on."""

import threading
from collections import Counter
from urllib.parse import parse_qsl, urlsplit

from harness import Reply, unique

CLIENT = {"client-id": "shop", "client-secret": "s&cret=+"}


class Api:
    """`rows` is what the service stores. `seen` counts each kind of refusal, to show that the faults fired."""

    token_path = ""

    def __init__(self):
        self.rows, self.seen, self.calls = {}, Counter(), 0
        self.locks = Counter()  # For how many more attempts a row is locked.
        self.calls_over_quota = 0  # How many more calls find the quota exhausted.
        self._token, self._lock = None, threading.Lock()

    def __call__(self, request):
        with self._lock:
            if urlsplit(request.path).path == self.token_path:
                return self._grant(request)
            self.calls += 1
            return self.serve(request)

    def expire_token(self):
        self._token = None

    def is_authorized(self, request):
        is_valid = self._token and request.headers.get("Authorization") == f"Bearer {self._token}"
        self.seen["expired"] += not is_valid
        return is_valid

    def is_over_quota(self):
        is_over = self.calls_over_quota > 0
        self.calls_over_quota -= is_over
        self.seen["quota"] += is_over
        return is_over

    def is_locked(self, key):
        is_locked = self.locks[key] > 0
        self.locks[key] -= is_locked
        self.seen["locked"] += is_locked
        return is_locked

    def _grant(self, request):
        wanted = {
            "grant_type": "client_credentials",
            "client_id": CLIENT["client-id"],
            "client_secret": CLIENT["client-secret"],
        }
        is_form = request.headers.get("Content-Type") == "application/x-www-form-urlencoded"
        if request.method != "POST" or not is_form or dict(parse_qsl(request.text)) != wanted:
            return Reply(401, {"error": "invalid_client"})
        self._token = self._token or unique("token")
        return Reply(200, {"access_token": self._token, **self.grant_details()})

    def grant_details(self):
        raise NotImplementedError

    def serve(self, request):
        raise NotImplementedError


def parsed(request):
    """The body, or None if it is not JSON."""
    try:
        return request.json()
    except ValueError:
        return None
