name: a wait is one more window, and its settled verdict is the only delivery
rules: [C3, O3, W4]
window: {polls: 2, interval_ms: 20}
programs:
  build:
    - out: "step 1\n"
    - sleep: 107
    - out: "step 2\n"
    - exit: 4
actors:
  alice:
    - run: build
      expect: {outcome: backgrounded}
    - wait: build
      expect: {outcome: backgrounded, handle: bg-1, what: build}
    - now:
      expect: 80
    - wait: build
      window: {polls: 0}
      expect: {outcome: backgrounded}
    - wait: build
      window: {polls: 3, interval_ms: 5}
      expect: {outcome: backgrounded}
    - now:
      expect: 95
    - wait: bg-1
      expect: {exit_code: 4, stdout: "step 1\nstep 2\n"}
    - now:
      expect: 107
    - harvest: alice
      expect: []
    - wait: bg-1
      expect: {error: E_INVALID_ARGS}
    - scratch:
      expect: 0
