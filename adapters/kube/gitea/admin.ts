import { randomBytes } from "node:crypto";
import { NestorError } from "../../../model/common/errors";
import { GITEA, type Repository } from "../../../model/phase/gitea";
import { describeFailure } from "../../system/process";
import { GiteaApi, route } from "./api";
import { repositoryRoute } from "./seed";
import type { GiteaServer } from "./server";

export function asAdmin({ url, admin }: GiteaServer): GiteaApi {
  return new GiteaApi(url, admin);
}

/** The last word that the command prints. */
export async function tokenFrom(server: GiteaServer, args: readonly string[]): Promise<string> {
  const outcome = await server.command(args);
  const token = outcome.exitCode === 0 ? /(?:^|\s)([\w-]{32,})\s*$/.exec(outcome.stdout)?.[1] : undefined;
  if (token) return token;
  throw new NestorError(`gitea ${args.join(" ")} gave no token: ${describeFailure({ ...outcome, stdout: "" })}`);
}

async function createUser(server: GiteaServer, email: string): Promise<void> {
  const { username } = server.admin;
  const flags = ["--admin", "--random-password", "--must-change-password=false"];
  const outcome = await server.command([
    "admin",
    "user",
    "create",
    `--username=${username}`,
    `--email=${email}`,
    ...flags,
  ]);
  if (outcome.exitCode === 0 || /user already exists/.test(outcome.stdout + outcome.stderr)) return;
  // Its stdout holds the random password.
  const cause = describeFailure({ ...outcome, stdout: "" });
  throw new NestorError(`Gitea refused the user ${username}. Check gitea.admin_user and gitea.admin_email.\n${cause}`);
}

/** Nobody knows its password, and being restricted it sees no other repository. */
export async function ensurePusher(server: GiteaServer, repository: Repository): Promise<void> {
  const [api, username] = [asAdmin(server), GITEA.pushUser];
  if (!(await api.find(route`/users/${username}`))) {
    const login = { username, email: `${username}@nestor.invalid`, password: randomBytes(24).toString("base64url") };
    await api.send("POST", "/admin/users", { ...login, must_change_password: false, restricted: true });
  }
  await api.send("PUT", `${repositoryRoute(repository)}/collaborators/${username}`, { permission: "write" });
}

/**
 * Makes the admin's login work, and returns whether it had to change anything.
 * Gitea's program takes a password only as an argument, so it is set through the API, with a token made for that.
 */
export async function ensureAdmin(server: GiteaServer, email: string): Promise<boolean> {
  const api = asAdmin(server);
  if (await api.acceptsLogin()) return false;
  const { username, password } = server.admin;
  await createUser(server, email);
  const name = `nestor-${randomBytes(6).toString("hex")}`;
  const request = [`--username=${username}`, `--token-name=${name}`, "--scopes=write:admin", "--raw"];
  const token = await tokenFrom(server, ["admin", "user", "generate-access-token", ...request]);
  await new GiteaApi(server.url, { username, password: token }).send("PATCH", route`/admin/users/${username}`, {
    login_name: username,
    source_id: 0,
    password,
    must_change_password: false,
  });
  await api.remove(route`/users/${username}/tokens/${name}`);
  return true;
}
