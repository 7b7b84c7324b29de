/** Reads the sections that src/output/page/page.c put into the page. Each is inflated when asked for. */

function holder(name: string): HTMLElement | null {
  return document.getElementById(`section-${name}`);
}

export function hasSection(name: string): boolean {
  return holder(name) !== null;
}

function fromBase64(text: string): Uint8Array {
  const native = Uint8Array as { fromBase64?: (text: string) => Uint8Array };
  if (native.fromBase64) return native.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export async function section(name: string): Promise<Uint8Array> {
  const text = holder(name)?.textContent;
  if (!text) throw new Error(`its section "${name}" is missing`);
  try {
    const stream = new DecompressionStream("deflate");
    const writer = stream.writable.getWriter();
    const [bytes] = await Promise.all([
      new Response(stream.readable).arrayBuffer(),
      writer.write(fromBase64(text)),
      writer.close(),
    ]);
    return new Uint8Array(bytes);
  } catch {
    throw new Error(`its section "${name}" is damaged`);
  }
}

export async function jsonSection<T>(name: string): Promise<T> {
  return JSON.parse(new TextDecoder().decode(await section(name))) as T;
}
