import { ask } from "../api.js";
import { address, badge, code, el, item, link, missingMembers, note, quiet, searchBox, section, table } from "../dom.js";
import { whole } from "../format.js";
import { literal, pathLink, sessionLink } from "../paths.js";

/**
 * @template T
 * @typedef {{count: number, some: T[]}} Some
 */

/**
 * @typedef {{path: string, kind: string}} Watch
 * @typedef {{member: number, client: string, identities: string[], established: number, received: number,
 *   outstanding: number, slowed: boolean, watches: Some<Watch>}} Connection
 * @typedef {{id: string, timeoutMs: number, ephemerals: Some<string>, connection: ?Connection}} Session
 */

const pathsInRow = 3;
/** The server's count of a listed session's ephemerals stops here. */
const mostCounted = 10_000;

/** @type {(path: string) => HTMLElement} */
export const ephemeralItem = (path) => item(path, pathLink(path));

/** @type {(watch: Watch) => HTMLElement} */
export const watchItem = ({ path, kind }) => item(`${kind} ${path}`, pathLink(path), quiet(` (${kind})`));

/** @type {(missing: import("../dom.js").Missing[]) => string} */
export const withoutConnection = (missing) => (missing.length > 0 ? "unknown" : "not connected");

/** @type {(find: string) => HTMLElement} */
export const sessionSearch = (find) =>
  el("div", { class: "toolbar" }, searchBox(address("sessions", {}), { name: "find", value: find, label: "Session id, path or address" }, "Search"));

/**
 * A member names any few of many, and others each time, which would make the row flicker.
 * @type {(id: string, count: number, items: HTMLElement[]) => HTMLElement}
 */
function few(id, count, items) {
  if (count === 0) return quiet("none");
  return count > pathsInRow || items.length < count ? link("session", { id }, whole(count)) : el("ul", {}, items);
}

/** @type {import("../main.js").View} */
export const sessions = {
  tab: "sessions",
  pace: { everyMs: 2000, rest: 2 },
  tools: ({ find = "" }) => [sessionSearch(find)],
  async load({ find = "", after }, signal) {
    /** @type {{sessions: Session[], more: boolean, missing: import("../dom.js").Missing[]}} */
    const { sessions: found, more, missing } = await ask("search", { find, ...(after ? { after } : {}) }, signal);
    const rows = found.map(({ id, timeoutMs, ephemerals, connection: c }) => ({
      key: id,
      cells: [
        sessionLink(id),
        c ? [code(c.client), c.identities.map(literal), c.slowed && badge("slowed by a limit", "warning")].flat() : quiet(withoutConnection(missing)),
        c?.member ?? "–", `${timeoutMs / 1000} s`,
        [few(id, ephemerals.count, ephemerals.some.map(ephemeralItem)), ephemerals.count === mostCounted && " or more"],
        c ? few(id, c.watches.count, c.watches.some.map(watchItem)) : quiet("unknown"),
      ],
    }));
    return [missingMembers(missing), section("found", `Sessions: ${whole(rows.length)}${more || after ? " on this page" : ""}`,
      table(["Id", "Client", "Server", "Timeout", "Ephemerals", "Watches"], rows, find ? "Not found: no session that you may see matches." : "None."),
      el("p", { class: "pages" },
        after && el("a", { id: "first", href: address("sessions", { find }) }, "← First page"),
        more && el("a", { id: "next", href: address("sessions", { find, after: rows[rows.length - 1].key }) }, "Next page →")),
      note("A path finds the sessions that own that node or its children, as a lock's holder and waiters do."))];
  },
};
