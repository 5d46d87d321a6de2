import type { SourceUse } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import { passwordOf, POSTGRES, waitForDatabase } from "../../bricks/database";
import { exposureOf } from "../../bricks/exposure";
import { builtImage } from "../../bricks/image-builds";
import { secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { resourcesOf } from "../../bricks/sizes";
import type { Sizing } from "../../../model/phase/sizes";
import { inTurn, patched, patchedPod } from "../../bricks/upstream";
import { waitFor } from "../../bricks/waits";
import { resources, rolledOut } from "../../bricks/workload";
import { RECIPES } from "./images";

const namespace = "marquez";
const PASSWORD_SECRET = "marquez-pg-auth";
const API_PORT = 5000;

export const MARQUEZ_URL = `http://marquez.${namespace}:${API_PORT}`;

export const MARQUEZ_SIZE: Sizing = {
  service: "marquez",
  defaults: { cpu: "100m", memory: "384Mi", memoryLimit: "1536Mi" },
};

function imageValues(id: "marquez" | "marquez-web"): object {
  const { registry, name, tag } = builtImage(RECIPES[id]);
  return { registry, repository: name, tag };
}

function values(topology: Topology): SourceUse["values"] {
  return {
    marquez: {
      image: imageValues("marquez"),
      db: { host: POSTGRES.host, name: "marquez", user: "marquez" },
      existingSecretName: PASSWORD_SECRET,
      // The chart ignores `dbRetention.enabled: false`, and would have lineage deleted after a week.
      dbRetention: null,
      resources: resourcesOf(topology, MARQUEZ_SIZE),
    },
    web: { image: imageValues("marquez-web"), resources: resources("25m", "64Mi", "256Mi") },
    service: { port: API_PORT },
  };
}

/** Marquez's API and its UI. It ends once the API serves. */
export function marquez(topology: Topology): Brick {
  const ui = exposureOf(topology, "marquez-web");
  const [api, web] = [rolledOut({ namespace, name: "marquez" }), rolledOut({ namespace, name: "marquez-web" })];
  // The chart's liveness probe would stop the first migration after 30 s.
  const startupProbe = {
    httpGet: { path: "/healthcheck", port: "http-admin" },
    periodSeconds: 5,
    failureThreshold: 120,
  };
  const adjust = inTurn(
    patchedPod("marquez", {
      initContainers: [waitForDatabase(topology)],
      containers: [{ name: "marquez", startupProbe }],
    }),
    // The chart gives both Services one port.
    patched("Service", "marquez-web", { spec: { ports: [{ name: "http", port: 3000 }] } }),
  );
  const password = secretOf({ namespace, name: PASSWORD_SECRET }, { "marquez-db-password": passwordOf("marquez") });
  return {
    perimeter: { namespaces: [namespace] },
    steps: [
      { kind: "objects", objects: [...closedNamespace(topology, namespace), password, ...ui.objects] },
      { kind: "source", source: "marquez", namespace, values: values(topology), adjust },
      waitFor("marquez-serving", [api], 600),
    ],
    gate: { checks: [api, web, ...ui.checks], timeoutSeconds: 600 },
  };
}
