// Comforts only: the served page is whole without this script.
const REFRESH_SECONDS = 10;
const root = document.documentElement;

function all<T extends Element = HTMLElement>(selector: string, within: ParentNode = document): T[] {
  return [...within.querySelectorAll<T>(selector)];
}

function one<T extends Element = HTMLElement>(selector: string, within: ParentNode = document): T {
  const found = within.querySelector<T>(selector);
  if (!found) throw new Error(`The page has no ${selector}.`);
  return found;
}

/** A browser may refuse storage; the theme then lasts for this visit. */
function storedTheme(choice?: string): string | null {
  try {
    if (choice) localStorage.setItem("theme", choice);
    return localStorage.getItem("theme");
  } catch {
    return null;
  }
}

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  storedTheme(root.dataset.theme);
}

function filter(): void {
  const words = one<HTMLInputElement>("#filter").value.toLowerCase().split(/\s+/);
  for (const item of all("[data-words]")) item.hidden = !words.every((word) => item.dataset.words?.includes(word));
  for (const box of all(".layer, .layer ul")) box.hidden = !box.querySelector("[data-words]:not([hidden])");
  for (const note of all("#no-result")) note.hidden = all(".layer:not([hidden])").length > 0;
}

/** The clipboard API is closed to plain HTTP, which is how the portal is served. */
function copy(button: HTMLElement): void {
  if (button.previousElementSibling) getSelection()?.selectAllChildren(button.previousElementSibling);
  if (!document.execCommand("copy")) return;
  getSelection()?.removeAllRanges();
  button.classList.add("copied");
  one("#announcement").textContent = "Copied";
  setTimeout(() => {
    button.classList.remove("copied");
    one("#announcement").textContent = "";
  }, 1500);
}

/** A visitor who reached our node port by a name or a forward, and not by a node's address, reaches the others that way too. */
function followVisitorsHost(): void {
  const own = document.querySelector<HTMLAnchorElement>('#portal-ui a[data-route="nodeport"]');
  const onNode = all(".nodes [title]").some(({ title }) => title === location.hostname);
  if (own?.port !== location.port || onNode || document.body.dataset.accessHost) return;
  for (const link of all<HTMLAnchorElement>('a[data-route="nodeport"]')) {
    link.hostname = location.hostname;
    one(".url span", link.closest("li") ?? link).textContent = link.origin;
  }
}

function showTime(iso: string): void {
  Object.assign(one("time"), { dateTime: iso, textContent: new Date(iso).toLocaleTimeString() });
}

const FOCUSABLE = "a, button, summary";

/** Keeps what the visitor had opened, and where the keyboard was. */
function replaceMain(fresh: HTMLElement): void {
  const opened = all("details[open]").map(({ id }) => id);
  const focused = document.activeElement;
  const holder = focused?.closest("main [id]");
  const rank = holder && focused ? all<Element>(FOCUSABLE, holder).indexOf(focused) : -1;
  one("main").replaceWith(fresh);
  for (const details of all<HTMLDetailsElement>("details")) details.open = opened.includes(details.id);
  followVisitorsHost();
  filter();
  if (holder) all(FOCUSABLE, document.getElementById(holder.id) ?? fresh)[rank]?.focus();
}

function keepFresh(): void {
  let served = one("main").innerHTML;
  const refresh = async (): Promise<void> => {
    if (document.hidden) return;
    try {
      const response = await fetch(location.pathname, { signal: AbortSignal.timeout(REFRESH_SECONDS * 1000) });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const main = one("main", page);
      showTime(one<HTMLTimeElement>("time", page).dateTime);
      one("#stale").hidden = true;
      if (main.innerHTML === served) return;
      served = main.innerHTML;
      replaceMain(main);
    } catch {
      one("#stale").hidden = false;
    }
  };
  setInterval(() => void refresh(), REFRESH_SECONDS * 1000);
  document.addEventListener("visibilitychange", () => void refresh());
}

function onKey(event: KeyboardEvent): void {
  const field = one<HTMLInputElement>("#filter");
  if (event.target === field) {
    if (event.key === "Enter" && field.value) all(".card:not([hidden]) a")[0]?.click();
  } else if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    field.focus();
  }
}

// Before the first paint, so that the page never flashes in the other theme.
const theme = storedTheme();
if (theme) root.dataset.theme = theme;
root.classList.add("script");

document.addEventListener("DOMContentLoaded", () => {
  keepFresh();
  followVisitorsHost();
  showTime(one<HTMLTimeElement>("time").dateTime);
  one("#theme").addEventListener("click", switchTheme);
  one("#filter").addEventListener("input", filter);
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", ({ target }) => {
    const button = (target as Element).closest<HTMLElement>("[data-copy]");
    if (button) copy(button);
  });
});
