import { auditDigests } from "../../adapters/verdicts/audit/registry";
import { parsePinnedImage, pinnedImages } from "../../model/verdicts/audit/digests";
import { UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { reportVerdicts } from "../verdict-report";

export const run: CommandRunner = async (invocation) => {
  const { args, options } = invocation;
  const mirror = options.mirror as string | undefined;
  if (mirror !== undefined && !(/^https?:\/\/[^@]+$/.test(mirror) && URL.canParse(mirror))) {
    throw new UsageError("--mirror takes a URL with no login in it, such as https://mirror.example.org.");
  }
  const images = args.length > 0 ? args.map((reference) => parsePinnedImage(reference)) : pinnedImages();
  return reportVerdicts(invocation, await auditDigests(images, mirror));
};
