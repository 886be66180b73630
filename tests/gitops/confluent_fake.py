"""A stand-in for what Confluent's registry has and Apicurio lacks: contexts, data contracts and access by subject.

It answers only the calls that it knows, and judges no schema. Its behaviour follows that registry's source.
"""

import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

from harness import Reply

GLOBAL = ":.__GLOBAL:"
RULE_FIELDS = {"name", "doc", "kind", "mode", "type", "tags", "params", "expr", "onSuccess", "onFailure", "disabled"}


class Refused(Exception):
    def __init__(self, code):
        self.reply = Reply(int(str(code)[:3]), {"error_code": code, "message": "refused"})


def context_of(subject):
    return re.match(r"(:\.[^:]*:)?", subject)[0]


def as_stored(rule_set):
    """Rules come back with their defaults, and their tags in order."""

    def rule(given):
        assert given.keys() <= RULE_FIELDS
        tags = {"tags": sorted(given["tags"])} if "tags" in given else {}
        return {"kind": "TRANSFORM", "mode": "WRITEREAD", "disabled": False} | given | tags

    return {key: part if key == "enableAt" else list(map(rule, part)) for key, part in rule_set.items()}


class ConfluentFake:
    """`subjects` and `configs` go by qualified names. The default context's config is under ""."""

    def __init__(self, serve):
        self.subjects, self.configs = {}, {}
        self.allows = lambda subject: True  # It is given "" for the global settings.
        self.keeps_rules = True
        self._ids, self._lock = {}, threading.Lock()
        self.server = serve(self._answer)
        self.url = self.server.url

    def register(self, subject, schema, **more):
        return self._register(subject, {"schema": schema if isinstance(schema, str) else json.dumps(schema), **more})

    def _answer(self, request):
        url = urlsplit(request.path)
        path = [unquote(segment) for segment in url.path.strip("/").split("/")]
        query = {name: values[0] for name, values in parse_qs(url.query, keep_blank_values=True).items()}
        context = None
        if path[0] == "contexts":
            context, path = f":.{path[1].strip(':').removeprefix('.')}:", path[2:]
        try:
            with self._lock:
                body = request.json() if request.body else None
                return Reply(200, self._route([request.method, *path], query, body, context))
        except Refused as refused:
            return refused.reply

    def _route(self, call, query, body, context):
        def named(subject):
            qualified = (subject if subject.startswith(":.") else (context or "") + subject).removeprefix(":.:")
            if not self.allows(qualified):
                raise Refused(40301)
            return qualified

        def resolved(subject):
            return self.configs.get(named(subject), {}).get("alias", named(subject))

        match call:
            case ["GET", "subjects"]:
                return sorted(filter(self.allows, (s for s in self.subjects if context in (None, context_of(s)))))
            case ["GET", "schemas"]:
                prefix = named(query["subjectPrefix"])
                return [v for name, versions in self.subjects.items() if name.startswith(prefix) for v in versions]
            case ["GET", "config", *subject]:
                return self._config(named("".join(subject)), "defaultToGlobal" in query)
            case ["PUT", "config", *subject]:
                self.configs[named("".join(subject))] = {"compatibilityLevel": body["compatibility"]}
                return body
            case ["GET", "subjects", subject, "versions"]:
                return [held["version"] for held in self._versions(resolved(subject))]
            case ["GET", "subjects", subject, "versions", "latest"]:
                return self._in_any_context(resolved(subject), lambda versions: versions[-1:])
            case ["GET", "subjects", subject, "versions", number]:
                return self._in_any_context(resolved(subject), lambda versions: versions[int(number) - 1 :][:1])
            case ["GET", "subjects", subject, "versions", number, "referencedby"]:
                return [user["id"] for user in self._users(resolved(subject), int(number))]
            case ["GET", "schemas", "ids", id, "versions"]:
                home = context_of(named(query.get("subject", "")))
                return [v for v in self._all() if v["id"] == int(id) and context_of(v["subject"]) == home]
            case ["POST", "subjects", subject]:
                return self._in_any_context(resolved(subject), lambda versions: self._look_up(body, versions))
            case ["POST", "subjects", subject, "versions"]:
                return {"id": self._register(resolved(subject), body)}
            case ["POST", "compatibility", "subjects", subject, "versions"]:
                named(subject)
                return {"is_compatible": True}
            case ["DELETE", "subjects", subject]:
                numbers = [held["version"] for held in self._versions(named(subject))]
                if any(self._users(named(subject), number) for number in numbers):
                    raise Refused(42206)
                del self.subjects[named(subject)]
                return numbers
        raise Refused(400)

    def _all(self):
        return [held for versions in self.subjects.values() for held in versions]

    def _versions(self, subject):
        if subject not in self.subjects:
            raise Refused(40401)
        return self.subjects[subject]

    def _in_any_context(self, subject, pick):
        """A subject of the default context falls through to its namesakes."""
        namesakes = [name for name in sorted(self.subjects) if name == context_of(name) + subject]
        for name in [subject, *namesakes]:
            if found := pick(self.subjects.get(name, [])):
                return found[-1]
        raise Refused(40403 if subject in self.subjects else 40401)

    def _config(self, subject, inherited):
        for name in [subject, context_of(subject), GLOBAL] if inherited else [subject]:
            if name in self.configs:
                return self.configs[name]
        if subject and not inherited:
            raise Refused(40408)
        return {"compatibilityLevel": "BACKWARD"}

    def _targets(self, subject, body):
        for reference in body.get("references", []):
            name = reference["subject"]
            yield name if context_of(name) else context_of(subject) + name, reference["version"]

    def _users(self, subject, number):
        return [held for held in self._all() if (subject, number) in self._targets(held["subject"], held)]

    def _content(self, body, previous=()):
        """A schema is reformatted, and takes the latest version's rules and metadata unless it brings its own."""
        assert body.keys() <= {"schema", "schemaType", "references", "ruleSet", "metadata"}
        kind = body.get("schemaType", "AVRO")
        text = body["schema"]
        text = re.sub(r"\s*([;{}])\s*", r"\1\n", text) if kind == "PROTOBUF" else json.dumps(json.loads(text))
        content = {"schema": text, "schemaType": kind, "references": body.get("references", [])}
        for part in ("ruleSet", "metadata"):
            content[part] = body.get(part, previous[-1][part] if previous else None)
        content["ruleSet"] = as_stored(content["ruleSet"]) if content["ruleSet"] and self.keeps_rules else None
        return content

    def _look_up(self, body, versions):
        for content in (self._content(body), self._content(body, versions)):
            if found := [held for held in versions if content.items() <= held.items()]:
                return found
        return []

    def _register(self, subject, body):
        if any(not 0 < number <= len(self.subjects.get(name, [])) for name, number in self._targets(subject, body)):
            raise Refused(42201)
        versions = self.subjects.setdefault(subject, [])
        content = self._content(body, versions)
        ids = self._ids.setdefault(context_of(subject), {})
        id = ids.setdefault(json.dumps(content, sort_keys=True), len(ids) + 1)
        if all(held["id"] != id for held in versions):
            versions.append({"subject": subject, "version": len(versions) + 1, "id": id, **content})
        return id
