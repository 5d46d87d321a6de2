/** As /etc/os-release gives them: `$ID $VERSION_ID`. */
const SYSTEMS = ["debian 13", "debian 12", "ubuntu 22.04", "ubuntu 24.04", "ubuntu 26.04"];
/** The one whose packages nestor's mirror holds. */
export const MIRRORED_SYSTEM = "debian 13";
export const SYSTEM_REMEDY = "Debian 13 or 12, or Ubuntu LTS from 22.04";

export function isAcceptedSystem(system: string): boolean {
  return SYSTEMS.includes(system);
}
