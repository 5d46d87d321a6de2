import { pinOf } from "../../../model/upstream/images";
import { builtOn, pipInstall, type BuildSource, type Recipe } from "../../../model/phase/recipes";

export const images = {
  postgresql:
    "ghcr.io/cloudnative-pg/postgresql:18-minimal-trixie@sha256:e14f3ed42b14f3abeefc56468af42deb2abc3d9eddf2c465b875b2f0ec3ce3f6",
  pgvector:
    "ghcr.io/cloudnative-pg/pgvector:0.8.2-18-trixie@sha256:16410c599bd2bfea40653c05c67d98ab4c04befc53eaa3445a5f4cf898b1e98e",
  "cnpg-operator":
    "ghcr.io/cloudnative-pg/cloudnative-pg:1.29.1@sha256:0dfff19ba7b52ca25851a1010028b6940fff2e233290465af1cfb08a5f3f4661",
  "barman-plugin":
    "ghcr.io/cloudnative-pg/plugin-barman-cloud:v0.12.0@sha256:0b9c428123313d93efbec26bdef85e91f2130a7bd8e382a767de12b3938f6271",
  "barman-sidecar": "ghcr.io/cloudnative-pg/plugin-barman-cloud-sidecar:v0.12.0",
  "wait-for-db":
    "docker.io/library/postgres:14.6@sha256:f565573d74aedc9b218e1d191b04ec75bdd50c33b2d44d91bcd3db5f2fcea647",
  python: "docker.io/library/python:3.12.11-slim",
  dagster: "docker.io/dagster/dagster-celery-k8s:1.13.7",
  marquez: "docker.io/marquezproject/marquez:0.51.1",
  "marquez-web": "docker.io/marquezproject/marquez-web:0.51.1",
};

/** Upstream publishes amd64 only. That image is copied, and arm64 is built. */
function amd64Only(reference: string, arm64: BuildSource): Recipe {
  const { repository, tag } = pinOf(reference);
  return { name: repository.replace(/.*\//, ""), version: tag, sources: { amd64: builtOn(reference), arm64 } };
}

/** The commit of Marquez's 0.51.1 tag. */
const MARQUEZ = "https://github.com/MarquezProject/marquez.git#27a4a1357d9078bc4e6738524dfe5ba9d77aa2df";

// Each of Dagster's libraries requires one exact version of dagster, so that pin holds them all.
const dagsterPackages = [
  `dagster==${pinOf(images.dagster).tag}`,
  ...["webserver", "graphql", "postgres", "k8s", "aws", "celery-k8s"].map((library) => `dagster-${library}`),
];

export const RECIPES = {
  dagster: amd64Only(images.dagster, builtOn(images.python, pipInstall(...dagsterPackages))),
  marquez: amd64Only(images.marquez, { git: MARQUEZ }),
  "marquez-web": amd64Only(images["marquez-web"], { git: `${MARQUEZ}:web` }),
};
