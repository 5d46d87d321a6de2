// The real scripts and restic, with this machine for every node and files for the cluster's answers.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { Repository } from "../../adapters/backup/repository";
import { partCommand, TAKE_SCRIPT } from "../../adapters/backup/scripts";
import { packageRoot } from "../../adapters/system/project";
import { ensureTools } from "../../adapters/toolchain";
import { shellCommand } from "../../model/common/shell";
import { createBench } from "./bench";

/** It has no etcd to ask. */
function localWay(bin: string, command = partCommand()) {
  const part = `PATH=${shellCommand([bin])}:$PATH sh -c 'case $* in *\\"control-plane\\",\\ \\"snap*) echo etcd;; *) exec "$@";; esac' part ${shellCommand(command)}`;
  return { ssh: ["sh", "-c"], part };
}

export function claimAt(name: string, folder: string, rest: { labels?: object; spec?: object } = {}) {
  const nodeAffinity = {
    required: { nodeSelectorTerms: [{ matchExpressions: [{ key: "kubernetes.io/hostname", values: ["node1"] }] }] },
  };
  const claimRef = { namespace: "app", name };
  const spec = { claimRef, capacity: { storage: "1Gi" }, hostPath: { path: folder }, nodeAffinity, ...rest.spec };
  return {
    volume: { metadata: { name: `pvc-${name}` }, spec, status: { phase: "Bound" } },
    claim: {
      metadata: { ...claimRef, labels: rest.labels ?? {} },
      spec: { volumeName: `pvc-${name}` },
      status: { phase: "Bound" },
    },
  };
}

export async function localBackups() {
  await ensureTools(["restic"], { root: packageRoot, progress: console.error });
  const bench = createBench({ backups: { to: "kept" } });
  const inside = (...names: string[]) => path.join(bench.root, ...names);
  fs.symlinkSync(path.join(packageRoot, ".tools"), inside(".tools"));
  fs.mkdirSync(inside("bin"));
  const program = (name: string, text: string) =>
    fs.writeFileSync(inside("bin", name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  program(
    "kubectl",
    `cd ${inside("bin")}
case $2:$3 in
  exec:*) shift 5; exec ./toolbox "$@" ;;
  get:crd) case $4 in --*) echo '{"items": []}' ;; *) [ ! -e "$4.json" ] || echo "$4" ;; esac ;;
  *) cat "$3.json" 2>/dev/null || echo '{"items": []}' ;;
esac`,
  );
  const answer = (kind: string, content: object) =>
    fs.writeFileSync(
      inside("bin", `${kind}.json`),
      JSON.stringify(Array.isArray(content) ? { items: content } : content),
    );
  answer("configmap", { data: { ClusterConfiguration: "" } });
  const repository = new Repository(bench.stack, "");
  await repository.create();
  const way = localWay(inside("bin"));
  const SCRIPTS = "../../adapters/backup/scripts";
  jest.doMock(SCRIPTS, () => ({ ...jest.requireActual(SCRIPTS), wayTo: async () => way }));
  const { openBackup, putBucket, putVolume } = await import("../../adapters/backup/put");
  return {
    ...bench,
    inside,
    program,
    answer,
    repository,
    putBucket,
    putVolume,
    declareClaims(...all: ReturnType<typeof claimAt>[]) {
      answer(
        "persistentvolumes",
        all.map(({ volume }) => volume),
      );
      answer(
        "persistentvolumeclaims",
        all.map(({ claim }) => claim),
      );
    },
    take(settings: object = {}, earlier?: { take: string; part: string }) {
      const node1 = earlier ? localWay(inside("bin"), ["python3", "-c", earlier.part]) : way;
      const stack = { files: { "identity.json": '{"id": "0123456789abcdef"}' } };
      const given = { restic: repository.command, nodes: { node1 }, controls: ["node1"], stack, skip: [], ...settings };
      return execa("python3", earlier ? ["-c", earlier.take] : ["-I", TAKE_SCRIPT], {
        env: repository.env,
        input: JSON.stringify(given),
        reject: false,
        all: true,
      });
    },
    open: (id?: string) => openBackup(repository, id),
  };
}

export type LocalBackups = Awaited<ReturnType<typeof localBackups>>;
