"""Installs packages through `apt`, the settings of nestor's own view. All is downloaded before anything is changed.

names     Debian's packages, at any version.
pinned    {name: the first numbers of its version}, from Docker's or Kubernetes' repository. They are held.
minor     that of Kubernetes, whose repository has one for each.
downgrade lets a pinned package go back. Without it, a newer one stays.
step      install; download, and later install-downloaded, which asks no source again; or plan-upgrade and upgrade,
          for all that is not held.
"""

import fcntl
import glob
import re
import time

from ansible.module_utils.apt_view import AptView, Unavailable
from ansible.module_utils.node_change import flag, remove, run
from ansible.module_utils.node_state import output

# Beside a source of the host's own for the same address, these make every apt command fail.
IN_HOSTS_APT = ("/etc/apt/sources.list.d/nestor-*.sources", "/etc/apt/keyrings/nestor-*.asc")
# containerd.io takes their place.
REPLACEABLE = {"containerd", "runc"}
LOCK_SECONDS = 300


def numbers_of(version):
    return [int(number) for number in re.match(r"(?:\d+:)?([\d.]*)", version).group(1).split(".") if number]


def await_other_apt(module):
    """cloud-init and unattended-upgrades install too, and neither dpkg nor apt-mark waits for them."""
    with open("/var/lib/dpkg/lock-frontend", "a", encoding="utf-8") as lock:
        for _ in range(LOCK_SECONDS):
            try:
                return fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                time.sleep(1)
    return module.fail_json(msg="Another apt has been at work for %d s. Let it end, and run this again." % LOCK_SECONDS)


def installed():
    listing = output("dpkg-query", "--show", "--showformat=${Package} ${Version} ${db:Status-Abbrev}\n")
    rows = [line.split() for line in listing.splitlines()]
    return {row[0]: (row[1], row[2][0] == "h") for row in rows if len(row) == 3 and row[2][1:] == "i"}


def is_met(version, pin, downgrade):
    wanted = numbers_of(pin)
    found = numbers_of(version)[: len(wanted)]
    return found == wanted or (found > wanted and not downgrade)


def missing_of(params, present):
    """By name, as apt-get takes them."""
    missing = {name: name for name in params["names"] if name not in present}
    for name, pin in params["pinned"].items():
        if name not in present or not is_met(present[name][0], pin, params["downgrade"]):
            missing[name] = "%s=%s%s*" % (name, pin, "-" if pin.count(".") == 2 else ".")
    return missing


def fetch(module, view, missing):
    """Returns the arguments that install what has been fetched."""
    params = module.params
    pinned = [name for name in missing if name in params["pinned"]]
    sources = {"docker" if name == "containerd.io" else "kubernetes" for name in pinned}
    view.open(sources, params["minor"], reuse=params["step"] == "install-downloaded")
    wanted = list(missing.values())
    if "kubeadm" in missing and view.attempt("apt-cache", "show", "cri-tools").stdout.startswith("Package:"):
        wanted.append("cri-tools")
    what = ", ".join(wanted)
    arguments = ("install", "--allow-change-held-packages", "--allow-downgrades", *wanted)
    removed = set(re.findall(r"(?m)^Remv (\S+)", view.get(what, "--simulate", *arguments))) - REPLACEABLE
    if removed:
        raise Unavailable("Cannot get %s: apt would remove %s." % (what, ", ".join(sorted(removed))))
    if not module.check_mode:
        view.get(what, "--download-only", *arguments)
    return arguments


def apply(module, view, arguments):
    run(module, "apt-get", "-c", view.path("apt.conf"), "--yes", "--quiet", *arguments, lock=view.lock)
    # In an upgrade, the kubelet's package is still to be installed after kubeadm's.
    if module.params["step"] != "install-downloaded" or "kubelet" in module.params["pinned"]:
        view.attempt("apt-get", "clean")


def install(module, lock):
    params = module.params
    installs = params["step"] != "download" and not module.check_mode
    missing = missing_of(params, installed())
    if missing:
        view = AptView(params["apt"], lock)
        if installs and (glob.glob("/var/lib/dpkg/updates/*") or output("dpkg", "--audit")):
            # A run was cut short, and apt does nothing until this is done.
            run(module, "dpkg", "--force-confold", "--configure", "--pending", lock=lock)
        arguments = fetch(module, view, missing)
        if installs:
            apply(module, view, arguments)
    if params["step"] == "download":
        return {"changed": False}
    present = installed()
    loose = [name for name in params["pinned"] if name in present and not present[name][1]]
    if loose and installs:
        run(module, "apt-mark", "hold", *loose)
    return {"changed": bool(missing or loose), "installed": list(missing)}


def upgrade(module, lock):
    view = AptView(module.params["apt"], lock)
    view.open((), module.params["minor"])
    if view.host_trouble:
        raise Unavailable("Cannot get the list of upgrades from %s: %s" % (view.origins[0], view.host_trouble))
    # A mirror holds a part of Debian. To upgrade a library from it, dist-upgrade would remove what it lacks.
    command = ["dist-upgrade"] if module.params["apt"]["withHostSources"] else ["upgrade", "--with-new-pkgs"]
    pending = bool(re.search(r"(?m)^Inst ", view.get("the upgrades", "--simulate", *command)))
    changed = pending and module.params["step"] == "upgrade"
    if changed and not module.check_mode:
        view.get("the upgrades", "--download-only", *command)
        apply(module, view, command)
    return {"changed": changed, "pending": pending}


STEPS = {
    **dict.fromkeys(("install", "download", "install-downloaded"), install),
    **dict.fromkeys(("plan-upgrade", "upgrade"), upgrade),
}
ARGUMENTS = {
    "apt": {"type": "dict", "required": True},
    "names": {"type": "list", "elements": "str", "default": []},
    "pinned": {"type": "dict", "default": {}},
    "minor": {"default": "1.0"},
    "downgrade": flag(False),
    "step": {"choices": list(STEPS), "default": "install"},
}


def take(module, lock):
    await_other_apt(module)
    for path in [] if module.check_mode else [path for pattern in IN_HOSTS_APT for path in glob.glob(pattern)]:
        remove(path)
    try:
        return STEPS[module.params["step"]](module, lock)
    except Unavailable as error:
        return module.fail_json(msg=str(error))
