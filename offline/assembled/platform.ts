// Stand-ins for the images of the operators, of what they run, and of the builds.
import path from "node:path";
import type { ImageId } from "../../model/upstream/images";
import type { Progress } from "../../adapters/toolchain/cache";
import { goProgram } from "../go";
import { ARCHITECTURE, imagePython } from "../../adapters/upstream/mirror/pieces";
import { unpackedDebian } from "./debian";
import type { Layer } from "./image-folder";
import { accounts, copyOfFolder, debianPrograms, LIBRARY_FOLDER, programs } from "./layers";
import { fromGo, type Materials, type Recipe } from "./recipe";

const POSTGRES = { programs: "/usr/lib/postgresql/18", data: "/usr/share/postgresql" };

/** Debian's stable release has neither Prometheus 3 nor PostgreSQL 18. */
function nextDebian(progress: Progress): Promise<string> {
  const packages = ["prometheus", "prometheus-alertmanager", "prometheus-node-exporter", "postgresql-18-pgvector"];
  return unpackedDebian(progress, packages, "forky");
}

function fromNextDebian(file: string, program: string, more: Layer = {}): Recipe {
  const layer = async ({ progress }: Materials): Promise<Layer> => {
    const tree = await nextDebian(progress);
    // Upstream embeds the templates and pages that Debian keeps there.
    return {
      ...copyOfFolder(tree, "/usr/share/prometheus"),
      ...(await programs(tree, { [file]: `${tree}/usr/bin/${program}` })),
      ...more,
    };
  };
  return { layers: [layer], config: { Entrypoint: [file], User: "65534" } };
}

function moved(layer: Layer, place: (file: string) => string): Layer {
  return Object.fromEntries(Object.entries(layer).map(([file, entry]) => [place(file), entry]));
}

function only(layer: Layer, wanted: (file: string) => boolean): Layer {
  return Object.fromEntries(Object.entries(layer).filter(([file]) => wanted(file)));
}

const isOfVector = (file: string): boolean => /\/vector[^/]*$/.test(file);

async function postgresLayer({ progress }: Materials): Promise<Layer> {
  const tree = await nextDebian(progress);
  const files = { ...copyOfFolder(tree, POSTGRES.programs), ...copyOfFolder(tree, POSTGRES.data) };
  return {
    ...only(files, (file) => !isOfVector(file) && !/\/(man|bitcode)\//.test(file)),
    ...(await debianPrograms(tree, Object.keys(copyOfFolder(tree, `${POSTGRES.programs}/bin`)))),
    ...copyOfFolder(tree, "/usr/share/zoneinfo"),
    ...accounts({ name: "postgres", id: 26, home: "/var/lib/postgresql" }),
  };
}

/** As CloudNativePG mounts an extension's image. */
async function vectorLayer({ progress }: Materials): Promise<Layer> {
  const tree = await nextDebian(progress);
  const files = { ...copyOfFolder(tree, `${POSTGRES.programs}/lib`), ...copyOfFolder(tree, POSTGRES.data) };
  return moved(
    only(files, isOfVector),
    (file) => `${file.endsWith(".so") ? "/lib" : "/share/extension"}/${path.basename(file)}`,
  );
}

async function readinessLayer({ progress }: Materials): Promise<Layer> {
  const tree = await nextDebian(progress);
  return programs(tree, { "/usr/bin/pg_isready": `${tree}${POSTGRES.programs}/bin/pg_isready` });
}

/** What a manylinux wheel may count on. */
const WHEEL_LIBRARIES = [
  ...["libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libutil.so.1", "libresolv.so.2"],
  ...["libz.so.1", "libgcc_s.so.1", "libstdc++.so.6"],
].map((name) => `${LIBRARY_FOLDER}/${name}`);

async function pythonLayer({ debian, progress }: Materials): Promise<Layer> {
  const prefix = await imagePython(progress);
  const files = {
    ...copyOfFolder(prefix, "/lib"),
    ...only(copyOfFolder(prefix, "/bin"), (file) => /python[\d.]*$/.test(file)),
  };
  return {
    ...moved(
      only(files, (file) => !/\.a$|\/lib[a-z]+san\.|\/terminfo\//.test(file)),
      (file) => `/usr/local${file}`,
    ),
    ...(await programs(debian, { "/bin/bash": `${debian}/usr/bin/bash` })),
    ...Object.fromEntries(WHEEL_LIBRARIES.map((file) => [file, { copyOf: debian + file }])),
    "/usr/local/bin/pip": { text: '#!/bin/sh\nexec python -m pip "$@"\n' },
  };
}

/** The folders and helpers of upstream's rootless image. */
async function rootlessLayer({ debian, progress }: Materials): Promise<Layer> {
  const tree = await unpackedDebian(progress, ["rootlesskit", "uidmap"]);
  const helpers = ["/usr/bin/newuidmap", "/usr/bin/newgidmap"];
  const folders = [
    "/run/user/1000",
    ...["", "/tmp", "/share", "/share/buildkit"].map((one) => `/home/user/.local${one}`),
  ];
  const script = path.join(path.dirname(await goProgram("buildctl", progress)), "buildctl-daemonless.sh");
  return {
    ...(await debianPrograms(tree, ["/usr/bin/rootlesskit", ...helpers])),
    ...(await programs(debian, { "/usr/bin/buildkit-runc": `${debian}/usr/sbin/runc` })),
    ...Object.fromEntries(helpers.map((file) => [file, { copyOf: tree + file, setsIds: true }])),
    ...accounts({ name: "user", id: 1000, home: "/home/user" }),
    ...Object.fromEntries(folders.map((folder) => [folder, { folderMode: 0o755, owner: 1000 }])),
    ...Object.fromEntries(["/etc/subuid", "/etc/subgid"].map((file) => [file, { text: "user:100000:65536\n" }])),
    "/usr/bin/buildctl-daemonless.sh": { copyOf: script },
  };
}

function ofCertManager(program: string): Recipe {
  return fromGo({ "/cert-manager": "cert-manager" }, { Entrypoint: ["/cert-manager", program], User: "1000" });
}

const MANAGER = `/operator/manager_${ARCHITECTURE}`;

export const PLATFORM_RECIPES: Record<ImageId, Recipe> = {
  "cert-manager-controller": ofCertManager("controller"),
  "cert-manager-webhook": ofCertManager("webhook"),
  "cert-manager-cainjector": ofCertManager("cainjector"),

  "prometheus-operator": fromGo(
    { "/bin/operator": "prometheus-operator" },
    { Entrypoint: ["/bin/operator"], User: "65534" },
  ),
  "prometheus-reloader": fromGo(
    { "/bin/prometheus-config-reloader": "prometheus-config-reloader" },
    { Entrypoint: ["/bin/prometheus-config-reloader"], User: "65534" },
  ),
  prometheus: fromNextDebian("/bin/prometheus", "prometheus"),
  alertmanager: fromNextDebian("/bin/alertmanager", "prometheus-alertmanager"),
  // Debian's build reads this folder by default, and raises an alert where it is missing.
  "node-exporter": fromNextDebian("/bin/node_exporter", "prometheus-node-exporter", {
    "/var/lib/prometheus/node-exporter": { folderMode: 0o755 },
  }),

  "otel-collector": fromGo({ "/otelcol-k8s": "otelcol" }, { Entrypoint: ["/otelcol-k8s"], User: "10001" }),

  "cnpg-operator": fromGo({ [MANAGER]: "cloudnative-pg" }, { Entrypoint: ["/manager"], User: "65532:65532" }, [
    () => Promise.resolve({ "/manager": { linkTo: MANAGER } }),
  ]),
  postgresql: {
    layers: [postgresLayer],
    config: { User: "26", Env: [`PATH=${POSTGRES.programs}/bin:/usr/bin:/bin`] },
  },
  pgvector: { layers: [vectorLayer], config: {} },
  "wait-for-db": { layers: [readinessLayer], config: {} },

  python: { layers: [pythonLayer], config: { Cmd: ["python3"], Env: ["LANG=C.UTF-8"] } },
  buildkit: fromGo(
    { "/usr/bin/buildkitd": "buildkitd", "/usr/bin/buildctl": "buildctl" },
    {
      Entrypoint: ["rootlesskit", "buildkitd"],
      User: "1000:1000",
      Env: [
        ...["HOME=/home/user", "USER=user", "XDG_RUNTIME_DIR=/run/user/1000", "TMPDIR=/home/user/.local/tmp"],
        "BUILDKIT_HOST=unix:///run/user/1000/buildkit/buildkitd.sock",
      ],
    },
    [rootlessLayer],
  ),
};
