import { ask, useCredentials } from "./api.js";
import { breadcrumbs, byId, el } from "./dom.js";
import { showStatus } from "./overview.js";
import * as pages from "./pages.js";

/** Counts navigations, so that a slow answer cannot replace a later page. */
let visits = 0;

/** @returns {Promise<void>} */
async function navigate() {
  const visit = ++visits;
  const [wanted, search] = location.hash.slice(1).split("?");
  const name = wanted in pages ? wanted : "overview";
  const query = { path: "/", from: "", skip: "0", ...Object.fromEntries(new URLSearchParams(search)) };
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = String(tab.getAttribute("href") === `#${name}`);

  let content = [];
  if (name !== "overview") {
    content = await pages[name](query).catch((/** @type {Error} */ error) => [el("p", { className: "error", id: "refusal" }, error.message)]);
  }
  if (visit !== visits) return;
  const trail = name === "tree" || name === "subtrees" ? [breadcrumbs(name, query.path)] : [];
  byId("overview").hidden = name !== "overview";
  byId("page").replaceChildren(...trail, ...content);
}

/** @returns {Promise<void>} */
async function poll() {
  let trouble = "";
  try {
    const status = await ask("status");
    showStatus(status);
    if (status.mode === "looking") trouble = `This server does not serve. It waits for ${status.waiting}.`;
  } catch {
    trouble = "The server does not answer. The figures below are old.";
  }
  Object.assign(byId("trouble"), { textContent: trouble, hidden: !trouble });
  setTimeout(poll, 1000);
}

byId("credentials").addEventListener("submit", (event) => {
  event.preventDefault();
  const [user, password] = ["user", "password"].map((id) => /** @type {HTMLInputElement} */ (byId(id)).value);
  useCredentials(user, password);
  navigate();
});
addEventListener("hashchange", navigate);
navigate();
poll();
