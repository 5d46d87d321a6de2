// Lets nestor's own processes `require` TypeScript: a user's index.ts, and a checkout's sources. Output is cached by
// content, so nothing can go stale. It also makes them start faster. Importing the installed package does not load it.
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { SourceMap } = require("node:module");
const os = require("node:os");
const path = require("node:path");
const v8 = require("node:v8");
const vm = require("node:vm");
const { dependencies, engines } = require("../package.json");

const oldestNode = engines.node.replace(">=", "");
const [major, minor] = process.versions.node.split(".").map(Number);
const [oldestMajor, oldestMinor] = oldestNode.split(".").map(Number);
if ((major - oldestMajor || minor - oldestMinor) < 0) {
  process.stderr.write(`nestor needs Node.js ${oldestNode} or later, not ${process.version} (https://nodejs.org).\n`);
  process.exit(1);
}

const compiler = `esbuild ${dependencies.esbuild}`;
const cache = path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache"), "nestor", "compiled");
const ownFolder = path.dirname(__dirname) + path.sep;

/** Packages that most commands load. One file with V8's own cache starts several times faster. */
const BUNDLED = ["zod", "yaml", "commander", "semver", "ipaddr.js"];
const bundles = new Map();
/** By compiled file: what reads its source map, and the maps that a stack trace has needed. */
const mapTexts = new Map();
const maps = new Map();

const DIGEST_BYTES = 32;
const digestOf = (content) => createHash("sha256").update(content).digest();

function cacheFile(...parts) {
  return path.join(cache, digestOf([compiler, "with digest", ...parts].join("\0")).toString("hex"));
}

function read(file) {
  try {
    return fs.readFileSync(file);
  } catch {
    return undefined;
  }
}

/** Each file starts with the digest of the rest, so a damaged one counts as missing. V8 does not check its own. */
function recall(file) {
  const stored = read(file);
  const content = stored?.subarray(DIGEST_BYTES);
  return content && digestOf(content).equals(stored.subarray(0, DIGEST_BYTES)) ? content : undefined;
}

function remember(file, content) {
  try {
    fs.mkdirSync(cache, { recursive: true });
    fs.writeFileSync(`${file}.${process.pid}`, Buffer.concat([digestOf(content), Buffer.from(content)]));
    fs.renameSync(`${file}.${process.pid}`, file);
  } catch {
    // A read-only cache only costs time.
  }
  return content;
}

const cachedText = (file, make) => recall(file)?.toString() ?? remember(file, make());

function compile(source, sourcefile) {
  const options = {
    loader: "ts",
    format: "cjs",
    target: "node20",
    sourcefile,
    sourcemap: "inline",
    sourcesContent: false,
  };
  // Without this, a lazy import() would go to Node's ES module loader, which knows no TypeScript.
  return require("esbuild").transformSync(source, { ...options, supported: { "dynamic-import": false } }).code;
}

/** `entry` is a package's name, or a `.bundle.ts` file that picks what it needs from one. */
function bundle(entry) {
  const options = { entryPoints: [entry], absWorkingDir: __dirname, bundle: true, platform: "node", write: false };
  // node-fetch prefers Node's own URL to this package, which is large and makes Node 22 print a warning.
  const alias = { "whatwg-url": "url" };
  return require("esbuild").buildSync({ ...options, alias, minifyWhitespace: true }).outputFiles[0].text;
}

/** A bundle is kept under the pinned version's name, so no other version may go into it. */
function isPinned(name) {
  const manifests = require.resolve.paths(name).map((folder) => read(path.join(folder, name, "package.json")));
  return JSON.parse(manifests.find(Boolean) ?? "{}").version === dependencies[name];
}

function runBundle(name, file) {
  // The tag follows V8's flags, which Pulumi's SDK changes.
  const bytecode = () => `${file}-${v8.cachedDataVersionTag()}`;
  const cachedData = recall(bytecode());
  // Node keeps its deprecation warnings to itself for code in node_modules, which is where this code comes from.
  const filename = path.join(ownFolder, "node_modules", path.basename(name));
  const script = new vm.Script(
    cachedText(file, () => `(function (module, exports, require) {${bundle(name)}\n})`),
    { filename, cachedData },
  );
  // At exit, it also holds the functions that this run compiled on the way.
  if (!cachedData || script.cachedDataRejected)
    process.once("exit", () => remember(bytecode(), script.createCachedData()));
  const loaded = { exports: {} };
  script.runInThisContext()(loaded, loaded.exports, require);
  return loaded.exports;
}

function loadBundle(name) {
  if (!isPinned(name)) return require(name);
  bundles.set(name, runBundle(name, cacheFile(name, dependencies[name])));
  return bundles.get(name);
}

const isBundle = (filename) => filename.startsWith(ownFolder) && filename.endsWith(".bundle.ts");

function useBundles(module) {
  const plain = module.require.bind(module);
  module.require = (id) => (BUNDLED.includes(id) ? (bundles.get(id) ?? loadBundle(id)) : plain(id));
}

function load(module, filename) {
  // A user's own files get the user's own versions.
  if (filename.startsWith(ownFolder)) useBundles(module);
  const source = fs.readFileSync(filename, "utf8");
  if (isBundle(filename)) {
    module.exports = runBundle(filename, cacheFile(source, JSON.stringify(dependencies)));
    return;
  }
  // The map names its source relatively, so that all copies of a file share one entry.
  const name = path.basename(filename);
  const code = cachedText(cacheFile(name, source), () => compile(source, name));
  mapTexts.set(filename, () => Buffer.from(code.slice(code.lastIndexOf(",") + 1), "base64"));
  return module._compile(code, filename);
}

/** Node's own support for source maps reads that of every module as it loads, which is a tenth of a start. */
function inSource(frame) {
  const [file, line, column] = [frame.getFileName(), frame.getLineNumber(), frame.getColumnNumber()];
  if (!mapTexts.has(file)) return String(frame);
  if (!maps.has(file)) maps.set(file, new SourceMap(JSON.parse(mapTexts.get(file)())));
  const { fileName, lineNumber, columnNumber } = maps.get(file).findOrigin(line, column);
  const place = fileName && `${path.resolve(path.dirname(file), fileName)}:${lineNumber}:${columnNumber}`;
  return String(frame).replace(`${file}:${line}:${column}`, (compiled) => place ?? compiled);
}

const compiledFolder = path.join(ownFolder, "dist", path.sep);
const loadJavaScript = require.extensions[".js"];

require.extensions[".ts"] = load;
require.extensions[".js"] = (module, filename) => {
  if (!filename.startsWith(compiledFolder)) return loadJavaScript(module, filename);
  const source = filename.replace(compiledFolder, ownFolder).replace(/js$/, "ts");
  if (isBundle(source)) return load(module, source);
  useBundles(module);
  mapTexts.set(filename, () => read(`${filename}.map`));
  return loadJavaScript(module, filename);
};
Error.prepareStackTrace = (error, frames) =>
  [Error.prototype.toString.call(error), ...frames.map(inSource)].join("\n    at ");

if (/@pulumi[/]pulumi[/]cmd[/]run([/]index\.js)?$/.test(process.argv[1] ?? "")) {
  require("./sdk-startup.cjs")(require.resolve(process.argv[1]));
}

// The same compiler, as a jest transformer.
module.exports = {
  process: (source, filename) => ({ code: isBundle(filename) ? bundle(filename) : compile(source, filename) }),
};
