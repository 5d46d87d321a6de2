import { attempt } from "../../adapters/system/process";

const TEXT = "Forwarding from 127.0.0.1:43210 -> 80\nnœud prêt ✓ 🚀\nno newline";

test.each(["stdout", "stderr"])("%s is heard in whole lines, wherever its chunks end", async (stream) => {
  const byteByByte = `(async () => {
    for (const byte of Buffer.from(process.argv[1])) {
      process.${stream}.write(Buffer.of(byte));
      await require("node:timers/promises").setTimeout(3);
    }
  })()`;
  const heard: string[][] = [];
  const onOutput = (...said: string[]) => void heard.push(said);
  const outcome = await attempt(process.execPath, ["-e", byteByByte, TEXT], { onOutput });
  expect(heard).toEqual(TEXT.split("\n").map((line) => [`${line}\n`, stream]));
  expect(outcome[stream]).toBe(TEXT);
});
