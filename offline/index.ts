// All that imitates upstream where it cannot be downloaded. The product comes here through `offline()` alone.
import path from "node:path";
import { packageRoot } from "../adapters/system/project";

export { assembledImage, brickImages, platformImages } from "./assembled/images";
export { containerdPackage, kubernetesPackages } from "./assembled/packages";
export { plainCiliumObjects } from "./cilium";
export { goProgram } from "./go";

export function standInPlugin(program: string): string {
  return path.join(packageRoot, "offline/plugins", program);
}
