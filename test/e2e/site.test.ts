import { exits } from "../support/project";
import { byMirror, siteSuite } from "../support/site-suite";

// Building Cilium would take a new machine past the time that CI has. slow/site runs it.
const site = siteSuite(1, byMirror, "bridge");

test("once the file no longer asks for stand-ins, up stops before it names the images by digest", async () => {
  const { prod, project } = site();
  const images = () => prod.kubectl("get", "deployments", "-A", "-o", "jsonpath={..image}");
  const before = await images();
  project.write(
    "topologies/prod.yaml",
    project.read("topologies/prod.yaml").replace("stand_ins: true", "stand_ins: false"),
  );
  expect((await exits(1, prod.nestor("up", "--yes"))).all).toMatch(/The bundle at http.*site.stand_ins: true/s);
  expect(await images()).toBe(before);
});
