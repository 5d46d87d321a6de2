export const WATCH_PHASE = "watch";

export interface Relay {
  readonly host: string;
  readonly port: number;
  readonly from: string;
  /** STARTTLS, or TLS from the first byte on port 465. Either way, the certificate is verified. */
  readonly tls: boolean;
  readonly username?: string;
  /** Absolute, or relative to the project. */
  readonly passwordFile?: string;
}

export interface Alerts {
  /** Present if there is a mail address. */
  readonly relay?: Relay;
  readonly addresses: readonly string[];
  /** Their paths may be secret. */
  readonly webhooks: readonly string[];
  readonly heartbeat?: string;
}

/** Who is told when something breaks. */
export interface AlertSettings {
  readonly alerts?: Alerts;
  /** The file says `alerts: none`. */
  readonly declinesAlerts?: true;
}

/** For a file or a screen: each URL is cut to its origin. */
export function withoutSecrets(alerts: Alerts | undefined): Alerts | undefined {
  const cut = (url: string): string => `${new URL(url).origin}/…`;
  return (
    alerts && { ...alerts, webhooks: alerts.webhooks.map(cut), heartbeat: alerts.heartbeat && cut(alerts.heartbeat) }
  );
}

export const IMPLICIT_TLS_PORT = 465;

/** Relays refuse a greeting from `localhost`. */
export function greetingOf({ from }: Relay): string {
  return from.slice(from.lastIndexOf("@") + 1);
}
