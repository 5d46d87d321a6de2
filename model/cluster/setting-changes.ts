// What a node is told, to bring one part of the site's settings into force.
import { COMPONENTS } from "../topology/tuning";
import { filesFolder } from "./component-flags";
import { controlMembers } from "./hosts";
import { phaseConfig, patchFiles } from "./kubeadm-config";
import {
  containerOf,
  filesOfPart,
  isComponent,
  KUBELET_PATCH,
  LAST_APPLIED_FOLDER,
  hashOf,
  type Part,
} from "./node-settings";
import type { ClusterView, NodeState } from "./state";
import { wantedConfiguration } from "./stored-settings";

/** Where the module cluster_setting has kubeadm write a certificate, before it takes the old one's place. */
const DRAFT_CERTIFICATES = "/run/nestor-setting/pki";

/** The arguments of the module cluster_setting. */
export function settingChange(view: ClusterView, node: string, part: Part): object {
  const { settings } = view;
  const common = {
    lastApplied: `${LAST_APPLIED_FOLDER}/${part}`,
    hash: hashOf(view, part),
    address: settings.addresses[node],
  };
  const wanted = wantedConfiguration(view);
  const files = JSON.stringify({ ...patchFiles(settings, node, wanted), ...filesOfPart(view, part) });
  if (part === "kubelet") return { ...common, program: "kubelet", files, owned: KUBELET_PATCH };
  if (!isComponent(part)) {
    const config = phaseConfig(settings, node, { ...wanted, certificatesDir: DRAFT_CERTIFICATES });
    return { ...common, program: "certificate", config };
  }
  const state = view.nodes.get(node) as NodeState;
  // Halfway through an upgrade, the node's version is not the cluster's.
  const kubernetesVersion = /:(v[\d.]+)$/.exec(containerOf(state, part).image ?? "")?.[1] ?? wanted.kubernetesVersion;
  return {
    ...common,
    program: COMPONENTS[part].program,
    config: phaseConfig(settings, node, { ...wanted, kubernetesVersion }),
    files,
    owned: `${filesFolder(part)}/*`,
    flags: JSON.stringify(wanted[part]?.extraArgs?.map(({ name, value }) => `--${name}=${value}`) ?? []),
    hand_over: part === "apiServer" && state.running.includes("keepalived") && controlMembers(view).length > 1,
  };
}

/** The variable `time` of the playbook of that name. */
export function timeChange(view: ClusterView): object {
  return {
    servers: view.settings.tuning.ntpServers,
    lastApplied: `${LAST_APPLIED_FOLDER}/time`,
    hash: hashOf(view, "time"),
  };
}
