import type { EndpointSpec } from "../phase/endpoint";
import type { Addon, AddonUi } from "../topology/addons";

export function addonEndpointId({ name }: Addon, { service }: AddonUi): string {
  return `${name}.${service}`;
}

/** Only the add-on's objects say which pods are behind a Service, so the target names none. */
export function addonEndpoints(addon: Addon): (EndpointSpec & { readonly phase: string })[] {
  return addon.uis.map((ui) => {
    const { probePath, ...service } = ui;
    const target = { selector: {}, containerPort: ui.port, probePath, unfenced: true } as const;
    return { ...service, id: addonEndpointId(addon, ui), phase: addon.name, namespace: addon.namespace, target };
  });
}
