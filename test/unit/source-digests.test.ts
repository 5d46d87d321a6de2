import { requireGenuine } from "../../adapters/upstream/sources/cache";
import "../../components/catalogue";
import { SOURCE_DIGESTS } from "../../model/upstream/source-digests";
import { allSources, ciliumSource, sourceOf } from "../../model/upstream/sources";

test.each(Object.keys(SOURCE_DIGESTS))("%s is a pinned source, with a digest for each of its files", (key) => {
  const source = [...allSources(), ciliumSource("1.19.4")].find(({ id, version }) => `${id}-${version}` === key)!;
  expect(Object.keys(source.sha256!).sort()).toEqual(Object.keys(source.files).sort());
});

test("other content under a shipped digest is refused at first sight", () => {
  expect(() => requireGenuine(sourceOf("argo-cd"), "install.yaml", Buffer.from("kind: Pod"), "the mirror")).toThrow(
    /the mirror is not argo-cd .* that release has [0-9a-f]{64}/,
  );
});
