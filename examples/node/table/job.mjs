import { Preview } from "./preview.mjs";
import { REFUSED, attempt, succeeds } from "./system.mjs";

/** One command and its process tree. Its methods and its changing fields need the lock. */
export class Job {
  kind = "command";
  claim = "window"; // then "run", then "nobody" (O1)
  directory = null;
  process = null; // while it starts, and again once the handle is given up
  started = false;
  doomed = false; // a kill came before the process (H3)
  preview = new Preview();

  constructor(handle, owner, scope, what) {
    Object.assign(this, { handle, owner, scope, what });
  }

  /** False if the system refused. */
  *kill(signal = "kill") {
    if (!this.started) this.doomed = true;
    return this.process === null || (yield* succeeds({ seam: "kill", process: this.process, signal }));
  }

  /** `null` while the command runs, then how it ended, or `REFUSED`. */
  *look() {
    return yield* attempt({ seam: "poll", process: this.process });
  }

  /** Whether any of the tree may still live. */
  *lingers() {
    if (this.process === null) return false;
    const status = yield* this.look();
    return status === null || status === REFUSED || status.survivors;
  }

  *dispose() {
    if (this.process !== null) yield { seam: "dispose", process: this.process };
    this.process = null;
  }
}
