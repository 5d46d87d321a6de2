import { z } from "zod";
import { POD_SECURITY_LEVELS } from "../topology/addons";
import * as is from "./fields";

const VERSION = /^v?\d+\.\d+\.\d+(-[a-zA-Z\d-]+(\.[a-zA-Z\d-]+)*)?(\+[a-zA-Z\d-]+(\.[a-zA-Z\d-]+)*)?$/;

const chart = is
  .section({
    repository: is
      .text(
        "an http, https or oci URL with no login in it",
        (text) => /^[a-z]+:/.test(text) && is.isPlainUrl(text, ["http", "https", "oci"]),
      )
      .describe("A Helm repository, or an `oci://` one."),
    name: is.account.describe("The chart's name there."),
    version: is.text("one exact version, such as 1.0.0", VERSION).describe("Its exact version."),
    username: is.text("a user name with no colon", /^[^:\p{Cc}]+$/u).describe("For a repository that needs a login."),
    password_file: is.filePath.describe("The file whose first line is that login's password or token."),
    ca_file: is.filePath.describe("The repository's CA in PEM, if it is a private one."),
    path: is.path.describe(
      "A chart's folder or archive, or `oci://HOST/PATH/NAME:VERSION`, in place of the first three.",
    ),
  })
  .meta({ type: ["object", "string"] });

const ui = is
  .section({
    service: is
      .text("the name of a Service, of up to 54 characters", /^[a-z]([a-z0-9-]{0,52}[a-z0-9])?$/)
      .describe("One of its Services, in its namespace."),
    port: is.port.describe("That Service's port. Default: 80."),
    protocol: is.choice(["http", "https"]).describe("Default: http."),
    title: is.anyText.describe("Default: the Service's name."),
    purpose: is.anyText.describe("A line below the title."),
    probe_path: is.text("a path that starts with /", /^\/[!-~]*$/).describe("What the gate asks for. Default: /."),
  })
  .meta({ required: ["service"] });

const paths = is.oneOrMore(is.path).meta({ type: ["array", "string"] });

const addon = is
  .section({
    name: is
      .text("up to 53 lower-case letters, digits and dashes, with a letter first", /^[a-z]([a-z0-9-]{0,51}[a-z0-9])?$/)
      .describe("Its name as a phase, and as a Helm release."),
    formerly: is
      .words(is.label)
      .describe("Its earlier names, oldest first. The first stays its Helm release and its default namespace."),
    needs: is.words(is.label).describe("Layers and other add-ons that come before it. Those layers are added."),
    namespace: is.label.describe("For the objects that name none. Default: its name."),
    pod_security: is
      .choice(POD_SECURITY_LEVELS)
      .describe("The level of the namespaces that it creates. Default: baseline."),
    manifests: paths.describe("Files of Kubernetes objects, folders of them, or kustomizations."),
    chart: is.named(chart, "path").describe("A Helm chart. It may be a path or an `oci://` address alone."),
    values_files: paths.describe("Files of the chart's values."),
    values: is.mapping(z.unknown()).describe("The chart's values, over those of the files."),
    secret_files: is
      .mapping(is.filePath)
      .describe("The file that holds a value, by its path, such as `auth.password`."),
    timeout: is.duration.describe("How long its gate waits, and each of its hooks. Default: 5m."),
    uis: is.list(is.named(ui, "service")).describe("Its web interfaces, for the portal and `access`."),
  })
  .meta({ required: ["name"] });

export const addonKeys = {
  addons: is.list(addon).describe("Your own charts and manifests. Each is a phase."),
  retire: is.words(is.label).describe("Layers and add-ons to take off, on any stack. Their data stays."),
};

export type AddonEntry = z.output<typeof addon>;
type ChartEntry = z.output<typeof chart>;

/** An `oci://` address as its repository, name and version. Its version may be given beside it. */
export function spelledOut(entry: ChartEntry): ChartEntry {
  const [, repository = "", name, tag] = /^(oci:\/\/.+)\/(\w[\w.-]*)(?::([^/]+))?$/.exec(entry.path ?? "") ?? [];
  const version = tag ?? entry.version ?? "";
  const isSound = is.isPlainUrl(repository, ["oci"]) && VERSION.test(version) && (entry.version ?? version) === version;
  return isSound && !entry.repository && !entry.name ? { ...entry, path: undefined, repository, name, version } : entry;
}
