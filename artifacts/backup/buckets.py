"""Buckets, through S3. A control node finds the stores and their keys, and the node of a store's pod talks to it,
since no network policy stands between the two."""

from __future__ import annotations

import base64
import hashlib
import hmac
import http.client
import json
import re
import sys
import time
from collections.abc import Iterator
from typing import IO
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

import packs
from cluster import KUBECTL, SEAWEEDFS_CLAIM, all_of, get, is_ready, name_of, output, users_of

SEAWEEDFS = "seaweedfs"
# It may read every bucket. An owner may not: Rook shuts it out of a bucket that has outlived its claim.
CEPH_READER = "nestor-backup"
REGION = "us-east-1"
KEPT_HEADERS = re.compile(r"content-(type|encoding|disposition|language)|cache-control|x-amz-meta-.*")
PART_BYTES = 32 << 20
MOST_PARTS = 10000
TRIES = 6


def served_by(pods: list[dict], port: int) -> dict:
    for pod in filter(is_ready, pods):
        return {"node": pod["spec"]["nodeName"], "address": pod["status"]["podIP"], "port": port}
    return sys.exit("the store has no pod that is ready")


def seaweedfs() -> dict:
    secret = get("secret", "seaweedfs-s3", "--namespace=s3")["data"]
    access, key = (base64.b64decode(secret[name]).decode() for name in ("ACCESS_KEY_ID", "ACCESS_SECRET_KEY"))
    return {**served_by(users_of(SEAWEEDFS_CLAIM, get("pods", "--namespace=s3")["items"]), 8333), "access": access, "secret": key}


def ask_ceph(store: str, *words: str) -> list | dict:
    namespace, name = store.split("/")
    zone = ["--rgw-%s=%s" % (flag, name) for flag in ("realm", "zonegroup", "zone")]
    return json.loads(output(*KUBECTL, "exec", "--namespace=" + namespace, "deployment/rook-ceph-tools", "--", "radosgw-admin", *words, *zone))


def ceph(store: str, user: str, *flags: str) -> dict:
    """The way to a store as that user, who is created if need be."""
    namespace, name = store.split("/")
    pods = get("pods", "--namespace=" + namespace, "--selector=app=rook-ceph-rgw,rook_object_store=" + name)["items"]
    ports = get("service", "rook-ceph-rgw-" + name, "--namespace=" + namespace)["spec"]["ports"]
    way = served_by(pods, next((port["targetPort"] for port in ports if port["name"] == "http"), 0))
    verb = ("info",) if user in ask_ceph(store, "user", "list") else ("create", "--display-name=" + user, *flags)
    key = ask_ceph(store, "user", *verb, "--uid=" + user)["keys"][0]
    return {**way, "access": key["access_key"], "secret": key["secret_key"]}


def owners_in(store: str) -> dict[str, str]:
    return {":".join(filter(None, (it.get("tenant"), it["bucket"]))): it["owner"] for it in ask_ceph(store, "bucket", "stats")}


def ceph_stores(_request: dict) -> None:
    print(json.dumps([name_of(store) for store in all_of("cephobjectstores.ceph.rook.io")]))


def open_store(request: dict) -> None:
    """Prints the way to read a store. For Ceph, whose S3 lists only a user's own, it has the buckets too."""
    store = request["store"]
    if store == SEAWEEDFS:
        return print(json.dumps({"way": seaweedfs()}))
    claims = {claim["spec"].get("bucketName"): name_of(claim) for claim in all_of("objectbucketclaims.objectbucket.io")}
    found = [{"name": name, "owner": owner, **({"claim": claims[name]} if name in claims else {})} for name, owner in owners_in(store).items()]
    return print(json.dumps({"way": ceph(store, CEPH_READER, "--admin"), "buckets": found}))


def open_bucket(request: dict) -> None:
    """Prints the way to write a bucket as its owner. One that has a claim gets its owner from Rook."""
    store = request["store"]
    if store == SEAWEEDFS:
        return print(json.dumps(seaweedfs()))
    owner = owners_in(store).get(request["name"]) or (not request.get("claimed") and request["owner"])
    return print(json.dumps(ceph(store, owner))) if owner else sys.exit("Rook has not made the bucket of its claim")


class S3:
    def __init__(self, way: dict, bucket: str = "") -> None:
        self.way, self.bucket = way, bucket
        self.connection = http.client.HTTPConnection(way["address"], way["port"], timeout=300)

    def signed(self, method: str, path: str, query: str, given: dict[str, str], body: bytes) -> dict[str, str]:
        now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
        host = ("[%(address)s]:%(port)d" if ":" in self.way["address"] else "%(address)s:%(port)d") % self.way
        headers = dict(sorted({**given, "host": host, "x-amz-date": now, "x-amz-content-sha256": digest}.items()))
        lines = "".join("%s:%s\n" % (name, re.sub(" +", " ", value.strip(" "))) for name, value in headers.items())
        request = "\n".join((method, path, query, lines, ";".join(headers), digest))
        scope = (now[:8], REGION, "s3", "aws4_request")
        text = "\n".join(("AWS4-HMAC-SHA256", now, "/".join(scope), hashlib.sha256(request.encode("latin-1")).hexdigest()))
        key = ("AWS4" + self.way["secret"]).encode()
        for word in (*scope, text):
            key = hmac.digest(key, word.encode(), "sha256")
        credential = "/".join((self.way["access"], *scope))
        return {**headers, "authorization": "AWS4-HMAC-SHA256 Credential=%s, SignedHeaders=%s, Signature=%s" % (credential, ";".join(headers), key.hex())}

    def send(self, method: str, key: str = "", query: dict | None = None, headers: dict | None = None, body: bytes = b"", allowed: int = 200) -> http.client.HTTPResponse:
        path = quote("/" + self.bucket + ("/" + key if key else ""))
        words = "&".join("%s=%s" % (name, quote(str(value), safe="")) for name, value in sorted((query or {}).items()))
        for tried in range(TRIES):
            time.sleep(tried * (tried - 1))
            try:
                self.connection.request(method, path + ("?" + words if words else ""), body or None, self.signed(method, path, words, headers or {}, body))
                answer = self.connection.getresponse()
                if answer.status in (200, allowed):
                    return answer
                cause = "%d %s" % (answer.status, "".join(re.findall("<Code>(.*?)</Code>", answer.read().decode(errors="replace"))))
                if answer.status < 500:
                    break
            except (OSError, http.client.HTTPException) as error:
                cause = str(error)
                self.connection.close()
        return sys.exit("%s %s: %s" % (method, path, cause))

    def ask(self, method: str, key: str = "", **request: object) -> ElementTree.Element:
        answer = ElementTree.fromstring(self.send(method, key, **request).read().strip())
        return answer if not answer.tag.endswith("Error") else sys.exit("%s %s: %s" % (method, key, answer.findtext("{*}Code")))

    def objects(self) -> Iterator[tuple[str, str]]:
        """Each key, and its version."""
        query = {"list-type": 2, "encoding-type": "url"}
        while True:
            page = self.ask("GET", query=query)
            decoded = unquote_plus if page.findtext("{*}EncodingType") == "url" else str
            for item in page.iterfind("{*}Contents"):
                yield decoded(item.findtext("{*}Key")), " ".join(item.findtext("{*}" + field, "") for field in ("ETag", "Size", "LastModified"))
            if page.findtext("{*}IsTruncated") != "true":
                return
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def upload(self, key: str, entry: dict, content: IO[bytes]) -> None:
        if entry["size"] <= PART_BYTES:
            self.send("PUT", key, headers=entry["headers"], body=content.read()).read()
            return
        upload = {"uploadId": self.ask("POST", key, query={"uploads": ""}, headers=entry["headers"]).findtext("{*}UploadId")}
        parts = []
        while block := content.read(max(PART_BYTES, entry["size"] // MOST_PARTS + 1)):
            answer = self.send("PUT", key, {**upload, "partNumber": len(parts) + 1}, body=block)
            answer.read()
            parts.append("<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>" % (len(parts) + 1, answer.getheader("ETag")))
        self.ask("POST", key, query=upload, body=("<CompleteMultipartUpload>%s</CompleteMultipartUpload>" % "".join(parts)).encode())


def list_all(_request: dict) -> None:
    listed = S3(packs.read_line()).ask("GET").iterfind("{*}Buckets/{*}Bucket")
    print(json.dumps([{"name": bucket.findtext("{*}Name")} for bucket in listed]))


def copy(request: dict) -> None:
    store, known, entries = S3(packs.read_line(), request["name"]), packs.read_line(), {}
    for key, version in store.objects():
        if known.get(key, {}).get("version") == version:
            entries[key] = known[key]
            continue
        answer = store.send("GET", key, allowed=404)
        if answer.status == 200:
            headers = {name.lower(): value for name, value in answer.getheaders() if KEPT_HEADERS.fullmatch(name.lower())}
            entries[key] = {"version": version, "size": answer.length, "headers": headers}
            if answer.length is None or not packs.add(sys.stdout.buffer.write, key, entries[key], answer):
                sys.exit("the store did not give all of %s" % key)
        answer.read()
    packs.finish(entries)


def is_ahead(key: str, last_segments: dict[str, str]) -> bool:
    """Barman's archive was copied after its database, which will write other WAL under the names that follow its copy."""
    archived = re.search(r"([^/]+)/wals/[0-9A-F]{16}/([0-9A-F]{24})", key)
    return bool(archived) and archived[2] > last_segments.get(archived[1], archived[2])


def put(request: dict) -> None:
    store, entries = S3(packs.read_line(), request["name"]), packs.read_line()
    found = store.send("HEAD", allowed=404)
    found.read()
    if found.status == 404:
        store.send("PUT").read()
    for key, content in packs.contents(entries):
        if not is_ahead(key, request["lastSegments"]):
            store.upload(key, entries[key], content)
