// Everything on the page is built here, from elements and text nodes. Nothing
// is ever parsed as markup, so names and data cannot become any.

/** @typedef {Node | string | number} Content */

/**
 * @param {string} tag
 * @param {Record<string, unknown>} properties
 * @param {...Content} children
 * @returns {HTMLElement}
 */
export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.map((child) => (child instanceof Node ? child : String(child))));
  return element;
}

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(title: string, ...children: Content[]) => HTMLElement} */
export const section = (title, ...children) => el("section", {}, el("h2", {}, title), ...children);

/** @type {(text: string) => HTMLElement} */
export const quiet = (text) => el("span", { className: "quiet" }, text);

/** @type {(role: string) => HTMLElement} */
export const badge = (role) => el("span", { className: `badge ${role}` }, role);

/** @type {(items: Content[]) => HTMLElement} */
export const list = (items) => el("ul", {}, ...items.map((item) => el("li", {}, item)));

/** @type {(headings: string[], rows: Content[][], whenEmpty?: string) => HTMLElement} */
export function table(headings, rows, whenEmpty = "None.") {
  if (rows.length === 0) return quiet(whenEmpty);
  /** @type {(tag: string, cells: Content[]) => HTMLElement} */
  const row = (tag, cells) => el("tr", {}, ...cells.map((cell) => el(tag, {}, cell)));
  return el("table", {}, ...(headings.length ? [row("th", headings)] : []), ...rows.map((cells) => row("td", cells)));
}

/** @type {(page: string, query: Record<string, string>) => string} */
export const address = (page, query) => `#${page}?${new URLSearchParams(query)}`;

/** @type {(page: string, query: Record<string, string>, text: string) => HTMLElement} */
export const link = (page, query, text) => el("a", { href: address(page, query) }, text);

/** @type {(page: string, path: string) => HTMLElement} */
export function breadcrumbs(page, path) {
  const names = path.split("/").filter(Boolean);
  const steps = names.flatMap((name, i) => [i ? " / " : " ", link(page, { path: "/" + names.slice(0, i + 1).join("/") }, name)]);
  return el("p", { className: "path" }, link(page, { path: "/" }, "/"), ...steps);
}

/** @type {(n: number) => string} */
export const whole = (n) => Math.round(n).toLocaleString("en");

/** @type {(n: number) => string} */
export function size(n) {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${(n / 1024 ** step).toFixed(step ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}
