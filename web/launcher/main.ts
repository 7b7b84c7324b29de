/** The start page of `scorch view`, and the page for a recording that does not open. */
import "./launcher.css";
import { hasSection, jsonSection } from "../data/sections";
import { type Child, h } from "../ui/dom";
import { printable } from "../ui/format";
import { RecordForm } from "./form";
import { problemBox } from "./parts";
import { type Listing, RecordingList, shortPath } from "./recordings";
import { type Run, RunPanel } from "./run";
import { get, type Problem } from "./server";

function showPage(place: string, ...content: Child[]): void {
  const logo = h("span", "logo", h("i"), "Scorch");
  document.querySelector("#loading")?.remove();
  document.body.append(h("header", "", logo, h("span", "dim clip", place)), h("main", "", content));
}

interface Failure extends Problem {
  /** The recording is sound, and has no samples. */
  is_empty?: boolean;
}

function showFailure(title: string, failure: Failure): void {
  const links = !location.pathname.endsWith("/") && [
    failure.is_empty && h("a", { class: "button", href: "./#waits" }, "Record with Waits"),
    h("a", { href: "./" }, "All recordings"),
  ];
  const why =
    failure.is_empty &&
    h("div", "", "Only a program that runs on a CPU is sampled. If it waits, Waits shows where.");
  showPage(
    "",
    h("section", { id: "failure" }, h("h2", "", title), why, problemBox(failure), links),
  );
}

function askBeforeLeaving(event: Event): void {
  event.preventDefault();
}

async function showStartPage(): Promise<void> {
  const [listing, latest, alive] = await Promise.all([
    get<Listing>("recordings"),
    get<{ run?: Run }>("run"),
    get<{ again_ms: number }>("alive"),
  ]);
  if (listing.error) return showFailure("The start page does not open", listing.error);
  const here = shortPath(listing.folder, listing.home);
  const list = new RecordingList();
  const panel: RunPanel = new RunPanel((isRunning) => {
    form.element.hidden = isRunning;
    document.title = isRunning ? "Recording · Scorch" : "Scorch";
    if (!isRunning) {
      removeEventListener("beforeunload", askBeforeLeaving);
      form.focus();
      void get<Listing>("recordings").then((reply) => reply.error ?? list.show(reply));
    } else if (!alive.error && alive.again_ms) {
      // A viewer that ends with its last page stops the recording too.
      addEventListener("beforeunload", askBeforeLeaving);
    }
  });
  const form = new RecordForm(here, (run) => void panel.follow(run));
  list.show(listing);
  const place = `${printable(listing.host)}:${here}`;
  showPage(place, h("div", "work", form.element, panel.element), list.element);
  form.focus();
  if (!latest.error && latest.run) await panel.follow(latest.run);
}

async function main(): Promise<void> {
  if (!hasSection("failure")) return showStartPage();
  const failure = await jsonSection<Failure>("failure");
  showFailure(
    failure.is_empty ? "This run has no samples" : "This recording does not open",
    failure,
  );
}

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) location.reload();
});
void main();
