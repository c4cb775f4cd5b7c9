import { ask } from "./api.js";
import { address, el, link, list, quiet, section, size, table, whole } from "./dom.js";

/**
 * @typedef {(query: {path: string, from: string, skip: string}) => Promise<HTMLElement[]>} Page
 * @typedef {{path: string, nodes: number, bytes: number, rate: number}} Subtree
 * @typedef {{count: number, first: string[]}} Paths
 * @typedef {{id: string, client: string, timeoutMs: number, ephemerals: Paths, watches: Paths}} Session
 */

/** @type {(path: string, from: string) => HTMLElement} */
function jumpForm(path, from) {
  const input = /** @type {HTMLInputElement} */ (el("input", { value: from, placeholder: "start at this name", ariaLabel: "Start at this name" }));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address("tree", { path, from: input.value });
  };
  return el("form", { onsubmit }, input, el("button", {}, "Go"));
}

/** @type {Page} */
export async function tree({ path, from }) {
  /** @type {{children: string[], next: string, data: string, form: string, stat: Record<string, any>, acl: Record<string, string>[]}} */
  const node = await ask("node", { path, from });
  const prefix = path === "/" ? "/" : path + "/";
  const children = section(`Children: ${whole(node.stat.numChildren)}`,
    from || node.next ? jumpForm(path, from) : "",
    Object.assign(list(node.children.map((name) => link("tree", { path: prefix + name }, name))), { id: "children" }),
    node.next ? el("p", { id: "next" }, link("tree", { path, from: node.next }, "Next page →")) : "");
  const stat = Object.entries(node.stat).map(([name, value]) => [name, name.endsWith("time") ? new Date(value).toLocaleString("sv") : value]);
  const details = el("div", {},
    section(`Data (${node.form})`, el("pre", { id: "data" }, node.data)),
    section("Stat", table([], stat)),
    section("ACL", table(["Scheme", "Id", "Permissions"], node.acl.map((entry) => [entry.scheme, entry.id, entry.perms]))));
  return [el("div", { className: "columns" }, children, details)];
}

/** @type {(paths: Paths) => HTMLElement} */
function someOf({ count, first }) {
  if (count === 0) return quiet("none");
  const more = count > first.length ? [quiet(`and ${whole(count - first.length)} more`)] : [];
  return el("details", { open: count <= 5 }, el("summary", {}, whole(count)), list([...first, ...more]));
}

/** @type {Page} */
export async function sessions({ skip }) {
  /** @type {{total: number, sessions: Session[]}} */
  const result = await ask("sessions", { skip });
  const rows = result.sessions.map((s) => [s.id, s.client || quiet("not here"), `${s.timeoutMs / 1000} s`, someOf(s.ephemerals), someOf(s.watches)]);
  const next = Number(skip) + rows.length;
  return [section(`Sessions: ${whole(result.total)}`,
    table(["Id", "Client", "Timeout", "Ephemerals", "Watches"], rows),
    next < result.total ? el("p", {}, link("sessions", { skip: String(next) }, "Next page →")) : "",
    el("p", {}, quiet("Only paths that you may read are counted. Watches are known to the server that a client is connected to.")))];
}

/** @type {Page} */
export async function subtrees({ path }) {
  /** @type {{largest: Subtree[], busiest: Subtree[]}} */
  const { largest, busiest } = await ask("subtrees", { path });
  /** @type {(subtree: Subtree) => HTMLElement} */
  const down = (subtree) => link("subtrees", { path: subtree.path }, subtree.path);
  return [el("div", { className: "columns" },
    section("Largest", table(["Subtree", "Nodes", "Size"], largest.map((s) => [down(s), whole(s.nodes), size(s.bytes)]))),
    section("Busiest on this server, from a sample",
      table(["Subtree", "Requests a second"], busiest.map((s) => [down(s), whole(s.rate)]), "No recent requests were sampled.")))];
}
