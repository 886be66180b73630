"""Marketo's Sync Leads call, with leads found by `email`.

From Adobe's developer guide, under https://github.com/AdobeDocs/marketo-developer.en/tree/main/help/rest-api:
- leads.md: the body, 300 leads to a call, and only ASCII in an address.
- error-codes.md: 413 past 1 MB, and every other error inside a 200, for the call or for each lead in order.
- authentication.md: the token, which is the same until it expires, and 602 after that.
"""

from collections import Counter

from apis.base import Api, parsed
from harness import Reply

FIELDS = {"email", "firstName", "lastName", "company"}


def error(code, message):
    return Reply(200, {"requestId": "e42b#1", "success": False, "errors": [{"code": code, "message": message}]})


def skipped(code, message):
    return {"status": "skipped", "reasons": [{"code": code, "message": message}]}


class Marketo(Api):
    token_path = "/identity/oauth/token"

    def grant_details(self):
        return {"token_type": "bearer", "expires_in": 3599, "scope": "api@shop.example"}

    def serve(self, request):
        if len(request.body) > 1_000_000:
            return Reply(413)
        if not self.is_authorized(request):
            return error("602", "The token has expired")
        if self.is_over_quota():
            return error("607", "The daily quota is used up")
        if request.path != "/rest/v1/leads.json":
            return error("610", "No such resource")
        if request.method != "POST":
            return error("605", "Use POST")
        if request.headers.get("Content-Type") != "application/json":
            return error("612", "Not a JSON content type")
        if not isinstance(body := parsed(request), dict):
            return error("609", "Not valid JSON")
        leads = body.get("input")
        is_upsert = body.get("action", "createOrUpdate") == "createOrUpdate"
        if not is_upsert or body.get("lookupField", "email") != "email" or not leads or len(leads) > 300:
            return error("1003", "Not valid data")
        keys = [str(lead.get("email", "")).lower() for lead in leads]
        # Contention in its database times the whole call out.
        if [key for key in keys if self.is_locked(key)]:
            return error("604", "The call took too long")
        results = [self._upsert(lead, key, Counter(keys)) for lead, key in zip(leads, keys, strict=True)]
        return Reply(200, {"requestId": "e42b#1", "success": True, "result": results})

    def _upsert(self, lead, key, counts):
        if unknown := lead.keys() - FIELDS:
            return skipped("1006", f"No field {unknown}")
        if not key or not key.isascii():
            return skipped("1003", f"Not an address: {key}")
        if any(not isinstance(field, str | None) for field in lead.values()):
            return skipped("1001", f"Not a string, in {key}")
        if counts[key] > 1:
            return skipped("1036", "Twice in the input")
        status = "updated" if key in self.rows else "created"
        self.rows.setdefault(key, {}).update(lead)
        return {"id": list(self.rows).index(key), "status": status}
