// The API level again, on the real charts and manifests. `nestor artifact check-sources -s dirqual` fetches them.
import fs from "node:fs";
import path from "node:path";
import { sourceFolder } from "../../adapters/sources/cache";
import { SOURCES } from "../../model/sources";
import { platformSuite } from "../support/platform-suite";

const areCached = SOURCES.every((source) => fs.existsSync(sourceFolder(source)));

function fill(cacheHome: string) {
  for (const folder of SOURCES.map(sourceFolder)) {
    fs.cpSync(folder, path.join(cacheHome, "nestor", "sources", path.basename(folder)), { recursive: true });
  }
}

(areCached ? describe : describe.skip).each(["ceph", "local-path"] as const)("the real sources on %s", (backend) => {
  platformSuite({ backend, fill });
});
