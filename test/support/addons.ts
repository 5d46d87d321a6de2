// A site's own chart and manifests.
import type { Project } from "./project";

export const PASSWORD = "s3cret {{ pass }} word";
export const GREETING = '{{ hello }} $(id) <b>"all"</b>';

const CHART = {
  "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
  "values.yaml": "greeting: default\nimage: busybox:1.37\nauth: { password: none }\n",
  "templates/all.yaml": `
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }} }
data:
  password: {{ .Values.auth.password | b64enc }}
  drawn: {{ randAlphaNum 20 | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ .Release.Name }} }
spec:
  selector: { matchLabels: { app: {{ .Release.Name }} } }
  template:
    metadata: { labels: { app: {{ .Release.Name }} } }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {{ .Values.image }}
          command: [sh, -c, 'printf %s "$GREETING" >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
          ports: [{ name: web, containerPort: 8080 }]
          env:
            - { name: GREETING, value: {{ .Values.greeting | quote }} }
            - { name: DATABASE, value: {{ printf "sql://shop:%s@db" .Values.auth.password | quote }} }
---
apiVersion: v1
kind: Service
metadata: { name: {{ .Release.Name }} }
spec:
  selector: { app: {{ .Release.Name }} }
  ports: [{ port: 80, targetPort: web }]
`,
};

const TEAM = `
apiVersion: v1
kind: ConfigMap
metadata: { name: notes }
data: { text: ${JSON.stringify(GREETING)}, empty: "" }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: team-was-here, namespace: default }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: team-reader }
rules: [{ apiGroups: [""], resources: [pods], verbs: [get] }]
---
apiVersion: team.example.org/v1
kind: Rota
metadata: { name: week }
spec: { first: ada }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: rotas.team.example.org }
spec:
  group: team.example.org
  scope: Namespaced
  names: { kind: Rota, plural: rotas }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties: { spec: { type: object, properties: { first: { type: string } } } }
`;

export function writeAddonFiles({ write }: Pick<Project, "write">) {
  for (const [file, text] of Object.entries(CHART)) write(`topologies/addons/shop/${file}`, text);
  write("topologies/addons/team.yaml", TEAM);
  write("topologies/addons/password", `${PASSWORD}\n`);
}

export const TEAM_ADDON = { name: "team", manifests: ["addons/team.yaml"] };
export const SHOP_ADDON = {
  name: "shop",
  needs: ["team"],
  chart: "addons/shop",
  values: { greeting: GREETING },
  secret_files: { "auth.password": "addons/password" },
};

const sized = (kind: string, fields: object) => ({ apiVersion: "v1", kind, metadata: { name: "a" }, ...fields });
const encoded = (size: number) => Buffer.alloc(size).toString("base64");

/** The API's limits, each with an object of a given size. */
export const SIZED: [string, number, (size: number) => object][] = [
  ["a ConfigMap", 2 ** 20, (size) => sized("ConfigMap", { data: { a: "é" }, binaryData: { b: encoded(size - 2) } })],
  [
    "a Secret",
    2 ** 20,
    (size) => sized("Secret", { data: { a: encoded(size - 1), b: encoded(9) }, stringData: { b: "x" } }),
  ],
  [
    "annotations",
    2 ** 18,
    (size) => sized("ConfigMap", { metadata: { name: "a", annotations: { k: "x".repeat(size - 1) } } }),
  ],
];
