/** The parts of the summary that are about the whole run, whatever the filters are. */
import type { Facts, Input } from "../data/profile";
import type { App } from "../shell/app";
import { type Child, h } from "../ui/dom";
import { durationText, plural, printable, shareText } from "../ui/format";

const MOST_INPUTS = 4;
const CPU_PARTS: Record<string, string> = {
  sampled_ns: "Sampled",
  lost_ns: "Lost, as the recorder fell behind",
  throttled_ns: "Throttled by the kernel",
  counter_shared_ns: "While the counter served another event",
  kernel_ns: "In the kernel, not sampled (estimated)",
  user_ns: "In user code, not sampled (estimated)",
  short_tasks_ns: "In short-lived tasks, not sampled (estimated)",
  unexplained_ns: "Not sampled, for no known cause",
};

/** `times` is the engine's sentence. Folded stacks have none. */
export function timesText({ duration_ns: wall, idle_ns: idle }: Facts, times: string): string {
  return [wall && times, idle && `${durationText(idle)} of idle CPUs, left out of all shares`]
    .filter(Boolean)
    .join("; ");
}

/** The rows of a ranking: a share with its bar, an amount, and what has them. */
export function rankRow(share: number, amount: string, ...rest: Child[]): HTMLElement {
  const style = { "--bar": `${100 * share}%` };
  return h(
    "div",
    "rank",
    h("span", { class: "cell number share", style }, shareText(share)),
    h("span", "cell number amount", amount),
    rest,
  );
}

export function cpuTimeRows(account: Record<string, number> | null): HTMLElement[] {
  const { total_ns: total = 0, ...parts } = account ?? {};
  return Object.entries(parts)
    .filter(([, ns]) => ns > 0)
    .map(([part, ns]) =>
      rankRow(
        Math.min(1, ns / total),
        durationText(ns),
        h("span", "cell", CPU_PARTS[part] ?? part),
      ),
    );
}

function inputText(input: Input): string {
  const started = input.started_unix_ms && new Date(input.started_unix_ms).toLocaleString();
  const cpus = input.cpus && plural(input.cpus, "CPU");
  const rank = input.rank !== undefined && `rank ${input.rank}`;
  const kernel = input.kernel && `Linux ${input.kernel}`;
  const parts = [rank, started, input.host, kernel, input.arch, input.cpu_model, cpus];
  return printable(parts.filter(Boolean).join(" · "));
}

export function recordingFacts({ profile: { facts } }: App): HTMLElement {
  const fact = (title: string, text: string): Child => [h("dt", "dim", title), h("dd", "", text)];
  const more = facts.inputs.length - MOST_INPUTS;
  return h(
    "dl",
    "facts",
    facts.inputs
      .slice(0, MOST_INPUTS)
      .map((input) => fact(printable(input.name), inputText(input))),
    more > 0 && fact("", `and ${plural(more, "more file")}`),
    facts.events.map((event, i) => fact(i ? "" : "Samples", printable(event.sampling))),
  );
}
