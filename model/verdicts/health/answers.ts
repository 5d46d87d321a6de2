import { fail, ok, timedOut, type Finding } from "./live";

/** A redirect or a demand to log in shows that the application itself answered. */
export function classifyHttp(url: string, answer: { status: number } | { error: string; timedOut?: boolean }): Finding {
  if ("error" in answer) return (answer.timedOut ? timedOut : fail)(`${url} does not answer: ${answer.error}`);
  const { status } = answer;
  const isUp = (status >= 200 && status < 310) || status === 401 || status === 403;
  return (isUp ? ok : fail)(`${url} answers ${status}`);
}

export function classifyList(path: string, list: { readonly items?: readonly unknown[] | null }): Finding {
  const count = list.items?.length ?? 0;
  return count > 0 ? ok(`${path} lists ${count} item(s)`) : fail(`${path} lists nothing`);
}
