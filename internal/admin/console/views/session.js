import { ask } from "../api.js";
import { address, badge, code, columns, el, facts, missingMembers, note, quiet, section } from "../dom.js";
import { localTime, whole } from "../format.js";
import { literal } from "../paths.js";
import { ephemeralItem, sessionSearch, watchItem, withoutConnection } from "./sessions.js";

/** @type {(query: import("../dom.js").Query, name: string, title: string, count: number, items: HTMLElement[], pageSize: number) => HTMLElement} */
function pagedCard(query, name, title, count, items, pageSize) {
  const page = Number(query[name] ?? 1);
  const unlisted = Math.min(pageSize, count - (page - 1) * pageSize) - items.length;
  /** @type {(to: number, id: string, text: string) => HTMLElement} */
  const turn = (to, id, text) => el("a", { id: `${id}-${name}`, href: address("session", { ...query, [name]: String(to) }) }, text);
  return section(name, `${title}: ${whole(count)}`,
    count === 0 ? note("None.") : el("ul", { class: "names" }, items),
    unlisted > 0 && note(`Not listed: ${whole(unlisted)}, whose paths you may not read, or are very long.`),
    el("p", { class: "pages" }, page > 1 && turn(page - 1, "previous", "← Previous page"), page * pageSize < count && turn(page + 1, "next", "Next page →")));
}

/** @type {import("../main.js").View} */
export const session = {
  tab: "sessions",
  pace: { everyMs: 2000, rest: 5 },
  tools: ({ id = "" }) => [sessionSearch(id)],
  async load(query, signal) {
    /** @type {{session: import("./sessions.js").Session, pageSize: number, missing: import("../dom.js").Missing[]}} */
    const { session: { id, timeoutMs, ephemerals, connection: c }, pageSize, missing } = await ask("session", query, signal);
    const about = c ? {
      Client: code(c.client), Server: c.member, ...(c.identities.length ? { Identities: c.identities.map(literal) } : {}),
      Connected: localTime(c.established), Requests: whole(c.received), Waiting: [whole(c.outstanding), c.slowed && badge("slowed by a limit", "warning")],
    } : { Client: quiet(withoutConnection(missing)) };
    return [
      missingMembers(missing),
      section("session", ["Session ", code(id)], facts({ ...about, Timeout: `${timeoutMs / 1000} s` })),
      columns(
        pagedCard(query, "ephemerals", "Ephemerals that you may read", ephemerals.count, ephemerals.some.map(ephemeralItem), pageSize),
        c ? pagedCard(query, "watches", "Watches", c.watches.count, c.watches.some.map(watchItem), pageSize)
          : section("watches", "Watches", note("Unknown: no server that answered has its connection."))),
    ];
  },
};
