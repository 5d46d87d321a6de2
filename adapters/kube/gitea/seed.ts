import { SEED_BRANCH, type Repository, type Seed } from "../../../model/phase/gitea";
import { route, type GiteaApi } from "./api";

export function repositoryRoute({ organisation, repository }: Repository): string {
  return route`/repos/${organisation}/${repository}`;
}

/** One that is there keeps all but its visibility. */
export async function ensureRepository(api: GiteaApi, place: Repository): Promise<void> {
  const found = await api.find<{ private: boolean }>(repositoryRoute(place));
  if (found && !found.private) await api.send("PATCH", repositoryRoute(place), { private: true });
  if (found) return;
  const organisation = route`/orgs/${place.organisation}`;
  if (!(await api.find(organisation))) await api.send("POST", "/orgs", { username: place.organisation });
  await api.send("POST", `${organisation}/repos`, {
    name: place.repository,
    default_branch: SEED_BRANCH,
    private: true,
  });
}

/** The files that Argo CD would take for manifests. */
export async function manifestsIn(api: GiteaApi, place: Repository): Promise<string[]> {
  const repository = repositoryRoute(place);
  if (!(await api.find(`${repository}/branches/${SEED_BRANCH}`))) return [];
  const { tree } = await api.send<{ tree: { path: string }[] }>(
    "GET",
    `${repository}/git/trees/${SEED_BRANCH}?recursive=true`,
  );
  return tree.flatMap(({ path }) => (/\.(ya?ml|json|jsonnet)$/.test(path) ? path : []));
}

/** One commit for all that differs, and none if nothing does. */
async function commitFiles(api: GiteaApi, seed: Seed): Promise<string[]> {
  const contents = `${repositoryRoute(seed)}/contents`;
  const { empty } = await api.send<{ empty: boolean }>("GET", repositoryRoute(seed));
  // Prod's repository is its users' from the first commit on.
  if (!empty && seed.variant === "apps") return [];
  const files = [];
  for (const [path, text] of Object.entries(seed.files)) {
    const content = Buffer.from(text).toString("base64");
    const present = empty
      ? undefined
      : await api.find<{ sha: string; content: string }>(`${contents}/${path}?ref=${SEED_BRANCH}`);
    if (present?.content !== content) {
      files.push({ operation: present ? "update" : "create", path, content, sha: present?.sha });
    }
  }
  if (files.length > 0) await api.send("POST", contents, { branch: SEED_BRANCH, message: "Seed from nestor", files });
  return files.map(({ path }) => path);
}

/** Gitea neither shows a webhook's secret nor lets it be edited, so the webhook is made anew. */
async function setWebhook(api: GiteaApi, seed: Seed, secret: string): Promise<void> {
  const hooks = `${repositoryRoute(seed)}/hooks`;
  const present = await api.send<{ id: number; config: { url: string } }[]>("GET", hooks);
  const config = { url: seed.webhookUrl, content_type: "json", secret };
  await api.send("POST", hooks, { type: "gitea", active: true, events: ["push"], config });
  for (const hook of present) if (hook.config.url === seed.webhookUrl) await api.remove(`${hooks}/${hook.id}`);
}

/** Gitea's half of the seed. Safe to repeat. Returns the files that it wrote. */
export async function seedRepository(api: GiteaApi, seed: Seed, webhookSecret: string): Promise<string[]> {
  await ensureRepository(api, seed);
  await setWebhook(api, seed, webhookSecret);
  return commitFiles(api, seed);
}

/** The organisation goes too, unless it holds other repositories. */
export async function removeRepository(api: GiteaApi, seed: Seed): Promise<void> {
  const organisation = route`/orgs/${seed.organisation}`;
  await api.remove(repositoryRoute(seed));
  if ((await api.find<unknown[]>(`${organisation}/repos`))?.length === 0) await api.remove(organisation);
}
