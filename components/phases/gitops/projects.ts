// What Argo CD's applications may deploy, and where.
import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import type { Check } from "../../../model/phase/checks";
import { refOf, type KubeObject } from "../../../model/phase/kube-object";
import { allPhases } from "../../../model/phase/registry";
import type { Topology } from "../../../model/topology/types";
import { fieldAt } from "../../../model/upstream/objects";
import { customResource } from "../../bricks/manifests";
import { defineTask, type PlanContext, type TaskDefinition } from "../../runner/task";

const ARGO = "argoproj.io/v1alpha1";
const CLOSED = "nestor/closed";

/** That of the applications in Gitea. */
export function project({ gitea: { argocdNamespace, organisation, serviceUrl }, applications }: Topology): KubeObject {
  const namespaces = [
    ...allPhases().flatMap(({ takesApplications = [] }) => takesApplications),
    ...applications.namespaces,
  ];
  return customResource(
    ARGO,
    "AppProject",
    { namespace: argocdNamespace, name: organisation },
    {
      // A single star would stop at the first slash.
      sourceRepos: [`${serviceUrl.replace(/\/+$/, "")}/**`],
      destinations: namespaces.map((namespace) => ({ server: "https://kubernetes.default.svc", namespace })),
      clusterResourceWhitelist: namespaces.map((name) => ({ group: "", kind: "Namespace", name })),
    },
  );
}

interface Application extends KubeObject {
  readonly spec: {
    readonly project: string;
    readonly source?: { readonly repoURL: string };
    readonly sources?: readonly { readonly repoURL: string }[];
    readonly destination: { readonly namespace?: string };
  };
  readonly status?: { readonly resources?: readonly { group?: string; kind: string; namespace?: string }[] };
}

const distinct = <T>(items: readonly T[]): T[] => [...new Map(items.map((it) => [JSON.stringify(it), it])).values()];

/** No more than these applications use. For none, it allows nothing. */
function specFor(applications: readonly Application[]): Record<string, unknown> {
  const resources = ({ status }: Application): NonNullable<NonNullable<Application["status"]>["resources"]> =>
    status?.resources ?? [];
  const sources = applications.flatMap(({ spec }) => spec.sources ?? spec.source ?? []);
  const destinations = applications.flatMap((application) => [
    application.spec.destination,
    ...resources(application).flatMap(({ namespace }) =>
      namespace ? { ...application.spec.destination, namespace } : [],
    ),
  ]);
  const clusterWide = applications.flatMap(resources).filter(({ namespace }) => !namespace);
  return {
    sourceRepos: distinct(sources.map(({ repoURL }) => repoURL)),
    destinations: distinct(destinations),
    clusterResourceWhitelist: distinct(clusterWide.map(({ group = "", kind }) => ({ group, kind }))),
  };
}

const place = z.object({ namespace: z.string() });
type Place = z.infer<typeof place>;

const defaultProject = ({ namespace }: Place, spec: Record<string, unknown> = {}): KubeObject =>
  customResource(ARGO, "AppProject", { namespace, name: "default", annotations: { [CLOSED]: "true" } }, spec);

/** Undefined if the project no longer takes any source to anywhere, as Argo CD creates it. */
async function usersOfOpenProject({ stack, input }: PlanContext<Place>): Promise<Application[] | undefined> {
  const client = await clusterOf(stack);
  const live = await client.get(refOf(defaultProject(input)));
  const destinations = (fieldAt(live, "spec", "destinations") ?? []) as Application["spec"]["destination"][];
  if (live && !destinations.some(({ namespace }) => namespace === "*")) return undefined;
  const applications = await client.list<Application>("application.argoproj.io", input);
  return applications.filter(({ spec }) => (spec.project || "default") === "default");
}

/** Argo CD creates that project whenever it is missing, so no resource can declare it. */
export const closeDefaultProject: TaskDefinition<Place> = {
  ...defineTask("close-default-project", place, async (context) => {
    const [client, users] = [await clusterOf(context.stack), await usersOfOpenProject(context)];
    const closed = defaultProject(context.input, users && specFor(users));
    await (users ? client.apply(closed, { fieldManager: "nestor" }) : client.patch(refOf(closed), closed));
  }),
  async foresee(context) {
    const names = (await usersOfOpenProject(context))?.map(({ metadata }) => metadata.name);
    const allowed = names?.length ? `only what ${names.join(", ")} deploy today` : "nothing";
    return names ? [`Argo CD's project default allows ${allowed}`] : [];
  },
};

export function defaultProjectIsClosed(where: Place): Check {
  return { kind: "field", object: refOf(defaultProject(where)), path: ["metadata", "annotations", CLOSED] };
}
