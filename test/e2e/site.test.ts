import { byMirror, siteSuite } from "../support/site-suite";

// Building Cilium would take a new machine past the time that CI has. slow/site runs it.
siteSuite(1, byMirror, "bridge");
