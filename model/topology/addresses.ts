import { IPv4, IPv6 } from "ipaddr.js";

const LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
export const DNS_LABEL = new RegExp(`^${LABEL}$`);
export const DNS_NAME = new RegExp(`^${LABEL}(\\.${LABEL})*$`);

export function isIpv4(text: string): boolean {
  return IPv4.isValidFourPartDecimal(text);
}

/** An IP address, a host name or an SSH alias. Digits and dots alone must make an address. */
export function isHost(text: string): boolean {
  if (/^[\d.]+$/.test(text)) return isIpv4(text);
  return /^\w[\w.-]{0,252}$/.test(text) || (/^[\da-f:.]+$/i.test(text) && IPv6.isValid(text));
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
