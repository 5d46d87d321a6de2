import picocolors from "picocolors";

/** By itself, the library also colours a pipeline's output, which may be saved or posted. */
export const colors = picocolors.createColors(
  picocolors.isColorSupported && (process.stdout.isTTY || Boolean(process.env.FORCE_COLOR)),
);
