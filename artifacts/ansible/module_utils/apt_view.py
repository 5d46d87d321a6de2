"""apt as nestor runs it: with sources, keys and lists of its own, which the host's apt never reads."""

import glob
import json
import os
import platform
import re

from ansible.module_utils.node_change import attempt, remove, write_file
from ansible.module_utils.node_state import read

SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
HOST_SOURCES = ("/etc/apt/sources.list", "/etc/apt/sources.list.d/*.list", "/etc/apt/sources.list.d/*.sources")
# A host may name these with keys of its own, and apt takes no source twice.
UPSTREAMS = ("download.docker.com", "pkgs.k8s.io")
MINOR = "{minor}"
MINORS_AHEAD = 8


class Unavailable(Exception):
    """The message starts with "Cannot get", by which nestor knows to add a remedy."""


def complaints(result):
    lines = [line for line in result.stdout.splitlines() if re.match(r"[EW]:|Err:| +\S.*(Depends|Conflicts|Breaks)", line)]
    return "\n".join(dict.fromkeys(lines[-8:])) or result.stdout[-600:]


def origin_of(source):
    return source["url"] + (" through the proxy " + source["proxy"] if source["proxy"] else "")


def at_minor(source, minor):
    return {**source, "url": source["url"].replace(MINOR, minor), "line": source["line"].replace(MINOR, minor)}


def for_this_host(source):
    """Docker has a repository for each release of Debian and of Ubuntu."""
    if source["name"] != "docker":
        return source
    host = platform.freedesktop_os_release()
    url = re.sub(r"/linux/debian$", "/linux/" + host["ID"], source["url"])
    place = "%s/ %s "
    line = source["line"].replace(place % (source["url"], source["suite"]), place % (url, host["VERSION_CODENAME"]))
    return {**source, "url": url, "line": line}


class AptView:
    def __init__(self, settings, lock):
        self.settings, self.lock, self.folder = settings, lock, settings["folder"]
        self.origins, self.host_trouble = [], ""
        write_file(self.path("apt.conf"), settings["configuration"])
        write_file(self.path("authorities.pem"), read(SYSTEM_AUTHORITIES) + settings["authority"])
        os.environ.update(DEBIAN_FRONTEND="noninteractive", LC_ALL="C", LANGUAGE="C")

    def path(self, *names):
        return os.path.join(self.folder, *names)

    def attempt(self, program, *args):
        return attempt(program, "-c", self.path("apt.conf"), *args, lock=self.lock)

    def get(self, what, *args):
        result = self.attempt("apt-get", "--yes", "--quiet", *args)
        if result.returncode != 0:
            causes = "\n".join(filter(None, (complaints(result), self.host_trouble)))
            raise Unavailable("Cannot get %s from %s: %s" % (what, " and ".join(self.origins), causes))
        return result.stdout

    def download_key(self, source):
        draft = self.path("key.draft")
        remove(draft)
        url = source["url"] + "/" + source["key"]
        result = self.attempt("/usr/lib/apt/apt-helper", "-oAPT::Sandbox::User=root", "download-file", url, draft)
        key = read(draft, errors="replace")
        if "BEGIN PGP PUBLIC KEY BLOCK" not in key:
            cause = complaints(result) if result.returncode else url + " holds no key, so nothing there is signed"
            raise Unavailable("Cannot get the signing key of %s: %s" % (origin_of(source), cause))
        return key

    def signing_keys(self, source, minor):
        """Kubernetes extends or replaces its key only in the repositories that it still maintains.

        The newest comes first, since gpgv judges a key by its first copy.
        """
        keys = [self.download_key(at_minor(source, minor))]
        major, number = minor.split(".")
        for ahead in range(1, MINORS_AHEAD if MINOR in source["url"] else 0):
            try:
                keys.insert(0, self.download_key(at_minor(source, "%s.%d" % (major, int(number) + ahead))))
            except Unavailable:
                break
        return "".join(dict.fromkeys(key.strip() + "\n" for key in keys))

    def add(self, template, minor):
        source = at_minor(template, minor)
        write_file(self.path(source["name"] + ".asc"), self.signing_keys(template, minor))
        own = self.path("sources", source["name"] + ".list")
        write_file(own, source["line"])
        alone = ("-oDir::Etc::SourceList=" + own, "-oDir::Etc::SourceParts=/dev/null", "--no-list-cleanup")
        result = self.attempt("apt-get", "update", "--error-on=any", *alone)
        if result.returncode != 0:
            raise Unavailable("Cannot get the list of packages of %s: %s" % (origin_of(source), complaints(result)))
        self.origins.append(origin_of(source))

    def add_hosts_own(self):
        """First, since it reads every source. One of them may be dead, and matter to nobody."""
        taken = [*UPSTREAMS, *(source["url"].split(MINOR)[0] for source in self.settings["sources"])]
        for path in (path for pattern in HOST_SOURCES for path in glob.glob(pattern)):
            between = "\n\n" if path.endswith(".sources") else "\n"
            entries = read(path, errors="replace").split(between)
            kept = [entry for entry in entries if not any(url in entry for url in taken)]
            write_file(self.path("sources", "host-" + os.path.basename(path)), between.join(kept) + "\n", 0o600)
        result = self.attempt("apt-get", "update", "--error-on=any")
        self.host_trouble = complaints(result) if result.returncode != 0 else ""
        self.origins.append(origin_of({"url": "this host's own sources", "proxy": self.settings["proxy"]}))

    def open(self, names, minor, reuse=False):
        """Reads Debian's lists, and those of the sources in `names`. With `reuse`, the last ones do if they fit."""
        opened = [json.dumps(self.settings, sort_keys=True), minor, *names]
        if reuse and set(opened) <= set(read(self.path("opened")).splitlines()):
            self.origins = [origin_of(at_minor(source, minor)) for source in self.settings["sources"]]
            return
        remove(self.path("opened"))
        for entry in ("sources", "lists"):
            remove(self.path(entry))
            os.makedirs(self.path(entry))
            os.chmod(self.path(entry), 0o755)
        if self.settings["withHostSources"]:
            self.add_hosts_own()
        for source in self.settings["sources"]:
            if source["name"] in ("debian", *names):
                self.add(for_this_host(source), minor)
        write_file(self.path("opened"), "\n".join(opened))
