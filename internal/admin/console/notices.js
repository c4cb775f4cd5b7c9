// This file says, above every view, when what is shown cannot be taken as current.

import { badge, byId, el, nodes, quiet, roleBadge } from "./dom.js";
import { duration } from "./format.js";
import { patch } from "./patch.js";

/**
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./feed.js").Feed<any>} Feed
 * @typedef {import("./views/overview.js").Status} Status
 */

/** The status is asked for each second. With the page's own tick, silence shows within 3 s. */
export const silenceMs = 2500;
/** A view may be this much later than its pace before it says so. */
const graceMs = 4000;

const openedAt = Date.now();

/**
 * A hidden tab's timers may run only once a minute, so there age proves nothing.
 * @type {(statusFeed: Feed) => boolean}
 */
export const isSilent = ({ trouble, answeredAt }) => trouble !== "" || !document.hidden && Date.now() - (answeredAt || openedAt) > silenceMs;

/** @type {(key: string, tone: string, lead: string, ...rest: Content[]) => HTMLElement} */
const notice = (key, tone, lead, ...rest) => el("p", { class: tone, "data-key": key }, el("b", {}, lead), " ", ...rest);

/**
 * A screen reader should not announce each second.
 * @type {(since: number) => HTMLElement}
 */
const age = (since) => el("span", { "aria-live": "off" }, `What you see is ${duration(Date.now() - since)} old.`);

/** @type {(status: Status) => HTMLElement | false} */
function modeNotice({ mode, waiting }) {
  const waits = waiting && `It waits for ${waiting}.`;
  if (mode === "read-only") return notice("mode", "warning", "Read-only: this server has no quorum.", "It refuses writes, and its data may be out of date. ", waits);
  return mode === "looking" && notice("mode", "bad", "This server does not serve.", waits);
}

/** @type {(view: Feed) => HTMLElement | false} */
function viewNotice({ trouble, askedAt, pace }) {
  if (trouble) return notice("view", "warning", "This view is not current:", `${trouble}. `, askedAt > 0 && age(askedAt));
  return askedAt > 0 && Date.now() - askedAt > pace.everyMs + graceMs && notice("view", "plain", "This view is slow to renew.", age(askedAt));
}

/** @type {(status: ?Status, statusFeed: Feed, viewFeed: Feed, aboutIdentity: string) => void} */
export function showNotices(status, statusFeed, viewFeed, aboutIdentity) {
  const silent = isSilent(statusFeed);
  const oldest = Math.min(...[statusFeed.askedAt, viewFeed.askedAt].filter(Boolean));
  patch(byId("notices"), nodes([
    silent && notice("silence", "bad", "No answer from this server.", oldest < Infinity && age(oldest)),
    status && (!silent || status.mode === "read-only") && modeNotice(status),
    !silent && viewNotice(viewFeed),
    aboutIdentity && notice("identity", "warning", "Wrong password?", aboutIdentity),
  ]));
  document.body.classList.toggle("silent", silent);
  byId("page").classList.toggle("old", viewFeed.trouble !== "");
  // A sticky notice must not cover what has the focus.
  document.documentElement.style.scrollPaddingTop = `${byId("notices").offsetHeight + 8}px`;

  const name = status?.members.length ? `server ${status.id}` : "";
  patch(byId("server"), nodes([quiet(name), silent ? badge("no answer", "bad") : status && roleBadge(status.mode)]));
  document.title = [silent ? "no answer" : status?.mode, name, "Zabra"].filter(Boolean).join(" · ");
}
