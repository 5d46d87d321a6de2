import path from "node:path";
import { stringify } from "yaml";
import type { ImageId } from "../../model/upstream/images";
import { condaEnvironment } from "../../adapters/toolchain/conda";
import type { Layer } from "./image-folder";
import { accounts, copyOfFolder, links, programs } from "./layers";
import { fromGo, type Materials, type Recipe } from "./recipe";

const REGISTRY_SETTINGS = "/etc/distribution/config.yml";

const GIT_HELPERS = "/usr/lib/git-core";

/** Gitea runs git for all that it does, and its hooks are bash scripts. */
async function gitLayer({ debian }: Materials): Promise<Layer> {
  return {
    ...copyOfFolder(debian, "/usr/share/git-core/templates"),
    ...copyOfFolder(debian, GIT_HELPERS),
    ...links("/usr/bin", ["git", "git-receive-pack", "git-upload-archive", "git-upload-pack"], `${GIT_HELPERS}/git`),
    ...(await programs(debian, {
      [`${GIT_HELPERS}/git`]: `${debian}/usr/bin/git`,
      [`${GIT_HELPERS}/git-remote-http`]: `${debian}${GIT_HELPERS}/git-remote-http`,
      "/bin/bash": `${debian}/usr/bin/bash`,
      "/usr/bin/curl": `${debian}/usr/bin/curl`,
    })),
  };
}

async function registryLayer({ debian }: Materials): Promise<Layer> {
  const storage = { delete: { enabled: true }, filesystem: { rootdirectory: "/var/lib/registry" } };
  return {
    ...(await programs(debian, { "/bin/registry": `${debian}/usr/bin/docker-registry` })),
    "/var/lib/registry": { folderMode: 0o755 },
    [REGISTRY_SETTINGS]: { text: stringify({ version: 0.1, storage, http: { addr: ":5000" } }) },
  };
}

async function seaweedLayer({ debian, progress }: Materials): Promise<Layer> {
  const prefix = await condaEnvironment("seaweedfs", ["seaweedfs=4.18"], progress);
  return {
    ...(await programs(debian, { "/usr/bin/weed": path.join(prefix, "bin/weed") })),
    ...accounts({ name: "seaweed", id: 1000, home: "/data" }),
  };
}

async function giteaLayer({ debian, progress }: Materials): Promise<Layer> {
  const prefix = await condaEnvironment("gitea", ["gitea=1.25.5"], progress);
  return {
    ...(await programs(debian, { "/app/gitea/gitea": path.join(prefix, "bin/gitea") })),
    ...accounts({ name: "git", id: 1000, home: "/var/lib/gitea/git" }),
    "/usr/local/bin/gitea": { linkTo: "/app/gitea/gitea" },
    "/var/lib/gitea": { folderMode: 0o755, owner: 1000 },
    "/etc/gitea": { folderMode: 0o755, owner: 1000 },
  };
}

async function nodeLayer({ debian }: Materials): Promise<Layer> {
  return {
    ...(await programs(debian, { "/usr/local/bin/node": process.execPath })),
    ...accounts({ name: "node", id: 1000, home: "/home/node" }),
  };
}

export const BRICK_RECIPES: Partial<Record<ImageId, Recipe>> = {
  busybox: { config: { Cmd: ["sh"] } },

  "local-path-provisioner": fromGo(
    { "/usr/bin/local-path-provisioner": "local-path-provisioner" },
    { Cmd: ["local-path-provisioner"] },
  ),

  "metrics-server": fromGo({ "/metrics-server": "metrics-server" }, { Entrypoint: ["/metrics-server"], User: "65534" }),

  mailpit: fromGo({ "/mailpit": "mailpit" }, { Entrypoint: ["/mailpit"] }),

  registry: {
    layers: [registryLayer],
    config: { Entrypoint: ["/bin/registry", "serve"], Cmd: [REGISTRY_SETTINGS] },
  },

  seaweedfs: {
    layers: [seaweedLayer],
    config: { Entrypoint: ["/usr/bin/weed", "-logtostderr=true"], WorkingDir: "/data" },
  },

  gitea: {
    layers: [gitLayer, giteaLayer],
    config: {
      Cmd: ["gitea", "--config", "/etc/gitea/app.ini", "web"],
      User: "1000:1000",
      WorkingDir: "/var/lib/gitea",
      Env: [
        "GITEA_APP_INI=/etc/gitea/app.ini",
        "GITEA_CUSTOM=/var/lib/gitea/custom",
        "GITEA_WORK_DIR=/var/lib/gitea",
        "HOME=/var/lib/gitea/git",
      ],
    },
  },

  node: {
    pins: () => process.version,
    layers: [nodeLayer],
    // conda's Node.js looks for OpenSSL's settings where it was installed, and stops if it may not.
    config: { Cmd: ["node"], Env: ["OPENSSL_CONF=/dev/null"] },
  },
};
