import type { NodeReadiness } from "../../model/contract/observation";
import { isFault } from "../../model/contract/verdicts";
import { badge, card, copyable, isCard, row } from "./entries";
import { findings } from "./findings";
import { html, type Markup } from "./html";
import { icon } from "./icons";
import type { Entry, Report } from "./report";
import type { PortalSettings } from "./settings";
import { SECTIONS } from "../../model/topology/graph";

/** For the stylesheet, since the page allows no inline style. */
export const SECTION_STYLES: string = SECTIONS.map(({ name, colour }) => `.layer.${name}{--hue:${colour}}\n`).join("");

/** So few endpoints fit one screen with their details shown. */
const FITS_UNFOLDED = 6;

function count(amount: number, one: string, many: string): string {
  return `${amount} ${amount === 1 ? one : many}`;
}

function headlineOf(entries: readonly Entry[]): string {
  const faults = entries.filter(isFault).length;
  if (faults > 0) return count(faults, "endpoint needs attention", "endpoints need attention");
  const matches = entries.filter(({ verdict }) => verdict === "match").length;
  return `${matches > 1 ? "All " : ""}${count(matches, "endpoint is up", "endpoints are up")}`;
}

function nodeChip({ name, address, ready }: NodeReadiness): Markup {
  return html`<li class="${ready ? "match" : "missing"}" title="${address}">${name}${!ready && " is not Ready"}</li>`;
}

function summary({ stack, nodes, endpoints }: Report): Markup {
  const faults = endpoints.filter(isFault);
  const state = faults.length > 0 ? "drift" : "match";
  const odd = [...faults, ...endpoints.filter(({ verdict }) => verdict === "extra")];
  return html`<section class="summary ${state}">
    <span class="seal">${icon(state)}</span>
    <div>
      <h1>${headlineOf(endpoints)}</h1>
      <ul class="nodes" aria-label="Nodes">
        <li>${nodes.filter(({ ready }) => ready).length} of ${count(nodes.length, "node", "nodes")} Ready</li>
        ${nodes.map(nodeChip)}
      </ul>
    </div>
    ${
      odd.length > 0 &&
      html`<div class="odd">
        <ul>
          ${odd.map(({ id, title, verdict }) => html`<li><a href="#${id}">${badge(verdict)}${title}</a></li>`)}
        </ul>
        ${faults.length > 0 && copyable(`nestor up -s ${stack}`, "the command that fixes drift")}
      </div>`
    }
  </section>`;
}

function group(id: string, title: string, shown: readonly Entry[], { icons }: PortalSettings): Markup | false {
  const entries = shown.filter(({ layer = "other" }) => layer === id);
  const [cards, rows] = [entries.filter(isCard), entries.filter((entry) => !isCard(entry))];
  return (
    entries.length > 0 &&
    html`<section class="layer ${id}" aria-labelledby="layer-${id}">
      <h2 id="layer-${id}">${title}</h2>
      <div>
        ${
          cards.length > 0 &&
          html`<ul class="cards">
            ${cards.map((entry) => card(entry, icons[entry.id]))}
          </ul>`
        }
        ${
          rows.length > 0 &&
          html`<ul class="rows">
            ${rows.map((entry) => row(entry, shown.length <= FITS_UNFOLDED))}
          </ul>`
        }
      </div>
    </section>`
  );
}

function layout({ stack, kind, contractVersion, accessHost }: PortalSettings, readAt: string, main: Markup): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${stack} · nestor</title>
        <link rel="icon" href="favicon.svg" />
        <link rel="stylesheet" href="page.css" />
        <script src="page.js"></script>
      </head>
      <body data-access-host="${accessHost}">
        <header>
          <span class="mark">${icon("mark")}</span>
          <p class="stack"><strong>${stack}</strong><span class="kind ${kind}">${kind}</span></p>
          <label class="search scripted">
            ${icon("search")}<input
              id="filter"
              type="search"
              placeholder="Find an endpoint"
              aria-label="Find an endpoint"
              autocomplete="off"
            /><kbd>/</kbd>
          </label>
          <button
            id="theme"
            type="button"
            class="scripted"
            aria-label="Switch between light and dark"
            title="Light or dark"
          >
            ${icon("theme")}
          </button>
        </header>
        <p id="stale" class="missing" role="alert" hidden>
          The portal no longer answers. What follows may be out of date.
        </p>
        <main>${main}</main>
        <p id="announcement" role="status"></p>
        <footer>
          <span>Asked the cluster at <time datetime="${readAt}">${readAt.slice(11, 19)} UTC</time></span>
          <span>nestor · contract ${contractVersion} · <a href="api/endpoints">JSON</a></span>
        </footer>
      </body>
    </html>`.source;
}

export function reportPage(settings: PortalSettings, report: Report): string {
  const shown = report.endpoints.filter(({ verdict }) => verdict !== "undeclared");
  const absent = report.endpoints.filter(({ verdict }) => verdict === "undeclared");
  const layer = (id: string, title: string): Markup | false => group(id, title, shown, settings);
  return layout(
    settings,
    report.readAt,
    html`${summary(report)} ${findings(report)}
      <div class="layers">${SECTIONS.map(({ name, title }) => layer(name, title))}</div>
      ${layer("other", "Outside the contract")}
      <p id="no-result" hidden>No endpoint has these words.</p>
      ${
        absent.length > 0 &&
        html`<details id="undeclared">
          <summary><span class="toggle">${absent.length} more that this topology does not declare</span></summary>
          <p>${absent.map(({ title }) => title).join(", ")}.</p>
        </details>`
      }`,
  );
}

/** No verdict at all: any would be a guess. */
export function errorPage(settings: PortalSettings, error: string): string {
  return layout(
    settings,
    new Date().toISOString(),
    html`<section class="summary missing" role="alert">
      <span class="seal">${icon("missing")}</span>
      <div>
        <h1>The Kubernetes API could not be read</h1>
        <p class="purpose">The state of every endpoint is unknown. They may well be running.</p>
      </div>
      <div class="odd">
        <pre>${error}</pre>
        ${copyable(`nestor preview -s ${settings.stack}`, "the command that checks the stack")}
      </div>
    </section>`,
  );
}
