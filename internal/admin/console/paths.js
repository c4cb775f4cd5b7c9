import { address, el, link, searchBox, tabs } from "./dom.js";

const unseen = /([\p{Z}\p{C}\p{Default_Ignorable_Code_Point}])/u;

/**
 * Marks spaces and other characters that have no shape. The marks are only drawn, so a copy has the real text.
 * @type {(text: string) => HTMLElement}
 */
export function literal(text) {
  /** @type {(character: string) => string} */
  const mark = (character) => (character === " " ? "·" : `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`);
  return el("bdi", { class: "literal" }, text.split(unseen).map((part, i) => (i % 2 ? el("span", { "data-mark": mark(part) }, part) : part)));
}

/** @type {(path: string, view?: string) => HTMLElement} */
export const pathLink = (path, view = "tree") => link(view, { path }, literal(path));

/** @type {(id: string) => HTMLElement} */
export const sessionLink = (id) => link("session", { id }, el("code", {}, id));

/** @type {(parent: string, name: string) => string} */
export const childPath = (parent, name) => `${parent === "/" ? "" : parent}/${name}`;

/**
 * Forgives slashes at either end, and no space, since a name may begin or end in one.
 * @type {(query: import("./dom.js").Query) => string}
 */
export const pathOf = ({ path = "" }) => `/${path.replace(/^\/|\/$/g, "")}`;

/**
 * The head of each view that is about one node.
 * @type {(view: string, path: string) => HTMLElement[]}
 */
export function pathTools(view, path) {
  const names = path.split("/").filter(Boolean);
  const steps = names.flatMap((name, i) => [i ? " / " : " ", link(view, { path: `/${names.slice(0, i + 1).join("/")}` }, literal(name))]);
  const views = Object.entries({ tree: "Node", history: "History", subtrees: "Subtrees" });
  return [
    el("div", { class: "toolbar" },
      searchBox(address(view, {}), { name: "path", value: path, label: "Path" }, "Open"),
      tabs("This node", views.map(([name, text]) => ({ text, href: address(name, { path }), current: name === view })))),
    el("p", { class: "trail" }, el("a", { href: address(view, { path: "/" }), "aria-label": "The root" }, "/"), steps),
  ];
}
