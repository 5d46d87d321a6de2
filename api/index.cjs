require("../tools/typescript-loader.cjs");
module.exports = require("./index.ts");
