import { BacklogError, fatal, invalid } from "./errors.mjs";
import { REFUSED } from "./system.mjs";

/** All that calls share. It is reached only inside `hold` and `holdAnyway`, where every other method belongs. */
export class State {
  members = new Map(); // by handle, and so in order of id (A3)
  strays = new Set(); // jobs that are no longer members, but whose trees may live (H6)
  leftovers = new Map(); // directory -> owner, for those that outlive their member (S5)
  closed = false;
  #poisoned = false;
  #lastId = 0;

  /** Runs `section`, a plain function or a generator, with the lock. A bug inside it poisons the table (R3). */
  *holdAnyway(section) {
    yield { seam: "lock" };
    try {
      const result = section(this);
      return result?.[Symbol.toStringTag] === "Generator" ? yield* result : result;
    } catch (error) {
      if (!(error instanceof BacklogError)) this.#poisoned = true;
      throw error;
    } finally {
      yield { seam: "unlock" };
    }
  }

  /** The same, but a poisoned table refuses. */
  hold(section) {
    return this.holdAnyway(() => {
      this.checkSound();
      return section(this);
    });
  }

  checkSound() {
    if (this.#poisoned) throw fatal("use the table", "a call crashed while holding it", "Make a new table.");
  }

  /** Adds the member that `make` builds from a new handle. */
  enter(make) {
    if (this.closed) throw fatal("add a member", "the table is closed", "Make a new table.");
    const member = make(`bg-${++this.#lastId}`);
    this.members.set(member.handle, member);
    return member;
  }

  select(test) {
    return [...this.members.values()].filter(test);
  }

  jobs(test = () => true) {
    return this.select((member) => member.kind === "command" && test(member));
  }

  /** Whether the job is still a member, with a result for its owner. */
  owes(job) {
    return this.members.has(job.handle) && job.claim !== "nobody";
  }

  /** C1: the error is the same for every handle, so that it tells nothing about other runs. */
  owned(owner, handle) {
    const job = this.members.get(handle);
    if (job?.claim === "run" && job.owner === owner) return job;
    throw invalid("reach the command", "this run has none in the background by that id", "Use a verdict's handle.");
  }

  /** Looks at a job, and takes it out of the table if it is over. The caller then has its directory to itself. */
  *takeIfOver(job) {
    const status = yield* job.look();
    if (status === null) return null;
    this.members.delete(job.handle);
    const survives = status === REFUSED ? !(yield* job.kill()) : status.survivors;
    if (survives) this.strays.add(job);
    else yield* job.dispose();
    return status;
  }

  /** Kills a member or a stray. A stray is then forgotten, unless the system refused. */
  *kill(job) {
    const sent = yield* job.kill();
    if (sent && this.strays.delete(job)) yield* job.dispose();
    return sent;
  }
}
