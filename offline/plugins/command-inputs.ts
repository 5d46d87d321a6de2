export interface CommandInputs {
  readonly create?: string;
  readonly update?: string;
  readonly delete?: string;
  readonly dir?: string;
  readonly stdin?: string;
  readonly interpreter?: string[];
  readonly environment?: Record<string, string>;
  readonly logging?: "stdout" | "stderr" | "stdoutAndStderr" | "none";
  readonly addPreviousOutputInEnv?: boolean;
}

export interface CommandOutput {
  readonly stdout: string;
  readonly stderr: string;
}

/** How the engine writes a value that a preview does not know yet. */
const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

const isText = (value: unknown): boolean => typeof value === "string";

const ACCEPTS: Record<string, (value: unknown) => boolean> = {
  create: isText,
  update: isText,
  delete: isText,
  dir: isText,
  stdin: isText,
  interpreter: (value) => Array.isArray(value) && value.every(isText),
  environment: (value) => value instanceof Object && !Array.isArray(value) && Object.values(value).every(isText),
  logging: (value) => ["stdout", "stderr", "stdoutAndStderr", "none"].includes(value as string),
  addPreviousOutputInEnv: (value) => typeof value === "boolean",
  triggers: Array.isArray,
};

export function problemWith(input: string, value: unknown): string | undefined {
  const accepts = ACCEPTS[input];
  if (!accepts) return `the stand-in command provider does not implement ${input}`;
  return value === null || value === UNKNOWN || accepts(value) ? undefined : `${input} has a value of the wrong type`;
}
