/** Numbers and names, spelled as `scorch report` spells them. */
import type { Unit } from "../data/profile";

// eslint-disable-next-line no-control-regex
const CONTROLS = /[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Spells out the characters that are invisible, or that would reorder the line. */
export function printable(text: string): string {
  return text.replace(CONTROLS, (character) => {
    const code = character.charCodeAt(0);
    return (code < 0x100 ? "\\x" : "\\u") + code.toString(16).padStart(code < 0x100 ? 2 : 4, "0");
  });
}

/** As printf rounds, which takes an exact half to the even digit where toFixed takes it up. */
export function fixed(value: number, digits: number): string {
  const isHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  const scale = 10 ** digits;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(digits);
}

/** "12.5%". Only nothing is "0.0%", and only all is "100.0%". */
export function shareText(share: number): string {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share < 1 && share >= 0.9995) return ">99.9%";
  return `${fixed(100 * share, 1)}%`;
}

/** "1,234,567" */
export function countText(count: number): string {
  return fixed(count, 0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** "1 thread", "2 threads" */
export function plural(count: number, noun: string): string {
  return `${countText(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

function threeDigits(amount: number, unit: string): string {
  return `${fixed(amount, amount >= 99.95 || amount === 0 ? 0 : amount >= 9.995 ? 1 : 2)} ${unit}`;
}

/** "1.23 s" */
export function durationText(ns: number): string {
  if (ns >= 1e9 - 5e5 || ns === 0) return threeDigits(ns / 1e9, "s");
  return ns >= 1e6 - 500 ? threeDigits(ns / 1e6, "ms") : threeDigits(ns / 1e3, "µs");
}

/** "12.3 KB", in units of 1024. */
export function bytesText(size: number): string {
  if (size < 1024) return `${size} B`;
  const power = Math.min(4, Math.floor(Math.log2(size) / 10));
  return threeDigits(size / 1024 ** power, `${"KMGT"[power - 1]}B`);
}

export function weightText(unit: Unit, weight: number): string {
  if (unit === "nanoseconds") return durationText(weight);
  return unit === "bytes" ? bytesText(weight) : countText(weight);
}
