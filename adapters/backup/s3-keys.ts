// The keys of `backups.credentials_file`, as a shell or the AWS tools would take them. What is doubtful is refused.
import { parse as parseIni } from "ini";
import { parse as parseShell } from "shell-quote";
import { fileError, readText } from "../system/user-file";

const REQUIRED = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const NAMES = [...REQUIRED, "AWS_SESSION_TOKEN"];

/** The last assignment wins. */
function shellValue(file: string, lines: readonly string[], name: string): string | undefined {
  const assignment = new RegExp(`^\\s*(?:export\\s+)?${name}(?:\\s+=\\s*|=)(.*)$`, "i");
  const mention = new RegExp(`^(?!\\s*export[\\w\\s]*$)[^#]*(?<![\\w{$])${name}\\b`, "i");
  const at = lines.findLastIndex((line) => mention.test(line));
  if (at < 0) return undefined;
  const written = assignment.exec(lines[at] ?? "")?.[1];
  // The library reads some text otherwise than a shell does, so only these forms get to it.
  if (written !== undefined && /^('[^']*'|"[^"$`\\]*"|[\w@%+=:,./!^-]*)(\s+#.*|\s*)$/.test(written)) {
    const [word] = parseShell(written);
    return typeof word === "string" ? word : "";
  }
  throw fileError(file, `line ${at + 1} is not a plain assignment. Write it as ${name}='value'.`);
}

function profileValue(file: string, lines: readonly string[], name: string): string | undefined {
  const { default: profile } = parseIni(lines.map((line) => line.trim()).join("\n"), { bracketedArray: false }) as {
    default?: object;
  };
  if (typeof profile !== "object")
    throw fileError(file, "it has no [default] profile. Give that name to the one to use.");
  const values = Object.entries(profile).flatMap(([key, value]) => (key.toUpperCase() === name ? value : []));
  if (values.length > 1) throw fileError(file, `[default] has ${name.toLowerCase()} twice. Keep one.`);
  const [value] = values.map(String);
  // The AWS tools disagree on quotes and on comments after a value.
  const isVerbatim = (line: string): boolean => line.slice(line.indexOf("=") + 1).trim() === value;
  if (value === undefined || lines.some(isVerbatim)) return value;
  throw fileError(file, `${name.toLowerCase()} has quotes or a comment. Write the value alone after the =.`);
}

/** By the names of their variables. */
export function readS3Keys(file: string): Record<string, string> {
  const lines = readText(file).split(/\r\n?|\n/);
  const valueIn = lines.some((line) => /^\s*\[.*\]/.test(line)) ? profileValue : shellValue;
  const keys = NAMES.flatMap((name) => {
    const value = valueIn(file, lines, name);
    if (!value && REQUIRED.includes(name)) throw fileError(file, `it has no ${name}. Add a line \`${name}=…\`.`);
    return value ? [[name, value]] : [];
  });
  return Object.fromEntries(keys);
}
