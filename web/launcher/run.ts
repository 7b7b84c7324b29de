/** The latest recording that the form started: its progress, its output and its end. */
import { type Child, fill, h } from "../ui/dom";
import { bytesText, plural, printable } from "../ui/format";
import { commandLine, plainOutput, problemBox } from "./parts";
import { addressOf, get, post } from "./server";

export interface Run {
  number: number;
  phase: "starting" | "recording" | "finishing" | "ended";
  line: string;
  path: string;
  has_command: boolean;
  was_stopped: boolean;
  is_remote: boolean;
  /** Sampling is over, and the command has not ended. */
  awaits_program: boolean;
  exit_status: number;
  elapsed_ns: number;
  /** 0 for none. */
  duration_ns: number;
  size: number;
  /** So far. Not known over ssh. */
  samples?: number;
  output: string;
  output_left_out: number;
  /** Its number in the list, once the file exists. */
  recording?: number;
}

const POLL_MS = 250;
const KILL_OFFERED_AFTER_MS = 2000;
const STATUS_OF_SIGTERM = 143;
const STATUS_OF_SCORCH = 125;

function wentWell(run: Run): boolean {
  if (run.recording === undefined || run.exit_status === STATUS_OF_SCORCH) return false;
  const isTimeUp = run.duration_ns > 0 && run.exit_status === STATUS_OF_SIGTERM;
  return run.exit_status === 0 || run.was_stopped || isTimeUp;
}

/** Why a run that is over is still not at its end. */
function delayText(run: Run): string {
  if (!run.awaits_program) return "";
  const cause = run.is_remote
    ? "The program has not ended since it was sent SIGTERM, or its host is still sending files. "
    : "The program was sent SIGTERM, and has not ended. Kill it to open the recording. ";
  return `Sampling is over. ${cause}`;
}

function title(run: Run, isLate: boolean): string {
  if (isLate && run.awaits_program) return "Waiting for the program to end…";
  if (run.phase === "finishing") return "Finishing the recording…";
  if (run.phase !== "ended" && run.was_stopped) return "Stopping…";
  if (run.phase !== "ended") return run.phase === "starting" ? "Starting…" : "Recording";
  if (run.recording === undefined) return "Nothing was recorded";
  if (wentWell(run))
    return run.was_stopped && run.has_command ? "Recorded until you stopped it" : "Recorded";
  return run.has_command && run.exit_status !== STATUS_OF_SCORCH
    ? `Recorded, but the program ended with status ${run.exit_status}`
    : "The recording did not end well";
}

function figures(run: Run): string {
  if (run.recording === undefined) return "";
  const name = printable(run.path.slice(run.path.lastIndexOf("/") + 1));
  const time = run.phase === "recording" && `${(run.elapsed_ns / 1e9).toFixed(1)} s`;
  const samples = time && run.samples !== undefined && plural(run.samples, "sample");
  return [time, samples, bytesText(run.size), name].filter(Boolean).join(" · ");
}

export class RunPanel {
  private readonly title = h("h2", { role: "status" });
  private readonly figures = h("span", "dim clip");
  private readonly actions = h("div", "line");
  private readonly progress = h("progress", { "aria-label": "Progress" });
  private readonly line = h("div");
  private readonly note = h("div", "dim");
  private readonly output = h("pre", { id: "output", tabindex: 0, "aria-label": "Output" });
  private readonly stop = h("button", { id: "stop", class: "primary" }, "Stop and view");
  private readonly kill = h("button", { id: "kill" }, "Kill the program");
  private stoppedAt = 0;
  private following = 0;
  readonly element = h(
    "section",
    { id: "run", hidden: true, tabindex: -1, "aria-label": "Latest run" },
    h("div", "line", this.title, this.figures, this.actions),
    this.progress,
    this.line,
    this.note,
    this.output,
  );

  constructor(private readonly onActivity: (isRunning: boolean) => void) {
    this.stop.addEventListener("click", () => void post("stop"));
    this.kill.addEventListener("click", () => void post("kill"));
  }

  /** Shows it until it ends. One that this page saw running then opens by itself. */
  async follow(run: Run): Promise<void> {
    const turn = ++this.following;
    const wasRunning = run.phase !== "ended";
    this.stoppedAt = 0;
    this.element.hidden = false;
    fill(this.line, commandLine(run.line));
    fill(this.actions, this.stop, this.kill);
    this.show(run);
    if (wasRunning) {
      this.onActivity(true);
      // Not the button: a second Enter in the form would stop the run.
      this.element.focus();
    }
    while (run.phase !== "ended") {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      const reply = await get<{ run: Run }>("run");
      if (turn !== this.following) return;
      if (reply.error) return this.lose(problemBox(reply.error));
      this.show((run = reply.run));
    }
    this.end(run, wasRunning);
  }

  private lose(why: Child): void {
    this.title.textContent = "No news of the recording";
    this.progress.hidden = true;
    fill(this.actions);
    fill(this.note, why);
    this.onActivity(false);
  }

  private end(run: Run, wasRunning: boolean): void {
    const href = run.recording !== undefined && addressOf(run.recording);
    fill(this.actions, href && h("a", { id: "open", class: "button", href }, "Open"));
    if (!wasRunning) return;
    this.onActivity(false);
    if (href && wentWell(run)) {
      this.title.textContent = "Opening the recording…";
      location.assign(href);
    } else {
      this.element.scrollIntoView({ block: "nearest" });
    }
  }

  private show(run: Run): void {
    this.element.dataset.phase = run.phase;
    if (run.was_stopped || run.awaits_program) this.stoppedAt ||= performance.now();
    const isLate = !!this.stoppedAt && performance.now() - this.stoppedAt > KILL_OFFERED_AFTER_MS;
    if (this.title.textContent !== title(run, isLate)) this.title.textContent = title(run, isLate);
    this.figures.textContent = figures(run);
    this.progress.hidden = run.phase === "ended";
    if (run.phase === "recording" && run.duration_ns)
      this.progress.value = run.elapsed_ns / run.duration_ns;
    else this.progress.removeAttribute("value");

    this.stop.ariaDisabled = String(run.was_stopped || run.phase === "finishing");
    this.kill.textContent = run.has_command ? "Kill the program" : "Kill the recorder";
    this.kill.hidden = !isLate;

    const leftOut = run.output_left_out;
    const fate = run.has_command ? "Stop also ends the program. " : "The process will run on. ";
    fill(
      this.note,
      run.phase === "recording" && fate,
      isLate && delayText(run),
      leftOut > 0 && `The first ${bytesText(leftOut)} of the output are left out.`,
    );
    this.showOutput(plainOutput(run.output));
  }

  private showOutput(text: string): void {
    const { output } = this;
    output.hidden = !text;
    if (output.textContent === text) return;
    const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
    output.textContent = text;
    if (isAtEnd) output.scrollTop = output.scrollHeight;
  }
}
