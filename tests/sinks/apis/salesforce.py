"""Salesforce's contacts, with the external id `Customer_Id__c`.

From the REST API Developer Guide, under https://developer.salesforce.com/docs/atlas.en-us.api_rest.meta/api_rest/:
- resources_composite_sobjects_collections_upsert.htm: 200 records, `attributes`, no `Id`, results in order in a 200.
- resources_sobject_upsert_delete.htm: deleting by external id.
- errorcodes.htm: 204, 400, 401, 403, 404, 405 and 415.
Those pages do not list the names of the errors, the lengths of fields, or the rule on an id that occurs twice. They are
the SOAP API's, from memory.
"""

import re
from collections import Counter
from urllib.parse import unquote

from apis.base import Api, parsed
from harness import Reply

EXTERNAL_ID = "Customer_Id__c"
LENGTHS = {EXTERNAL_ID: 40, "LastName": 80, "Email": 80}


def error(status, code):
    return Reply(status, [{"errorCode": code, "message": code.replace("_", " ").capitalize()}])


class Salesforce(Api):
    token_path = "/services/oauth2/token"

    def grant_details(self):
        return {"token_type": "Bearer", "instance_url": "https://shop.my.salesforce.example"}

    def serve(self, request):
        if not self.is_authorized(request):
            return error(401, "INVALID_SESSION_ID")
        if self.is_over_quota():
            return error(403, "REQUEST_LIMIT_EXCEEDED")
        version = r"/services/data/v\d\d\.0"
        if re.fullmatch(f"{version}/composite/sobjects/Contact/{EXTERNAL_ID}", request.path):
            return self._upsert(request) if request.method == "PATCH" else error(405, "METHOD_NOT_ALLOWED")
        if row := re.fullmatch(f"{version}/sobjects/Contact/{EXTERNAL_ID}/([^/?]+)", request.path):
            return self._delete(unquote(row[1])) if request.method == "DELETE" else error(405, "METHOD_NOT_ALLOWED")
        return error(404, "NOT_FOUND")

    def _delete(self, key):
        if key not in self.rows:
            return error(404, "NOT_FOUND")
        if self.is_locked(key):
            return error(400, "UNABLE_TO_LOCK_ROW")
        del self.rows[key]
        self.seen["deleted"] += 1
        return Reply(204)

    def _upsert(self, request):
        if request.headers.get("Content-Type") != "application/json":
            return error(415, "UNSUPPORTED_MEDIA_TYPE")
        body = parsed(request)
        if not isinstance(body, dict) or not body.keys() <= {"allOrNone", "records"} or not body.get("records"):
            return error(400, "JSON_PARSER_ERROR")
        records = body["records"]
        if len(records) > 200:
            return error(400, "EXCEEDED_ID_LIMIT")
        if any(not isinstance(it, dict) or it.get("attributes", {}).get("type") != "Contact" for it in records):
            return error(400, "INVALID_TYPE")
        records = [{name: it[name] for name in it if name != "attributes"} for it in records]
        if any(it.keys() - LENGTHS.keys() for it in records):
            return error(400, "INVALID_FIELD")
        if any(isinstance(field, dict | list) for it in records for field in it.values()):
            return error(400, "JSON_PARSER_ERROR")
        counts = Counter(it.get(EXTERNAL_ID) for it in records)
        faults = [self._fault(it, counts) for it in records]
        if body.get("allOrNone") and any(faults):
            faults = [fault or "ALL_OR_NONE_OPERATION_ROLLED_BACK" for fault in faults]
        return Reply(200, [self._result(*each) for each in zip(records, faults, strict=True)])

    def _fault(self, record, counts):
        key = record.get(EXTERNAL_ID)
        if not key:
            return "MISSING_ARGUMENT"
        if counts[key] > 1:
            return "DUPLICATE_VALUE"
        if not {**self.rows.get(key, {}), **record}.get("LastName"):
            return "REQUIRED_FIELD_MISSING"
        if any(len(str(field)) > LENGTHS[name] for name, field in record.items()):
            return "STRING_TOO_LONG"
        return "UNABLE_TO_LOCK_ROW" if self.is_locked(key) else None

    def _result(self, record, fault):
        key = record.get(EXTERNAL_ID)
        if fault:
            return {"success": False, "errors": [{"statusCode": fault, "message": f"Contact {key}", "fields": []}]}
        created = key not in self.rows
        self.rows.setdefault(key, {}).update(record)
        return {"id": "003xx000004TmiQAAS", "success": True, "errors": [], "created": created}
