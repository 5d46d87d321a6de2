import { KubeClient } from "./client";
import type { Kubectl } from "./kubectl";

/** The client of a `Kubectl`. */
export class ClusterReader extends KubeClient {
  constructor(readonly kubectl: Kubectl) {
    super(kubectl.route);
  }
}
