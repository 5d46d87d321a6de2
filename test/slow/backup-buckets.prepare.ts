import { cephFiles } from "../support/ceph";

void cephFiles();
