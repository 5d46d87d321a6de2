import { isHostAndPort, isLoopback } from "../topology/addresses";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

function* wholeRegistries({ site }: TopologyFile): Iterable<Problem> {
  for (const [name, { username, password_file }] of Object.entries(site?.registries ?? {})) {
    const path = ["site", "registries", name];
    if (!/[.:]/.test(name) || !isHostAndPort(name)) {
      yield { path, message: "this is no registry's name. Write it as an image does, such as docker.io or quay.io." };
    }
    if (username && !password_file) {
      const message = "username has no password. Put it in a file of its own, and name that file here.";
      yield { path: [...path, "password_file"], message };
    }
    if (password_file && !username)
      yield { path: [...path, "username"], message: "the password has no login. Add it." };
  }
}

/** Nodes dial these, and a node's loopback is its own. */
function* addressesOfOthers({ site }: TopologyFile): Iterable<Problem> {
  if (site?.mirror && isLoopback(new URL(site.mirror).hostname)) {
    const message = "to a node, that is the node itself. Write the address at which the nodes reach the mirror.";
    yield { path: ["site", "mirror"], message };
  }
}

export const siteRules = [wholeRegistries, addressesOfOthers];
