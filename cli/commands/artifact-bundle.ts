import { completeBundle, mirrored } from "../../adapters/upstream/mirror/bundle";
import { writeBundle, type BundleOptions } from "../../adapters/upstream/mirror/source-bundle";
import { standInWarning } from "../../adapters/upstream/mirror/bundle-index";
import { refuseChangedSources } from "../../adapters/upstream/sources/trust";
import { planAddons } from "../../components/addons";
import { plansOf } from "../../components/catalogue";
import { ensureTools } from "../../adapters/toolchain";
import { NestorError } from "../../model/common/errors";
import type { CommandRunner } from "../command";

export const run: CommandRunner = async ({ args: [folder = ""], options, stack, report }) => {
  const opened = await stack();
  const { name, root, topology: declared } = opened;
  const progress = console.error;
  await ensureTools(["helm"], { root, progress });
  const isComplete = options.complete === true || declared.site.mirror !== undefined;
  const topology = isComplete ? mirrored(declared) : declared;
  const complete: BundleOptions["complete"] = (draft, partial) => completeBundle(topology, draft, partial, progress);
  const how = { folder, check: () => refuseChangedSources(opened), complete: isComplete ? complete : undefined };
  const plans = plansOf(topology);
  for (const [addon, { plan, missingSources }] of await planAddons(opened, plans)) {
    if (missingSources.length > 0)
      throw new NestorError(`The bundle would lack the add-on ${addon}: ${missingSources.join()} is out of reach.`);
    plans.set(addon, plan);
  }
  const index = await writeBundle(topology, plans, how);
  const warning = standInWarning(index);
  if (warning) progress(warning);
  const contents = `${index.sources.length} sources and ${index.holdsImages ? "" : "a list of "}${index.images.length} images`;
  report({ stack: name, folder, ...index }, () =>
    isComplete
      ? `${folder} holds the nodes' packages, ${contents}. At the site, run \`nestor mirror serve\` on it.`
      : `${folder} holds ${contents}. At the site, run \`nestor artifact unbundle\` on it. --complete adds what nodes need.`,
  );
};
