import type { Sample } from "./measure";

/** What can be measured, with its label. */
export const MEASURES = {
  "cold-3": "cold `up`, 3 nodes",
  "cold-12": "cold `up`, 12 nodes",
  "cold-far": "cold `up`, 3 nodes 50 ms away",
  "floor-3": "kubeadm by hand, 3 nodes",
  "floor-12": "kubeadm by hand, 12 nodes",
  idle: "`up` with nothing to do",
  "add-worker": "adding one worker",
  remount: "rollback and remount of `registry`",
  rebuild: "`destroy`, then `up`",
  "real-mount": "first mount at real size",
  "real-preview": "`preview` at real size",
  "real-idle": "`up` with nothing to do, at real size",
  "real-dry-run": "kubectl's dry run of the same",
  "mount-50": "first mount of 50 small objects",
  "mount-500": "first mount of 500 small objects",
  "plan-50": "`preview` of 50 small objects",
  "plan-500": "`preview` of 500 small objects",
  "preview-4": "`pulumi preview` of dirqual, 4 nodes",
  "preview-40": "the same with 40 nodes",
  "preview-empty": "preview of an empty program",
  validate: "`stack validate`",
  help: "`--help`",
  node: "`node -e 0`",
};

export type Measure = keyof typeof MEASURES;

export interface Row {
  /** Also the row's name on the command line. */
  readonly work: Measure;
  readonly baseline: Measure;
  /** The most that work may cost, as a multiple of its baseline. */
  readonly target: number;
  readonly memoryToo?: boolean;
}

export const ROWS: readonly Row[] = [
  { work: "cold-3", baseline: "floor-3", target: 1.25 },
  { work: "cold-12", baseline: "floor-12", target: 1.25 },
  { work: "idle", baseline: "floor-3", target: 0.1 },
  { work: "add-worker", baseline: "cold-3", target: 0.3 },
  { work: "remount", baseline: "rebuild", target: 0.25 },
  { work: "real-mount", baseline: "real-dry-run", target: 4 },
  { work: "real-preview", baseline: "real-dry-run", target: 1.5 },
  { work: "real-idle", baseline: "real-dry-run", target: 1.5 },
  { work: "mount-500", baseline: "mount-50", target: 10 },
  { work: "plan-500", baseline: "plan-50", target: 10 },
  { work: "cold-far", baseline: "cold-3", target: 1.2 },
  { work: "preview-4", baseline: "preview-empty", target: 3 },
  { work: "preview-40", baseline: "preview-4", target: 2, memoryToo: true },
  { work: "validate", baseline: "node", target: 5 },
  { work: "help", baseline: "node", target: 5 },
];

export type Medians = Partial<Record<Measure, Sample>>;

function figures(measure: Measure, sample: Sample | undefined): string[] {
  if (!sample) return [MEASURES[measure], "", ""];
  const seconds = sample.seconds.toFixed(sample.seconds < 1 ? 3 : 1);
  return [MEASURES[measure], seconds, sample.peakBytes ? (sample.peakBytes / 2 ** 20).toFixed(0) : ""];
}

function judgement(row: Row, work: Sample | undefined, baseline: Sample | undefined): string[] {
  if (!work || !baseline) return ["", `${row.target}x`, "not measured"];
  const ratios = [work.seconds / baseline.seconds, ...(row.memoryToo ? [work.peakBytes / baseline.peakBytes] : [])];
  const verdict = ratios.some(Number.isNaN) ? "not measured" : Math.max(...ratios) <= row.target ? "met" : "MISSED";
  return [ratios.map((ratio) => `${ratio.toFixed(2)}x`).join(", memory "), `${row.target}x`, verdict];
}

/** In Markdown, as the docs hold it. */
export function tableOf(rows: readonly Row[], medians: Medians): string {
  const head = ["Work", "s", "MiB", "Baseline", "s", "MiB", "Ratio", "Target", "Verdict"];
  const body = rows.map((row) => [
    ...figures(row.work, medians[row.work]),
    ...figures(row.baseline, medians[row.baseline]),
    ...judgement(row, medians[row.work], medians[row.baseline]),
  ]);
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
