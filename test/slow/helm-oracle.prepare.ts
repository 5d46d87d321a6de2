import { cachedChart } from "../../adapters/upstream/addons/remote-chart";
import { runScript } from "../../tools/script";
import { createBench } from "../support/bench";
import { POPULAR_CHARTS } from "../support/popular-charts";

// The test skips a chart that is out of reach.
runScript(async () => {
  const { stack, remove } = createBench({});
  try {
    for (const { name, chart } of POPULAR_CHARTS) await cachedChart(stack, name, chart);
  } finally {
    remove();
  }
});
