/** The form for a new recording. The server checks it, and spells the command line. */
import { fill, h } from "../ui/dom";
import { printable } from "../ui/format";
import { Analyses, type Check } from "./analyses";
import { commandLine, problemBox, row, textInput } from "./parts";
import { ProcessPicker } from "./processes";
import type { Run } from "./run";
import { latestOnly, post, type Problem } from "./server";

type Fields = Record<string, string>;

// By the token, so that an earlier server on this port cannot have filled in the form.
const SAVED = `form ${location.pathname}`;

function segments(name: string, choices: Fields): HTMLElement {
  const labels = Object.entries(choices).map(([value, title], index) =>
    h("label", "", h("input", { type: "radio", name, value, checked: !index }), title),
  );
  return h("div", "segments", labels);
}

export class RecordForm {
  private readonly askDoctor = latestOnly<{ checks: Check[] }>("doctor");
  private readonly askPreview = latestOnly<{ line: string }>("preview");
  private isStarting = false;
  private readonly analyses = new Analyses();
  private readonly picker = new ProcessPicker(() => void this.listProcesses());
  private readonly command = textInput("command", "./my-program --its-options");
  private readonly folder = textInput("folder", "");
  private readonly host = textInput("host", "user@host");
  private readonly login = h("div", { id: "login", role: "status" });
  private readonly ending = h("span", "dim");
  private readonly outcome = h("div", { id: "outcome" });
  private readonly forSsh = [
    row(
      "Host",
      "host",
      h(
        "div",
        "line",
        this.host,
        h("label", "line", h("input", { type: "checkbox", name: "sudo" }), "with sudo"),
        h("button", { type: "button", onclick: () => void this.examine() }, "Check"),
      ),
    ),
    row("ssh options", "ssh_options", textInput("ssh_options", "Port=2222 IdentityFile=~/key"), [
      this.login,
    ]),
  ];
  private readonly forCommand = [
    row("Command", "command", this.command),
    row("Working folder", "folder", this.folder),
  ];
  private readonly forProcess = row("Process", "pid", this.picker.elements);
  readonly element = h(
    "form",
    {
      "aria-label": "New recording",
      oninput: () => void this.update(),
      onchange: ({ target }) => this.onChange((target as HTMLInputElement).name),
      onsubmit: (event) => void this.start(event),
    },
    h("h2", "", "New recording"),
    row("Machine", null, segments("where", { here: "This one", ssh: "Another, over ssh" })),
    this.forSsh,
    row("Record", null, segments("target", { command: "A command", process: "A running process" })),
    this.forCommand,
    this.forProcess,
    row("Analysis", null, this.analyses.elements),
    row("Duration", "duration", h("div", "line", textInput("duration", "10s, 2m"), this.ending)),
    h(
      "div",
      "row last",
      h("span"),
      h("div", "controls", h("button", { class: "primary", id: "start" }, "Record"), this.outcome),
    ),
  );

  constructor(
    private readonly here: string,
    private readonly onStart: (run: Run) => void,
  ) {
    this.restore();
    void this.update();
    void this.examine();
  }

  focus(): void {
    const { target } = this.typed();
    this.element.querySelector<HTMLElement>(target === "process" ? "#pid" : "#command")?.focus();
  }

  private typed(): Fields {
    return Object.fromEntries(new FormData(this.element)) as Fields;
  }

  /** What Back and a reload find again. A link may choose the analysis, as `#waits` does. */
  private restore(): void {
    const saved = JSON.parse(sessionStorage.getItem(SAVED) ?? "{}") as Partial<Fields>;
    if (this.element.querySelector(`#analysis-${CSS.escape(location.hash.slice(1))}`)) {
      saved.analysis = location.hash.slice(1);
      history.replaceState(null, "", location.pathname);
    }
    for (const input of this.element.querySelectorAll("input")) {
      const value = saved[input.name];
      if (value === undefined) continue;
      if (input.type === "text") input.value = value;
      else input.checked = input.value === value;
    }
  }

  /** `null` while the host is still to be named. */
  private machine(): Fields | null {
    const { where, host, ssh_options, sudo = "" } = this.typed();
    if (where !== "ssh") return {};
    return host.trim() ? { host, ssh_options, sudo } : null;
  }

  private async send<T>(ask: (fields: Fields) => Promise<T>): Promise<T | { error: Problem }> {
    const { target, command, folder, analysis, duration } = this.typed();
    const machine = this.machine();
    if (!machine) return { error: { message: "there is no host to log in to", field: "host" } };
    return ask({ ...machine, target, command, folder, pid: this.picker.pid, analysis, duration });
  }

  private onChange(name: string): void {
    if (["where", "host", "ssh_options", "sudo"].includes(name)) void this.examine();
    else if (name === "target") void this.listProcesses();
  }

  private async listProcesses(): Promise<void> {
    const machine = this.machine();
    if (!machine || this.typed().target !== "process") return;
    await this.picker.load(machine);
    await this.update();
  }

  private async examine(): Promise<void> {
    const machine = this.machine();
    this.analyses.show([]);
    this.picker.clear("Name the host first.");
    const waiting = machine ? "Logging in…" : "It needs only an ssh login that asks no password.";
    fill(this.login, h("span", "dim", waiting));
    if (!machine) return;
    void this.listProcesses();
    const reply = await this.askDoctor(machine);
    if (!reply || JSON.stringify(machine) !== JSON.stringify(this.machine())) return;
    const checks = reply.error ? [] : reply.checks;
    const ssh = checks.find(({ name }) => name === "ssh");
    this.analyses.show(checks);
    if (reply.error) fill(this.login, problemBox(reply.error));
    else if (ssh?.ok) fill(this.login, h("span", "dim", `✓ ${printable(ssh.detail)}`));
    else fill(this.login, ssh && problemBox({ message: ssh.detail, hint: ssh.fix }));
  }

  private async update(): Promise<void> {
    const typed = this.typed();
    const isAttach = typed.target === "process";
    sessionStorage.setItem(SAVED, JSON.stringify(typed));
    for (const part of this.forSsh) part.hidden = typed.where !== "ssh";
    for (const part of this.forCommand) part.hidden = isAttach;
    this.forProcess.hidden = !isAttach;
    this.folder.placeholder = typed.where === "ssh" ? "~" : printable(this.here);
    this.ending.textContent = !typed.duration
      ? "Until it ends, or you stop it"
      : isAttach
        ? "Then the process runs on"
        : "Then the program is sent SIGTERM";
    const reply = await this.send(this.askPreview);
    if (!reply) return;
    // What is merely not filled in yet is no mistake.
    const isEarly =
      reply.error?.field && (!typed[reply.error.field] || reply.error.field === "pid");
    this.showProblem(isEarly ? undefined : reply.error);
    if (!reply.error) fill(this.outcome, commandLine(reply.line));
  }

  /** Returns the field that it is about. */
  private showProblem(problem?: Problem): HTMLElement | undefined {
    const inputs = [...this.element.querySelectorAll("input")];
    for (const input of inputs) input.ariaInvalid = input.name === problem?.field ? "true" : null;
    fill(this.outcome, problem && problemBox(problem));
    return inputs.find(({ name }) => name === problem?.field);
  }

  private async start(event: Event): Promise<void> {
    event.preventDefault();
    if (this.isStarting) return;
    this.isStarting = true;
    const reply = await this.send((fields) => post<{ run: Run }>("start", fields));
    this.isStarting = false;
    if (reply.error) this.showProblem(reply.error)?.focus();
    else this.onStart(reply.run);
  }
}
