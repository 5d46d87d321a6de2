import { messageOf, NestorError, Unreachable } from "../../../model/common/errors";

const TIMEOUT_MILLISECONDS = 120_000;
const [UNAUTHORIZED, FORBIDDEN, NOT_FOUND] = [401, 403, 404];

export interface Login {
  readonly username: string;
  /** A password or an access token. */
  readonly password: string;
}

/** `/orgs/${name}`, with each value kept inside its own path segment. */
export function route(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Gitea's REST API as one user. Any status but a success is an error, unless a method says otherwise. */
export class GiteaApi {
  constructor(
    private readonly url: string,
    private readonly login: Login,
  ) {}

  async send<T = unknown>(method: string, path: string, body?: unknown): Promise<T> {
    return this.contentOf<T>(method, path, await this.request(method, path, body));
  }

  /** `undefined` if it does not exist. */
  async find<T = unknown>(path: string): Promise<T | undefined> {
    const response = await this.request("GET", path);
    return response.status === NOT_FOUND ? undefined : this.contentOf<T>("GET", path, response);
  }

  /** Succeeds if it is already gone. */
  async remove(path: string): Promise<void> {
    const response = await this.request("DELETE", path);
    if (response.status !== NOT_FOUND) await this.contentOf("DELETE", path, response);
  }

  /** Every page of a list. */
  async all<T>(path: string, page: number = 1): Promise<T[]> {
    const items = await this.send<T[]>("GET", `${path}?page=${page}`);
    return items.length > 0 ? [...items, ...(await this.all<T>(path, page + 1))] : [];
  }

  /** A token needs a `path` within its scope. */
  async acceptsLogin(path: string = "/user"): Promise<boolean> {
    const response = await this.request("GET", path);
    if (response.status === UNAUTHORIZED || response.status === FORBIDDEN) return false;
    await this.contentOf("GET", path, response);
    return true;
  }

  private async request(method: string, path: string, body?: unknown): Promise<Response> {
    const credentials = Buffer.from(`${this.login.username}:${this.login.password}`).toString("base64");
    try {
      return await fetch(`${this.url}/api/v1${path}`, {
        method,
        headers: { authorization: `Basic ${credentials}`, "content-type": "application/json" },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
      });
    } catch (error) {
      throw new Unreachable(`Gitea does not answer ${method} ${path}: ${messageOf((error as Error).cause ?? error)}`);
    }
  }

  private async contentOf<T>(method: string, path: string, response: Response): Promise<T> {
    const text = await response.text();
    if (!response.ok) {
      throw new NestorError(`Gitea answered ${method} ${path} with ${response.status}: ${text.trim().slice(0, 300)}`);
    }
    return (text ? JSON.parse(text) : undefined) as T;
  }
}
