import { ask, useCredentials } from "./api.js";
import { byId, nodes, quiet } from "./dom.js";
import { Feed } from "./feed.js";
import { patch } from "./patch.js";
import { literal } from "./paths.js";

/** @typedef {{names: string[], operator: boolean, unknownPassword: boolean}} Identity */

let user = "";
/** Why the credentials look wrong, if they do. */
export let doubt = "";

/** @type {(identity: Identity) => void} */
function show({ names, operator, unknownPassword }) {
  const proved = names.filter((name) => !name.startsWith("ip:"));
  const shown = (proved.length ? proved : names).flatMap((name, i) => [i > 0 && ", ", literal(name)]);
  patch(byId("identity"), nodes([quiet(operator ? "Operator " : "Reading as "), shown]));
  doubt = unknownPassword ? `No node that you can reach names ${user} with this password.` : "";
}

export const identityFeed = new Feed(
  { everyMs: 30_000, rest: 50 },
  (signal) => ask("identity", {}, signal),
  show,
  () => patch(byId("identity"), nodes([quiet("Not admitted")])));

/** @type {(changed: () => void) => void} */
export function offerSignIn(changed) {
  const form = /** @type {HTMLFormElement} */ (byId("credentials"));
  /** @type {(name: string, password: string) => void} */
  const become = (name, password) => {
    useCredentials(name, password);
    [user, doubt] = [name, ""];
    byId("sign-out").hidden = !name;
    byId("sign-in").textContent = name ? "Change" : "Sign in";
    byId("sign-in").focus();
    patch(byId("identity"), []);
    identityFeed.renew();
    changed();
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const [name, password] = ["user", "password"].map((id) => /** @type {HTMLInputElement} */ (byId(id)).value);
    form.reset();
    form.hidePopover();
    become(name, password);
  });
  byId("sign-out").addEventListener("click", () => become("", ""));
}
