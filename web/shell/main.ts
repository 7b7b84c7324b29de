import "../ui/base.css";
import { loadProfile } from "../data/profile";
import { fill } from "../ui/dom";
import { views } from "../views/views";
import { Shell } from "./shell";
import { restoreTheme } from "./theme";

async function main(): Promise<void> {
  const loading = document.getElementById("loading")!;
  restoreTheme();
  try {
    if (!("DecompressionStream" in window) || !CSS.supports("color", "light-dark(red, red)"))
      return fill(loading, "This browser is too old: the page needs one from mid 2024 or later.");
    const shell = new Shell(await loadProfile(), views);
    loading.remove();
    await shell.show();
  } catch (error) {
    fill(loading, `This page cannot be shown: ${(error as Error).message}. Export it again.`);
  }
}

void main();
