import { verifyRestore } from "../support/day-two";
import { succeeds } from "../support/project";
import { byMirror, siteSuite } from "../support/site-suite";

const site = siteSuite(3, byMirror);

test("an upgrade of Debian from the mirror removes no package that the mirror lacks", async () => {
  const { shell, write, prod } = site();
  // As if the host were older than the bundle, with one more package that moves in step with that library.
  await shell(
    "srv2",
    "sed -i '/^Package: libdbus-1-3$/,/^$/s/^Version: .*/Version: 1.16.0/; s/libdbus-1-3 (= [^)]*)/libdbus-1-3/' /var/lib/dpkg/status",
  );
  const fields =
    "Package: sibling\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\nDepends: libdbus-1-3 (= 1.16.0)\n";
  await write("srv2", "/tmp/sibling/DEBIAN/control", fields);
  await shell("srv2", "dpkg-deb --build /tmp/sibling && dpkg --install /tmp/sibling.deb");
  await succeeds(prod.nestor("ansible", "os-upgrade", "--limit", "srv2"));
  expect(await shell("srv2", "dpkg-query --show --showformat='${db:Status-Status} ' sibling dbus openssh-server")).toBe(
    "installed ".repeat(3),
  );
});

test("etcd 3.6 is backed up and restored through the bastion", () => verifyRestore(site().prod));
