import { badge, el, item, note, section } from "../dom.js";
import { counted } from "../format.js";

/**
 * @typedef {{id: number, runs: "Zabra" | "ZooKeeper" | "", leads: boolean}} Voter
 * @typedef {{voters: Voter[], armed: boolean, nextStep: string, mismatches: number}} Migration
 */

/** @type {(migration: Migration) => HTMLElement} */
export function migrationCard({ voters, armed, nextStep, mismatches }) {
  const replaced = voters.filter(({ runs }) => runs === "Zabra").length;
  return section("migration", `Moving from ZooKeeper: ${replaced} of ${counted(voters.length, "voter")} on Zabra`,
    el("ol", { class: "voters" }, voters.map(({ id, runs, leads }) =>
      item(String(id), el("div", { class: runs.toLowerCase() }, el("b", {}, `Server ${id}`), ` ${runs || "no word"}`, leads && ", leader")))),
    el("p", {}, armed
      ? [badge("cut-over armed", "warning"), " Zabra takes over for good when ZooKeeper's leader goes."]
      : [badge("cut-over not armed"), " Seats are no quorum, so ZooKeeper would elect its next leader."]),
    mismatches > 0 && el("p", { class: "callout bad" }, `This server's tree has differed from ZooKeeper's ${counted(mismatches, "time")}.`),
    el("p", {}, el("b", {}, "Next: "), `${nextStep}.`),
    note("This is one seat's view. Before you stop a server, run zabractl status, which asks them all."));
}
