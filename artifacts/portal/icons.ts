import { html, type Markup } from "./html";

/** Strokes on a 24 by 24 grid. */
const SHAPES: Readonly<Record<string, string>> = {
  match: "M5 12.5l4.5 4.5L19 7.5",
  drift: "M12 4L2.5 20h19zM12 10v4.5M12 17.2v.1",
  missing: "M6 6l12 12M18 6L6 18",
  extra: "M12 5v14M5 12h14",
  undeclared: "M6 12h12",
  open: "M7 17L17 7M9 7h8v8",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0a6.5 6.5 0 0 1 13 0M15.5 15.5L20 20",
  theme: "M20 12a8 8 0 1 1-16 0a8 8 0 0 1 16 0M12 4v16M12 9l4-4M12 14l6.5-6.5M12 19l8-8",
  mark: "M6 19V11a6 6 0 0 1 12 0v8M12 19v-7",
  tiles: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
  disks: "M4 5h16v6H4zM4 13h16v6H4zM7.5 8h.1M7.5 16h.1",
  chart: "M4 4v16h16M8 15l4-5l3 3l5-7",
  mail: "M3 6h18v12H3zM3 7l9 7l9-7",
  branch:
    "M7 3v13M9.5 18.5a2.5 2.5 0 1 1-5 0a2.5 2.5 0 0 1 5 0M19.5 6.5a2.5 2.5 0 1 1-5 0a2.5 2.5 0 0 1 5 0M17 9c0 4-10 2-10 7",
  cycle: "M20 11a8 8 0 0 0-14-4L4 9M4 4v5h5M4 13a8 8 0 0 0 14 4l2-2M20 20v-5h-5",
  steps: "M3 4h7v6H3zM14 14h7v6h-7zM6.5 10v7H14",
  lineage: "M3 10h4v4H3zM17 4h4v4h-4zM17 16h4v4h-4zM7 12h5M17 6h-5v12h5",
  flask: "M9 3h6M10 3v6L4.5 20h15L14 9V3M7.5 15h9",
};

export function icon(name: string): Markup {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d="${SHAPES[name] ?? SHAPES.box}" />
  </svg>`;
}

export const FAVICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#3b54d4"/>' +
  `<path d="${SHAPES.mark}" fill="none" stroke="#fff" stroke-width="2.4" stroke-linecap="round"/></svg>`;
