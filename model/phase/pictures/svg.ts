import { withoutShortcuts, type Needs } from "./text";

const BOX = { width: 116, height: 30 };
const STEP = { x: 152, y: 44 };
const MARGIN = 16;

/** A phase's box, or a gap through which an edge crosses a column. */
interface Slot {
  readonly phase: string;
  readonly isGap: boolean;
  readonly from: readonly Slot[];
  row: number;
}

/** A phase sits one column past its furthest need, so a column is what can mount at once. */
function columnsOf(needs: Needs): Slot[][] {
  const columns: Slot[][] = [];
  const depthOf = (phase: string): number => columns.findIndex((slots) => slots.some((slot) => slot.phase === phase));
  const add = (depth: number, slot: Slot): Slot => ((columns[depth] ??= []).push(slot), slot);
  const reach = (phase: string, depth: number): Slot =>
    columns[depth]?.find((slot) => slot.phase === phase) ??
    add(depth, { phase, isGap: true, from: [reach(phase, depth - 1)], row: 0 });
  for (const [phase, needed] of Object.entries(needs)) {
    const depth = Math.max(-1, ...needed.map(depthOf)) + 1;
    add(depth, { phase, isGap: false, from: needed.map((need) => reach(need, depth - 1)), row: 0 });
  }
  return columns;
}

/** Puts each slot as near to what feeds it as its neighbours allow, which keeps edges short and crossings few. */
function arrange(columns: readonly Slot[][]): void {
  const wish = ({ from }: Slot): number => from.reduce((sum, { row }) => sum + row, 0) / (from.length || 1);
  const leadsOn = (slot: Slot): number => Number(columns.flat().some(({ from }) => from.includes(slot)));
  for (const slots of columns) {
    slots.sort((a, b) => wish(a) - wish(b) || leadsOn(b) - leadsOn(a));
    const middle = slots.reduce((sum, slot) => sum + wish(slot), 0) / slots.length;
    for (const [at, slot] of slots.entries()) slot.row = Math.round(2 * middle) / 2 + at - (slots.length - 1) / 2;
  }
  const top = Math.min(...columns.flat().map(({ row }) => row));
  for (const slot of columns.flat()) slot.row -= top;
}

function draw(slot: Slot, depth: number): string[] {
  const x = MARGIN + depth * STEP.x;
  const middleOf = ({ row }: Slot): number => MARGIN + row * STEP.y + BOX.height / 2;
  const [y, start] = [middleOf(slot), x - STEP.x + BOX.width];
  const bend = (start + x) / 2;
  const end = slot.isGap ? `h${BOX.width}` : "m-5 -3l5 3l-5 3";
  const edges = slot.from.map(
    (from) =>
      `<path d="M${start} ${middleOf(from)}C${bend} ${middleOf(from)} ${bend - 6} ${y} ${x - 6} ${y}h6${end}"/>`,
  );
  if (slot.isGap) return edges;
  const box = `<rect x="${x}" y="${y - BOX.height / 2}" width="${BOX.width}" height="${BOX.height}" rx="6"/>`;
  return [...edges, box, `<text x="${x + BOX.width / 2}" y="${y + 4}">${slot.phase}</text>`];
}

export function asSvg(needs: Needs): string {
  const columns = columnsOf(withoutShortcuts(needs));
  arrange(columns);
  const width = 2 * MARGIN + (columns.length - 1) * STEP.x + BOX.width;
  const height = 2 * MARGIN + Math.max(...columns.flat().map(({ row }) => row)) * STEP.y + BOX.height;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    "<title>Phases, each to the right of those that it needs</title>",
    "<style>path{fill:none;stroke:#7d8590;stroke-width:1.3}rect{fill:#ddf4ff;stroke:#0969da}" +
      "text{font-family:sans-serif;font-size:12px;text-anchor:middle;fill:#0a3069}</style>",
    ...columns.flatMap((slots, depth) => slots.flatMap((slot) => draw(slot, depth))),
    "</svg>",
  ].join("\n");
}
