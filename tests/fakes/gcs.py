"""Cloud Storage's JSON API, as far as Nighttrain uses it, with its documented rules."""

import base64
import json
import re
import time
from dataclasses import dataclass
from itertools import count

import google_crc32c

from tests.fakes.server import Refusal, Server, page

SECONDS_BETWEEN_WRITES = 0.01
"""Of one name. The service allows one a second, so most tests speed up both the fake and its clients."""

_OBJECT = r"/b/([^/]+)/o/([^/]+)"
_HEADERS = {"cacheControl": "Cache-Control", "contentType": "Content-Type"}


@dataclass
class Stored:
    content: bytes
    metadata: dict
    generation: int
    written: float
    headers: dict

    @property
    def crc32c(self):
        return base64.b64encode(google_crc32c.Checksum(self.content).digest()).decode()


class FakeGcs(Server):
    routes = (
        ("GET", r"/storage/v1/b/([^/]+)", "describe_bucket"),
        ("GET", r"/storage/v1/b/([^/]+)/o", "list"),
        ("GET", rf"/storage/v1{_OBJECT}", "describe"),
        ("GET", rf"/download/storage/v1{_OBJECT}", "download"),
        ("DELETE", rf"/storage/v1{_OBJECT}", "delete"),
        ("POST", rf"/storage/v1{_OBJECT}/rewriteTo{_OBJECT}", "rewrite"),
        ("POST", r"/upload/storage/v1/b/([^/]+)/o", "upload"),
        ("PUT", r"/sessions/(\d+)", "upload_part"),
        ("GET", r"/(bucket-\d+)/(.+)", "serve"),
    )

    def __init__(self):
        super().__init__()
        self.buckets = {}
        self.page_size = 20
        self.seconds_between_writes = SECONDS_BETWEEN_WRITES
        self.hasty_writes = []
        """The names whose writes were refused for coming too soon."""
        self._numbers, self._sessions = count(1), {}

    def new_bucket(self):
        self.buckets[name := f"bucket-{next(self._numbers)}"] = {}
        return f"gs://{name}"

    def put(self, uri, content):
        bucket, name = uri.removeprefix("gs://").split("/", 1)
        with self.lock:
            self._bucket(bucket).pop(name, None)  # The tests' own writes are not held to the rate limit.
            self._store(bucket, {"name": name}, content.encode() if isinstance(content, str) else content, {})

    def describe_bucket(self, request, bucket):
        self._bucket(bucket)
        return {"name": bucket}

    def list(self, request, bucket):
        prefix, delimiter = request.query.get("prefix", ""), request.query.get("delimiter")
        entries = set()
        for name in self._bucket(bucket):
            if name.startswith(prefix):
                folder, found, _ = name[len(prefix) :].partition(delimiter or "\0")
                entries.add((prefix + folder + found, bool(found)))
        shown, more = page(sorted(entries), request, self.page_size)
        items = [self._resource(bucket, name) for name, is_folder in shown if not is_folder]
        return {"items": items, "prefixes": [name for name, is_folder in shown if is_folder], **more}

    def describe(self, request, bucket, name):
        self._object(bucket, name, request)
        return self._resource(bucket, name)

    def download(self, request, bucket, name):
        stored = self._object(bucket, name, request)
        return 200, {"X-Goog-Hash": f"crc32c={stored.crc32c}", "X-Goog-Generation": stored.generation}, stored.content

    def serve(self, request, bucket, name):
        """The public address of an object, from which devices download."""
        stored = self._object(bucket, name, request)
        return 200, stored.headers, stored.content

    def delete(self, request, bucket, name):
        self._object(bucket, name, request)
        del self.buckets[bucket][name]
        return 204, {}, b""

    def rewrite(self, request, bucket, name, new_bucket, new_name):
        content = self._object(bucket, name, request).content
        size = {"objectSize": len(content), "totalBytesRewritten": len(content)}
        if len(content) > 1_000_000 and "rewriteToken" not in request.query:  # A large one may take several calls.
            return size | {"done": False, "rewriteToken": "more", "totalBytesRewritten": 1_000_000}
        return size | {"done": True, "resource": self._store(new_bucket, {"name": new_name}, content, request.query)}

    def upload(self, request, bucket):
        self._bucket(bucket)
        if request.query["uploadType"] == "resumable":
            self._sessions[number := str(next(self._numbers))] = bucket, request, bytearray()
            return 200, {"Location": f"{self.url}/sessions/{number}"}, b""
        boundary = request.headers.get_boundary().encode()
        (_, described), (header, content) = (
            part[:-2].split(b"\r\n\r\n", 1) for part in request.body.split(b"--" + boundary)[1:3]
        )
        content_type = {"contentType": header.decode().partition(":")[2].strip()}
        return self._store(bucket, content_type | json.loads(described), content, request.query)

    def upload_part(self, request, number):
        bucket, first, content = self._sessions[number]
        start, total = re.fullmatch(r"bytes (\d+)?\S*/(\S+)", request.headers["Content-Range"]).groups()
        content[int(start or len(content)) :] = request.body
        if total != str(len(content)):
            return 308, {"Range": f"bytes=0-{len(content) - 1}"}, b""
        return self._store(bucket, first.json, bytes(content), first.query)

    def _store(self, bucket, described, content, query):
        objects, name = self._bucket(bucket), described["name"]
        headers = {header: described[field] for field, header in _HEADERS.items() if described.get(field)}
        stored = Stored(content, described.get("metadata"), next(self._numbers), time.time(), headers)
        before = objects.get(name)
        if "ifGenerationMatch" in query and int(query["ifGenerationMatch"]) != (before.generation if before else 0):
            raise Refusal(412, "At least one of the pre-conditions you specified did not hold")
        if before and stored.written - before.written < self.seconds_between_writes:
            self.hasty_writes.append(name)
            raise Refusal(429, "The object exceeded the rate limit for object mutation operations")
        if described.get("crc32c", stored.crc32c) != stored.crc32c:
            raise Refusal(400, "The provided CRC32C does not match the calculated one")
        objects[name] = stored
        return self._resource(bucket, name)

    def _bucket(self, bucket):
        if bucket not in self.buckets:
            raise Refusal(404, "The specified bucket does not exist")
        return self.buckets[bucket]

    def _object(self, bucket, name, request):
        stored = self._bucket(bucket).get(name)
        if stored is None or int(request.query.get("generation", stored.generation)) != stored.generation:
            raise Refusal(404, f"No such object: {bucket}/{name}")
        return stored

    def _resource(self, bucket, name):
        stored = self.buckets[bucket][name]
        sizes = {"size": str(len(stored.content)), "generation": str(stored.generation)}
        return {"bucket": bucket, "name": name, "crc32c": stored.crc32c, "metadata": stored.metadata, **sizes}
