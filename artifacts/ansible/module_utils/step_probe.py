"""Asks the registries, as containerd would, for what a node is about to pull. Changes nothing.

probes: [{what, asks: [{url, proxy, auth}]}]. One ask of each must succeed. `{version}` stands for `version`.
"""

import http.client
import json
import re
import ssl
import urllib.error
import urllib.parse
import urllib.request

from ansible.module_utils.node_change import rows

ARGUMENTS = {"probes": rows(what={}, asks=rows(url={}, proxy={}, auth={"no_log": True})), "version": {}, "authority": {}}
SECONDS = 15
MANIFESTS = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"
)


def request(opener, url, authorization):
    asked = urllib.request.Request(url, headers={"Accept": MANIFESTS})
    if authorization:
        asked.add_unredirected_header("Authorization", authorization)
    with opener.open(asked, timeout=SECONDS) as answer:
        return answer.read()


def ask(url, proxy, auth, context):
    proxies = urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else {})
    opener = urllib.request.build_opener(proxies, urllib.request.HTTPSHandler(context=context))
    basic = auth and "Basic " + auth
    try:
        request(opener, url, basic)
    except urllib.error.HTTPError as error:
        challenge = error.headers.get("WWW-Authenticate", "")
        if error.code != 401 or not challenge.lower().startswith("bearer"):
            raise
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        grant = json.loads(request(opener, fields.pop("realm", "") + "?" + urllib.parse.urlencode(fields), basic))
        request(opener, url, "Bearer " + grant.get("token", grant.get("access_token", "")))


def fault_of(url, proxy, auth, context):
    origin = re.sub(r"/v2/.*", "", url) + (" through the proxy " + proxy if proxy else "")
    try:
        ask(url, proxy, auth, context)
    except urllib.error.HTTPError as error:
        refusal = "it refuses the login" if auth else "it asks for a login"
        return "%s: %s" % (origin, refusal if error.code == 401 else "it answers %d" % error.code)
    except (OSError, ValueError, http.client.HTTPException) as error:
        return "%s: %s" % (origin, getattr(error, "reason", error))
    return None


def take(module, _lock):
    context = ssl.create_default_context()
    # Go, and so containerd, takes the certificates that a site makes with two openssl commands.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if module.params["authority"]:
        context.load_verify_locations(cadata=module.params["authority"])
    for probe in module.params["probes"]:
        faults = []
        for one in probe["asks"]:
            faults.append(fault_of(one["url"].replace("{version}", module.params["version"]), one["proxy"], one["auth"], context))
            if not faults[-1]:
                break
        else:
            what = probe["what"].replace("{version}", module.params["version"])
            module.fail_json(msg="Cannot get %s from %s" % (what, faults[0]))
    return {"changed": False}
