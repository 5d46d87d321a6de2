// Built-in kinds as the API server returns them. Their fields are those of the provider's schema.
import type { types } from "@pulumi/kubernetes";
import type { Unwrap } from "@pulumi/pulumi";
import type { KubeObject, ObjectMetadata } from "./kube-object";

export type LiveMetadata = ObjectMetadata & Omit<Unwrap<types.input.meta.v1.ObjectMeta>, keyof ObjectMetadata>;
type Head = Pick<KubeObject, "apiVersion" | "kind"> & { readonly metadata: LiveMetadata };
type Served<T> = Head & Omit<Unwrap<T>, keyof Head> & Unwrap<Required<Pick<T, "spec" & keyof T>>>;

export type LiveBudget = Served<types.input.policy.v1.PodDisruptionBudget> & { metadata: { namespace: string } };
export type LiveClaim = Served<types.input.core.v1.PersistentVolumeClaim>;
export type LiveConfigMap = Served<types.input.core.v1.ConfigMap>;
export type LiveDeployment = Served<types.input.apps.v1.Deployment>;
export type LiveEvent = Served<types.input.core.v1.Event>;
export type LiveNode = Served<types.input.core.v1.Node>;
export type LivePod = Served<types.input.core.v1.Pod>;
export type LiveService = Served<types.input.core.v1.Service>;
export type LiveSlice = Served<types.input.discovery.v1.EndpointSlice>;
export type LiveVolume = Served<types.input.core.v1.PersistentVolume>;
export type ContainerStatus = Unwrap<types.input.core.v1.ContainerStatus>;
export type Requirement = Unwrap<types.input.meta.v1.LabelSelectorRequirement>;
export type ServicePort = Unwrap<types.input.core.v1.ServicePort>;
export type RolloutStatus = Unwrap<types.input.apps.v1.DeploymentStatus & types.input.apps.v1.DaemonSetStatus>;
