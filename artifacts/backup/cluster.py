"""What a control node asks of the cluster for a backup: its settings, its volumes, and a pod to mount an idle one."""

from __future__ import annotations

import json
import re
import subprocess
import sys

KUBECTL = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf")
# For each key of the manifest, what comes before its value in kubeadm's configuration.
KUBEADM_FIELDS = {
    "version": "kubernetesVersion: v?",
    "podCidr": "podSubnet: ['\"]?",
    "serviceCidr": "serviceSubnet: ['\"]?",
    "clusterDomain": "dnsDomain: ['\"]?",
    "endpoint": "controlPlaneEndpoint: ['\"]?",
}
SCRATCH_NAMESPACE = "nestor-restore"
SEAWEEDFS_CLAIM = "s3/seaweedfs-data"
REGISTRY_CLAIM = "registry/registry-pvc"
MOUNTER = "nestor-backup-"
MOUNT_SECONDS = 180


def output(*command: str, text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit("%s failed: %s" % (command[0], " ".join(result.stderr.splitlines()[-3:])))
    return result.stdout


def get(*what: str) -> dict:
    return json.loads(output(*KUBECTL, "get", *what, "--output=json"))


def all_of(kind: str) -> list[dict]:
    """A custom kind whose CRD is not there has no objects."""
    if "." in kind and not output(*KUBECTL, "get", "crd", kind, "--ignore-not-found", "--output=name"):
        return []
    return get(kind, "--all-namespaces")["items"]


def name_of(item: dict) -> str:
    return "%(namespace)s/%(name)s" % item["metadata"]


def is_ready(pod: dict) -> bool:
    return any((it["type"], it["status"]) == ("Ready", "True") for it in pod["status"].get("conditions", []))


def users_of(claim: str, pods: list[dict]) -> list[dict]:
    def claims(pod: dict) -> list[str]:
        names = [volume.get("persistentVolumeClaim", {}).get("claimName") for volume in pod["spec"].get("volumes", [])]
        return ["%s/%s" % (pod["metadata"]["namespace"], name) for name in names]

    placed = [pod for pod in pods if pod["spec"].get("nodeName") and pod["status"]["phase"] in ("Pending", "Running")]
    return [pod for pod in placed if claim in claims(pod) and not pod["metadata"]["name"].startswith(MOUNTER)]


def place_of(volume: dict, users: list[dict]) -> dict:
    """A hostPath is read where it is, and any other volume where the kubelet has mounted it for `pod`."""
    spec = volume["spec"]
    path = (spec.get("hostPath") or spec.get("local") or {}).get("path")
    terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", []) if path else []
    rules = [rule for term in terms for rule in term.get("matchExpressions", []) + term.get("matchFields", [])]
    pinned = [rule["values"][0] for rule in rules if rule["key"] in ("kubernetes.io/hostname", "metadata.name")]
    running = [pod for pod in users if pod["status"]["phase"] == "Running"]
    nodes = [pod["spec"]["nodeName"] for pod in running + users] + pinned
    place = {"onHost": bool(path), "path": path, "node": nodes[0] if nodes else None}
    place["pod"] = running[0]["metadata"]["uid"] if running else None
    place["direct"] = "hostPath" in spec or (bool(path) and volume["status"].get("phase") == "Released")
    # Pods on several nodes can't be paused at one instant.
    place["pods"] = [pod["metadata"]["uid"] for pod in users] if len({pod["spec"]["nodeName"] for pod in users}) == 1 else []
    return {key: value for key, value in place.items() if value is not None}


def as_postgres(claim: dict, users: list[dict], primaries: dict[str, str]) -> dict:
    """What sets a claim of CloudNativePG apart. The primary's copy holds its WAL, and is all that is needed."""
    labels = claim["metadata"].get("labels", {})
    database = "%s/%s" % (claim["metadata"]["namespace"], labels.get("cnpg.io/cluster"))
    if not primaries.get(database):
        return {}
    if labels.get("cnpg.io/instanceName") != primaries[database]:
        return {"heldBy": database}
    role, serves = labels.get("cnpg.io/pvcRole"), any(pod["status"]["phase"] == "Running" for pod in users)
    if role == "PG_DATA":
        return {"database": database, "serves": serves}
    if not serves:
        return {}
    return {"heldBy": database, "isWal": True} if role == "PG_WAL" else {"why": "nestor can't copy a tablespace"}


def sort_out(volumes: list[dict], claims: list[dict], pods: list[dict], databases: list[dict]) -> list[dict]:
    """Databases come first, and the registry last, so that what one refers to is there when it is copied."""
    primaries = {name_of(database): database.get("status", {}).get("currentPrimary") for database in databases}
    bound = {claim["spec"].get("volumeName"): claim for claim in claims if claim["status"].get("phase") == "Bound"}
    found = []
    for volume in volumes:
        spec, name = volume["spec"], volume["metadata"]["name"]
        claim = bound.get(name)
        is_kept = (volume["status"].get("phase"), spec.get("persistentVolumeReclaimPolicy")) == ("Released", "Retain")
        if not (claim or is_kept) or spec["claimRef"]["namespace"] == SCRATCH_NAMESPACE:
            continue
        named = {"name": name, "claim": "%(namespace)s/%(name)s" % spec["claimRef"]}
        users = users_of(named["claim"], pods) if claim else []
        entry = {**named, **place_of(volume, users), "size": spec["capacity"]["storage"]}
        if not claim:
            # Only a claim can mount any other.
            found += [{**entry, "released": True}] if entry["onHost"] and "node" in entry else []
        elif spec.get("volumeMode") == "Block":
            found.append({**entry, "why": "it is a block device, and has no files"})
        elif named["claim"] == SEAWEEDFS_CLAIM and any(map(is_ready, users)):
            found.append({**entry, "heldBy": "buckets"})
        elif not any(owner["kind"] == "Pod" for owner in claim["metadata"].get("ownerReferences", [])):
            found.append({**entry, **as_postgres(claim, users, primaries)})
    lost = [name_of(claim) for claim in claims if claim["status"].get("phase") == "Lost"]
    found += [{"name": claim, "claim": claim, "onHost": False, "why": "it has lost its volume"} for claim in lost]
    return sorted(found, key=lambda it: ("database" not in it, it["claim"] == REGISTRY_CLAIM, it["claim"]))


def survey(_request: dict) -> None:
    settings = get("configmap", "kubeadm-config", "--namespace=kube-system")["data"]["ClusterConfiguration"]
    found = {key: "".join(re.findall(r"(?m)^ *%s([^\s'\"]+)" % start, settings)) for key, start in KUBEADM_FIELDS.items()}
    found["daemonSets"] = [item["metadata"]["name"] for item in get("daemonsets", "--namespace=kube-system")["items"]]
    kinds = ("persistentvolumes", "persistentvolumeclaims", "pods", "clusters.postgresql.cnpg.io")
    print(json.dumps({**found, "volumes": sort_out(*map(all_of, kinds))}))


def mounter_of(request: dict) -> tuple[str, ...]:
    return "pod", MOUNTER + request["name"], "--namespace=" + request["claim"].split("/")[0]


def unmount(request: dict) -> None:
    output(*KUBECTL, "delete", *mounter_of(request), "--ignore-not-found", "--timeout=60s")


def mount(request: dict) -> None:
    """Starts a pod that only mounts the claim, and that any Pod Security level admits. Prints where it runs."""
    namespace, claim = request["claim"].split("/")
    container = {
        "name": "mount",
        "image": request["image"],
        "volumeMounts": [{"name": "data", "mountPath": "/data", "readOnly": True}],
        "resources": {"limits": {"cpu": "50m", "memory": "32Mi"}, "requests": {"cpu": "1m", "memory": "4Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "nodeName": request.get("node"),
        "containers": [container],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 1,
        # A backup that is killed must not keep the claim from its own pod for ever.
        "activeDeadlineSeconds": 24 * 3600,
    }
    metadata = {"namespace": namespace, "name": MOUNTER + request["name"]}
    unmount(request)
    output(*KUBECTL, "create", "--filename=-", text=json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    output(*KUBECTL, "wait", *mounter_of(request), "--for=condition=Ready", "--timeout=%ds" % MOUNT_SECONDS)
    pod = get(*mounter_of(request))
    print(json.dumps({"node": pod["spec"]["nodeName"], "pod": pod["metadata"]["uid"]}))
