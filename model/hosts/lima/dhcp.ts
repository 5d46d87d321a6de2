/** MAC addresses by IP address, as Lima stores them. */
export type DhcpLeases = Readonly<Record<string, string>>;

/** Any other lease of that MAC goes, or the server would pick between the two. */
export function withLease(leases: DhcpLeases, address: string, mac: string): DhcpLeases {
  return { ...Object.fromEntries(Object.entries(leases).filter(([, holder]) => holder !== mac)), [address]: mac };
}
