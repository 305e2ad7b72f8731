name: a harvest that is interrupted, or finds no free descriptor, leaves every result for the next
rules: [O5, O3]
window: {polls: 0}
cases:
  - {fault: {at: read, nth: 1, interrupt: true}, error: interrupted}
  - {fault: {at: read, nth: 4, interrupt: true}, error: interrupted}
  - {fault: {at: read, nth: 1, errno: EMFILE}, error: E_STORAGE_FATAL}
  - {fault: {at: read, nth: 6, errno: EMFILE}, error: E_STORAGE_FATAL}
programs:
  build: [{sleep: 5}, {out: "built\n"}]
  test: [{sleep: 6}, {out: "passed\n"}]
  lint: [{sleep: 7}, {err: "bad\n"}, {exit: 1}]
faults: [$fault]
actors:
  alice:
    - run: build
    - run: test
    - run: lint
    - sleep: 10
    - harvest: alice
      expect: {error: $error}
    - standing: /
      expect: [{handle: bg-1}, {handle: bg-2}, {handle: bg-3}]
    - harvest: alice
      expect: [{stdout: "built\n", lost: null}, {stdout: "passed\n", lost: null}, {stderr: "bad\n", exit_code: 1}]
    - harvest: alice
      expect: []
    - scratch:
      expect: 0
