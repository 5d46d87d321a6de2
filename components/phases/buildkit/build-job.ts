import { builtReference, type Architecture, type BuildSource, type ImageBuild } from "../../../model/phase/recipes";
import type { NodeSources } from "../../../model/cluster/package-sources";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { LivePod } from "../../../model/phase/live-objects";
import type { Site } from "../../../model/topology/types";
import { wheelsPlace } from "../../../model/upstream/site-images";
import { builderSettings, SETTINGS_FOLDER } from "./builder";

export interface BuildOrder {
  readonly namespace: string;
  /** A rootless BuildKit pod with no command yet. */
  readonly pod: LivePod["spec"];
  readonly builds: readonly ImageBuild[];
}

/** What is known of a build only once the cluster runs. */
export interface BuildSite {
  readonly architecture: Architecture;
  readonly site: Site;
  readonly noProxy: readonly string[];
  readonly authority: string;
  readonly logins: NodeSources["logins"];
}

const DEADLINE_SECONDS = 3600;
const CONTEXT = "/context";

function sourceArguments(source: BuildSource, { bases = {} }: ImageBuild): string[] {
  const pins = Object.entries(bases).map(([name, reference]) => `--opt=context:${name}=docker-image://${reference}`);
  if ("git" in source) return [`--opt=context=${source.git}`, ...pins];
  return [`--local=context=${CONTEXT}`, `--local=dockerfile=${CONTEXT}`];
}

function proxyVariables({ site: { proxy }, noProxy }: BuildSite): Record<string, string> {
  return proxy ? { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: noProxy.join(",") } : {};
}

function pipVariables({ site: { mirror } }: BuildSite, { wheels }: ImageBuild): Record<string, string> {
  if (!mirror || !wheels) return {};
  const page = `${mirror}/${wheelsPlace(wheels)}/index.html`;
  return { PIP_NO_INDEX: "1", PIP_FIND_LINKS: page, PIP_TRUSTED_HOST: new URL(mirror).host };
}

function filesOf({ site, authority, logins }: BuildSite, source: BuildSource): Record<string, string> {
  const key = (host: string): string => (host === "registry-1.docker.io" ? "https://index.docker.io/v1/" : host);
  return {
    ...builderSettings(site),
    "config.json": JSON.stringify({ auths: Object.fromEntries(logins.map(({ host, auth }) => [key(host), { auth }])) }),
    "site.crt": authority,
    Dockerfile: "dockerfile" in source ? source.dockerfile : "",
  };
}

/** The Job `build-<image>`, which builds one image and pushes it, and the Secret of its settings and Dockerfile. */
export function buildJob({ namespace, pod }: BuildOrder, build: ImageBuild, where: BuildSite): KubeObject[] {
  const source = build.sources[where.architecture];
  const metadata = { namespace, name: `build-${build.name}` };
  const buildArguments = Object.entries({ ...proxyVariables(where), ...pipVariables(where, build) });
  const variables = {
    BUILDKITD_FLAGS: "--oci-worker-no-process-sandbox",
    // By default the daemon has two seconds to start.
    BUILDCTL_CONNECT_RETRIES_MAX: "100",
    DOCKER_CONFIG: SETTINGS_FOLDER,
    SSL_CERT_DIR: SETTINGS_FOLDER,
    ...proxyVariables(where),
  };
  const containers = pod.containers.map((container) => ({
    ...container,
    command: ["buildctl-daemonless.sh", "build", "--frontend=dockerfile.v0", "--progress=plain"],
    args: [
      ...sourceArguments(source, build),
      ...buildArguments.map(([name, value]) => `--opt=build-arg:${name}=${value}`),
      `--output=type=image,name=${builtReference(build)},push=true`,
    ],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
    // One file, since a mounted Secret's folder holds links.
    volumeMounts: [
      ...(container.volumeMounts ?? []),
      { name: "settings", mountPath: `${CONTEXT}/Dockerfile`, subPath: "Dockerfile" },
    ],
  }));
  const volumes = pod.volumes?.map((volume) =>
    volume.name === "settings" ? { name: volume.name, secret: { secretName: metadata.name } } : volume,
  );
  const spec = {
    backoffLimit: 1,
    activeDeadlineSeconds: DEADLINE_SECONDS,
    template: { spec: { ...pod, restartPolicy: "Never", containers, volumes } },
  };
  return [
    { apiVersion: "v1", kind: "Secret", metadata, stringData: filesOf(where, source) },
    { apiVersion: "batch/v1", kind: "Job", metadata, spec },
  ];
}
