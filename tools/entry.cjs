// A checkout runs its sources, so that nothing can go stale. An installed package runs what `npm pack` compiled.
const { existsSync } = require("node:fs");
const path = require("node:path");

const root = path.dirname(__dirname);
const isCheckout = existsSync(path.join(root, "index.ts"));

/** Loads a module by its path from the root, with no extension. */
module.exports = (name) => {
  if (!isCheckout) return require(path.join(root, "dist", name));
  require("./typescript-loader.cjs");
  return require(path.join(root, `${name}.ts`));
};
