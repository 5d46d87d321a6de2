import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { providerKubeconfig } from "../../adapters/kube/credentials";
import { rememberProviderRoute } from "../../adapters/engine/provider-files";
import { clusterIsVerified } from "../../adapters/kube/guard";
import { readRecord, updateRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import type { Precheck } from "./precheck";
import { stopping } from "./stop";
import type { DeclaredPhase } from "./phase";

/** For a run that stops short of `bootstrap`. With no kubeconfig at all, a provider would take the operator's. */
const NO_CLUSTER = JSON.stringify({ apiVersion: "v1", kind: "Config" });

/** The credentials themselves, never a path: state then holds the CA, and any other cluster fails TLS. */
export function verifiedKubeconfig(stack: Stack, bootstrap: DeclaredPhase, precheck: Precheck): pulumi.Output<string> {
  const read = (): Promise<string> => providerKubeconfig(stack);
  const kubeconfig = bootstrap.readyMarker.urn.apply(() =>
    stopping(async () => {
      if (clusterIsVerified(await precheck.verify())) return pulumi.output(await read());
      // The provider dials nothing while its kubeconfig is unknown.
      if (pulumi.runtime.isDryRun() && readRecord(stack)?.fingerprint)
        return pulumi.output(pulumi.unknown) as unknown as pulumi.Output<string>;
      return bootstrap.readyMarker.stdout.apply(async () =>
        readRecord(stack)?.fingerprint ? stopping(read) : NO_CLUSTER,
      );
    }),
  );
  return pulumi.secret(kubeconfig) as unknown as pulumi.Output<string>;
}

/** The secret seed comes next. */
async function recordProvider(stack: Stack, kubeconfig: string): Promise<void> {
  const record = readRecord(stack);
  if (record?.fingerprint && !record.mounted) await updateRecord(stack, (current) => ({ ...current, mounted: true }));
  await rememberProviderRoute(stack, kubeconfig);
}

export function clusterProvider(
  stack: Stack,
  bootstrap: DeclaredPhase,
  kubeconfig: pulumi.Output<string>,
): k8s.Provider {
  const settings: k8s.ProviderArgs = {
    kubeconfig,
    context: stack.name,
    // Renewed credentials or a new address must not replace every object.
    clusterIdentifier: stack.name,
    // Explicit, since PULUMI_K8S_* variables could otherwise turn them on, and an outage would erase state.
    deleteUnreachable: false,
    skipUpdateUnreachable: false,
    enableServerSideApply: true,
    enableConfigMapMutable: true,
    enableSecretMutable: true,
  };
  const provider = new k8s.Provider("cluster", settings, { parent: bootstrap, dependsOn: [bootstrap.readyMarker] });
  if (!pulumi.runtime.isDryRun())
    pulumi.all([kubeconfig, provider.urn]).apply(([text]) => stopping(() => recordProvider(stack, text)));
  return provider;
}
