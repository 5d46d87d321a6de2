import { chart, pin, RAW, type Source } from "../../../model/upstream/sources";

const marquez = pin("chart-files", "marquez", "0.51.1", `${RAW}/MarquezProject/marquez/%/chart`, [
  "Chart.yaml",
  "values.yaml",
  "templates/_helpers.tpl",
  "templates/ingress.yaml",
  ...["configmap", "deployment", "secret", "service"].map((name) => `templates/marquez/${name}.yaml`),
  ...["deployment", "service"].map((name) => `templates/web/${name}.yaml`),
]);

/** The chart takes these five from a library chart whose archive of that year can no longer be relied on. */
const COMMON_TEMPLATES = Object.entries({
  "names.fullname": "{{ .Release.Name }}",
  "labels.matchLabels": "app.kubernetes.io/name: {{ .Chart.Name }}\napp.kubernetes.io/instance: {{ .Release.Name }}",
  "labels.standard":
    '{{ include "common.labels.matchLabels" . }}\nhelm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}\n' +
    "app.kubernetes.io/managed-by: {{ .Release.Service }}",
  "images.image": "{{ .imageRoot.registry }}/{{ .imageRoot.repository }}:{{ .imageRoot.tag }}",
  "tplvalues.render": '{{ tpl (ternary .value (toYaml .value) (kindIs "string" .value)) .context }}',
})
  .map(([name, body]) => `{{- define "common.${name}" }}${body}{{ end }}\n`)
  .join("");

export const sources: readonly Source[] = [
  pin("manifest", "cloudnative-pg", "1.30.0", `${RAW}/cloudnative-pg/cloudnative-pg/v%/releases`, ["cnpg-%.yaml"]),
  pin("manifest", "barman-cloud", "v0.12.0", `${RAW}/cloudnative-pg/plugin-barman-cloud/%`, ["manifest.yaml"]),
  { ...chart("dagster", "1.13.7", "https://dagster-io.github.io/helm"), remoteSchema: true },
  { ...marquez, adds: { "templates/_common.tpl": COMMON_TEMPLATES } },
];
