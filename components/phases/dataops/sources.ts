import { chart, pin, RAW, type Source } from "../../../model/upstream/sources";

const marquez = pin("chart-files", "marquez", "0.51.1", `${RAW}/MarquezProject/marquez/%/chart`, [
  "Chart.yaml",
  "values.yaml",
  "templates/_helpers.tpl",
  "templates/ingress.yaml",
  ...["configmap", "deployment", "secret", "service"].map((name) => `templates/marquez/${name}.yaml`),
  ...["deployment", "service"].map((name) => `templates/web/${name}.yaml`),
]);

export const sources: readonly Source[] = [
  pin("manifest", "cloudnative-pg", "1.29.1", `${RAW}/cloudnative-pg/cloudnative-pg/v%/releases`, ["cnpg-%.yaml"]),
  pin("manifest", "barman-cloud", "v0.12.0", `${RAW}/cloudnative-pg/plugin-barman-cloud/%`, ["manifest.yaml"]),
  { ...chart("dagster", "1.13.7", "https://dagster-io.github.io/helm"), remoteSchema: true },
  {
    ...marquez,
    files: { ...marquez.files, "charts/common-2.1.2.tgz": "https://charts.bitnami.com/bitnami/common-2.1.2.tgz" },
  },
];
