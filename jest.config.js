const suite = (name) => ({
  displayName: name,
  testMatch: [`<rootDir>/test/${name}/**/*.test.ts`],
  modulePathIgnorePatterns: ["<rootDir>/dist/"],
  setupFiles: ["<rootDir>/components/catalogue.ts"],
  transform: { "\\.ts$": "<rootDir>/tools/typescript-loader.cjs" },
});

module.exports = { projects: ["unit", "program", "e2e", "slow"].map(suite), testTimeout: 60_000 };
