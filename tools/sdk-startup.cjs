// Spares a Pulumi program two costs of the SDK, which together were half of its processor time.
const Module = require("node:module");

/** They load TypeScript and npm's Arborist, to serialise functions. nestor serialises none, but a user's phase may. */
const DEFERRED = {
  "../../runtime/closure/serializeClosure": ["serializeFunction", "serializeFunctionAsync"],
  "../../runtime/closure/codePaths": ["computeCodePaths"],
};

/** `runner` is the SDK's cmd/run/index.js, which is about to start. */
module.exports = (runner) => {
  const fromSdk = Module.createRequire(runner);
  const preset = (file, exports) => (require.cache[file] = Object.assign(new Module(file), { exports, loaded: true }));

  for (const [id, names] of Object.entries(DEFERRED)) {
    const file = fromSdk.resolve(id);
    const deferred =
      (name) =>
      (...args) => {
        if (require.cache[file] === standIn) delete require.cache[file];
        return fromSdk(id)[name](...args);
      };
    const standIn = preset(file, Object.fromEntries(names.map((name) => [name, deferred(name)])));
  }
  // The SDK takes a stack trace for every promise, and this would translate each one through source maps.
  preset(fromSdk.resolve("source-map-support/register"), {});
};
