import { REFUSED, attempt } from "./system.mjs";

const BYTES_PER_MS = 32; // L2

/** How far the sink has got in a command's output. One call reads at a time, so no chunk comes twice (L5). */
export class Preview {
  #cursors = { out: { offset: 0, rewritten: false }, err: { offset: 0, rewritten: false } };

  /** With the lock: takes the cursors away, or gives `null` if another call has them. */
  borrow() {
    const cursors = this.#cursors;
    this.#cursors = null;
    return cursors;
  }

  /** With the lock. */
  giveBack(cursors) {
    this.#cursors = cursors;
  }
}

/** Without the lock: sends one poll's share of each stream to the sink, and moves the borrowed cursors. */
export function* feed({ owner, handle, directory }, cursors, intervalMs) {
  for (const [stream, cursor] of Object.entries(cursors)) {
    const read = () =>
      attempt({ seam: "read", directory, stream, offset: cursor.offset, limit: intervalMs * BYTES_PER_MS });
    let piece = yield* read();
    if (piece === REFUSED) continue;
    const truncated = piece.size < cursor.offset || (piece.rewritten && !cursor.rewritten);
    cursor.rewritten = piece.rewritten;
    if (truncated && cursor.offset > 0) {
      cursor.offset = 0;
      piece = yield* read();
    }
    if (piece === REFUSED || piece.data.length === 0) continue;
    cursor.offset += piece.data.length;
    yield* attempt({ seam: "sink", run: owner, handle, stream, data: piece.data });
  }
}
