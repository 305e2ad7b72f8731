name: reopening a stream wipes nothing behind a pipe
rules: [S6]
spawner: pipes
programs:
  script: [{err: "a\n"}, {reopen: err}, {err: "b\n"}]
actors:
  alice:
    - run: script
      expect: {exit_code: 0, stderr: "a\nb\n", lost: null}
