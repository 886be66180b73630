"""A lake on the stand-ins for Azure Blob Storage and Google Cloud Storage."""

import base64
import hmac
import json
from urllib.parse import quote, unquote, urlencode
from xml.etree import ElementTree

import requests
from lakes import Bucket, Remote

from harness import Reply, unique
from harness.services import AZURE_ACCOUNT, AZURE_KEY


def account_sas(permissions="rwdlc"):
    """A shared access signature for all of Azurite's account."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "se": "2099-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "{0}\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(AZURE_ACCOUNT, **fields)
    signature = hmac.digest(base64.b64decode(AZURE_KEY), signed.encode(), "sha256")
    return urlencode(fields | {"sig": base64.b64encode(signature)})


def forward(request, origin, path=None, headers=None):
    """Passes a Receiver's request on to a real service, and returns its reply."""
    headers = {**(request.headers if headers is None else headers), "Accept-Encoding": "identity"}
    prepared = requests.Request(request.method, origin, headers, data=request.body).prepare()
    prepared.url = origin + (path or request.path)  # As it is, since a signature may cover its escapes.
    with requests.Session() as session:
        reply = session.send(prepared, timeout=60, allow_redirects=False)
    dropped = {"transfer-encoding", "connection", "content-type", "content-length"}
    kept = {name: value for name, value in reply.headers.items() if name.lower() not in dropped}
    kept["Content-Type"] = reply.headers.get("Content-Type", "")
    if request.method == "HEAD":
        kept["Content-Length"] = reply.headers.get("Content-Length", "0")
    return Reply(reply.status_code, reply.content, kept)


class Container(Remote):
    def __init__(self, azurite, scratch):
        super().__init__(scratch / "download")
        self.name, self._account = unique("lake"), azurite
        self.url, self.settings = f"az://{self.name}/a/prefix", {"endpoint": azurite, "account": AZURE_ACCOUNT}
        self.create()

    def call(self, method, path="", query="", **options):
        url = f"{self._account}/{self.name}{quote(path)}?{account_sas()}&{query}"
        reply = requests.request(method, url, timeout=60, **options)
        assert reply.ok, reply.text
        return reply

    def create(self):
        self.call("PUT", query="restype=container")

    def files(self):
        listing = ElementTree.fromstring(self.call("GET", query="restype=container&comp=list").content)
        assert not listing.findtext("NextMarker")
        return sorted(name.text.removeprefix("a/prefix/") for name in listing.iterfind("Blobs/Blob/Name"))

    def read(self, name):
        return self.call("GET", f"/a/prefix/{name}").content

    def put(self, name, contents):
        self.call("PUT", f"/a/prefix/{name}", data=contents, headers={"x-ms-blob-type": "BlockBlob"})

    def remove(self, names):
        for name in names:
            self.call("DELETE", f"/a/prefix/{name}")


class GoogleBucket(Bucket):
    """Google's XML API is S3's but for a few details. `front` mends those, and passes each request on to MinIO."""

    def __init__(self, minio, serve, scratch):
        super().__init__(minio, scratch)
        resources = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        anyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
        self.client.put_bucket_policy(
            Bucket=self.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [anyone]})
        )
        self._minio, self.front = minio.url, serve(self.answer)
        self.url, self.settings = f"gs://{self.name}/a/prefix", {"endpoint": self.front.url}

    def answer(self, request):
        path, mark, query = request.path.partition("?")
        path = quote(unquote(path))
        # Google refuses to delete what is not there, and S3 does not.
        if request.method == "DELETE" and requests.head(self._minio + path, timeout=60).status_code == 404:
            return Reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        headers = {}
        if source := request.headers.get("x-goog-copy-source"):
            headers["x-amz-copy-source"] = quote(unquote(source))
        return forward(request, self._minio, path + mark + query, headers)
