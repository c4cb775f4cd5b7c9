// Everything on the page is built here, from elements and text nodes. Nothing
// is ever parsed as markup, so names and data cannot become any.

/**
 * @typedef {Node | string | number | false | null | undefined} Piece Those that are neither nodes nor text are left out.
 * @typedef {Piece | Piece[]} Content
 * @typedef {Record<string, string>} Query
 * @typedef {{key: string, cells: Content[]}} Row
 * @typedef {{member: number, cause: string}} Missing
 */

/** @type {(content: Content[]) => Node[]} */
export const nodes = (content) =>
  content.flat().filter((piece) => piece || piece === 0).map((piece) => (piece instanceof Node ? piece : new Text(String(piece))));

/** @type {(tag: string, attributes: Record<string, string | false | undefined>, ...children: Content[]) => HTMLElement} */
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (typeof value === "string") element.setAttribute(name, value);
  for (const child of nodes(children)) element.append(child);
  return element;
}

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string, title: Content, ...children: Content[]) => HTMLElement} */
export const section = (id, title, ...children) => el("section", { id }, el("h2", {}, title), ...children);

/** @type {(...children: Content[]) => HTMLElement} */
export const columns = (...children) => el("div", { class: "columns" }, ...children);

/** @type {(...children: Content[]) => HTMLElement} */
export const quiet = (...children) => el("span", { class: "quiet" }, ...children);

/** @type {(...children: Content[]) => HTMLElement} */
export const note = (...children) => el("p", { class: "note" }, ...children);

/** @type {(text: string) => HTMLElement} */
export const code = (text) => el("code", {}, text);

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);

/** @type {Record<string, string>} */
const roleTones = {
  leader: "good", standalone: "good", follower: "plain", observer: "plain",
  "read-only": "warning", synchronizing: "warning", looking: "bad", unreachable: "bad",
};

/** @type {(role: string) => HTMLElement} */
export const roleBadge = (role) => badge(role, roleTones[role]);

/** @type {(key: string, ...children: Content[]) => HTMLElement} */
export const item = (key, ...children) => el("li", { "data-key": key }, ...children);

/**
 * A heading that begins with # is of a column of numbers. On a phone, each row of a table with many columns is a card.
 * @type {(headings: string[], rows: Row[], whenEmpty?: string) => HTMLElement}
 */
export function table(headings, rows, whenEmpty = "None.") {
  if (rows.length === 0) return note(whenEmpty);
  const kinds = headings.map((heading) => ({ class: heading.startsWith("#") && "number", "data-label": heading.replace(/^#/, "") }));
  return el("table", { class: headings.length > 3 && "cards" },
    el("thead", {}, el("tr", {}, kinds.map((kind) => el("th", { class: kind.class, scope: "col" }, kind["data-label"])))),
    el("tbody", {}, rows.map(({ key, cells }) => el("tr", { "data-key": key }, cells.map((cell, i) => el("td", kinds[i], cell))))));
}

/** @type {(pairs: Record<string, Content>, className?: string) => HTMLElement} */
export const facts = (pairs, className = "facts") =>
  el("dl", { class: className }, Object.entries(pairs).map(([name, value]) => el("div", { "data-key": name }, el("dt", {}, name), el("dd", {}, value))));

/** @type {(view: string, query: Query) => string} */
export const address = (view, query) => `#${view}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

/** @type {(view: string, query: Query, ...children: Content[]) => HTMLElement} */
export const link = (view, query, ...children) => el("a", { href: address(view, query) }, ...children);

/** @type {(label: string, choices: {text: string, href: string, current: boolean}[]) => HTMLElement} */
export const tabs = (label, choices) =>
  el("nav", { class: "tabs", "aria-label": label }, choices.map(({ text, href, current }) => el("a", { href, "aria-current": String(current) }, text)));

/**
 * A form that goes to an address, with its one field added.
 * @type {(target: string, field: {name: string, value: string, label: string}, button: string) => HTMLElement}
 */
export const searchBox = (target, { name, value, label }, button) =>
  el("form", { "data-target": target, "data-key": name },
    el("input", { name, value, placeholder: label, "aria-label": label, autocapitalize: "off", autocomplete: "off", spellcheck: "false" }),
    el("button", {}, button));

/** @type {(missing: Missing[]) => HTMLElement[]} */
export const missingMembers = (missing) =>
  missing.map(({ member, cause }) => el("p", { class: "callout warning", "data-key": `missing ${member}` }, `This lacks the part of server ${member}: ${cause}.`));
