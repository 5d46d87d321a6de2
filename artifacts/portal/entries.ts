import { isFault } from "../../model/contract/verdicts";
import { html, type Markup } from "./html";
import { icon } from "./icons";
import type { Entry } from "./report";

/** A UI that a browser can open gets a card. All else gets a row. */
export function isCard({ route, protocol }: Entry): boolean {
  return route !== "internal" && protocol !== "tcp";
}

export function badge(verdict: Entry["verdict"]): Markup {
  return html`<span class="badge ${verdict}">${icon(verdict)}${verdict}</span>`;
}

export function copyable(text: string, what: string): Markup {
  return html`<div class="copyable">
    <code>${text}</code>
    <button type="button" class="scripted" data-copy aria-label="Copy ${what}" title="Copy">
      ${icon("copy")}${icon("match")}
    </button>
  </div>`;
}

function login({ credential, login }: Entry): Markup {
  if (login) return html`User <strong>${login}</strong>`;
  if (credential === "token") return html`Log in with a token`;
  if (credential === "bucket keys") return html`S3 keys, one pair per consumer`;
  return credential ? html`No login` : html`Login unknown`;
}

function secretCommand({ secretCommand, credential, title }: Entry): Markup | false {
  return !!secretCommand && copyable(secretCommand, `the command that prints the ${credential} of ${title}`);
}

function access(entry: Entry): Markup {
  if (!entry.secretCommand) return html`<p class="login">${login(entry)}</p>`;
  return html`<details id="secret-${entry.id}" class="login">
    <summary><span>${login(entry)}</span><span class="toggle">Get the ${entry.credential}</span></summary>
    ${secretCommand(entry)}
  </details>`;
}

function annotations({ id, annotations }: Entry): Markup | false {
  const pairs = Object.entries(annotations);
  return (
    pairs.length > 0 &&
    html`<details id="notes-${id}" class="notes">
      <summary><span class="toggle">Annotations (${pairs.length})</span></summary>
      <dl>
        ${pairs.map(
          ([key, value]) =>
            html`<dt>${key}</dt>
              <dd>${value}</dd>`,
        )}
      </dl>
    </details>`
  );
}

function finding(entry: Entry): Markup | false {
  return (isFault(entry) || entry.verdict === "extra") && html`<p class="finding">${entry.detail}</p>`;
}

function item(entry: Entry, shape: "card" | "row", content: Markup): Markup {
  const { id, title, purpose, namespace, service, layer, verdict } = entry;
  const words = [id, title, purpose, namespace, service, layer, verdict].join(" ").toLowerCase();
  return html`<li id="${id}" class="${shape} ${verdict}" data-verdict="${verdict}" data-words="${words}">
    ${content}
  </li>`;
}

export function card(entry: Entry, shape: string = "box"): Markup {
  const { id, title, purpose, verdict, url, route } = entry;
  const name = url ? html`<a href="${url}" data-route="${route}" aria-describedby="url-${id}">${title}</a>` : title;
  return item(
    entry,
    "card",
    html`<div class="face">
        <span class="tile">${icon(shape)}</span>
        <h3>${name}</h3>
        <p class="purpose">${purpose}</p>
        <div class="nodeAddress">
          <p class="url" id="url-${id}">${url ? html`<span>${url}</span>${icon("open")}` : "No link"}</p>
          ${badge(verdict)}
        </div>
      </div>
      ${finding(entry)}${access(entry)}${annotations(entry)}`,
  );
}

export function row(entry: Entry, unfolded: boolean): Markup {
  const { id, title, purpose, verdict, url, clusterUrl } = entry;
  return item(
    entry,
    "row",
    html`<details id="row-${id}" ${unfolded && "open"}>
        <summary>
          <h3>${title}</h3>
          ${badge(verdict)}<span class="toggle"></span>
        </summary>
        <p class="purpose">${purpose}</p>
        <p class="login">${url ? "Address" : "Address in the cluster"}</p>
        ${copyable((url ?? clusterUrl).replace("tcp://", ""), `the address of ${title}`)}
        <p class="login">${login(entry)}${entry.secretCommand && html`. This prints the ${entry.credential}:`}</p>
        ${secretCommand(entry)}${annotations(entry)}
      </details>
      ${finding(entry)}`,
  );
}
