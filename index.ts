import { mountStack } from "./components/base/mount";

export = mountStack();
