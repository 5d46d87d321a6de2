// MLflow's programs, outside any image.
import execa from "execa";
import path from "node:path";
import { buildOnce } from "../../adapters/toolchain/cache";
import { imagePython, wheelsPiece } from "../../adapters/upstream/mirror/pieces";
import { EARLIER, phase } from "../../components/phases/mlflow";

async function installed(wheels: readonly string[]) {
  const folder = await buildOnce({ name: "test-mlflow", pins: wheels }, console.error, async (target) => {
    const python = path.join(await imagePython(console.error), "bin/python");
    const from = ["--no-index", "--find-links", (await wheelsPiece(wheels, console.error)).folder];
    await execa(python, ["-m", "venv", "--without-pip", `${target}/env`]);
    await execa(python, [
      "-m",
      "pip",
      "--python",
      `${target}/env`,
      "install",
      "--no-deps",
      "--no-compile",
      ...from,
      ...wheels,
    ]);
  });
  return path.join(folder, "env/bin");
}

/** Folders with `python` and `mlflow`. */
export const currentMlflow = () => installed(phase.builds![0]!.wheels!);
export const earlierMlflow = () => installed(EARLIER.wheels!);

/** Logs a run with a metric and a file of 20 MB, and registers that file as a model of the run's name. */
export const LOG_RUN = `import mlflow, sys
with mlflow.start_run(run_name=sys.argv[1]) as run:
    mlflow.log_metric("loss", 0.25)
    mlflow.log_text("w" * 20_000_000, "model/weights.txt")
client = mlflow.MlflowClient()
client.create_registered_model(sys.argv[1])
client.create_model_version(sys.argv[1], run.info.artifact_uri + "/model", run.info.run_id)`;

/** Prints the metric and the file's size, from the model of that name. */
export const READ_RUN = `import mlflow, sys
run = mlflow.get_run(mlflow.MlflowClient().get_model_version(sys.argv[1], "1").run_id)
print(run.data.metrics["loss"], len(mlflow.artifacts.load_text(run.info.artifact_uri + "/model/weights.txt")))`;
export const AS_LOGGED = "0.25 20000000";
