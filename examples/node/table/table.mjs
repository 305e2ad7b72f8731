import { Commands } from "./commands.mjs";
import { invalid } from "./errors.mjs";
import { Job } from "./job.mjs";
import { readOutput } from "./output.mjs";
import { checkScope, under } from "./scope.mjs";
import { State } from "./state.mjs";
import { REFUSED, attempt, filter } from "./system.mjs";
import { leftTheTable } from "./verdicts.mjs";

const DEATHS = { polls: 200, interval_ms: 5 }; // how long a close waits for what it has killed

/** The table's calls. Each gives a generator for a driver to run: see system.mjs. */
export class Table {
  #state = new State();
  #commands;
  #options;

  /** `options` has `name`, which no other table anywhere has (S2), `window`, `sink`, `resultLimit` and `diskLimit`. */
  constructor(options) {
    this.#options = options;
    this.#commands = new Commands(this.#state, options);
  }

  *run(owner, scope, what, argv) {
    checkScope(scope);
    if (!Array.isArray(argv) || argv.length === 0) throw invalid("run the command", "it is empty", "Name a program.");
    const job = yield* this.#state.hold((state) => state.enter((handle) => new Job(handle, owner, scope, what)));
    const process = yield* this.#commands.start(job, argv);
    if (process === null) return leftTheTable();
    try {
      return yield* this.#commands.watch(job, process, this.#options.window);
    } catch (error) {
      yield* this.#commands.abandon(job);
      throw error;
    }
  }

  *wait(owner, handle, window = this.#options.window) {
    const [job, process] = yield* this.#state.hold((state) => {
      const job = state.owned(owner, handle);
      return [job, job.process];
    });
    return yield* this.#commands.watch(job, process, window);
  }

  *peek(owner, handle) {
    const { directory } = yield* this.#state.hold((state) => state.owned(owner, handle));
    const { output } = yield* readOutput(directory, this.#options.resultLimit);
    // The files may be gone because the command was collected meanwhile, which is C1's error and no loss.
    if (output.lost === "unreadable") yield* this.#state.hold((state) => state.owned(owner, handle));
    return output;
  }

  /** `except` is a handle to leave alone (T3). */
  *harvest(owner, except) {
    const commands = this.#commands;
    const due = (job) => job.claim === "nobody" || (job.claim === "run" && job.owner === owner);
    const findings = yield* this.#state.hold(function* (state) {
      const findings = [];
      for (const job of state.jobs(due)) {
        if (job.started && job.handle !== except) findings.push(yield* commands.inspect(job));
      }
      return findings;
    });
    const rows = [];
    for (const found of findings) {
      const result = yield* commands.follow(found, this.#options.window.interval_ms);
      if (result) rows.push({ handle: found.job.handle, what: found.job.what, ...result });
    }
    return rows;
  }

  *halt(scope, grace) {
    const covered = under(scope);
    return yield* this.#signal(grace, (state) => [...state.select(covered), ...[...state.strays].filter(covered)]);
  }

  *stop(owner, handle, grace) {
    return (yield* this.#signal(grace, (state) => [state.owned(owner, handle)])) === 1;
  }

  /** Marks or kills what `choose` picks, and counts the members that it reached. */
  *#signal(grace, choose) {
    const counted = new Set();
    const asked = [];
    function* kill(state, job) {
      if (!(yield* state.kill(job))) counted.delete(job);
    }
    yield* this.#state.hold(function* (state) {
      for (const target of choose(state)) {
        if (state.members.has(target.handle)) counted.add(target);
        if (target.kind === "run") target.stopping = true;
        else if (!grace || !target.started) yield* kill(state, target);
        else {
          yield* target.kill("term");
          asked.push(target);
        }
      }
    });
    if (asked.length === 0) return counted.size;
    try {
      yield* this.#outwait(asked, grace, (job) => job.lingers());
    } finally {
      yield* this.#state.holdAnyway(function* (state) {
        for (const job of asked) yield* kill(state, job);
      });
    }
    return counted.size;
  }

  /** Polls until `lingers` holds for none of the jobs, or the window is over. */
  *#outwait(jobs, { polls, interval_ms: ms }, lingers) {
    for (let poll = 0; poll < polls && jobs.length > 0; poll++) {
      yield { seam: "wait", ms };
      jobs = yield* this.#state.holdAnyway(() => filter(jobs, lingers));
    }
  }

  *release(owner) {
    const directories = [];
    const count = yield* this.#state.holdAnyway(function* (state) {
      const jobs = state.jobs((job) => job.owner === owner && job.claim !== "nobody");
      for (const job of jobs) job.claim = "nobody";
      for (const job of [...jobs, ...state.strays]) if (job.owner === owner) yield* state.kill(job);
      for (const [directory, keeper] of state.leftovers) if (keeper === owner) directories.push(directory);
      for (const directory of directories) state.leftovers.delete(directory);
      return jobs.length;
    });
    for (const directory of directories) yield* this.#commands.discard(directory, owner);
    return count;
  }

  *close() {
    const { jobs, dying, directories } = yield* this.#state.holdAnyway(function* (state) {
      state.closed = true;
      for (const run of state.select(({ kind }) => kind === "run")) run.stopping = true;
      const all = [...state.jobs(), ...state.strays];
      const killed = yield* filter(all, (job) => job.kill());
      // A job that is still starting is cleared up by its own call.
      const started = ({ started }) => started;
      const directories = [...state.jobs(started).map((job) => job.directory), ...state.leftovers.keys()];
      for (const job of all) state.members.delete(job.handle);
      state.strays.clear();
      state.leftovers.clear();
      return { jobs: all.filter(started), dying: killed.filter(started), directories };
    });
    try {
      yield* this.#outwait(dying, DEATHS, function* (job) {
        const status = yield* job.look();
        return status !== REFUSED && (status === null || status.survivors);
      });
    } finally {
      if (jobs.length > 0) yield* this.#state.holdAnyway(() => filter(jobs, (job) => job.dispose()));
      for (const directory of directories) yield* attempt({ seam: "remove", directory });
    }
  }

  *standing(scope) {
    const covered = under(scope);
    const listed = ({ handle, scope, what, kind }) => ({ handle, scope, what, kind });
    return yield* this.#state.hold((state) => state.select(covered).map(listed));
  }

  processes() {
    return this.#state.hold(function* (state) {
      const byOwner = new Map();
      for (const { owner, claim, process } of [...state.jobs(), ...state.strays]) {
        const pids = claim === "nobody" || process === null ? [] : yield { seam: "pids", process };
        if (pids.length > 0) byOwner.set(owner, [...(byOwner.get(owner) ?? []), ...pids]);
      }
      return Object.fromEntries(byOwner);
    });
  }

  *enrol(scope, what) {
    checkScope(scope);
    const run = (handle) => ({ kind: "run", handle, scope, what, stopping: false });
    return yield* this.#state.hold((state) => state.enter(run).handle);
  }

  stopping(handle) {
    return this.#state.hold((state) => state.members.get(handle)?.stopping === true);
  }

  leave(handle) {
    return this.#state.hold((state) => {
      if (state.members.get(handle)?.kind === "run") state.members.delete(handle);
    });
  }

  /** For tests of R3. */
  *poison() {
    const bug = new Error("poisoned on purpose");
    try {
      yield* this.#state.hold(() => {
        throw bug;
      });
    } catch (error) {
      if (error !== bug) throw error;
    }
  }
}
