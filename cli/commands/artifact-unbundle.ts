import { standInWarning } from "../../adapters/upstream/mirror/bundle-index";
import { loadBundle } from "../../adapters/upstream/mirror/source-bundle";
import { UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { textOption } from "../options";

export const run: CommandRunner = async ({ args: [folder = ""], options, report }) => {
  const registry = textOption(options, "registry");
  // Without a dot or a port, the name would be taken for an account on Docker Hub.
  if (registry !== undefined && !/^\w[\w-]*((\.[\w-]+)+(:\d+)?|:\d+)$/.test(registry)) {
    throw new UsageError(`--registry takes a host, such as mirror.example.org:5000, not ${JSON.stringify(registry)}.`);
  }
  const index = await loadBundle(folder, registry, console.error);
  const warning = registry && standInWarning(index);
  if (warning) console.error(warning);
  const { sources, images } = index;
  const pushed = registry ? images : [];
  report(
    { folder, sources, pushed },
    () =>
      `${sources.length} sources are in the cache${registry ? `, and ${pushed.length} images on ${registry}` : ""}.`,
  );
};
