import { IPv4, IPv6 } from "ipaddr.js";
import type { DriverName } from "./types";

const LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
export const DNS_LABEL = new RegExp(`^${LABEL}$`);
export const DNS_NAME = new RegExp(`^${LABEL}(\\.${LABEL})*$`);

export function isIpv4(text: string): boolean {
  return IPv4.isValidFourPartDecimal(text);
}

/** An IP address, a host name or an SSH alias. Digits and dots alone must make an address. */
export function isHost(text: string): boolean {
  if (/^[\d.]+$/.test(text)) return isIpv4(text);
  return /^\w[\w.-]{0,252}$/.test(text) || isIp(text);
}

/** No connection can be made to a multicast or broadcast address. */
export function isGroupAddress(text: string): boolean {
  return isIp(text) && ["multicast", "broadcast"].includes((isIpv4(text) ? IPv4 : IPv6).parse(text).range());
}

/** A host that a resolver can look up, or an address that can be dialled. Unlike an SSH alias, it follows DNS. */
export function isDiallable(text: string): boolean {
  return isHost(text) && !isGroupAddress(text) && (isIp(text) || /^([\w-]{1,63}\.)*[\w-]{1,63}\.?$/.test(text));
}

/** `host` or `host:port`, where the host is no IPv6 address. */
export function isHostAndPort(text: string): boolean {
  const [, host = "", port = 1] = /^([^:]+)(?::(\d{1,5}))?$/.exec(text) ?? [];
  return isDiallable(host) && Number(port) > 0 && Number(port) < 65536;
}

/** To whoever dials it, this host is itself. */
export function isLoopback(host: string): boolean {
  return /^(localhost\.?|127\.[\d.]+|0\.0\.0\.0|::1?)$/i.test(host);
}

export function isCidr(text: string): boolean {
  return IPv4.isValidCIDRFourPartDecimal(text);
}

export function prefixLength(cidr: string): number {
  return IPv4.parseCIDR(cidr)[1];
}

/** The same range, written from its first address. */
export function networkOf(cidr: string): string {
  return `${IPv4.networkAddressFromCIDR(cidr).toString()}/${prefixLength(cidr)}`;
}

export function contains(cidr: string, address: string): boolean {
  return isIpv4(address) && IPv4.parse(address).match(IPv4.parseCIDR(cidr));
}

export function rangesOverlap(a: string, b: string): boolean {
  return IPv4.parseCIDR(a)[0].match(IPv4.parseCIDR(b)[0], Math.min(prefixLength(a), prefixLength(b)));
}

export function isIp(text: string): boolean {
  return isIpv4(text) || (/^[\da-f:.]+$/i.test(text) && IPv6.isValid(text));
}

/** The internet routes to it. */
export function isPublic(text: string): boolean {
  return isIpv4(text) && IPv4.parse(text).range() === "unicast";
}

/** The first and the last address, as numbers. */
export type Span = readonly [number, number];

/** Of an IPv4 address, a range in CIDR notation, or `first-last`. Undefined for any other text. */
export function spanOf(text: string): Span | undefined {
  const ends = isCidr(text)
    ? [IPv4.networkAddressFromCIDR(text), IPv4.broadcastAddressFromCIDR(text)].map(String)
    : text.split("-");
  if (ends.length > 2 || !ends.every(isIpv4)) return undefined;
  const [first = 0, last = first] = ends.map((end) => Buffer.from(IPv4.parse(end).octets).readUInt32BE());
  return first <= last ? [first, last] : undefined;
}

export function spansOverlap(a: string, b: string): boolean {
  const [one, other] = [spanOf(a), spanOf(b)];
  return !!one && !!other && one[0] <= other[1] && other[0] <= one[1];
}

const SPECIAL_RANGES = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255"];

/** It holds no loopback, link-local, multicast or unspecified address. */
export function isUsableRange(text: string): boolean {
  return !SPECIAL_RANGES.some((special) => spansOverlap(text, special));
}

/** Written from its first address, of a unique local or global range, with a prefix length within the bounds. */
export function isIpv6Range(text: string, widest: number, narrowest: number): boolean {
  if (!/^(f[cd]|[23][\da-f])[\da-f]{2}:[\da-f:]+\/\d+$/.test(text) || !IPv6.isValidCIDR(text)) return false;
  const [first, length] = IPv6.parseCIDR(text);
  return length >= widest && length <= narrowest && String(IPv6.networkAddressFromCIDR(text)) === String(first);
}

export function ipv6RangesOverlap(a: string, b: string): boolean {
  const [[one, oneLength], [other, otherLength]] = [IPv6.parseCIDR(a), IPv6.parseCIDR(b)];
  return one.match(other, Math.min(oneLength, otherLength));
}

export const SANDBOX_MIRROR_PORT = 5000;

/** Where a driver supplies its machines itself, the ports on which it does. */
export const OWN_MIRROR_PORTS: Partial<Record<DriverName, readonly number[]>> = { sandbox: [SANDBOX_MIRROR_PORT] };

/** kubeadm chose that of cluster DNS. Kubernetes hands out the first 16 addresses of the range last. */
const FIXED_SERVICES = { dns: 10, "registry-push": 13 };

export function fixedServiceAddress(serviceCidr: string, service: keyof typeof FIXED_SERVICES): string {
  const bytes = IPv4.networkAddressFromCIDR(serviceCidr).toByteArray();
  return [...bytes.slice(0, 3), (bytes[3] ?? 0) + FIXED_SERVICES[service]].join(".");
}
