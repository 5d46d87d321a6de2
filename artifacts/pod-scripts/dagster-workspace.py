"""Gathers the code locations that applications declare, each in a ConfigMap of its own, into Dagster's workspace."""

import hashlib
import json
import os
import ssl
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
NAMESPACE = (ACCOUNT / "namespace").read_text()
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
WORKSPACE = f"{CONFIG_MAPS}/{os.environ['WORKSPACE']}"
MARK = f"# Gathered from the ConfigMaps labelled {os.environ['SELECTOR']}.\n"


def ask(path, patch=None):
    request = urllib.request.Request(
        f"https://kubernetes.default{path}",
        data=patch and json.dumps(patch).encode(),
        method="PATCH" if patch else "GET",
        headers={
            "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json",
        },
    )
    context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    with urllib.request.urlopen(request, context=context, timeout=30) as answer:
        return json.load(answer)


def entries_of(fragment):
    """Nothing is written if one can't be read: its location would vanish, and its schedules with it."""
    try:
        entries = yaml.safe_load(fragment.get("data", {}).get("fragment.yaml", ""))
    except yaml.YAMLError:
        entries = None
    if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
        return entries
    sys.exit(f"The key fragment.yaml of {fragment['metadata']['name']} must be a list, such as `- grpc_server: ...`.")


def main():
    fragments = ask(f"{CONFIG_MAPS}?labelSelector={urllib.parse.quote(os.environ['SELECTOR'])}")["items"]
    current = ask(WORKSPACE)["data"]["workspace.yaml"]
    if not fragments and not current.startswith(MARK):
        return
    entries = [entry for fragment in fragments for entry in entries_of(fragment)]
    wanted = MARK + yaml.safe_dump({"load_from": entries})
    if wanted != current:
        ask(WORKSPACE, {"data": {"workspace.yaml": wanted}})
    # Both read it when they start. With the same digest, the patch changes nothing.
    annotations = {"nestor/workspace": hashlib.sha256(wanted.encode()).hexdigest()}
    for name in os.environ["READERS"].split():
        patch = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        ask(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{name}", patch)
    print(f"{len(entries)} code locations")


main()
