import { REFUSED, attempt } from "./system.mjs";

export const STREAMS = { out: "stdout", err: "stderr" };

const marker = (bytes) => `\n[... ${bytes} bytes left out ...]\n`;
const continues = (byte) => (byte & 0xc0) === 0x80;

/** Reads both streams. `cut` names those that were longer than `limit`. */
export function* readOutput(directory, limit) {
  const output = {};
  const cut = [];
  for (const [stream, key] of Object.entries(STREAMS)) {
    const read = (offset, bytes) => attempt({ seam: "read", directory, stream, offset, limit: bytes });
    const first = yield* read(0, limit);
    const long = first !== REFUSED && first.size > limit;
    const text = first === REFUSED ? null : long ? yield* headAndTail(first, limit, read) : first.data.toString();
    output[key] = text ?? "";
    if (text === null) output.lost = "unreadable";
    else if (first.rewritten) output.lost ??= "rewritten";
    if (long) cut.push(stream);
  }
  return { output, cut };
}

/** S5: both ends around a marker, with no character split. `null` if the tail cannot be read. */
function* headAndTail({ data, size }, limit, read) {
  const room = limit - marker(size).length;
  const tailRoom = Math.ceil(room / 2);
  const last = yield* read(size - tailRoom, tailRoom);
  if (last === REFUSED) return null;
  let end = room - tailRoom;
  let start = 0;
  for (let step = 0; step < 3; step++) {
    if (continues(data[end])) end--;
    if (continues(last.data[start])) start++;
  }
  const [head, tail] = [data.subarray(0, end), last.data.subarray(start)];
  return `${head}${marker(size - head.length - tail.length)}${tail}`;
}
