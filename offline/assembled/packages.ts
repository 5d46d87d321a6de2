// Stand-ins for Docker's and Kubernetes' packages, with their names, versions, paths and services.
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { DEBIAN_SUITE } from "../../model/cluster/package-sources/packages";
import { inScratchFolder, writeAtomically } from "../../adapters/system/files";
import { run } from "../../adapters/system/process";
import { allFinished, type Progress } from "../../adapters/toolchain/cache";
import { BUILT_CONTAINERD, goEntry, goProgram } from "../go";
import { ARCHITECTURE, type Maker } from "../../adapters/upstream/mirror/pieces";
import { PARTS, unpackedDebian } from "./debian";
import { kubernetesPrograms } from "./kubernetes";

interface Package {
  readonly name: string;
  readonly version: string;
  readonly fields?: Readonly<Record<string, string>>;
  /** Files of this machine, by their path in the package. */
  readonly programs: Readonly<Record<string, string>>;
  readonly texts?: Readonly<Record<string, readonly string[]>>;
}

const UNITS = "usr/lib/systemd/system";
const CONTAINERD_PROGRAMS = ["containerd", "ctr", "containerd-shim-runc-v2"] as const;

function withSystemd(...commands: string[]): string[] {
  return ["#!/bin/sh", "set -e", "[ -d /run/systemd/system ] || exit 0", ...commands];
}

const CONTAINERD_TEXTS = {
  // As in Docker's package, so that the role has the same work to do.
  "etc/containerd/config.toml": ['disabled_plugins = ["cri"]'],
  "DEBIAN/conffiles": ["/etc/containerd/config.toml"],
  "DEBIAN/postinst": withSystemd(
    "systemctl daemon-reload",
    "systemctl enable containerd",
    "systemctl restart containerd",
  ),
  "DEBIAN/prerm": withSystemd('[ "$1" != remove ] || systemctl disable --now containerd'),
  [`${UNITS}/containerd.service`]: [
    ...["[Unit]", "Description=containerd", "After=network.target dbus.service"],
    ...["[Service]", "ExecStart=/usr/bin/containerd", "Type=notify", "Delegate=yes", "KillMode=process"],
    ...["Restart=always", "RestartSec=5", "TasksMax=infinity", "OOMScoreAdjust=-999"],
    ...["[Install]", "WantedBy=multi-user.target"],
  ],
};

const KUBELET_TEXTS = {
  "DEBIAN/postinst": withSystemd("systemctl daemon-reload"),
  [`${UNITS}/kubelet.service`]: [
    ...["[Unit]", "Description=kubelet", "Wants=network-online.target", "After=network-online.target"],
    "StartLimitIntervalSec=0",
    ...["[Service]", "ExecStart=/usr/bin/kubelet", "Restart=always", "RestartSec=10"],
    ...["[Install]", "WantedBy=multi-user.target"],
  ],
};

const KUBEADM_TEXTS = {
  "DEBIAN/postinst": withSystemd("systemctl daemon-reload"),
  [`${UNITS}/kubelet.service.d/10-kubeadm.conf`]: [
    ...["[Service]", "EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env", "EnvironmentFile=-/etc/default/kubelet"],
    "ExecStart=",
    "ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf " +
      "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS",
  ],
};

function pack(folder: string, { name, version, fields, programs, texts }: Package): Promise<void> {
  return inScratchFolder(async (tree) => {
    const control = {
      ...{ Package: name, Version: version, Architecture: ARCHITECTURE, Maintainer: "nestor", ...fields },
      Description: `stand-in for upstream's ${name}, assembled by nestor`,
    };
    const files = { ...texts, "DEBIAN/control": Object.entries(control).map(([field, value]) => `${field}: ${value}`) };
    for (const [file, lines] of Object.entries(files)) {
      writeAtomically(path.join(tree, file), `${lines.join("\n")}\n`, lines[0]?.startsWith("#!") ? 0o755 : 0o644);
    }
    for (const [file, original] of Object.entries(programs)) {
      await fs.promises.cp(original, path.join(tree, file), { recursive: true, dereference: true });
    }
    // The caller's umask must not shape a node.
    await run("chmod", ["-R", "u=rwX,go=rX", tree]);
    const file = path.join(folder, `${name}_${version}_${ARCHITECTURE}.deb`);
    await run("dpkg-deb", ["--root-owner-group", "-Zzstd", "-z1", "--build", tree, file]);
  });
}

function code(): string {
  return fs.readFileSync(path.join(packageRoot, "offline/assembled/packages.ts"), "utf8");
}

export function containerdPackage(progress: Progress): Maker {
  return {
    entry: { name: "containerd.io", pins: [CONTAINERD_PROGRAMS.map(goEntry), PARTS, code()] },
    async make(folder) {
      const programs: Record<string, string> = { "usr/bin/runc": `${await unpackedDebian(progress)}/usr/sbin/runc` };
      for (const name of CONTAINERD_PROGRAMS) programs[`usr/bin/${name}`] = await goProgram(name, progress);
      const rivals = "containerd, runc";
      await pack(folder, {
        name: "containerd.io",
        version: `${BUILT_CONTAINERD}-1~debian.13~${DEBIAN_SUITE}`,
        fields: { Depends: "libc6, libseccomp2", Conflicts: rivals, Provides: rivals, Replaces: rivals },
        programs,
        texts: CONTAINERD_TEXTS,
      });
    },
  };
}

export function kubernetesPackages(release: string, progress: Progress): Maker {
  return {
    entry: { name: `kubernetes-${release}`, pins: [PARTS, code()] },
    async make(folder) {
      const [bin, debian] = [await kubernetesPrograms(release, progress), await unpackedDebian(progress)];
      const own = (name: string, more: Partial<Package> = {}): Package => {
        return { name, version: `${release}-1.1`, programs: { [`usr/bin/${name}`]: path.join(bin, name) }, ...more };
      };
      const packages = [
        own("kubectl"),
        own("kubeadm", { texts: KUBEADM_TEXTS }),
        own("kubelet", { texts: KUBELET_TEXTS, fields: { Depends: "iptables, kubernetes-cni, mount, util-linux" } }),
        { name: "kubernetes-cni", version: "1.1.1-1.1", programs: { "opt/cni/bin": `${debian}/usr/lib/cni` } },
      ];
      await allFinished(packages.map((one) => pack(folder, one)));
    },
  };
}
