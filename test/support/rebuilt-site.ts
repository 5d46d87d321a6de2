// Three prod servers that are backed up with one control node, wiped, and rebuilt with three and another storage class.
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { EARLIER } from "../../components/phases/mlflow";
import { closeConnections } from "../../adapters/hosts/ssh";
import { clusterOf } from "../../adapters/kube/credentials";
import { GiteaApi } from "../../adapters/kube/gitea/api";
import { readKey } from "../../adapters/kube/keys";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import type { Stack } from "../../adapters/stack";
import { resolvePhases } from "../../components/base/resolve";
import { imagesOf } from "../../model/phase/plan-contents";
import { taggedImage } from "../../model/upstream/images";
import { rewrite } from "./day-two";
import { startHosts } from "./hosts";
import { benchOf } from "./mounted";
import { succeeds, type Project } from "./project";
import { pushImage } from "./push-image";

export const SERVERS = ["srv1", "srv2", "srv3"];

export const BRICK_IMAGES = ["busybox", "local-path-provisioner", "registry", "gitea", "seaweedfs", "node"].map(
  taggedImage,
);

export const PLATFORM = {
  layers: ["gitops", "mlflow"],
  without: [
    "prometheus",
    "alertmanager",
    "node-exporter",
    "kube-state-metrics",
    "grafana",
    "loki",
    "mailpit",
    "argocd",
    "barman",
    "dagster",
    "marquez",
  ],
  exposition: { mode: "none" },
};

/** What a stack with `site.mirror` needs beyond a sandbox with the same layers, on which the set-up is worked out. */
export const ONLY_WITH_MIRROR = { versions: [], images: [], wheels: [EARLIER.wheels!] };

/** What its mirror must hold. */
export async function needsOf(stack: Stack) {
  const plans = (await resolvePhases(stack)).map(({ plan }) => plan);
  return { versions: [], images: plans.flatMap(imagesOf), wheels: plans.flatMap(({ wheels = [] }) => wheels) };
}

export async function startServers(project: Project, file: Record<string, any>) {
  const hosts = await startHosts(SERVERS);
  const prod = benchOf(project, "site", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
  const supply = await hosts.supply();
  const client = () => clusterOf(project.stack("site"));

  /** Its volumes are `local`, which a pod must mount, as those of a CSI driver. */
  function classAddon(name: string) {
    const metadata = { name, annotations: { defaultVolumeType: "local" } };
    const rest = {
      provisioner: "rancher.io/local-path",
      volumeBindingMode: "WaitForFirstConsumer",
      reclaimPolicy: "Retain",
    };
    project.write(
      `topologies/${name}.json`,
      JSON.stringify({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata, ...rest }),
    );
    return { name, manifests: `${name}.json`, needs: ["storage-simple"] };
  }

  function declare({ controls = 1, classes = [] as string[], network = {}, ...rest }: Record<string, any> = {}) {
    const nodes = SERVERS.map((name, at) => ({
      name,
      roles: at < controls ? ["control", "worker"] : ["worker"],
      address: hosts.addresses[name],
    }));
    const balancer = controls > 1 && { control_plane_lb: { vip: hosts.spareAddress } };
    const own = {
      ssh: { user: hosts.user, key: hosts.key },
      nodes,
      network: { cni: "bridge", ...balancer, ...network },
      addons: classes.map(classAddon),
    };
    rewrite(prod, stringify({ ...supply, ...own, backups: { to: "kept" }, ...file, ...rest }));
  }

  async function inGitea<T>(work: (api: GiteaApi, user: string) => Promise<T>) {
    const kubectl = await client();
    const read = (key: string) =>
      readKey(kubectl, { resource: "secret", namespace: "gitea", name: "gitea-admin" }, key);
    const login = { username: await read("username"), password: await read("password") };
    return withForwardedPort(kubectl, { namespace: "gitea", target: "deployment/gitea", port: 3000 }, (port) =>
      work(new GiteaApi(`http://127.0.0.1:${port}`, login), login.username),
    );
  }

  return {
    hosts,
    prod,
    client,
    declare,
    json: async (...args: string[]) => JSON.parse((await succeeds(prod.nestor(...args, "--json"))).stdout),
    kubectl: async (...args: string[]) => (await (await client()).run(args)).trim(),
    async check(id: string) {
      return JSON.parse((await prod.nestor("audit", "--json")).stdout).checks.find((one: any) => one.id === id);
    },

    /** A repository with that word in it, and an image. */
    async fillGiteaAndRegistry(word: string) {
      await inGitea(async (api, user) => {
        await api.send("POST", "/user/repos", { name: "notes", auto_init: true, private: true });
        await api.send("POST", `/repos/${user}/notes/contents/word.txt`, { content: btoa(word) });
      });
      await withForwardedPort(await client(), { namespace: "registry", target: "service/registry", port: 80 }, (port) =>
        pushImage(`http://127.0.0.1:${port}`, "notes", "1", { word }),
      );
    },

    async expectGiteaAndRegistry(word: string) {
      const { content } = await inGitea((api, user) => api.send<any>("GET", `/repos/${user}/notes/contents/word.txt`));
      expect(atob(content)).toBe(word);
      await withForwardedPort(
        await client(),
        { namespace: "registry", target: "service/registry", port: 80 },
        async (port) => {
          const headers = { accept: "application/vnd.oci.image.manifest.v1+json" };
          const get = (what: string) => fetch(`http://127.0.0.1:${port}/v2/notes/${what}`, { headers });
          const { layers } = await (await get("manifests/1")).json();
          expect(await (await get(`blobs/${layers[0].digest}`)).text()).toContain(word);
        },
      );
    },

    /** The servers get new disks, and the laptop is lost too. */
    async wipe() {
      await closeConnections(project.stack("site"));
      await Promise.all(SERVERS.map((name) => hosts.reinstall(name)));
      for (const lost of [".nestor", "Pulumi.site.yaml"])
        fs.rmSync(path.join(project.root, lost), { recursive: true, force: true });
    },

    async stop() {
      await closeConnections(project.stack("site")).finally(hosts.stop);
      project.remove();
    },
  };
}

export type Servers = Awaited<ReturnType<typeof startServers>>;
