import { Refused, fatal, unavailable } from "./errors.mjs";
import { STREAMS, readOutput } from "./output.mjs";
import { feed } from "./preview.mjs";
import { REFUSED, attempt, succeeds } from "./system.mjs";
import { backgrounded, ending, leftTheTable } from "./verdicts.mjs";

/** The stages in the life of a command: its start, its windows and its collection. */
export class Commands {
  #state;
  #options;

  constructor(state, options) {
    this.#state = state;
    this.#options = options;
  }

  /** Spawns a job that has been entered. Gives its process, or `null` if a release or a close took it meanwhile. */
  *start(job, argv) {
    const { name, diskLimit } = this.#options;
    let directory, process;
    try {
      directory = yield { seam: "scratch", name: `${name}-${job.handle}` };
      process = yield { seam: "spawn", argv, directory, disk_limit: diskLimit };
    } catch (error) {
      yield* this.#state.holdAnyway((state) => state.members.delete(job.handle));
      if (directory) yield* this.discard(directory, job.owner);
      if (!(error instanceof Refused)) throw error;
      throw directory
        ? unavailable(`start ${argv[0]}`, error.message, "Check that the program exists.")
        : fatal("make a scratch directory", error.message, "Check the temporary directory.");
    }
    const { closed, owed } = yield* this.#state.holdAnyway(function* (state) {
      Object.assign(job, { directory, process, started: true });
      if (job.doomed) yield* job.kill();
      if (state.closed) yield* job.dispose();
      return { closed: state.closed, owed: state.owes(job) };
    });
    if (closed) yield* this.discard(directory, job.owner);
    return owed ? process : null;
  }

  /** Polls for one window, and gives the verdict. */
  *watch(job, process, { polls, interval_ms: ms }) {
    for (let poll = 0; poll < polls; poll++) {
      yield { seam: "wait", ms, process };
      const found = yield* this.#state.hold((state) => (state.owes(job) ? this.inspect(job) : null));
      if (found === null) return leftTheTable();
      const result = yield* this.follow(found, ms);
      if (result) return result;
    }
    return yield* this.#state.hold((state) => {
      if (!state.owes(job)) return leftTheTable();
      job.claim = "run";
      return backgrounded(job);
    });
  }

  /** With the lock: looks at a job, and claims the work that `follow` then does. */
  *inspect(job) {
    const status = yield* this.#state.takeIfOver(job);
    const wanted = job.claim !== "nobody";
    const cursors = status === null && wanted && this.#options.sink ? job.preview.borrow() : null;
    return { job, status, wanted, cursors };
  }

  /** Without the lock: feeds the sink from a job that runs, or clears up one that is over and gives its result. */
  *follow({ job, status, wanted, cursors }, ms) {
    if (cursors) {
      yield* feed(job, cursors, ms);
      yield* this.#state.holdAnyway(() => job.preview.giveBack(cursors));
    }
    if (status === null) return null;
    if (wanted) return yield* this.#collect(job, status);
    yield* this.discard(job.directory, job.owner);
    return null;
  }

  *#collect({ directory, owner }, status) {
    const { output, cut } = yield* readOutput(directory, this.#options.resultLimit);
    if (status.over_disk_limit) output.lost = "disk_limit";
    const paths = {};
    for (const stream of cut) {
      const path = yield* attempt({ seam: "keep", directory, stream });
      if (path !== REFUSED) paths[`${STREAMS[stream]}_path`] = path;
    }
    const kept = Object.keys(paths).length > 0 && (yield* this.#leave(directory, owner));
    if (kept) Object.assign(output, paths);
    else yield* this.discard(directory, owner);
    if (cut.some((stream) => !output[`${STREAMS[stream]}_path`])) output.lost ??= "unreadable";
    return { ...ending(status), ...output };
  }

  /** W7: takes down a job whose caller will not come back. If the kill is refused, it stays for a halt to find. */
  *abandon(job) {
    const dropped = yield* this.#state.holdAnyway(function* (state) {
      if (!state.owes(job)) return false;
      job.claim = "nobody";
      if (!(yield* job.kill())) return false;
      yield* job.dispose();
      return state.members.delete(job.handle);
    });
    if (dropped) yield* this.discard(job.directory, job.owner);
  }

  *discard(directory, owner) {
    if (!(yield* succeeds({ seam: "remove", directory }))) yield* this.#leave(directory, owner);
  }

  /** Leaves a directory for the owner's release, or the close, to remove. False if the close has been. */
  #leave(directory, owner) {
    return this.#state.holdAnyway((state) => {
      if (!state.closed) state.leftovers.set(directory, owner);
      return !state.closed;
    });
  }
}
