// Spares a Pulumi program the SDK's work for features that it does not use, which was most of its processor time.
const Module = require("node:module");

/** All that follows reaches into this release. On any other, the SDK is left as it is. */
const MADE_FOR = "3.248.0";

/** They load TypeScript and npm's Arborist, to serialise functions. nestor serialises none, but a user's phase may. */
const DEFERRED = {
  "../../runtime/closure/serializeClosure": ["serializeFunction", "serializeFunctionAsync"],
  "../../runtime/closure/codePaths": ["computeCodePaths"],
};

const ROUTINE_MESSAGE = /^(Registering resource|RegisterResource(Outputs)? RPC (prepared|finished))/;

/** Work whose result nobody reads. Each function changes a module's exports once it has loaded. */
const QUIETED = {
  // Three calls to the engine for each resource, which shows them only under --debug.
  "../../log": (log) => {
    const { debug } = log;
    log.debug = (message, ...rest) => (ROUTINE_MESSAGE.test(message) ? Promise.resolve() : debug(message, ...rest));
  },
  // Where each resource was declared, which is the same few lines for all of them and would be kept in state.
  "../../resource": ({ Resource }) => {
    Resource.stackTrace = () => [];
  },
};

function preset(file, exports) {
  return (require.cache[file] = Object.assign(new Module(file), { exports, loaded: true }));
}

function defer(fromSdk, id, names) {
  const file = fromSdk.resolve(id);
  const deferred =
    (name) =>
    (...args) => {
      if (require.cache[file] === standIn) delete require.cache[file];
      return fromSdk(id)[name](...args);
    };
  const standIn = preset(file, Object.fromEntries(names.map((name) => [name, deferred(name)])));
}

/** The SDK reads its settings as it loads, so none of it may be loaded early. */
function quiet(fromSdk) {
  const changes = new Map(Object.entries(QUIETED).map(([id, change]) => [fromSdk.resolve(id), change]));
  const load = require.extensions[".js"];
  require.extensions[".js"] = (module, file) => {
    load(module, file);
    changes.get(file)?.(module.exports);
  };
  // This would translate each stack trace through source maps.
  preset(fromSdk.resolve("source-map-support/register"), {});
}

/** `runner` is the SDK's cmd/run/index.js, which is about to start. */
module.exports = (runner) => {
  const fromSdk = Module.createRequire(runner);
  if (fromSdk("../../package.json").version !== MADE_FOR) return;
  for (const [id, names] of Object.entries(DEFERRED)) defer(fromSdk, id, names);
  if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) quiet(fromSdk);
};
