import fs from "node:fs";
import path from "node:path";
import { digestOf } from "../../../model/common/digest";
import { NestorError } from "../../../model/common/errors";
import type { RemoteChart } from "../../../model/topology/addons";
import type { Source } from "../../../model/upstream/sources";
import { entriesOf, inScratchFolder } from "../../system/files";
import { attempt, describeFailure, TIMED_OUT } from "../../system/process";
import { toolPath } from "../../system/project";
import { filesOf, sourceFolder, storeFile } from "../sources/cache";
import { isolation } from "../sources/helm";

const ARCHIVE = "chart.tgz";
const NO_ANSWER = /dial tcp|proxyconnect|i\/o timeout|deadline exceeded/;

/** The archive's path in the cache, where it is held to the digest first seen. Undefined if its host is out of reach. */
export async function cachedChart({ repository, name, version }: RemoteChart): Promise<string | undefined> {
  const id = `addon-${digestOf(repository, 8)}-${name}`;
  const source: Source = { id, version, kind: "chart", files: { [ARCHIVE]: repository } };
  const archive = path.join(sourceFolder(source), ARCHIVE);
  if (await filesOf(source, { fetch: false })) return archive;
  return inScratchFolder(async (folder) => {
    const chart = repository.startsWith("oci:") ? [`${repository}/${name}`] : [name, "--repo", repository];
    const args = ["pull", ...chart, "--version", version];
    const outcome = await attempt(toolPath("helm"), args, { cwd: folder, env: isolation(folder), timeoutSeconds: 120 });
    const pulled = entriesOf(folder).find((entry) => entry.endsWith(".tgz"));
    if (outcome.exitCode === TIMED_OUT || (!pulled && NO_ANSWER.test(outcome.stderr))) return undefined;
    if (outcome.exitCode !== 0 || !pulled) {
      throw new NestorError(
        `Cannot get the chart ${name} ${version} from ${repository}. Check the three in the topology.\n${describeFailure(outcome)}`,
      );
    }
    storeFile(source, ARCHIVE, fs.readFileSync(path.join(folder, pulled)), repository);
    return archive;
  });
}
