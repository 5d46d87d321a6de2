// Prints when each process of a command started and how long it ran, with what the runner said meanwhile:
//   node tools/bench/timeline.cjs ./nestor up -s sandbox --yes
// It loads itself into every Node process, so it sees those and what they start. It does not see what Ansible starts.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

function record(file) {
  const write = (event) => {
    try {
      fs.appendFileSync(file, `${JSON.stringify({ at: Date.now(), ...event })}\n`);
    } catch {
      // A daemon outlives the file's folder.
    }
  };
  const program = path.basename(process.argv[1] ?? "node");
  const by = `${process.pid} ${process.argv.slice(2).join(" ")}`;
  write({ at: Math.round(performance.timeOrigin), pid: process.pid, program, args: process.argv.slice(2) });
  process.on("exit", () => {
    const { user, system } = process.cpuUsage();
    write({ ended: process.pid, cpuSeconds: (user + system) / 1e6 });
  });

  const { spawn } = childProcess.ChildProcess.prototype;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const result = spawn.call(this, options);
    write({ pid: this.pid, program: path.basename(options.file), args: options.args.slice(1), by });
    this.once("exit", () => write({ ended: this.pid }));
    return result;
  };
  if (!program.startsWith("nestor-runner")) return;
  const say = process.stderr.write.bind(process.stderr);
  const phase = process.env.NESTOR_PHASE;
  process.stderr.write = (text, ...rest) => (write({ said: `${phase}: ${String(text).trim()}` }), say(text, ...rest));
}

/** The environment in which a command records its processes in `file`. */
function recordingTo(file) {
  const options = `${process.env.NODE_OPTIONS ?? ""} --require ${JSON.stringify(module.filename)}`;
  return { NODE_OPTIONS: options, NESTOR_TIMELINE: file };
}

/** In the order of time: processes, as `{at, program, args, by, seconds, cpuSeconds}`, and the runner's `{at, said}`. */
function readTimeline(file) {
  const running = new Map();
  const rows = [];
  for (const line of fs.readFileSync(file, "utf8").trim().split("\n")) {
    const event = JSON.parse(line);
    const known = running.get(event.ended ?? event.pid);
    if (event.ended) {
      if (known) known.seconds = (event.at - known.at) / 1000;
      if (known && event.cpuSeconds) known.cpuSeconds = event.cpuSeconds;
    } else if (!known || known.seconds !== undefined) {
      if (event.pid) running.set(event.pid, event);
      rows.push(event);
    }
  }
  return rows.sort((a, b) => a.at - b.at);
}

/** ssh's options and Ansible's files are the same each time. */
function gistOf({ program, args }) {
  const from = { ssh: args.indexOf("--") + 1, "ansible-playbook": 4 }[program] ?? 0;
  const words = args.slice(from).map((word) => (word.startsWith("/") ? path.basename(word) : word));
  return [program, ...words].join(" ").replace(/\s+/g, " ").slice(0, 120);
}

function formatTimeline(rows) {
  const cell = (seconds) => (seconds?.toFixed(2) ?? "").padStart(7);
  const lines = rows.map((row) => {
    const what = row.said ? `> ${row.said}` : gistOf(row);
    return `${cell((row.at - rows[0].at) / 1000)}${cell(row.seconds)}${cell(row.cpuSeconds)}  ${what}`;
  });
  const counts = {};
  for (const { program } of rows) if (program) counts[program] = (counts[program] ?? 0) + 1;
  return ["  start   wall    CPU", ...lines, JSON.stringify(counts)].join("\n");
}

if (require.main === module) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-timeline-"));
  const file = path.join(folder, "events");
  const env = { ...process.env, ...recordingTo(file) };
  const { status } = childProcess.spawnSync(process.argv[2], process.argv.slice(3), { env, stdio: [0, 2, 2] });
  console.log(formatTimeline(readTimeline(file)));
  fs.rmSync(folder, { recursive: true });
  process.exitCode = status ?? 1;
} else if (process.env.NESTOR_TIMELINE) {
  record(process.env.NESTOR_TIMELINE);
}

module.exports = { recordingTo, readTimeline, formatTimeline };
