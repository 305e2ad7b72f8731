name: a call that fails while it reads its own command's output leaves the result for a harvest
rules: [O5, T2]
window: {polls: 1, interval_ms: 20}
cases:
  - {step: {run: build, expect: {error: E_STORAGE_FATAL}}, fault: {at: read, nth: 2, errno: EMFILE}}
  - {step: {exec: build, expect: {error: E_STORAGE_FATAL}}, fault: {at: read, nth: 1, errno: ENOMEM}}
  - {step: {run: build, expect: {error: interrupted}}, fault: {at: read, nth: 1, interrupt: true}}
programs:
  build: [{out: "built\n"}]
faults: [$fault]
actors:
  alice:
    - $step
    - harvest: alice
      expect: [{handle: bg-1, exit_code: 0, stdout: "built\n", lost: null}]
