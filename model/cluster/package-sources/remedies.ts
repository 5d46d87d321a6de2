const NO_ANSWER = "connect|resolv|unreachable|no route|timed out|name resolution|not known|\\b(40[37]|50\\d)\\b";
const LACKING =
  "The source lacks it. Check kubernetes.version and the addresses under site; for a bundle, make it again from " +
  "this topology.";

/** What apt and the registries say, and what to do about it. The first row that matches is the cause. */
const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [
    /EXPKEYSIG|\bexpired\b.*key|key.*\bexpired\b|Expired on|is not live|is not bound/is,
    "Its signing key has expired, or this node's clock is wrong. Check the clock, then have the repository's key " +
      "renewed; for a bundle, make it again.",
  ],
  [
    /Signature Packet v3|Policy rejected/i,
    "Debian 13 rejects this kind of signature. Raise kubernetes.version, or set site.apt to a mirror that signs anew.",
  ],
  [
    /BADSIG|NO_PUBKEY|NODATA|not signed|Missing key|signature|manipulated/i,
    "Its signature does not match its key. Copy the bundle or synchronise the mirror again, and trust neither till then.",
  ],
  [/Hash Sum mismatch|unexpected size/i, "A file is not what was signed. Copy the bundle or synchronise it again."],
  [
    /certificate (verif|is NOT trusted)|CERTIFICATE_VERIFY_FAILED/i,
    "Its certificate is not trusted. Name the site's CA in site.ca_file.",
  ],
  [/refuses the login/, "Fix username and password_file under site.registries."],
  [/asks for a login/, "Give it username and password_file under site.registries."],
  [/would remove/, "Remove those packages yourself, or use a mirror as recent as this host."],
  [/was not found|\b404\b/i, LACKING],
  [
    new RegExp(`through the proxy.*(${NO_ANSWER})`, "is"),
    "Check that site.proxy runs and lets this node through, or list that host in site.no_proxy.",
  ],
  [
    new RegExp(NO_ANSWER, "i"),
    "Check that it runs and that this node reaches it. A site with no internet needs site.proxy or site.mirror.",
  ],
  // apt also says these when it could read no list at all.
  [/Unable to locate|no installation candidate|is not available|not installable|Depends:/, LACKING],
];

/** `failure` with its remedy, if it tells of a package or an image that a node could not get. */
export function withRemedy(failure: string): string {
  const remedy = failure.includes("Cannot get ") && REMEDIES.find(([cause]) => cause.test(failure))?.[1];
  return remedy ? `${failure}\n${remedy}` : failure;
}
