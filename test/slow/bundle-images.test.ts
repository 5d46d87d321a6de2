// A bundle's images, from one real registry on loopback to another.
import { spawn, type ChildProcess } from "node:child_process";
import fs from "node:fs";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serveMirror } from "../../adapters/upstream/mirror/server";
import { writeAtomically } from "../../adapters/system/files";
import { requestUrl } from "../../adapters/kube/node-urls";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { sourceOf } from "../../model/upstream/sources";
import { ensureTools } from "../../adapters/toolchain";
import { freePorts } from "../support/api-server";
import { chartArchive, emptySourceCache } from "../support/charts";
import { createProject, exits, succeeds } from "../support/project";
import { startProxy } from "../support/proxy";
import { pushImage } from "../support/push-image";
import { topologyText } from "../support/topology";

jest.setTimeout(600_000);

const project = createProject({ topologies: { site: topologyText() } });
const env = { XDG_CACHE_HOME: emptySourceCache() };
const registries: ChildProcess[] = [];

async function startRegistry() {
  const host = `127.0.0.1:${(await freePorts(1))[0]}`;
  const folder = fs.mkdtempSync(path.join(project.home, "registry-"));
  const settings = { version: "0.1", storage: { filesystem: { rootdirectory: folder } }, http: { addr: host } };
  fs.writeFileSync(`${folder}.json`, JSON.stringify(settings));
  registries.push(spawn(toolPath("docker-registry", packageRoot), ["serve", `${folder}.json`], { stdio: "ignore" }));
  while ("error" in (await requestUrl(`http://${host}/v2/`, 1))) await sleep(100);
  return host;
}

async function digestOn(host: string) {
  const headers = { accept: "application/vnd.oci.image.manifest.v1+json" };
  return (await fetch(`http://${host}/v2/team/app/manifests/1`, { headers })).headers.get("docker-content-digest");
}

async function cacheChartThatRuns(image: string) {
  const { id, version, files } = sourceOf("cert-manager");
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "app" }, spec: { containers: [{ image }] } };
  const file = path.join(env.XDG_CACHE_HOME, "nestor", "sources", `${id}-${version}`, ...Object.keys(files));
  writeAtomically(file, await chartArchive(id, { "templates/pod.yaml": JSON.stringify(pod) }));
}

afterAll(() => {
  for (const registry of registries) registry.kill();
  project.remove();
  fs.rmSync(env.XDG_CACHE_HOME, { recursive: true });
});

test("an image reaches the site's mirror under its pinned digest, and one that is absent leaves no bundle", async () => {
  await ensureTools(["docker-registry"], { root: packageRoot, progress: console.error });
  const [origin, mirror] = [await startRegistry(), await startRegistry()];
  // A bundle asks a registry over HTTPS whether it is there. skopeo, which copies, is told to use plain HTTP.
  const proxy = await startProxy(project.home, ["registry.test"]);
  const plainHttp = [origin, mirror].map(
    (host, index) =>
      `[[registry]]\nprefix = "${index ? host : "registry.test"}"\nlocation = "${host}"\ninsecure = true\n`,
  );
  writeAtomically(path.join(project.home, ".config/containers/registries.conf"), plainHttp.join(""));
  const bundle = () =>
    project.nestor(["artifact", "bundle", "usb/site", "-s", "site", "--complete"], { env: { ...env, ...proxy.env } });

  await cacheChartThatRuns("registry.test/team/app:1@{{ .Values.digest }}");
  const pin = (digest: string | null) =>
    project.write(
      "topologies/site.yaml",
      topologyText({
        machines: { supply: "bundle" },
        layers: ["cert-manager"],
        charts: { "cert-manager": { digest } },
      }),
    );
  pin(`sha256:${"0".repeat(64)}`);
  expect((await exits(1, bundle())).stderr).toContain("Cannot copy docker://registry.test/team/app@");
  expect(fs.readdirSync(path.join(project.root, "usb"))).toEqual([]);

  await pushImage(`http://${origin}`, "team/app", "1", { hello: "world" });
  const digest = await digestOn(origin);
  expect(digest).toMatch(/^sha256:/);
  pin(digest);
  await succeeds(bundle());
  registries[0]!.kill();
  proxy.stop();
  const served = await serveMirror(
    path.join(project.root, "usb/site"),
    { host: "127.0.0.1", port: 0 },
    () => undefined,
  );
  const pulled = await fetch(
    `http://127.0.0.1:${(served.address() as AddressInfo).port}/v2/team/app/manifests/${digest}?ns=registry.test`,
  );
  expect(pulled.headers.get("docker-content-digest")).toBe(digest);
  served.close();
  await succeeds(project.nestor(["artifact", "unbundle", "usb/site", "--registry", mirror], { env }));
  expect(await digestOn(mirror)).toBe(digest);
});
