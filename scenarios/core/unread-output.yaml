name: a command that nobody reads is not blocked, and collecting it removes its directory
rules: [S1]
profile: core
window: {polls: 0}
programs:
  build: [{sleep: 5}, {out: {text: "o", times: 300000}}, {err: {text: "e", times: 300000}}]
actors:
  alice:
    - run: build
    - sleep: 10
    - {scratch: null, expect: 1}
    - harvest: alice
      expect: [{exit_code: 0, stdout: {text: "o", times: 300000}, stderr: {text: "e", times: 300000}}]
    - {scratch: null, expect: 0}
