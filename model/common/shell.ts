/** One command line that a POSIX shell reads back as exactly these words. */
export function shellCommand(words: readonly string[]): string {
  // Single quotes throughout: the shell-quote package leaves a backslash before `!` inside double quotes.
  return words.map((word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

/** Puts standard input in a file, whole or not at all. uutils' `install` can't do that from a pipe. */
export function writeFileCommand(file: string, mode: string = "0644"): string[] {
  const draft = 'umask 022 && mkdir -p "${1%/*}" && rm -f "$1.draft" && umask 077 && cat >"$1.draft"';
  return ["sh", "-c", `${draft} && chmod "$2" "$1.draft" && mv "$1.draft" "$1"`, "sh", file, mode];
}
