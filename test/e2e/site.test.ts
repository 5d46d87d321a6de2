import { byMirror, siteSuite } from "../support/site-suite";

siteSuite(2, byMirror);
