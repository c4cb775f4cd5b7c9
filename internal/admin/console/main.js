import { ask } from "./api.js";
import { address, byId, el, nodes, note } from "./dom.js";
import { Feed } from "./feed.js";
import { doubt, identityFeed, offerSignIn } from "./identity.js";
import { isSilent, showNotices, silenceMs } from "./notices.js";
import { patch } from "./patch.js";
import { clients } from "./views/clients.js";
import { history } from "./views/history.js";
import { overview, showSilence, showStatus } from "./views/overview.js";
import { session } from "./views/session.js";
import { sessions } from "./views/sessions.js";
import { subtrees } from "./views/subtrees.js";
import { tree } from "./views/tree.js";

/**
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./dom.js").Query} Query
 *
 * @typedef {object} View
 * @property {string} tab
 * @property {import("./feed.js").Pace} pace
 * @property {(query: Query) => Content[]} [tools] They stay usable whatever the server says.
 * @property {(query: Query, signal: AbortSignal, kept: Record<string, any>) => Promise<Content[]>} load
 *   What it puts in kept lasts for as long as the address and the credentials do.
 */

/** @type {Record<string, View>} */
const views = { overview, tree, history, sessions, session, clients, subtrees };
const tickMs = 200;
const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @type {?import("./views/overview.js").Status} */
let status = null;
/** @type {Feed<Content[]>} */
let viewFeed;
/** What the page is about. It is emptied when that changes, and not for a mere option. */
let subject = "";
let wasSilent = false;

const statusFeed = new Feed({ everyMs: 1000, patienceMs: silenceMs, whileHidden: true }, (signal) => ask("status", {}, signal), (fresh) => {
  showStatus(fresh, status);
  status = fresh;
});

/** @type {(hash: string) => [string, Query]} */
function parseAddress(hash) {
  const [, name, search] = /^#?([^?]*)(.*)$/s.exec(hash) ?? [];
  return [Object.hasOwn(views, name) ? name : "overview", Object.fromEntries(new URLSearchParams(search))];
}

/** @type {(content: Content[]) => void} */
function showPage(content) {
  const hadFocus = main.contains(document.activeElement);
  patch(byId("page"), nodes(content));
  if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
}

/** @returns {void} */
function navigate() {
  const [name, query] = parseAddress(location.hash);
  const view = views[name];
  for (const tab of document.querySelectorAll("header nav a")) tab.ariaCurrent = String(tab.getAttribute("href") === `#${view.tab}`);
  for (const part of document.querySelectorAll(".of-overview")) part.toggleAttribute("hidden", name !== "overview");
  patch(byId("tools"), nodes(view.tools?.(query) ?? []));
  for (const form of byId("tools").querySelectorAll("form")) form.reset();

  const about = JSON.stringify([name, query.path, query.id, query.find]);
  const shownSince = about === subject ? viewFeed.askedAt : 0;
  if (about !== subject) {
    showPage([el("p", { class: "note", id: "loading" }, "Loading…")]);
    scrollTo(0, 0);
  }
  subject = about;
  const kept = {};
  viewFeed?.stop();
  viewFeed = new Feed(view.pace, (signal) => view.load(query, signal, kept), showPage,
    (refusal) => showPage([el("p", { class: "callout bad", id: "refusal" }, refusal.message), refusal.status === 401 && note("Sign in at the top of the page.")]));
  viewFeed.askedAt = shownSince;
  viewFeed.renew();
}

/** @returns {void} */
function tick() {
  const silent = isSilent(statusFeed);
  if (silent) showSilence();
  // A question that was lost on the way, or whose answer was long in coming, must not hold up the next.
  if (wasSilent && !silent) for (const feed of [viewFeed, identityFeed]) feed.renew();
  wasSilent = silent;
  showNotices(status, statusFeed, viewFeed, doubt);
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const [name, query] = parseAddress(form.dataset.target ?? "");
  location.hash = address(name, { ...query, .../** @type {Query} */ (Object.fromEntries(new FormData(form))) });
});
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) for (const feed of [statusFeed, viewFeed]) feed.renew();
});
offerSignIn(() => {
  subject = "";
  navigate();
});
navigate();
statusFeed.renew();
identityFeed.renew();
setInterval(tick, tickMs);
