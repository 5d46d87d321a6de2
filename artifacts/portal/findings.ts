import type { PublishedFindings } from "../../model/contract/findings";
import { html, type Markup } from "./html";
import { icon } from "./icons";
import type { Report } from "./report";

/** Three looks. */
const STALE_MS = 15 * 60_000;
const TONES = { fail: "missing", skip: "drift", warn: "drift" };

function item({ status, detail, affects, remedy }: PublishedFindings["problems"][number]): Markup {
  return html`<li class="${TONES[status]}">
    <span class="badge ${TONES[status]}">${icon(TONES[status])}${status}</span>
    <div>
      <p>${detail}</p>
      ${affects && html`<p class="purpose">Affects: ${affects.join(", ")}</p>`}
      ${remedy && html`<p class="purpose">Remedy: ${remedy}.</p>`}
    </div>
  </li>`;
}

/** What `nestor status` would say, as the control nodes last saw it. */
export function findings({ watch, readAt }: Report): Markup | false {
  if (watch === undefined) return false;
  const { problems = [], at = "", by } = watch ?? {};
  const isStale = !(Date.parse(readAt) - Date.parse(at) < STALE_MS);
  const tone = problems.some(({ status }) => status === "fail")
    ? "missing"
    : isStale || problems.length
      ? "drift"
      : "match";
  const found =
    problems.length === 0 ? "nothing wrong" : problems.length === 1 ? "1 problem" : `${problems.length} problems`;
  const when = html`<time datetime="${at}">${at.slice(0, 16).replace("T", " ")} UTC</time>`;
  return html`<section id="findings" class="findings ${tone}" aria-label="The watch's findings">
    <h2>
      ${watch ? html`The watch on ${by} found ${found} at ${when}` : "The watch has not reported yet"}${watch && isStale && ", and has not reported since"}
    </h2>
    ${
      problems.length > 0 &&
      html`<ul>
        ${problems.map(item)}
      </ul>`
    }
  </section>`;
}
