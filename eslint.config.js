const js = require("@eslint/js");
const typescript = require("typescript-eslint");

const IMPORTS = ":matches(ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration)";
// A selector's pattern cannot hold a slash.
const SLASH = "\\u002F";

const NODE_GLOBALS = Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, "readonly"]));

function noImportOf(...folders) {
  return {
    selector: `${IMPORTS}[source.value=/^(\\.\\.${SLASH})+(${folders.join("|")})(${SLASH}|$)/]`,
    message: "Imports point one way: cli -> components -> adapters -> model.",
  };
}

const OFFLINE = `${IMPORTS}[source.value=/^(\\.\\.${SLASH})+offline(${SLASH}|$)/]`;
const NO_OFFLINE = {
  selector: OFFLINE,
  message: "offline/ imports the product, which calls it only through offline() in adapters/toolchain/stand-ins.ts.",
};
/** That one call is lazy, and takes the folder's index. */
const ONLY_OFFLINE_INDEX = {
  ...NO_OFFLINE,
  selector: `${OFFLINE}:not(ImportExpression[source.value=/offline$/])`,
};

const NO_INPUT_OR_OUTPUT = {
  selector: `${IMPORTS}[importKind!="type"][source.value=/^(@pulumi|execa$|(node:)?(fs|child_process|os|https?|dns|tls)\\b)/]`,
  message: "model/ is pure: no I/O and no Pulumi.",
};

function restrict(folder, ...restrictions) {
  return { files: [`${folder}/**`], rules: { "no-restricted-syntax": ["error", ...restrictions] } };
}

/** A subfolder imports only from those listed before it. */
const SUBFOLDERS = {
  model: [
    "common", // errors, digests and text
    "topology", // what a platform is: its nodes, the graph, the sequence
    "phase", // what a phase declares
    "contract", // the endpoints that a platform offers
    "engine", // Pulumi's state and runs, and their history
    "upstream", // others' images, charts and manifests
    "hosts", // machines: identity, addresses, preflight
    "cluster", // members, their package sources, and the plan that converges them
    "backup", // what a backup holds, and when it may be restored
    "topology-file", // reading, checking and editing the YAML
    "verdicts", // health, audits and discovery
  ],
  adapters: [
    "system", // files, processes and waiting
    "stack", // a project's files: topologies, records, logs, kubeconfigs
    "toolchain", // the tools
    "upstream", // upstream's sources, and the mirror
    "machines", // the drivers
    "hosts", // SSH
    "kube", // the Kubernetes API, and the check of its identity
    "ansible", // playbooks, and what they are told
    "cluster", // changing a cluster's members
    "engine", // Pulumi, and the history of its runs
    "backup", // taking, checking and restoring backups
    "verdicts", // gates, audits and discovery
  ],
};

function noLaterSubfolder(folder, subfolder) {
  const subfolders = SUBFOLDERS[folder];
  const later = subfolders.slice(subfolders.indexOf(subfolder) + 1);
  const message = `A subfolder of ${folder}/ imports only from those before it: ${subfolders.join(", ")}.`;
  return later.length > 0 ? [{ ...noImportOf(...later), message }] : [];
}

function restrictSubfolders(folder, ...restrictions) {
  const subfolders = SUBFOLDERS[folder];
  const noLooseFile = {
    selector: "Program",
    message: `Put this file in one of the subfolders: ${subfolders.join(", ")}.`,
  };
  return [
    restrict(folder, ...restrictions, noLooseFile),
    ...subfolders.map((subfolder) =>
      restrict(`${folder}/${subfolder}`, ...restrictions, ...noLaterSubfolder(folder, subfolder)),
    ),
  ];
}

const ABOVE_ADAPTERS = ["components", "cli", "api", "tools"];

module.exports = typescript.config(
  { ignores: [".tools", ".nestor", "dist"] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
  { files: ["**/*.{js,cjs,mjs}"], languageOptions: { globals: NODE_GLOBALS } },
  { files: ["**/*.{js,cjs}"], languageOptions: { sourceType: "commonjs", globals: { __dirname: "readonly" } } },
  // Tests are not type-checked.
  { files: ["test/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
  // Loaders and mocks have to choose when a module loads.
  { files: ["**/*.{js,cjs}", "test/**"], rules: { "@typescript-eslint/no-require-imports": "off" } },
  ...restrictSubfolders("model", noImportOf("adapters", ...ABOVE_ADAPTERS), NO_OFFLINE, NO_INPUT_OR_OUTPUT),
  ...restrictSubfolders("adapters", noImportOf(...ABOVE_ADAPTERS), NO_OFFLINE),
  {
    ...restrict("", noImportOf(...ABOVE_ADAPTERS), ONLY_OFFLINE_INDEX, ...noLaterSubfolder("adapters", "toolchain")),
    files: ["adapters/toolchain/stand-ins.ts"],
  },
  restrict("components", noImportOf("cli", "api", "tools"), NO_OFFLINE),
  restrict("cli", noImportOf("api", "tools"), NO_OFFLINE),
  restrict("api", NO_OFFLINE),
  restrict("offline", noImportOf(...ABOVE_ADAPTERS)),
);
