/** One command line that a POSIX shell reads back as exactly these words. */
export function shellCommand(words: readonly string[]): string {
  // Single quotes throughout: the shell-quote package leaves a backslash before `!` inside double quotes.
  return words.map((word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}
