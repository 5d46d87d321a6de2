#!/usr/bin/python3
"""What a node does for a backup, as root. Its one argument is a JSON request, whose `do` is one of:

survey         prints the cluster's version, its network settings and its volumes. On a control node.
control-plane  prints a tar of a fresh snapshot of etcd, the CAs and the encryption key. On a control node.
volume         prints a tar of `path` as it was at one instant, for which the `pods` that use it are paused.
unpack         puts such a tar back at `path`. What is there is set aside.
nothing        proves that the node can be asked.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time

CTR = ("ctr", "--namespace", "k8s.io")
SHARED_KEYS = r"(ca|front-proxy-ca|sa|etcd/ca)\.(crt|key|pub)"
# For each key of the manifest, what comes before its value in kubeadm's configuration.
KUBEADM_FIELDS = {
    "version": "kubernetesVersion: v?",
    "podCidr": "podSubnet: ['\"]?",
    "serviceCidr": "serviceSubnet: ['\"]?",
    "clusterDomain": "dnsDomain: ['\"]?",
    "endpoint": "controlPlaneEndpoint: ['\"]?",
}
TAR = ("tar", "--numeric-owner", "--xattrs", "--xattrs-include=*", "--acls")
TAR_SAW_CHANGES = 1
# tar sets the folders' attributes last, when the second archive may have removed some.
OF_A_GONE_FOLDER = r"(ACLs? .*|Cannot (utime|change \w+.*|stat)): (No such file|Not a directory)|Exiting with"
PRIMARY = ("cnpg.io/instanceRole", "primary")
# Copied even from storage that is not the node's own.
ALWAYS_COPIED = (("app", "gitea"), PRIMARY)


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        sys.exit("%s failed: %s" % (command[0], "\n".join(result.stderr.splitlines()[-3:])))
    return result.stdout


def get(*what):
    return json.loads(output("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "get", *what, "--output=json"))


def labels_of(pod):
    return pod["metadata"].get("labels", {}).items()


def users_of(claim, pods):
    def claims(pod):
        return [volume.get("persistentVolumeClaim", {}).get("claimName") for volume in pod["spec"].get("volumes", [])]

    return [pod for pod in pods if pod["metadata"]["namespace"] == claim["namespace"] and claim["name"] in claims(pod)]


def place_of(volume, users):
    spec, name = volume["spec"], volume["metadata"]["name"]
    if volume["metadata"].get("annotations", {}).get("pv.kubernetes.io/provisioned-by") == "rancher.io/local-path":
        node = spec["nodeAffinity"]["required"]["nodeSelectorTerms"][0]
        term = (node.get("matchExpressions") or node["matchFields"])[0]
        return {"node": term["values"][0], "path": (spec.get("hostPath") or spec["local"])["path"], "onHost": True}
    for pod in users if "csi" in spec else []:
        if any(label in ALWAYS_COPIED for label in labels_of(pod)):
            path = "/var/lib/kubelet/pods/%s/volumes/kubernetes.io~csi/%s/mount" % (pod["metadata"]["uid"], name)
            return {"node": pod["spec"]["nodeName"], "path": path, "onHost": False}
    return None


def sort_out(volumes, pods, buckets):
    copied, left = [], []
    for volume in volumes:
        spec, phase = volume["spec"], volume["status"].get("phase")
        if phase != "Bound" and (phase, spec.get("persistentVolumeReclaimPolicy")) != ("Released", "Retain"):
            continue
        users = users_of(spec["claimRef"], pods) if phase == "Bound" else []
        named = {"name": volume["metadata"]["name"], "claim": "%(namespace)s/%(name)s" % spec["claimRef"]}
        place = place_of(volume, users)
        if place:
            uids = [pod["metadata"]["uid"] for pod in users]
            copied.append((any(PRIMARY in labels_of(pod) for pod in users), {**named, **place, "pods": uids}))
        else:
            driver = spec.get("csi", {}).get("driver", "")
            left.append({**named, "why": "it is in Ceph" if "ceph" in driver else "it is not a local-path volume"})
    for bucket in buckets:
        name = "bucket " + bucket["spec"].get("bucketName", bucket["metadata"]["name"])
        left.append({"name": name, "claim": "%(namespace)s/%(name)s" % bucket["metadata"], "why": "it is in Ceph"})
    # A primary comes last, so that no replica is restored ahead of it.
    return {"volumes": [volume for _, volume in sorted(copied, key=lambda pair: pair[0])], "notCopied": left}


def survey(_request):
    settings = get("configmap", "kubeadm-config", "--namespace=kube-system")["data"]["ClusterConfiguration"]
    found = {key: "".join(re.findall(r"(?m)^ *%s([^\s'\"]+)" % start, settings)) for key, start in KUBEADM_FIELDS.items()}
    found["daemonSets"] = [item["metadata"]["name"] for item in get("daemonsets", "--namespace=kube-system")["items"]]
    pods = get("pods", "--all-namespaces", "--field-selector=status.phase=Running")["items"]
    kind = "objectbucketclaims.objectbucket.io"
    buckets = get(kind, "--all-namespaces")["items"] if get("crd", "--field-selector=metadata.name=" + kind)["items"] else []
    print(json.dumps({**found, **sort_out(get("persistentvolumes")["items"], pods, buckets)}))


def control_plane(request):
    snapshot = output("python3", "-", "backup", input=request["snapshotScript"]).strip()
    with open("/etc/kubernetes/manifests/kube-apiserver.yaml", encoding="utf-8") as manifest:
        encryption = re.findall(r"--encryption-provider-config=(\S+)", manifest.read())
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as archive:
        archive.add(snapshot, "etcd.db")
        for path in encryption[-1:]:
            archive.add(path, "encryption.yaml")

        def only_shared(entry):
            return entry if entry.isdir() or re.fullmatch("pki/" + SHARED_KEYS, entry.name) else None

        archive.add("/etc/kubernetes/pki", "pki", filter=only_shared)


def containers_of(pods):
    label = 'labels."io.kubernetes.pod.uid"=="%s",labels."io.cri-containerd.kind"=="container"'
    listed = output(*CTR, "containers", "list", "--quiet", *(label % uid for uid in pods)).split() if pods else []
    tasks = [line.split() for line in output(*CTR, "tasks", "list").splitlines()] if listed else []
    return [task[0] for task in tasks if task and task[0] in listed and task[-1] != "STOPPED"]


def each_task(verb, containers):
    commands = ((*CTR, "tasks", verb, container) for container in containers)
    return [subprocess.run(command, capture_output=True, text=True, check=False) for command in commands]


@contextlib.contextmanager
def paused(pods):
    """A child in a session of its own pauses them, and resumes them once this process lets go, however it ends."""
    containers = containers_of(pods)
    (holding, hold), (hearing, say) = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            for descriptor in (hold, hearing, 1, 2):
                os.close(descriptor)
            faults = [result.stderr for result in each_task("pause", containers) if result.returncode != 0]
            os.write(say, json.dumps(faults).encode())
            os.read(holding, 1)
        finally:
            each_task("resume", containers)
            os._exit(0)
    os.close(say)
    try:
        faults = json.loads(os.read(hearing, 1 << 16))
        if faults:
            sys.exit("A container could not be paused, so its volume would not be consistent: " + faults[0])
        yield
    finally:
        os.close(hold)
        os.waitpid(child, 0)


def archive(path, index, target):
    flags = ("--listed-incremental=" + index, "--atime-preserve=system", "--one-file-system", "--sparse")
    command = (*TAR, "--create", *flags, "--warning=none", "--directory", path, ".")
    return subprocess.run(command, stdout=target, stderr=subprocess.PIPE, text=True, check=False)


def revise(index, path):
    """Makes tar's index forget the folders that have moved or gone: it can't replay every rename that it would record."""
    with open(index, "rb") as file:
        header, body = file.read().split(b"\n", 1)
    seconds, nanoseconds, rest = body.split(b"\0", 2)

    def is_in_place(folder):
        with contextlib.suppress(OSError):
            return os.lstat(os.path.join(os.fsencode(path), folder[2])).st_ino == int(folder[1])
        return False

    folders = re.finditer(rb"(?:[^\0]*\0){4}([^\0]*)\0([^\0]*)\0(?:[^\0]+\0)*\0\0", rest)
    kept = b"".join(folder[0] for folder in folders if is_in_place(folder))
    with open(index, "wb") as file:
        # A file's times come from a coarser clock than tar's, so a write just after tar began may look older.
        file.write(b"%s\n%d\0%s\0%s" % (header, int(seconds) - 1, nanoseconds, kept))


def volume(request):
    """Two of tar's incremental archives: all of it while its pods run, then what changed, while they are paused."""
    path = request["path"]
    if not os.path.isdir(path):
        sys.exit("%s is missing. Delete its claim, or restore it." % path)
    with tempfile.TemporaryDirectory(dir="/run") as folder, tempfile.TemporaryFile(dir="/var/tmp") as changes:
        index = os.path.join(folder, "index")
        whole = archive(path, index, sys.stdout)
        # Files may go while they are read. The second pass has the last word.
        faults = [line for line in whole.stderr.splitlines() if not re.search("No such file|Exiting with", line)]
        if whole.returncode < 0 or (whole.returncode > TAR_SAW_CHANGES and faults):
            sys.exit("tar failed on %s: %s" % (path, whole.stderr[-500:]))
        with paused(request["pods"]):
            revise(index, path)
            rest = archive(path, index, changes)
        if rest.returncode != 0:
            sys.exit("%s changed while its pods were paused, or /var/tmp is full. %s" % (path, rest.stderr[-500:]))
        changes.seek(0)
        shutil.copyfileobj(changes, sys.stdout.buffer)


def unpack(request):
    path = request["path"]
    draft = path + ".restoring"
    shutil.rmtree(draft, ignore_errors=True)
    os.makedirs(draft)
    command = (*TAR, "--extract", "--incremental", "--ignore-zeros", "--same-permissions", "--directory", draft)
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    lines = result.stderr.splitlines()
    faults = [line for line in lines if not re.search(OF_A_GONE_FOLDER, line)]
    if result.returncode != 0 and (faults or not lines):
        sys.exit("tar failed: %s" % "\n".join(faults[-3:]))
    output("sync", "--file-system", draft)
    if os.path.exists(path):
        os.rename(path, path + time.strftime(".before-restore-%Y%m%d-%H%M%S", time.gmtime()))
    os.rename(draft, path)


if __name__ == "__main__":
    os.environ["LC_ALL"] = "C"
    asked = json.loads(sys.argv[1])
    jobs = {"survey": survey, "control-plane": control_plane, "volume": volume, "unpack": unpack, "nothing": id}
    jobs[asked["do"]](asked)
