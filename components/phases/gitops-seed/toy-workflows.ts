import { stringify } from "yaml";
import { resourceOf, type KubeObject } from "../../../model/phase/kube-object";
import type { Perimeter } from "../../../model/phase";
import { builtImage } from "../../bricks/image-builds";
import { manifest, serviceOf, withPhaseLabel } from "../../bricks/manifests";
import { deploymentOf, type Workload } from "../../bricks/workload";
import { RECIPES } from "../dataops/images";
import { CODE_LOCATION } from "../dataops/workspace";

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

/** `dataops` gathers these into Dagster's workspace. */
function workspaceEntry(): KubeObject {
  const entry = [{ grpc_server: { host: location.name, port: PORT, location_name: "toy" } }];
  const metadata = { namespace: TOY_NAMESPACE, name: "dagster-workspace-toy", labels: CODE_LOCATION };
  return manifest("ConfigMap", metadata, { data: { "fragment.yaml": stringify(entry) } });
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
  const [code, entry] = [codeLocation().map(own), own(workspaceEntry())];
  return {
    files: {
      "code-location.yaml": render(code),
      "workspace.yaml": render([entry]),
    },
    labelled: code.map((object) => ({ resource: resourceOf(object), namespace: TOY_NAMESPACE })),
  };
}
