"""A folder of manifests and schema files as a team keeps it, and builders for what goes in it."""

import json
import os
import subprocess
from urllib.parse import quote

import yaml

from harness import pipe

# Keeps the developer's own git settings, such as signing, out of the tests.
GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def record(name="Order", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}


def order(**customer):
    return record(id="string", customer=record("Customer", **customer))


def inline(name, schema, **more):
    return {"name": name, "schema": schema if isinstance(schema, str) else json.dumps(schema), **more}


def policy(*subjects, name="orders", **spec):
    return {
        "apiVersion": "penstock.dev/v1alpha1",
        "kind": "SchemaPolicy",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"owner": {"team": "checkout"}, **spec, "subjects": list(subjects)},
    }


def partner(topic, **spec):
    manifest = pipe(topic, "https://partner.example/orders", tombstones="Skip", **spec)
    return {**manifest, "metadata": {"name": "partner", "namespace": "shop"}}


def latest(registry, subject):
    return registry.call("GET", f"/subjects/{quote(subject, safe='')}/versions/latest")


def subjects(registry, prefix=""):
    return sorted(name for name in registry.call("GET", "/subjects") if name.startswith(prefix))


def writes(proxy):
    """The calls that could have changed the registry."""
    registers = [r for r in proxy.requests if r.method == "POST" and r.path.endswith("/versions")]
    others = [r for r in proxy.requests if r.method in ("PUT", "DELETE")]
    return [f"{r.method} {r.path}" for r in registers + others if "/compatibility/" not in r.path]


class Checkout:
    def __init__(self, penstock, folder, registry):
        self.penstock, self.folder, self.registry = penstock, folder, registry
        folder.mkdir()

    def write(self, name, content):
        """Text is written as it is; anything else as YAML or JSON, by the file's name."""
        if not isinstance(content, str):
            is_yaml = name.endswith(".yaml")
            content = yaml.safe_dump(content, sort_keys=False) if is_yaml else json.dumps(content, indent=2)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)

    def line(self, name, text):
        """The number of the file's first line that holds the text."""
        lines = (self.folder / name).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)

    def run(self, *arguments, code=0, registry=None, **options):
        """Runs a command in the folder, and requires any given exit code. A `registry` of "" leaves out the flag."""
        registry = self.registry if registry is None else registry
        flag = ["--registry", registry] if registry else []
        done = self.penstock.call(*arguments, *flag, cwd=self.folder, **options)
        assert code in (None, done.returncode), done.stdout + done.stderr
        return done

    def report(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--output", "json", **options).stdout)

    def errors(self, *arguments, **options):
        """The code and field of each error of a command that must say no."""
        findings = self.report(*arguments, code=1, **options)["findings"]
        return [(found["code"], found["field"]) for found in findings if found["severity"] == "error"]

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.folder, env={**os.environ, **GIT_ENVIRONMENT}, check=True)

    def commit(self):
        if not (self.folder / ".git").exists():
            self.git("init", "--quiet", "--initial-branch", "main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Change schemas")
