name: output that is written just before the exit is in the result
rules: [W2, S1]
profile: core
window: {polls: 4, interval_ms: 20}
programs:
  build:
    - out: "compiling\n"
    - sleep: 20  # due together with the first look
    - out: "done\n"
    - exit: 0
actors:
  alice:
    - run: build
      expect: {exit_code: 0, stdout: "compiling\ndone\n"}
