import { readFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { readFindings } from "../../model/contract/findings";
import { observe } from "../../model/contract/observation";
import { apiReader } from "./kube-api";
import { createPortal } from "./server";
import { SETTINGS_FILE, type PortalSettings } from "./settings";

function beside(file: string): string {
  return readFileSync(path.join(__dirname, file), "utf8");
}

const { env } = process;
const readApi = apiReader({
  host: env.KUBERNETES_SERVICE_HOST,
  port: env.KUBERNETES_SERVICE_PORT,
  accountFolder: env.ACCOUNT_FOLDER ?? "/var/run/secrets/kubernetes.io/serviceaccount",
});

const server = createPortal({
  settings: JSON.parse(beside(SETTINGS_FILE)) as PortalSettings,
  assets: { stylesheet: beside("page.css"), script: beside("page.js") },
  observe: () => observe(readApi),
  findings: () => readFindings(readApi),
}).listen(Number(env.PORT), () => console.log(`listening on port ${(server.address() as AddressInfo).port}`));

// As process 1, Node would ignore the signal and hold up each rollout for the whole grace period.
process.on("SIGTERM", () => server.close(() => process.exit(0)));
