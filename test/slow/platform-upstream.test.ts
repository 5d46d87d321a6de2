// The API level again, on the real charts and manifests. `nestor artifact check-sources -s dirqual` fetches them.
import fs from "node:fs";
import path from "node:path";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { platformSuite } from "../support/platform-suite";
import { given } from "../support/skip";
import { PLATFORM_SOURCES } from "../support/stand-in-sources";

const areCached = PLATFORM_SOURCES.every((source) => fs.existsSync(sourceFolder(source)));

function fill(cacheHome: string) {
  for (const folder of PLATFORM_SOURCES.map(sourceFolder)) {
    fs.cpSync(folder, path.join(cacheHome, "nestor", "sources", path.basename(folder)), { recursive: true });
  }
}

given(
  areCached,
  "upstream's charts and manifests in the cache",
  describe,
)("the real sources", () => {
  describe.each(["ceph", "local-path"] as const)("on %s", (backend) => platformSuite({ backend, fill }));
});
