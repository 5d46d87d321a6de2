import { chromium } from "playwright-core";
import { findOnPath } from "../../tools/setup/search-path";

export function launchChromium() {
  const executablePath = findOnPath("chromium");
  if (!executablePath) throw new Error("There is no chromium on PATH. Run `npm run setup -- chromium`.");
  return chromium.launch({ executablePath, args: ["--no-proxy-server"], timeout: 120_000 });
}
