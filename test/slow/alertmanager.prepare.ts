import { unpackedDebian } from "../../offline/assembled/debian";
import { goProgram } from "../../offline/go";
import { runScript } from "../../tools/script";

runScript(
  async () =>
    void (await Promise.all([
      unpackedDebian(
        console.error,
        ["prometheus", "prometheus-alertmanager", "prometheus-node-exporter", "postgresql-18-pgvector"],
        "forky",
      ),
      goProgram("mailpit", console.error),
    ])),
);
