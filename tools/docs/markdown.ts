import { NestorError } from "../../model/common/errors";

export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

export function code(words: readonly string[]): string {
  return words.map((word) => `\`${word}\``).join(", ");
}

/** Replaces what stands between `<!-- generated: NAME -->` and the next `<!-- end -->`. The rest is written by hand. */
export function withBlocks(page: string, blocks: Readonly<Record<string, string>>): string {
  return Object.entries(blocks).reduce((text, [name, content]) => {
    const start = `<!-- generated: ${name} -->`;
    const block = new RegExp(`${start}[^]*?<!-- end -->`);
    if (!block.test(text)) throw new NestorError(`A page has lost its ${start} … <!-- end --> block. Put it back.`);
    return text.replace(block, () => `${start}\n\n${content}\n\n<!-- end -->`);
  }, page);
}
