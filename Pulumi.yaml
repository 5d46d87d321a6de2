name: nestor
description: Kubernetes platforms, mounted phase by phase
requiredPulumiVersion: ">=3.248.0"
# Named here, or Pulumi would run what package.json exports.
main: index.ts
runtime:
  name: nodejs
  options:
    # Our loader caches what it compiles, so it starts faster than Pulumi's own.
    typescript: false
    nodeargs: --require ./tools/typescript-loader.cjs
backend:
  url: file://./.nestor/state
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
