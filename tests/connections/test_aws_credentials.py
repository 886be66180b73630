"""The sources of AWS credentials. SSO, STS and the service that is called are each a receiver on loopback."""

import hashlib
import json
import time
from urllib.parse import parse_qs

import pytest

from harness import Reply, eventually, pipe

FAR_AHEAD = "2999-01-01T00:00:00Z"


@pytest.fixture
def run(penstock, kafka, serve, tmp_path, monkeypatch):
    """Runs a Pipe whose only credentials are those of `config` or `env`. Gives it, and the service that it calls."""

    def run(config="", **env):
        topic, service = kafka.topic(), serve(lambda _: 503)
        kafka.produce(topic, [1])
        (tmp_path / "config").write_text(config)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        sink = {"name": "out", "sqs": {"queueUrl": f"{service.url}/1/queue", "endpoint": service.url}}
        env |= {"HOME": str(tmp_path), "AWS_CONFIG_FILE": str(tmp_path / "config")}
        return penstock.run(pipe(topic, sink), env=env, arguments=["--verbose"]), service

    return run


def key_id(service):
    return eventually(lambda: service.requests)[0].headers["Authorization"].split("Credential=")[1].split("/")[0]


def test_a_credential_process(run, tmp_path):
    (tmp_path / "keys").write_text(
        json.dumps({"Version": 1, "AccessKeyId": "of-process", "SecretAccessKey": "hunter2"})
    )
    sidecar, service = run(f"[default]\ncredential_process = cat {tmp_path}/keys\n")
    assert key_id(service) == "of-process" and "hunter2" not in sidecar.log


def test_a_credential_process_that_fails_is_not_quoted(run):
    sidecar, _ = run("[default]\ncredential_process = echo hunter2 >&2 && false\n")
    assert "hunter2" not in str(sidecar.stuck(reason="AwsCredentialsMissing", about="credential_process")) + sidecar.log


def test_an_sso_profile(run, serve, tmp_path):
    keys = {"accessKeyId": "of-sso", "secretAccessKey": "s", "sessionToken": "t"}
    portal = serve(lambda _: Reply(200, {"roleCredentials": keys | {"expiration": int(time.time() + 3600) * 1000}}))
    cache = tmp_path / ".aws/sso/cache" / f"{hashlib.sha1(b'work').hexdigest()}.json"
    cache.parent.mkdir(parents=True)
    cache.write_text(json.dumps({"accessToken": "from-login", "expiresAt": FAR_AHEAD}))
    profile = "[profile dev]\nsso_session = work\nsso_account_id = 1\nsso_role_name = Reader\n"
    session = f"[sso-session work]\nsso_start_url = {portal.url}\nsso_region = us-east-1\n"
    endpoints = {"AWS_ENDPOINT_URL_SSO": portal.url, "AWS_ENDPOINT_URL_SSO_OIDC": portal.url}

    _, service = run(profile + session, AWS_PROFILE="dev", **endpoints)

    assert key_id(service) == "of-sso"
    assert portal.requests[0].headers["x-amz-sso_bearer_token"] == "from-login"


@pytest.mark.parametrize(("env", "name"), [({}, "penstock"), ({"AWS_ROLE_SESSION_NAME": "shop.orders"}, "shop.orders")])
def test_a_web_identitys_session_has_a_fixed_name(run, serve, tmp_path, env, name):
    keys = {"AccessKeyId": "of-role", "SecretAccessKey": "s", "SessionToken": "t", "Expiration": FAR_AHEAD}
    xml = "".join(f"<{tag}>{text}</{tag}>" for tag, text in keys.items())
    for tag in ("Credentials", "AssumeRoleWithWebIdentityResult", "AssumeRoleWithWebIdentityResponse"):
        xml = f"<{tag}>{xml}</{tag}>"
    sts = serve(lambda _: Reply(200, xml.encode()))
    (tmp_path / "token").write_text("jwt")
    role = {"AWS_ROLE_ARN": "arn:aws:iam::1:role/pipes", "AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token")}

    _, service = run(AWS_ENDPOINT_URL_STS=sts.url, **role, **env)

    assert key_id(service) == "of-role"
    assert parse_qs(sts.requests[0].text)["RoleSessionName"] == [name]
