import { proveRestore } from "../support/day-two";
import { byMirror, siteSuite } from "../support/site-suite";

const site = siteSuite(3, byMirror);

test("etcd 3.6 is backed up and restored through the bastion", () => proveRestore(site().prod));
