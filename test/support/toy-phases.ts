// Phases that need an API server and no node, for tests of the engine's side of things.
import fs from "node:fs";
import type { PhaseDefinition } from "../../model/phase";
import { generatedSecret } from "../../model/phase/placeholders";

const nothing = (name: string): PhaseDefinition => ({
  name,
  plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }),
});

const CLAIM = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

function toy(name: string, needs: string[] = []): PhaseDefinition {
  const inside = (kind: string, objectName: string, fields: object) => ({
    apiVersion: "v1",
    kind,
    metadata: { name: objectName, namespace: name },
    ...fields,
  });
  const objects = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name } },
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name }, rules: [] },
    inside("ConfigMap", "settings", { data: { state: "good", colour: "blue" } }),
    ...(fs.existsSync(`claim-${name}`) ? [inside("PersistentVolumeClaim", "data", { spec: CLAIM })] : []),
    inside("Secret", "login", { stringData: { password: generatedSecret("shared") } }),
  ];
  const object = { resource: "configmap", namespace: name, name: "settings" };
  return {
    name,
    needs,
    plan: () => ({
      perimeter: { namespaces: [name], labelled: [{ resource: "clusterrole.rbac.authorization.k8s.io" }] },
      steps: [
        fs.existsSync(`offline-${name}`)
          ? { kind: "source", source: "cert-manager", namespace: name }
          : { kind: "objects", objects },
      ],
      gate: {
        checks: [
          { kind: "field", object, path: ["data", "state"], equals: "good" },
          ...(fs.existsSync(`break-${name}`)
            ? [{ kind: "exists", object: { ...object, name: "never" } } as const]
            : []),
        ],
        timeoutSeconds: 5,
      },
    }),
  };
}

/** `top` needs `base`; `base-extra` only looks as if it did. Files in the project steer them: `drop-NAME`, `break-NAME`, `claim-NAME`, `offline-NAME`. */
export function toyPhases(hasMachines: boolean, emptied: string[] = []): PhaseDefinition[] {
  const toys = [toy("base"), toy("base-extra"), toy("top", ["base"])];
  const kept = toys.filter(({ name }) => !fs.existsSync(`drop-${name}`));
  return [...(hasMachines ? [nothing("machines")] : []), ...["bootstrap", ...emptied].map(nothing), ...kept];
}

export const toyProgram = (hasMachines: boolean, emptied: string[] = []) => `
import { mountStack } from "./components/base/mount";
import { toyPhases } from "./test/support/toy-phases";
export = mountStack({ phases: toyPhases(${hasMachines}, ${JSON.stringify(emptied)}) });
`;
