// Lets Node `require` TypeScript. Output is cached by content, so there is no build step and nothing can go stale.
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const compiler = `esbuild ${require("../package.json").dependencies.esbuild}`;
const cache = path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache"), "nestor", "compiled");

function compile(source, sourcefile, sourcemap = false) {
  const options = { loader: "ts", format: "cjs", target: "node20", sourcefile, sourcemap };
  // Without this, a lazy import() would go to Node's ES module loader, which knows no TypeScript.
  return require("esbuild").transformSync(source, { ...options, supported: { "dynamic-import": false } }).code;
}

function remember(file, code) {
  try {
    fs.mkdirSync(cache, { recursive: true });
    fs.writeFileSync(`${file}.${process.pid}`, code);
    fs.renameSync(`${file}.${process.pid}`, file);
  } catch {
    // A read-only cache only costs time.
  }
}

function load(module, filename) {
  const source = fs.readFileSync(filename, "utf8");
  const cached = path.join(cache, createHash("sha256").update(compiler).update(source).digest("hex"));
  if (fs.existsSync(cached)) return module._compile(fs.readFileSync(cached, "utf8"), filename);
  const code = compile(source, filename);
  remember(cached, code);
  return module._compile(code, filename);
}

require.extensions[".ts"] = load;

// The same compiler, as a jest transformer.
module.exports = { process: (source, filename) => ({ code: compile(source, filename, "inline") }) };
