module.exports = require("../tools/entry.cjs")("api/index");
