import type { Stack } from "../stack";
import type { Driver } from "./types";

export async function driverOf({ topology }: Stack): Promise<Driver> {
  switch (topology.driver) {
    case "lima":
      return (await import("./lima/driver")).limaDriver;
    case "sandbox":
      return (await import("./sandbox/driver")).sandboxDriver;
    case "existing":
      return (await import("./existing")).existingDriver;
  }
}
