import { stringify } from "yaml";
import { resourceOf, type KubeObject } from "../../../model/phase/kube-object";
import type { Perimeter } from "../../../model/phase";
import { builtImage } from "../../bricks/image-builds";
import { manifest, serviceOf, withPhaseLabel } from "../../bricks/manifests";
import { deploymentOf, podOf, type Workload } from "../../bricks/workload";
import { RECIPES } from "../dataops/images";

export const TOY_NAMESPACE = "dagster";
const location = { namespace: TOY_NAMESPACE, name: "toy-code-location" };
const PORT = 4000;

const DEFINITIONS = `from dagster import Definitions, asset


@asset
def toy_numbers():
    return [1, 2, 3]


@asset
def toy_total(toy_numbers):
    return sum(toy_numbers)


defs = Definitions(assets=[toy_numbers, toy_total])
`;

const RELOAD = `import json, urllib.request

query = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"}).encode()
request = urllib.request.Request("http://dagster-dagster-webserver/graphql", query, {"Content-Type": "application/json"})
answer = json.load(urllib.request.urlopen(request, timeout=120))
assert answer["data"]["reloadWorkspace"]["__typename"] == "Workspace", answer
`;

const python: Omit<Workload, "name"> = {
  namespace: TOY_NAMESPACE,
  image: builtImage(RECIPES.dagster).reference,
  uid: 1000,
  resources: { cpu: "50m", memory: "128Mi", memoryLimit: "512Mi" },
};

function codeLocation(): KubeObject[] {
  const code = { name: "code", mountPath: "/opt/toy" };
  const source = { name: location.name };
  // A run is a pod of its own, which needs the same image and the same code.
  const forRuns = { k8s: { volume_mounts: [code], volumes: [{ name: code.name, configMap: source }] } };
  return [
    manifest("ConfigMap", location, { data: { "definitions.py": DEFINITIONS } }),
    deploymentOf({
      ...python,
      ...location,
      command: ["dagster", "code-server", "start"],
      args: ["--host=0.0.0.0", `--port=${PORT}`, `--python-file=${code.mountPath}/definitions.py`],
      env: {
        HOME: "/tmp",
        DAGSTER_CURRENT_IMAGE: python.image,
        DAGSTER_CONTAINER_CONTEXT: JSON.stringify(forRuns),
      },
      ports: { grpc: PORT },
      mounts: { [code.name]: { path: code.mountPath, from: { configMap: source } }, tmp: { path: "/tmp" } },
      probe: { tcpSocket: { port: "grpc" } },
    }),
    serviceOf(location, location.name, { grpc: PORT }),
  ];
}

/** The ConfigMap is `dataops`'s. Argo CD sets its content, and never deletes it. */
function workspacePatch(): KubeObject {
  const annotations = { "argocd.argoproj.io/sync-options": "ServerSideApply=true,Delete=false,Prune=false" };
  const workspace = { load_from: [{ grpc_server: { host: location.name, port: PORT, location_name: "toy" } }] };
  return manifest(
    "ConfigMap",
    { namespace: TOY_NAMESPACE, name: "dagster-workspace", annotations },
    { data: { "workspace.yaml": stringify(workspace) } },
  );
}

function reloadHook(): KubeObject {
  const name = "reload-workspace";
  const annotations = {
    "argocd.argoproj.io/hook": "PostSync",
    "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation,HookSucceeded",
  };
  const pod = podOf({ ...python, name, command: ["python", "-c", RELOAD], pod: { restartPolicy: "Never" } });
  return manifest("Job", { namespace: TOY_NAMESPACE, name, annotations }, { spec: { template: { spec: pod } } });
}

function render(objects: readonly KubeObject[]): string {
  // Kubernetes reads YAML 1.1, where more plain words are booleans.
  return objects
    .map((object) => stringify(object, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 }))
    .join("---\n");
}

/** A bench's first repository. Argo CD creates its objects; they carry the phase's label, so its rollback finds them. */
export function toyWorkflows(phase: string): { files: Record<string, string>; labelled: Perimeter["labelled"] } {
  const own = (object: KubeObject): KubeObject => withPhaseLabel(object, phase);
  const [code, hook] = [codeLocation().map(own), own(reloadHook())];
  return {
    files: {
      "code-location.yaml": render(code),
      "workspace.yaml": render([workspacePatch()]),
      "reload-workspace.yaml": render([hook]),
    },
    labelled: [...code, hook].map((object) => ({ resource: resourceOf(object), namespace: TOY_NAMESPACE })),
  };
}
