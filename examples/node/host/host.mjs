import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, mkdirSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Refused } from "../table/errors.mjs";
import { Group } from "./group.mjs";

const MARK = Buffer.from(randomUUID()); // heads each file, so that a command which truncates it is found out (S6)
let tables = 0;

/** Drives one table's calls on real processes and files. */
export class Host {
  name = `${process.pid}-${randomUUID().slice(0, 8)}-${++tables}`;
  #seams;

  constructor({ root, onChunk } = {}) {
    this.#seams = {
      ...SEAMS,
      scratch({ name }) {
        const directory = join(root ?? tmpdir(), `backlog-${name}`);
        mkdirSync(directory, { mode: 0o700 });
        return directory;
      },
      sink: ({ run, handle, stream, data }) => onChunk({ run, handle, stream, data }),
    };
  }

  async drive(call) {
    let step = call.next();
    while (!step.done) {
      let answer;
      try {
        answer = this.#seams[step.value.seam](step.value);
        if (answer instanceof Promise) answer = await answer;
      } catch (cause) {
        step = call.throw(new Refused(cause.message, { cause }));
        continue;
      }
      step = call.next(answer);
    }
    return step.value;
  }
}

const SEAMS = {
  // Only `spawn`, `wait` and `sink` let another call run, and the table makes none with the lock. So none is needed.
  lock() {},
  unlock() {},
  async spawn({ argv, directory }) {
    const files = [];
    try {
      for (const stream of ["out", "err"]) files.push(openSync(join(directory, stream), "ax"));
      for (const file of files) writeSync(file, MARK);
      return await Group.start(argv, files);
    } finally {
      for (const file of files) closeSync(file);
    }
  },
  wait: ({ ms, process: group }) => (group ? group.wait(ms) : sleep(ms)),
  poll: ({ process: group }) => group.status(),
  kill: ({ process: group, signal }) => group.signal(signal === "term" ? "SIGTERM" : "SIGKILL"),
  pids: ({ process: group }) => group.pids(),
  dispose() {},
  read({ directory, stream, offset, limit = Infinity }) {
    const file = openSync(join(directory, stream), "r");
    try {
      const head = Buffer.alloc(MARK.length);
      readSync(file, head, 0, head.length, 0);
      const start = head.equals(MARK) ? MARK.length : 0;
      const size = Math.max(0, fstatSync(file).size - start);
      const data = Buffer.alloc(Math.max(0, Math.min(limit, size - offset)));
      return { data: data.subarray(0, readSync(file, data, 0, data.length, start + offset)), size, rewritten: !start };
    } finally {
      closeSync(file);
    }
  },
  keep: ({ directory, stream }) => join(directory, stream),
  remove: ({ directory }) => rmSync(directory, { recursive: true, force: true }),
};
