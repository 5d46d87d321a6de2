import Table from "cli-table3";

const BORDERS = ["top", "bottom", "mid", "left", "right"].flatMap((side) =>
  ["", "-mid", "-left", "-right"].map((part) => side + part),
);

/** A table with no borders. */
export function columns(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const table = new Table({
    head: [...head],
    chars: { ...Object.fromEntries(BORDERS.map((border) => [border, ""])), middle: "  " },
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
  });
  table.push(...rows.map((row) => [...row]));
  return table.toString().replace(/ +$/gm, "");
}
