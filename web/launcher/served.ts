/**
 * Runs in every served page: tells the server that a page is open, links to the start page, and
 * keeps the output of a run that the start page made beside its profile.
 */
import { h } from "../ui/dom";
import { plainOutput } from "./parts";
import type { Run } from "./run";
import { addressOf, get } from "./server";

interface Alive {
  /** 0 if the server does not end by itself. */
  again_ms: number;
  has_start_page: boolean;
}

async function beat(): Promise<Alive> {
  return (await (await fetch("alive")).json()) as Alive;
}

/** A page makes its header only once it has read its data. */
function headerOfPage(): Promise<Element> {
  return new Promise((resolve) => {
    const look = (): void => {
      const header = document.querySelector("body > header");
      if (!header) return;
      observer.disconnect();
      resolve(header);
    };
    const observer = new MutationObserver(look);
    observer.observe(document.body, { childList: true });
    look();
  });
}

function runNote(run: Run): HTMLElement {
  const output = plainOutput(run.output);
  const isCutShort = run.was_stopped && run.has_command;
  const summary = h(
    "summary",
    "",
    isCutShort && h("b", "", "You stopped this run before the program ended. "),
    "Output ",
    h("span", "dim mono", output.split("\n", 1)[0]),
  );
  return h("details", { id: "latest-run" }, summary, h("pre", { tabindex: 0 }, output));
}

async function addToHeader(): Promise<void> {
  const [header, latest] = await Promise.all([headerOfPage(), get<{ run?: Run }>("run")]);
  const link = h("a", { href: "./", title: "All recordings, and a new one" }, "Recordings");
  header.querySelector("#host-actions")?.append(link);
  const run = latest.error ? undefined : latest.run;
  if (run?.recording !== undefined && location.pathname.endsWith(`/${addressOf(run.recording)}`))
    header.after(runNote(run));
}

async function main(): Promise<void> {
  const { again_ms, has_start_page } = await beat();
  if (has_start_page && !location.pathname.endsWith("/")) void addToHeader();
  if (!again_ms) return;
  // A browser does not freeze a tab that holds a lock.
  if ("locks" in navigator)
    void navigator.locks.request("open", { mode: "shared" }, () => new Promise(() => {}));
  // The page holds all its data, so it stays of use once the server has gone.
  setInterval(() => void beat().catch(() => {}), Math.min(again_ms, 60_000));
}

main().catch(() => {});
