import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";

/** A real command, as the leader of a process group of its own. */
export class Group {
  #child;
  #gone = false; // once the group is empty, its number may be given to a stranger

  /** `stdio` is the descriptors for its stdout and stderr. */
  static async start([program, ...args], stdio) {
    const child = spawn(program, args, { detached: true, stdio: ["ignore", ...stdio] });
    await once(child, "spawn");
    return new Group(child);
  }

  constructor(child) {
    this.#child = child;
    child.setMaxListeners(0);
    const watch = () => this.signal(0) && setTimeout(watch, 100).unref();
    child.once("exit", watch);
  }

  get #ended() {
    return this.#child.exitCode !== null || this.#child.signalCode !== null;
  }

  status() {
    return this.#ended ? { exit_code: this.#child.exitCode, survivors: this.pids().length > 0 } : null;
  }

  /** Resolves after `ms`, or as soon as the command has ended. */
  wait(ms) {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        this.#child.off("exit", finish);
        resolve();
      };
      const timer = setTimeout(finish, this.#ended ? 0 : ms);
      this.#child.on("exit", finish);
    });
  }

  /** False if the group is empty. */
  signal(signal) {
    try {
      if (!this.#gone) process.kill(-this.#child.pid, signal);
    } catch (error) {
      if (error.code === "ESRCH") this.#gone = true;
      else if (signal !== 0) throw error;
    }
    return !this.#gone;
  }

  pids() {
    if (!this.signal(0)) return [];
    return readdirSync("/proc").map(Number).filter((pid) => pid > 0 && groupOf(pid) === this.#child.pid);
  }
}

/** `null` for a process that is dead. */
function groupOf(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [state, , group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return state === "Z" ? null : Number(group);
  } catch {
    return null;
  }
}
