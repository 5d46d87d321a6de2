// The names that Gitea and Argo CD refuse. A key is judged only where a phase uses it.
import { has } from "../phase/parts";
import { layeredSequence } from "../phase/sequence";
import { DNS_NAME } from "../topology/addresses";
import type { Topology } from "../topology/types";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

type Key = keyof NonNullable<TopologyFile["gitea"]>;

const RESERVED_ACCOUNTS =
  `api assets attachments avatar avatars captcha explore favicon.ico ghost gitea-actions issues login
  manifest.json metrics milestones notifications org pulls repo repo-avatars robots.txt sitemap.xml ssh_info
  swagger.v1.json user v2`.split(/\s+/);

function accountFault(name: string): string | undefined {
  if (RESERVED_ACCOUNTS.includes(name.toLowerCase()) || /\.(keys|gpg|rss|atom|png)$/i.test(name))
    return `Gitea keeps the name ${name} for its own pages. Pick another.`;
  if (/^[a-z\d]+([_.-][a-z\d]+)*$/i.test(name)) return undefined;
  return "Gitea takes a dot, dash or underscore only between two letters or digits. Rename it.";
}

function organisationFault(name: string, adminUser: string): string | undefined {
  if (name.toLowerCase() === adminUser.toLowerCase())
    return `in Gitea, an organisation can't have the name of the user ${adminUser}. Rename one.`;
  return name.length > 40 ? "Gitea takes 40 characters at most. Shorten it." : accountFault(name);
}

function repositoryFault(name: string): string | undefined {
  if (name.length > 100) return "Gitea takes 100 characters at most. Shorten it.";
  if (!/\.\.|\.(git|wiki|rss|atom)$/i.test(name)) return undefined;
  return "Gitea takes no two dots in a row, and no .git, .wiki, .rss or .atom at the end. Rename it.";
}

function mailFault(address: string): string | undefined {
  const [local = "", domain = ""] = address.split("@");
  if (!/^[.-]|\.\.|\.$/.test(local) && DNS_NAME.test(domain.toLowerCase())) return undefined;
  return "Gitea refuses this address. Write one such as admin@example.org.";
}

function namespaceFault(namespace: string): string | undefined {
  if (namespace !== "kube-system") return undefined;
  return "its network policies would cut off cluster DNS, which runs there. Give it a namespace of its own.";
}

function* soundNames({ gitea: written }: TopologyFile, topology: Topology): Iterable<Problem> {
  const sequence = written ? layeredSequence(topology) : [];
  if (!sequence.includes("gitops")) return;
  const { gitea, kind } = topology;
  const faults: [Key, string | undefined | false][] = [
    ["ns", namespaceFault(gitea.namespace)],
    ["admin_user", accountFault(gitea.adminUser)],
    ["admin_email", mailFault(gitea.adminEmail)],
    [written?.org_atlas ? "org_atlas" : "org", organisationFault(gitea.application.organisation, gitea.adminUser)],
    ["repo_atlas", repositoryFault(gitea.application.repository)],
  ];
  if (has(topology, "argocd")) {
    const isShared = gitea.namespace === gitea.argocdNamespace;
    const isProjectName =
      gitea.organisation.length <= 253 &&
      gitea.organisation.split(".").every((part) => /^[a-z\d]([a-z\d-]*[a-z\d])?$/.test(part));
    faults.push(
      ["argocd_ns", namespaceFault(gitea.argocdNamespace)],
      [
        written?.ns ? "ns" : "argocd_ns",
        isShared && `Gitea and Argo CD can't share ${gitea.namespace}. Give each its own namespace.`,
      ],
      ["org", !isProjectName && "it also names Argo CD's project. Use lower-case letters, digits and dashes."],
    );
  }
  if (sequence.includes("gitops-seed") && kind === "bench") {
    faults.push(
      ["org", organisationFault(gitea.organisation, gitea.adminUser)],
      ["repo", repositoryFault(gitea.repository)],
    );
  } else if (sequence.includes("gitops-seed")) {
    faults.push(
      ["org_cluster", organisationFault(gitea.appsOrganisation, gitea.adminUser)],
      ["repo_apps", repositoryFault(gitea.appsRepository)],
    );
  }
  const found = new Map(
    faults.flatMap(([key, message]) =>
      message ? [[`${key} ${message}`, { path: ["gitea", key], message }] as const] : [],
    ),
  );
  yield* found.values();
}

export const giteaRules = [soundNames];
