// The parts of the client that nestor uses. The loader makes one file of them, which loads in a twentieth of the time
// of the whole package. The typed APIs are left out on purpose: they drop fields that they don't know, and rename others.
export { KubeConfig } from "@kubernetes/client-node/dist/config.js";
export { Watch } from "@kubernetes/client-node/dist/watch.js";
