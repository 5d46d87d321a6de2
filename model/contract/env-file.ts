/** What an application needs to use one endpoint. */
export function developerVariables(
  templates: Readonly<Record<string, string>>,
  { host, port }: { readonly host: string; readonly port: number },
  password: string = "",
  token: string = "",
): Record<string, string> {
  const authority = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const values: Record<string, string> = { host, port: String(port), authority, password, token };
  const fill = (text: string): string => text.replace(/\{(\w+)\}/g, (whole, key: string) => values[key] ?? whole);
  return Object.fromEntries(Object.entries(templates).map(([name, template]) => [name, fill(template)]));
}

/** Quotes only what needs it, and never with a bare backslash, which dotenv readers would keep. */
function literal(value: string): string {
  return /^[\w@%+=:,./-]*$/.test(value) ? value : `'${value.replaceAll("'", `'"'"'`)}'`;
}

export function envFileText(stack: string, variables: Readonly<Record<string, string>>): string {
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${literal(value)}`);
  return [`# From \`nestor access -s ${stack}\`. It may hold a password: keep it out of Git.`, ...lines, ""].join("\n");
}

/** Whether `text` is what `envFileText` writes, with no line added. `names` are the variables that it may write. */
export function isEnvFile(text: string, names: readonly string[]): boolean {
  const [header = "", ...lines] = text.split(/\r?\n/).filter((line) => line.trim() !== "");
  return (
    header.startsWith("# From `nestor access -s ") && lines.every((line) => names.includes(line.split("=")[0] ?? ""))
  );
}
