import path from "node:path";
import { packageRoot } from "../../../adapters/system/project";
import { pythonImage } from "../../bricks/image-builds";
import { pinOf } from "../../../model/upstream/images";
import { builtOn, type BuildSource, type Recipe } from "../../../model/phase/recipes";

export const images = {
  postgresql:
    "ghcr.io/cloudnative-pg/postgresql:18-minimal-trixie@sha256:e14f3ed42b14f3abeefc56468af42deb2abc3d9eddf2c465b875b2f0ec3ce3f6",
  pgvector:
    "ghcr.io/cloudnative-pg/pgvector:0.8.2-18-trixie@sha256:16410c599bd2bfea40653c05c67d98ab4c04befc53eaa3445a5f4cf898b1e98e",
  "cnpg-operator":
    "ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0@sha256:a2701eb97cdd2a34b1fdb2cb51987f544b706e40bec72ae7146cd8580efefebb",
  "barman-plugin":
    "ghcr.io/cloudnative-pg/plugin-barman-cloud:v0.12.0@sha256:0b9c428123313d93efbec26bdef85e91f2130a7bd8e382a767de12b3938f6271",
  "barman-sidecar": "ghcr.io/cloudnative-pg/plugin-barman-cloud-sidecar:v0.12.0",
  "wait-for-db":
    "docker.io/library/postgres:14.6@sha256:f565573d74aedc9b218e1d191b04ec75bdd50c33b2d44d91bcd3db5f2fcea647",
  // Upstream's own, which a project's phase may run.
  dagster: "docker.io/dagster/dagster-celery-k8s:1.13.7",
  marquez: "docker.io/marquezproject/marquez:0.51.1",
  "marquez-web": "docker.io/marquezproject/marquez-web:0.51.1",
};

/** Upstream publishes amd64 only. That image is copied, and arm64 is built. */
function amd64Only(reference: string, arm64: BuildSource, base: string): Recipe {
  const { repository, tag } = pinOf(reference);
  const bases = { [base.replace(/@.*/, "")]: `docker.io/library/${base}` };
  return { name: repository.replace(/.*\//, ""), version: tag, sources: { amd64: builtOn(reference), arm64 }, bases };
}

/** The commit of Marquez's 0.51.1 tag. */
const MARQUEZ = "https://github.com/MarquezProject/marquez.git#27a4a1357d9078bc4e6738524dfe5ba9d77aa2df";
/** What its two Dockerfiles start from. The digests are those of the multi-architecture indexes. */
const JAVA = "eclipse-temurin:17@sha256:91b6210cce02091f6f0798a83ec51aa223828242c5a21a85793bb8c28dc891c4";
const NODE = "node:18-alpine@sha256:8d6421d663b4c28fd3ebc498332f249011d118945588d0a35cb9bc4b8ca09d9e";

const DAGSTER_MODULES = ["webserver", "graphql", "postgres", "k8s", "aws.s3", "celery_k8s"].map(
  (one) => `dagster_${one}`,
);

export const RECIPES = {
  dagster: pythonImage("dagster", path.join(packageRoot, "components/phases/dataops/dagster.lock"), DAGSTER_MODULES),
  marquez: amd64Only(images.marquez, { git: MARQUEZ }, JAVA),
  "marquez-web": amd64Only(images["marquez-web"], { git: `${MARQUEZ}:web` }, NODE),
};
