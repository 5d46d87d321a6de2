import prompts, { type PromptObject } from "prompts";
import { UsageError } from "../model/common/errors";
import { layersOn, PHASES } from "../model/topology/graph";
import { isIpv4 } from "../model/topology/addresses";
import type { Choices } from "../model/topology-file/draft";

type Question = (known: Partial<Choices>) => Omit<PromptObject, "name"> | false;

function select(message: string, options: Readonly<Record<string, string>>): Omit<PromptObject, "name"> {
  const choices = Object.entries(options).map(([value, description]) => ({ title: value, value, description }));
  return { type: "select", message, choices };
}

const QUESTIONS: Readonly<Record<keyof Choices, Question>> = {
  driver: () =>
    select("What are the nodes?", {
      lima: "a bench of Lima VMs",
      sandbox: "a bench of containers on this Linux machine",
      existing: "production servers, reached over SSH",
    }),
  controlPlanes: () => ({ type: "number", message: "How many control nodes?", initial: 1, min: 1, max: 9 }),
  workers: () => ({ type: "number", message: "How many workers beside them?", initial: 2, min: 0, max: 990 }),
  balancer: ({ controlPlanes = 1 }) =>
    controlPlanes > 1 &&
    select("What carries the API's address?", { keepalived: "the control nodes", external: "a balancer of yours" }),
  vip: ({ driver, balancer }) =>
    driver === "existing" &&
    balancer !== undefined && {
      type: "text",
      message: "Which address?",
      validate: (text: string) => isIpv4(text) || "Type an IPv4 address.",
    },
  backend: ({ controlPlanes = 1, workers = 0 }) =>
    controlPlanes + workers >= 3 &&
    select("Which storage?", { "local-path": "folders on the nodes", ceph: "replicated, on raw disks" }),
  layers: ({ backend = "local-path" }) => ({
    type: "multiselect",
    message: "Which layers? What they need is added.",
    instructions: false,
    hint: "Space selects, Enter ends.",
    choices: PHASES.filter(({ name }) => layersOn(backend).includes(name)).map(({ name, summary }) => ({
      title: name,
      value: name,
      description: summary,
    })),
  }),
  disposable: ({ driver }) => driver !== "existing" && { type: "confirm", message: "May nestor destroy this bench?" },
};

/** Asks what the flags left open. */
export async function askChoices(given: Partial<Choices>): Promise<Partial<Choices>> {
  let known = given;
  for (const [name, questionFor] of Object.entries(QUESTIONS) as [keyof Choices, Question][]) {
    const question = known[name] === undefined && questionFor(known);
    if (!question) continue;
    const answer = await prompts({ ...question, name, stdout: process.stderr });
    if (answer[name] === undefined) throw new UsageError("Cancelled. Nothing was written.");
    known = { ...known, ...answer };
  }
  return known;
}
