name: output whose late writer was killed is not called whole
rules: [S6, H6]
spawner: pipes
window: {polls: 0}
programs:
  script: [{child: filter}]
  filter: [{out: "1\n"}, {sleep: 500}, {out: "2\n"}]
actors:
  alice:
    - run: script
    - sleep: 200
    - halt: /
    - settle
    - harvest: alice
      expect: [{exit_code: 0, stdout: "1\n", lost: still_writing}]
